"""The detector's first half: from a frame to the chips that the network is to judge."""

from collections.abc import Callable
from copy import copy
from functools import cache, partial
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
NOTHING_KNOWN = np.empty((0, 3))
REPEATED = CameraMotion(repeated=True)


class Chips(NamedTuple):
    chips: Array
    centre_xy: Array
    """The centre of each chip in the frame, where pixel 0 is centred on 0."""
    level: Array


class Proposals(NamedTuple):
    motion: CameraMotion
    chips: Callable[[Array, bool], Chips]
    """Cuts the chips later, on another thread. See `chips_of` for what it takes."""
    is_due: bool
    """Whether it is this frame's turn to be searched whole."""


def chips_of(
    history: History, search: Callable[[], Candidates], known: Array, is_forced: bool
) -> Chips:
    """Cuts the chips of the peaks near the `known` rows of x, y and level.

    If a whole search is due or forced, they are that search's, and the specks that it missed.
    """
    if not (is_forced or history.is_due):
        found = peaks_near(history, known)
    else:
        found = search()
        gaps = np.abs(known[:, None, :2] - found.xy).max(2).min(1, initial=np.inf)
        # A larger thing that a search passes over is not faint, but amid clutter such as traffic.
        if len(missed := known[(gaps > SAME_PEAK_PX) & (known[:, 2] == 0)]):
            both = zip(found, peaks_near(history, missed), strict=True)
            found = Candidates(*map(np.concatenate, both))
    found = found.picked(~are_hot_pixels(history, found))
    return Chips(cut_chips(history, found), found.chip_centre_xy, found.level)


class Proposer:
    """Watches one frame, or one tile of it, in grey.

    One that is `eager` searches at once when that is due, in the caller's thread.
    """

    def __init__(self, past_frames: int = PAST_FRAMES, *, eager: bool = False) -> None:
        self._history, self._past_frames, self._eager = History(), past_frames, eager
        self._chips: Callable[[Array, bool], Chips] | None = None
        self._unchanged_seconds, self._is_searched = 0.0, True

    def update(self, grey: Array, seconds: float = 0.0, ignored: Array | None = None) -> Proposals:
        """Takes a frame, unless it is a repeat, which would crowd out the real past."""
        if self._chips and self._repeats(grey):
            # The picture may stay so for long, and must not hide what had just come into it.
            is_owed, self._is_searched = not self._is_searched, True
            self._unchanged_seconds += seconds
            last = self._chips
            return Proposals(REPEATED, lambda known, _: last(known, True), is_owed)
        motion = self._history.push(grey, self._unchanged_seconds + seconds)
        history = copy(self._history)
        self._unchanged_seconds, self._is_searched = 0.0, history.is_due
        search = cache(partial(propose, history, ignored))
        self._chips = partial(chips_of, history, search)
        if self._eager and history.is_due:
            search()
            if self._past_frames < PAST_FRAMES:  # Memory is short, so the oldest layer goes now.
                found = self._chips(NOTHING_KNOWN, True)
                self._chips = lambda known, is_forced: found
        self._history.shorten(self._past_frames)
        return Proposals(motion, self._chips, history.is_due)

    def _repeats(self, grey: Array) -> bool:
        last = self._history.now.pyramid
        # A few rows settle it for nearly every frame.
        changes = (np.abs(grey[::step] - last.picture[::step]).max() for step in (32, 1))
        return grey.shape == last.shape and all(x <= REPEAT_NOISE * last.noise for x in changes)
