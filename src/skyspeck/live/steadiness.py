"""Whether a camera still looks where the site file says."""

import math
from collections import deque

import cv2
import numpy as np

from skyspeck.frames import Array, CameraMotion, Frame
from skyspeck.pixels import as_grey

MOVED_SHARE = 0.02
"""Of the picture's width. A mast that sways stays below it."""
MEMORY_S = 10.0
"""Shifts fade over this time, or the errors in measuring them would add up to a move."""
HOME_EVERY_S = 15.0
RETURN_CHECK_EVERY_S = 1.0
RETURN_MATCH = 0.7
THUMBNAIL_WH = 96, 72


class Steadiness:
    """Once moved, a camera stays so until its picture matches one from before the move."""

    def __init__(self, has_moved: bool = False) -> None:
        self.has_moved = has_moved
        self._shift_xy = np.zeros(2)
        self._homes: deque[Array] = deque(maxlen=2)  # The newer may show the move's beginning.
        self._last_time = self._next_look = -math.inf
        self._size_wh: tuple[int, int] | None = None

    def update(self, frame: Frame, motion: CameraMotion, now: float) -> None:
        is_cut = motion.cut and frame.size_wh == self._size_wh
        self._shift_xy = self._shift_xy * math.exp((self._last_time - now) / MEMORY_S) + motion[:2]
        self._last_time, self._size_wh = now, frame.size_wh
        is_shifted = np.hypot(*self._shift_xy) > MOVED_SHARE * frame.size_wh[0]
        if not self.has_moved and (is_cut or is_shifted):
            self.has_moved, self._next_look = True, now + RETURN_CHECK_EVERY_S
        if now < self._next_look:
            return
        detail = _detail(frame.pixels)
        if not self.has_moved:
            self._homes.append(detail)
            self._next_look = now + HOME_EVERY_S
            return
        self._next_look = now + RETURN_CHECK_EVERY_S
        if self._homes and np.vdot(self._homes[0], detail) > RETURN_MATCH:
            self._shift_xy, self.has_moved = np.zeros(2), False


def _detail(pixels: Array) -> Array:
    """Of unit length, so that a dot product is a correlation."""
    small = as_grey(cv2.resize(pixels, THUMBNAIL_WH, interpolation=cv2.INTER_AREA)).astype("f")
    detail = small - cv2.blur(small, (3, 3))
    limit = 2 * np.abs(detail).mean()  # Or a burnt-in caption, which never moves, would decide.
    clipped: Array = np.clip(detail, -limit, limit)
    return clipped / (float(np.linalg.norm(clipped)) or 1.0)
