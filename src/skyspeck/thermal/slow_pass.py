"""A second look at a still camera's view, for what is too faint and slow to show in one frame.

The same proposals and network run on means of consecutive frames. These have less noise, and a
history of them reaches back twenty seconds, so a speck that only creeps or brightens shows too.
"""

import math
from collections import deque
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.boxes import are_apart
from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array, CameraMotion, Frame
from skyspeck.detector import HOPEFUL, NOWHERE
from skyspeck.thermal.proposer import Proposals
from skyspeck.thermal.search import ChipSearch
from skyspeck.thermal.tiles import TiledProposer

MEAN_SECONDS, FEWEST_FRAMES = 0.4, 3
MOST_SHIFT_PX = 1.0
"""If the camera moves further than this, the mean would be a blur."""
STEPS_A_LEVEL = 3
"""A codec's blotches outlast a mean, so it resolves no finer steps than these."""
LEAST_SCORE, UNCHANGED_SCORE, MOST_SCORE = 0.5, 0.52, 0.85
"""A box stands for many frames, so a track must take several such looks to be confirmed. What has
always been there, such as a flaw of the sensor, scores enough to be watched, but confirms none."""
BACKGROUND_SECONDS = 30.0
"""The background is a mean from once to twice so long ago, or the first."""
CLEARANCE_PX = 16


class Mean(NamedTuple):
    picture: Array
    proposals: Proposals


class SlowProposer:
    def __init__(self) -> None:
        self._proposer = TiledProposer()
        self._sum: Array = np.empty(0)
        self._count, self._seconds, self._moved = 0, 0.0, CameraMotion()

    def update(
        self, grey: Array, seconds: float, motion: CameraMotion, ignored: Array | None
    ) -> Mean | None:
        """The mean that this frame completes, if it completes one."""
        self._moved = self._moved.then(motion)
        if not 0 < seconds < MEAN_SECONDS / FEWEST_FRAMES:
            return None
        has_moved = self._moved.cut or math.hypot(*self._moved[:2]) > MOST_SHIFT_PX
        if not self._count or has_moved or grey.shape != self._sum.shape:
            self._sum = np.zeros(grey.shape, np.float32)
            self._count, self._seconds, self._moved = 0, 0.0, CameraMotion()
        cv2.accumulate(grey, self._sum)
        self._count, self._seconds = self._count + 1, self._seconds + seconds
        if self._seconds < MEAN_SECONDS:
            return None
        mean, self._count = self._sum / np.float32(self._count), 0
        steps = mean if grey.dtype.kind == "f" else (STEPS_A_LEVEL * mean).round()
        # They are searched as a camera's frames would be, which makes the past twelve times older.
        return Mean(mean, self._proposer.update(steps, 1 / 30, ignored))


class SlowSearch:
    """Adds the specks of the latest mean to each frame's own boxes."""

    def __init__(self, search: ChipSearch) -> None:
        self._search, self._hopeful_xyxy = search, NOWHERE
        self._backgrounds: deque[tuple[float, Array]] = deque(maxlen=2)
        self._faint, self._picture, self._time = Detections.of(), np.empty(0), 0.0

    def added_to(
        self, found: Detections, frame: Frame, mean: Mean | None, expected_xyxy: Array
    ) -> Detections:
        if mean:
            if mean.picture.shape != self._picture.shape:
                self._backgrounds.clear()
            self._picture, self._time = mean.picture, frame.time
            if (
                not self._backgrounds
                or abs(frame.time - self._backgrounds[-1][0]) > BACKGROUND_SECONDS
            ):
                self._backgrounds.append((frame.time, mean.picture))
            self._faint = self._specks(mean.proposals, frame.size_wh, expected_xyxy, found)
        is_fresh = 0 <= frame.time - self._time < 1.25 * MEAN_SECONDS
        if not (len(self._faint) and is_fresh and self._picture.shape == frame.pixels.shape):
            return found
        faint = self._faint[
            np.array([self._is_still_there(frame, xy) for xy in self._faint.centre_xy])
        ]
        # Of two boxes on one speck, the better stays.
        faint = faint[are_apart(faint.xyxy, found.xyxy[found.score >= faint.score.min(initial=1)])]
        both = found[are_apart(found.xyxy, faint.xyxy)] + faint
        return both[np.argsort(-both.score, kind="stable")]

    def _specks(
        self,
        proposals: Proposals,
        size_wh: tuple[int, int],
        expected_xyxy: Array,
        found: Detections,
    ) -> Detections:
        """Finds the specks that stay from one mean to the next, and that the quick pass misses."""
        before = self._hopeful_xyxy
        xyxy, score = self._search.find(proposals, size_wh, np.vstack([expected_xyxy, before]))
        is_speck = (xyxy[:, 2:] - xyxy[:, :2]).max(1, initial=0) < self._search.min_side + 2
        self._hopeful_xyxy = xyxy[is_speck & (score >= HOPEFUL)]
        is_new = are_apart(xyxy, found.xyxy[found.score >= MOST_SCORE], CLEARANCE_PX)
        kept = is_speck & is_new & (score >= LEAST_SCORE) & ~are_apart(xyxy, before)
        faint = Detections.of(xyxy[kept], score[kept], "unknown")
        most = [MOST_SCORE if self._has_come(xy) else UNCHANGED_SCORE for xy in faint.centre_xy]
        return replace(faint, score=np.minimum(faint.score, most))

    def _has_come(self, centre_xy: Array) -> bool:
        """Whether it stands out more than that pixel of the sensor did in the background."""
        contrast, _ = _contrast(self._picture, centre_xy)
        change, spread = _contrast(self._picture, centre_xy, self._backgrounds[0][1])
        return change * math.copysign(1, contrast) > max(abs(contrast) / 2, 1.5 * spread)

    def _is_still_there(self, frame: Frame, centre_xy: Array) -> bool:
        """True unless this frame plainly lacks the speck, which its noise may well hide."""
        contrast, _ = _contrast(self._picture, centre_xy)
        change, spread = _contrast(frame.pixels, centre_xy, self._picture)
        return abs(change) < spread + abs(contrast) / 3


def _contrast(picture: Array, centre_xy: Array, less: Array | None = None) -> tuple[float, float]:
    """A speck's contrast, and the spread around it, after taking away the picture `less`."""
    x, y = centre_xy.astype(int).tolist()
    around = np.s_[max(y - 4, 0) : y + 5, max(x - 4, 0) : x + 5]
    patch = picture[around] if less is None else picture[around] - less[around]
    middle = patch[max(min(y, 4) - 1, 0) : min(y, 4) + 2, max(min(x, 4) - 1, 0) : min(x, 4) + 2]
    return float(middle.mean() - patch.mean()), float(patch.std())
