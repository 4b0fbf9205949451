"""Decides where in each frame of a video the network looks."""

import math

import numpy as np

from skyspeck.detections import Detections
from skyspeck.frames import Array, CameraMotion, Frame

SWEEP_SECONDS = 0.95
"""The whole frame is searched this often, so that what stands still is found within a second."""
CUT_SWEEP_SECONDS = 0.25
"""During a fast pan every frame is a cut."""
MEMORY_SECONDS = 0.3
WORTH_FOLLOWING = 0.12
SURE = 0.3
MOST_DOUBTFUL = 3
"""Of the weak boxes only so many are followed. Sure ones are followed however many they are."""


class Attention:
    def __init__(self) -> None:
        self._swept = -math.inf
        self._sweep_index: int | None = None
        self._xyxy: Array = np.empty((0, 4))
        self._score, self._seen = np.empty(0), np.empty(0)

    def wants_sweep(self, frame: Frame, motion: CameraMotion) -> bool:
        if self._sweep_index is not None and frame.index > self._sweep_index + 1:
            # A live camera dropped frames meanwhile. Sweeping again would leave no time to follow.
            self._swept = frame.time
        seconds = CUT_SWEEP_SECONDS if motion.cut else SWEEP_SECONDS
        due = not 0 <= frame.time - self._swept < seconds
        self._swept, self._sweep_index = (frame.time, frame.index) if due else (self._swept, None)
        return due

    def places(self, motion: CameraMotion) -> Array:
        """Where the things that were seen lately should be now, best first."""
        self._xyxy += np.tile(motion[:2], 2)
        return self._xyxy

    def note(self, time: float, found: Detections) -> None:
        """A sure box that was missed in this frame is remembered for a moment."""
        found = found[found.score >= WORTH_FOLLOWING]
        centres_xy = (self._xyxy[:, :2] + self._xyxy[:, 2:]) / 2
        gaps = np.abs(centres_xy[:, None] - found.centre_xy).max(2) - found.size_wh.max(1)
        missed = (gaps > 16).all(1) & (self._score >= SURE) & (time - self._seen < MEMORY_SECONDS)
        score = np.append(found.score, self._score[missed])
        kept = np.argsort(-score)[: np.count_nonzero(score >= SURE) + MOST_DOUBTFUL]
        self._xyxy = np.vstack([found.xyxy, self._xyxy[missed]])[kept]
        self._seen = np.append(np.full(len(found), time), self._seen[missed])[kept]
        self._score = score[kept]
