"""The detector's first half: from a frame to the chips that the network is to judge."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import NamedTuple

import numpy as np

from skyspeck.core.frames import Array, CameraMotion
from skyspeck.motion.history import PAST_FRAMES, History
from skyspeck.motion.nearby import peaks_near
from skyspeck.motion.proposals import Candidates, propose
from skyspeck.thermal.chips import cut_chips
from skyspeck.thermal.hot_pixels import are_hot_pixels

REPEAT_NOISE = 3.0
"""A frame in which no pixel has changed by more noise levels is a copy, altered by compression."""
SAME_PEAK_PX = 3
"""In pixels of a peak's own level."""
NOTHING_KNOWN = np.empty((0, 4))


class Chips(NamedTuple):
    chips: Array
    centre_xy: Array
    """Of each chip, in pixels of the frame, where pixel 0 is centred on 0."""
    level: Array
    sign: Array


class Proposals(NamedTuple):
    motion: CameraMotion
    chips: Callable[[Array, bool], Chips]
    """Half of the work, left for another thread. See `chips_of` for what it takes."""
    is_due: bool
    """Whether it is this frame's turn to be searched whole."""


def chips_of(
    history: History, search: Callable[[], Candidates], known: Array, is_whole: bool
) -> Chips:
    """Those of the peaks near the `known` rows of x, y, level and sign, and of a whole search."""
    if not is_whole:
        found = peaks_near(history, known)
    else:
        found = search()
        gaps = np.abs(known[:, None, :2] - found.xy).max(2).min(1, initial=np.inf)
        if len(missed := known[gaps > SAME_PEAK_PX * 2 ** known[:, 2]]):
            both = zip(found, peaks_near(history, missed), strict=True)
            found = Candidates(*map(np.concatenate, both))
    found = found.picked(~are_hot_pixels(history, found))
    return Chips(cut_chips(history, found), found.chip_centre_xy, found.level, found.sign)


class Proposer:
    """Watches one frame, or one tile of it, in grey.

    One that is `eager` searches at once when that is due, and so lets go of its oldest layer.
    """

    def __init__(self, past_frames: int = PAST_FRAMES, *, eager: bool = False) -> None:
        self._history, self._past_frames, self._eager = History(), past_frames, eager
        self._last: Proposals | None = None

    def update(self, grey: Array, seconds: float = 0.0, ignored: Array | None = None) -> Proposals:
        """Repeats are left out, since they would crowd the real past out of the history."""
        if self._last and self._repeats(grey):
            return self._last._replace(motion=CameraMotion(repeated=True))
        motion, history = self._history.push(grey, seconds), copy(self._history)
        chips = partial(chips_of, history, partial(propose, history, ignored))
        self._last = Proposals(motion, chips, history.is_due)
        if self._eager and history.is_due:
            found = chips(NOTHING_KNOWN, True)
            self._last = self._last._replace(chips=lambda known, is_whole: found)
        self._history.shorten(self._past_frames)
        return self._last

    def _repeats(self, grey: Array) -> bool:
        last = self._history.now.pyramid
        # A few rows settle it for nearly every frame.
        changes = (np.abs(grey[::step] - last.picture[::step]).max() for step in (32, 1))
        return grey.shape == last.shape and all(x <= REPEAT_NOISE * last.noise for x in changes)
