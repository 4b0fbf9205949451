"""The detector's first half: from a frame to the chips that the network is to judge."""

from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.errors import InputError
from skyspeck.frames import Array, CameraMotion
from skyspeck.pixels import as_grey
from skyspeck.thermal.candidates import Candidates, propose
from skyspeck.thermal.chips import cut_chips
from skyspeck.thermal.history import History
from skyspeck.thermal.hot_pixels import are_hot_pixels

MIN_SIDE = 32
REPEAT_NOISE = 3.0
"""A frame in which no pixel has changed by more noise levels is a copy, altered by compression."""


class Proposal(NamedTuple):
    motion: CameraMotion
    candidates: Candidates
    chips: Array
    size_wh: tuple[int, int]


class Scout:
    def __init__(self) -> None:
        self._history = History()

    def look(self, pixels: Array) -> Proposal | None:
        """None for a frame that repeats the last."""
        motion = self.remember(pixels)
        return None if motion is None else self.propose(motion)

    def propose(self, motion: CameraMotion) -> Proposal:
        """For the frame that was remembered last."""
        candidates, (height, width) = propose(self._history), self._history.now.bands[0].shape
        real = ~are_hot_pixels(self._history, candidates)
        candidates = Candidates(*(column[real] for column in candidates))
        return Proposal(motion, candidates, cut_chips(self._history, candidates), (width, height))

    def remember(self, pixels: Array) -> CameraMotion | None:
        """Repeats are left out, since they would crowd the real past out of the history."""
        grey = as_grey(pixels)
        if min(grey.shape) < MIN_SIDE:
            raise InputError(
                f"{grey.shape[1]}×{grey.shape[0]} px is too small; "
                f"the thermal detector needs {MIN_SIDE} px a side"
            )
        return None if self._repeats(grey) else self._history.push(grey)

    def _repeats(self, grey: Array) -> bool:
        if not self._history.layers or grey.shape != self._history.now.bands[0].shape:
            return False
        last = self._history.now.pyramid
        # A few rows settle it for nearly every frame.
        parts = (grey[::16], last.levels[0][::16]), (grey, last.levels[0])
        changes = (cv2.norm(new.astype(np.float32), old, cv2.NORM_INF) for new, old in parts)
        return all(change <= REPEAT_NOISE * last.noise for change in changes)
