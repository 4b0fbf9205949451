"""Shows the network a frame's chips, and remembers where to look again in the next frame."""

import math

import numpy as np

from skyspeck.core.frames import Array, CameraMotion
from skyspeck.motion.bands import BANDS
from skyspeck.motion.nearby import REACH
from skyspeck.motion.proposals import usual_count
from skyspeck.runtime.devices import Session
from skyspeck.thermal.boxes import to_boxes
from skyspeck.thermal.proposer import Chips, Proposals

CHIPS_A_PASS = 256
BARS = np.array([0.8, 0.2, 0.03])
"""The scores from which a box is plain to see, is seen, and is worth another look."""
CROWD = 12
LEVEL_0_PX = 6
"""A box of under twice this length is looked for at the finest level."""


class Spotter:
    """It always looks where it last saw something, which finds what is too faint to stand out.

    Between whole searches it looks only there. If that loses a target that was plain, one that
    `retries` searches the whole frame after all.
    """

    def __init__(self, session: Session, *, retries: bool = True) -> None:
        self._session, self._retries = session, retries
        self._known: list[tuple[float, ...]] = []
        """Best first."""
        self._plain = self._seen = 0
        """How many of them score so much."""

    def find(
        self, proposals: Proposals, size_wh: tuple[int, int], expected_xyxy: Array
    ) -> tuple[Array, Array]:
        """Corners and scores, best first."""
        places = self._places(proposals.motion, expected_xyxy)
        if not (proposals.is_due or len(places)):
            return np.empty((0, 4)), np.empty(0)
        plain = places[: self._plain].tolist()
        # In a crowd, a look at each place would confuse neighbours and save little.
        is_crowded = self._retries and len(plain) > CROWD
        xyxy, score = self._judge(proposals.chips(places, is_crowded), size_wh)
        if self._retries and not (proposals.is_due or is_crowded) and self._has_lost(plain):
            return self._judge(proposals.chips(places, True), size_wh)
        return xyxy, score

    def _has_lost(self, plain: list[list[float]]) -> bool:
        """Targets that cross may lead to one peak, so they are counted too."""
        return self._seen < len(plain) or not all(map(self._is_seen_again, plain))

    def _is_seen_again(self, place: list[float]) -> bool:
        x, y, level, _ = place
        reach = (REACH + 1) * 2**level
        return any(max(abs(x - u), abs(y - v)) <= reach for u, v, *_ in self._known[: self._seen])

    def _places(self, motion: CameraMotion, expected_xyxy: Array) -> Array:
        """Rows of x, y, level and sign: so few that plain Python is quicker than arrays."""
        places = list(self._known)
        for left, top, right, bottom in expected_xyxy.tolist():
            x, y, length = (left + right - 1) / 2, (top + bottom - 1) / 2, right - left
            if all(math.hypot(x - known[0], y - known[1]) > length / 2 for known in self._known):
                level = min(int(math.log2(max(length / LEVEL_0_PX, 1))), BANDS - 1)
                places += (x, y, level, 1), (x, y, level, -1)
        moved = [(x + motion.dx, y + motion.dy, level, sign) for x, y, level, sign in places]
        return np.array([] if motion.cut else moved, float).reshape(-1, 4)

    def _judge(self, chips: Chips, size_wh: tuple[int, int]) -> tuple[Array, Array]:
        passes = [
            self._session.run(None, {"chips": chips.chips[first : first + CHIPS_A_PASS]})[0]
            for first in range(0, len(chips.chips), CHIPS_A_PASS)
        ]
        verdicts = np.concatenate(passes or [np.empty((0, 5), np.float32)])
        xyxy, score, best = to_boxes(chips, verdicts, size_wh)
        self._plain, self._seen, hopeful = np.searchsorted(-score, -BARS).tolist()
        followed = best[: min(hopeful, self._plain + usual_count(math.prod(size_wh)))].tolist()
        self._known = [
            (*chips.centre_xy[at].tolist(), chips.level[at], chips.sign[at]) for at in followed
        ]
        return xyxy, score
