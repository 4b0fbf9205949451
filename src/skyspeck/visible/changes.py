"""Where a colour video has just changed more than it usually does there."""

import cv2
import numpy as np

from skyspeck.frames import Array, CameraMotion
from skyspeck.motion import Pyramid, register

CELL = 16
MOST_PLACES = 2
MIN_SURPRISE = 4.0
QUIET_LEVELS = 2.0
"""The change, in grey levels, that compression alone brings about."""
HABIT_RATE = 0.06


class Changes:
    """Leaves that never rest raise the bar for their own cells, so they draw no attention."""

    def __init__(self) -> None:
        self._before: Pyramid | None = None
        self._habit: Array | None = None

    def update(self, picture: Array) -> tuple[CameraMotion, Array]:
        """How the camera moved, and the corners of the most surprising cells."""
        grey = cv2.pyrDown(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))
        now = Pyramid.of(grey)
        before, self._before = self._before, now
        dx, dy, cut, _ = register(before, now) if before else CameraMotion()
        if before is None or cut:
            self._habit = None
            return CameraMotion(cut=cut), np.empty((0, 4))
        change = _change_by_cell(before.levels[0], now.levels[0], dx, dy)
        if self._habit is None:
            self._habit = np.zeros_like(change)
        # Flicker and misregistration reach the cells round about too; a small target does not.
        around = cv2.medianBlur(change, 5)
        surprise = change / (QUIET_LEVELS + np.maximum(self._habit, around))
        self._habit += HABIT_RATE * (change - self._habit)
        peaks = (surprise >= MIN_SURPRISE) & (surprise == cv2.dilate(surprise, np.ones((3, 3))))
        cells_xy = np.argwhere(peaks)[np.argsort(-surprise[peaks])[:MOST_PLACES], ::-1]
        return CameraMotion(2 * dx, 2 * dy), CELL * np.hstack([cells_xy, cells_xy + 1.0])


def _change_by_cell(old: Array, new: Array, dx: float, dy: float) -> Array:
    shift = np.array([[1, 0, dx], [0, 1, dy]], np.float32)
    laid = cv2.warpAffine(
        old, shift, old.shape[::-1], new.copy(), borderMode=cv2.BORDER_TRANSPARENT
    )
    side = CELL // 2
    greatest = cv2.dilate(cv2.absdiff(new, laid), np.ones((side, side)), anchor=(0, 0))
    return np.ascontiguousarray(greatest[::side, ::side])
