"""What changes while a camera runs: its ignore zones, and whether it has been moved."""

import logging
import math
import sqlite3
from collections import deque
from contextlib import suppress

import cv2
import numpy as np

from skyspeck.core.frames import Array, CameraMotion, Frame
from skyspeck.core.geometry import Pose
from skyspeck.core.pixels import as_grey
from skyspeck.live.config.camera import CameraConfig
from skyspeck.live.config.values import Zones
from skyspeck.live.equipment.head import Head
from skyspeck.live.storage.store import Store
from skyspeck.pipeline.masks import IgnoredArea

MOVED_SHARE = 0.02
"""Of the picture's width. A mast that sways stays below it."""
MEMORY_S = 10.0
"""Shifts fade over this time, or the errors in measuring them would add up to a move."""
HOME_EVERY_S = 15.0
RETURN_CHECK_EVERY_S = 1.0
RETURN_MATCH = 0.7
THUMBNAIL_WH = 96, 72
NOTHING_IGNORED = IgnoredArea()

log = logging.getLogger(__name__)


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
        if is_shifted and not self.has_moved and self._is_home(_detail(frame.pixels)):
            self._shift_xy, is_shifted = np.zeros(2), False  # Only the clouds have drifted.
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
        if self._is_home(detail):
            self._shift_xy, self.has_moved = np.zeros(2), False

    def _is_home(self, detail: Array) -> bool:
        return bool(self._homes and np.vdot(self._homes[0], detail) > RETURN_MATCH)


def _detail(pixels: Array) -> Array:
    """Of unit length, so that a dot product is a correlation."""
    small = as_grey(cv2.resize(pixels, THUMBNAIL_WH, interpolation=cv2.INTER_AREA)).astype("f")
    detail = small - cv2.blur(small, (3, 3))
    limit = 2 * np.abs(detail).mean()  # Or a burnt-in caption, which never moves, would decide.
    clipped: Array = np.clip(detail, -limit, limit)
    return clipped / (float(np.linalg.norm(clipped)) or 1.0)


class Coverage:
    """Both are kept in the store, so the site file is never written to."""

    def __init__(self, camera: CameraConfig, store: Store, head: Head | None = None) -> None:
        self._camera, self._store, self._head = camera, store, head
        self.is_away = bool(head)
        """Its head has turned from the view on which the zones were drawn, or may have."""
        self._zones_note, self._moved_note = f"zones/{camera.id}", f"moved from/{camera.id}"
        self._use_zones(store.recall(self._zones_note, []))
        self._stated_aim = None if head else camera.pose
        # A new aim in the site file is taken to be the one after the move.
        moved_from = store.recall(self._moved_note)
        is_same_aim = bool(moved_from and camera.pose and tuple(moved_from[:3]) == camera.pose[:3])
        self._steadiness = Steadiness(camera.can_move and is_same_aim and not head)

    @property
    def has_moved(self) -> bool:
        return self._steadiness.has_moved

    @property
    def aim(self) -> Pose | None:
        return None if self.has_moved else self._stated_aim

    @property
    def ignored(self) -> IgnoredArea:
        return NOTHING_IGNORED if self.is_away else self._ignored

    def draw_zones(self, zones: Zones) -> None:
        self._store.remember(self._zones_note, zones)
        self._use_zones(zones)

    def confirm_aim(self) -> None:
        """A person has seen that the camera looks where the site file says."""
        self._store.remember(self._moved_note, None)
        self._steadiness = Steadiness()

    def follow(self, frame: Frame, motion: CameraMotion, now: float) -> None:
        if head := self._head:
            self._stated_aim = head.pose_of(now)
            self.is_away = not head.is_home(self._stated_aim)
        if head or not (self._stated_aim and self._camera.can_move):
            return
        steadiness = self._steadiness
        had_moved = steadiness.has_moved
        steadiness.update(frame, motion, now)
        if steadiness.has_moved != had_moved:
            news = "is back in place" if had_moved else "has moved, so it gives no bearings"
            log.warning("%s: %s", self._camera.name, news)
            with suppress(sqlite3.Error):
                self._store.remember(self._moved_note, None if had_moved else self._stated_aim)

    def _use_zones(self, zones: Zones) -> None:
        self.drawn_zones = zones
        self._ignored = IgnoredArea(zones=[*self._camera.ignore, *zones])
