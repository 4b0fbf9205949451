"""Whether a fixed camera still looks where it did."""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.core.pixels import as_grey
from skyspeck.live.cameras.messages import Glance, Polygons
from skyspeck.prepare.health import is_unlit

MOVED_SHARE = 0.02
"""Of the picture's width. A mast that sways stays below it."""
MEMORY_S = 10.0
"""Shifts fade over this time, or the errors in measuring them would add up to a move."""
HOME_EVERY_S, AFTER_DOUBT_S = 15.0, 1.0
THUMBNAIL_WH, CAPTION_ROWS = (96, 72), 9
SURE_MATCH, CLEAR_LEAD = 0.7, 0.15
"""A correlation that is enough by itself, and one by which it must beat every shifted view."""


class Thumbnail(NamedTuple):
    edges: Array
    is_unlit: bool


class Steadiness:
    """A shift or a cut raises a doubt, which a view from before it settles.

    Once moved, a camera stays so until its picture matches that view, its `home`.
    """

    def __init__(
        self, privacy: Polygons, has_moved: bool = False, home: Array | None = None
    ) -> None:
        """The home may be stored, so it has nothing of what `privacy` masks."""
        private = np.zeros(THUMBNAIL_WH[::-1], np.uint8)
        for zone in privacy:
            cv2.fillPoly(private, [np.multiply(zone, THUMBNAIL_WH).astype(np.int32)], 1)
        self._is_public = cv2.dilate(private, np.ones((5, 5), np.uint8)) == 0
        self.has_moved, self._was_cut = has_moved, False
        self._shift_xy = np.zeros(2)
        # The older is the home, since the newer may show the move's beginning.
        self._homes = deque([] if home is None else [Thumbnail(home, is_unlit=False)], maxlen=2)
        self._last_time = self._next_home = -math.inf
        self._size_wh: tuple[int, int] | None = None

    @property
    def home(self) -> Array | None:
        return self._homes[0].edges if self._homes else None

    def update(self, glance: Glance, size_wh: tuple[int, int], now: float) -> None:
        small, motion = glance
        self._was_cut |= motion.cut and size_wh == self._size_wh
        self._shift_xy = self._shift_xy * math.exp((self._last_time - now) / MEMORY_S) + motion[:2]
        self._last_time, self._size_wh = now, size_wh
        is_shifted = np.hypot(*self._shift_xy) > MOVED_SHARE * size_wh[0]
        is_in_doubt = self.has_moved or self._was_cut or is_shifted
        if not is_in_doubt and now < self._next_home:
            return
        view = Thumbnail(_edges(small, self._is_public), is_unlit(small))
        self._next_home = now + (AFTER_DOUBT_S if is_in_doubt else HOME_EVERY_S)
        if not is_in_doubt:
            self._homes.append(view)
            return
        if self.home is not None and _is_same_view(self.home, view.edges):
            self._shift_xy, self.has_moved, self._was_cut = np.zeros(2), False, False
        elif is_shifted or self.has_moved:
            self.has_moved = True
        elif self._homes[0].is_unlit:
            # The old view is too dark to compare with, so this one replaces it.
            self._homes.extend([view, view])
            self._was_cut = False
        else:
            # An unlit picture proves no move, so wait for a lit one.
            self.has_moved = not view.is_unlit


def thumbnail_of(pixels: Array) -> Array:
    return as_grey(cv2.resize(pixels, THUMBNAIL_WH, interpolation=cv2.INTER_AREA))


def _edges(small: Array, is_public: Array) -> Array:
    """Of equal strength everywhere, so that lighting counts for little, and of unit length."""
    rows = slice(CAPTION_ROWS, -CAPTION_ROWS)  # A caption never moves.
    grey = small[rows].astype(np.float32)
    edges = (grey - cv2.blur(grey, (3, 3))) * is_public[rows]
    strength = cv2.blur(np.abs(edges), (5, 5))
    even: Array = edges / (strength + strength.mean() / 2 + 1e-6)
    return even / (float(np.linalg.norm(even)) or 1.0)


def _is_same_view(before: Array, now: Array) -> bool:
    """New lighting lowers the correlation, but leaves its peak within a pixel of no shift."""
    by_shift = np.fft.irfft2(np.fft.rfft2(before) * np.fft.rfft2(now).conj())
    by_shift = np.roll(by_shift, (1, 1), (0, 1))
    unshifted, near = by_shift[1, 1], by_shift[:3, :3].max()
    by_shift[:3, :3] = 0
    return bool(unshifted > SURE_MATCH or near - by_shift.max() > CLEAR_LEAD)
