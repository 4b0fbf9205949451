"""Targets too small for a colour network, found by their movement as in thermal video."""

from collections.abc import Callable

import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array, CameraMotion
from skyspeck.detector import NOWHERE
from skyspeck.motion.history import History
from skyspeck.motion.proposals import Candidates
from skyspeck.runtime.models import load_model
from skyspeck.thermal.proposer import Chips, Proposals, chips_of
from skyspeck.thermal.spotter import Spotter

COARSEST_LEVEL = 1
MOST_JUDGED = 12
LONGEST_SPECK = 8.0
"""In the history's pixels. The thermal detector gives no smaller box."""
SIDE = 10
SHARED_PX = 6
EVEN_SCORE, GAIN = 0.3, 3.0
"""How the colour network's scores stand to the thermal one's log odds."""
HANDICAP = 1.0
"""In log odds: by day far more that moves is no target."""
WEAKEST = 0.05


class SpeckFinder:
    """Shows the finest motion proposals to the thermal network, which ignores polarity."""

    def __init__(self) -> None:
        # Compression makes specks flash on a noisy sky, and each would call for a whole search.
        self._spotter = Spotter(load_model("thermal", threads=1).session, retries=False)

    def find(
        self, history: History, motion: CameraMotion, changes: Callable[[], Candidates]
    ) -> Detections:
        """Labelled `unknown`, in a frame that is twice as large as the history's."""

        def search() -> Candidates:
            found = changes()
            return found.picked(np.flatnonzero(found.level <= COARSEST_LEVEL)[:MOST_JUDGED])

        def chips(known: Array, is_forced: bool) -> Chips:
            return chips_of(history, search, known[:MOST_JUDGED], is_forced)

        proposals = Proposals(motion, chips, history.is_due)
        height, width = history.now.pyramid.shape
        xyxy, score = self._spotter.find(proposals, (width, height), NOWHERE)
        if not len(score):
            return Detections.of()
        odds = (np.log(score / (1 - score)) - HANDICAP) / GAIN + np.log(
            EVEN_SCORE / (1 - EVEN_SCORE)
        )
        score = 1 / (1 + np.exp(-odds))
        kept = ((xyxy[:, 2:] - xyxy[:, :2]).max(1) <= LONGEST_SPECK + 0.01) & (score >= WEAKEST)
        centre_xy = xyxy[:, :2] + xyxy[:, 2:] - 0.5
        xyxy = np.hstack([centre_xy - SIDE / 2, centre_xy + SIDE / 2])
        return Detections.of(xyxy[kept].clip(0), score[kept], "unknown")


def with_specks(found: Detections, specks: Detections) -> Detections:
    """A speck in a box of its own size lends that box its score. One in a larger box is a part."""
    if not (len(found) and len(specks)):
        return found + specks
    apart: Array = np.abs(specks.centre_xy[:, None] - found.centre_xy)
    within = (apart <= np.maximum(found.size_wh / 2, SHARED_PX)).all(2)
    same = within & (found.size_wh.max(1) <= 2 * SIDE)
    score = np.maximum(found.score, (specks.score[:, None] * same).max(0))
    is_new = ~(same | (within & (found.score >= EVEN_SCORE))).any(1)
    return Detections.of(found.xyxy, score, found.label) + specks[np.flatnonzero(is_new)]
