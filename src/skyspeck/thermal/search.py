"""The chip network's pass over one frame: at the tracker's places, or wherever something shows."""

import math

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.motion.bands import BANDS
from skyspeck.runtime.devices import Session
from skyspeck.thermal.boxes import to_boxes
from skyspeck.thermal.proposer import Proposals

CHIPS_A_PASS = 256
PLAIN_SCORE = 0.8
CROWD = 12
"""With more plain targets than this, every frame is searched whole, to keep them apart."""
LEVEL_0_PX = 6
"""A box of under twice this length is looked for at the finest level."""


class ChipSearch:
    """Scores the chips. Between whole searches it looks only where tracks are expected.

    If that loses a target that was plain, it searches the whole frame after all.
    """

    def __init__(self, session: Session, min_side: float) -> None:
        self._session, self.min_side, self._plain = session, min_side, 0

    def find(
        self, proposals: Proposals, size_wh: tuple[int, int], expected_xyxy: Array
    ) -> tuple[Array, Array]:
        """Corners and scores, best first."""
        places = _places(proposals.motion.apply(expected_xyxy))
        is_whole = proposals.is_due or self._plain > CROWD
        xyxy, score = self._scored(proposals, places, is_whole, size_wh)
        if not is_whole and (score >= 0.5).sum() < self._plain:
            xyxy, score = self._scored(proposals, places, True, size_wh)
        self._plain = int((score >= PLAIN_SCORE).sum())
        return xyxy, score

    def _scored(
        self, proposals: Proposals, places: Array, is_whole: bool, size_wh: tuple[int, int]
    ) -> tuple[Array, Array]:
        if not (is_whole or len(places)):
            return np.empty((0, 4)), np.empty(0)
        chips = proposals.chips(places, is_whole)
        passes = [
            self._session.run(None, {"chips": chips.chips[first : first + CHIPS_A_PASS]})[0]
            for first in range(0, len(chips.chips), CHIPS_A_PASS)
        ]
        said = np.concatenate(passes or [np.empty((0, 5), np.float32)])
        return to_boxes(chips, said, size_wh, self.min_side)


def _places(xyxy: Array) -> Array:
    """Gives rows of x, y and level. They are so few that plain Python is quickest."""
    places = []
    for left, top, right, bottom in xyxy.tolist():
        level = int(math.log2(max(right - left, bottom - top, LEVEL_0_PX) / LEVEL_0_PX))
        places.append(((left + right - 1) / 2, (top + bottom - 1) / 2, min(level, BANDS - 1)))
    return np.array(places, float).reshape(-1, 3)
