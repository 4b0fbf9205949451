"""The detector's first half: from a frame to the chips that the network is to judge."""

from collections.abc import Callable
from copy import copy
from typing import NamedTuple

import numpy as np

from skyspeck.core.frames import Array, CameraMotion
from skyspeck.motion.history import PAST_FRAMES, History
from skyspeck.motion.proposals import propose
from skyspeck.thermal.chips import cut_chips
from skyspeck.thermal.hot_pixels import are_hot_pixels

REPEAT_NOISE = 3.0
"""A frame in which no pixel has changed by more noise levels is a copy, altered by compression."""


class Chips(NamedTuple):
    chips: Array
    centre_xy: Array
    """Of each chip, in pixels of the frame, where pixel 0 is centred on 0."""
    level: Array


class Proposals(NamedTuple):
    motion: CameraMotion
    chips: Callable[[], Chips]
    """Half of the work, done when it is first asked for: perhaps in another thread."""

    def finished(self) -> "Proposals":
        self.chips()
        return self


class Proposer:
    """Watches one frame, or one tile of it, in grey."""

    def __init__(self, past_frames: int = PAST_FRAMES) -> None:
        self._history, self._past_frames = History(), past_frames
        self._chips: Callable[[], Chips] | None = None

    def update(self, grey: Array, ignored: Array | None = None) -> Proposals:
        motion = self._push(grey)
        self._chips = self._chips or _LazyChips(copy(self._history), ignored)
        self._history.shorten(self._past_frames)
        return Proposals(motion, self._chips)

    def _push(self, grey: Array) -> CameraMotion:
        """Repeats are left out, since they would crowd the real past out of the history."""
        if self._repeats(grey):
            return CameraMotion(repeated=True)
        self._chips = None
        return self._history.push(grey)

    def _repeats(self, grey: Array) -> bool:
        if not self._history.layers or grey.shape != self._history.now.pyramid.shape:
            return False
        last = self._history.now.pyramid
        # A few rows settle it for nearly every frame.
        changes = (np.abs(grey[::step] - last.picture[::step]).max() for step in (32, 1))
        return all(change <= REPEAT_NOISE * last.noise for change in changes)


class _LazyChips:
    """Works once, and then lets go of the history, whose oldest layer only it still holds."""

    def __init__(self, history: History, ignored: Array | None) -> None:
        self._state: History | Chips = history
        self._ignored = ignored

    def __call__(self) -> Chips:
        if isinstance(self._state, History):
            history = self._state
            found = propose(history, self._ignored)
            found = found.picked(~are_hot_pixels(history, found))
            self._state = Chips(cut_chips(history, found), found.chip_centre_xy, found.level)
        return self._state
