"""What changes while a camera runs: its ignore zones, and whether it has been moved."""

import logging

import numpy as np

from skyspeck.core.geometry import Pose
from skyspeck.live.cameras.messages import MotionSample
from skyspeck.live.cameras.steadiness import MoveDetector
from skyspeck.live.config.camera import CameraConfig
from skyspeck.live.config.values import Zones
from skyspeck.live.equipment.head import Head
from skyspeck.live.storage.store import Store

log = logging.getLogger(__name__)


class Coverage:
    """A camera's drawn zones and its moves are kept in the store, and never in the site file."""

    def __init__(self, camera: CameraConfig, store: Store, head: Head | None = None) -> None:
        self._camera, self._store, self._head = camera, store, head
        self.is_away = bool(head)
        """Its head has turned from the view on which the zones were drawn, or may have."""
        self._zones_note, self._moved_note = f"zones/{camera.id}", f"moved from/{camera.id}"
        self._home_note, self._reference_note = f"home/{camera.id}", f"reference/{camera.id}"
        self.drawn_zones: Zones = store.recall(self._zones_note, [])
        self._stated_aim = None if head else camera.pose
        # A new aim in the site file is taken to be the one after the move.
        moved_from = store.recall(self._moved_note)
        is_same_aim = bool(moved_from and camera.pose and tuple(moved_from[:3]) == camera.pose[:3])
        has_moved = camera.can_move and is_same_aim and not head
        home = store.recall(self._home_note) if has_moved else None
        self._setup = repr((camera.pose and camera.pose[:3], camera.privacy))
        """A stored reference view holds only while this stays the same."""
        setup, reference = store.recall(self._reference_note, (None, None))
        views = (np.array(x) if x else None for x in (home, setup == self._setup and reference))
        self._moves = MoveDetector(camera.privacy, has_moved, *views)

    @property
    def has_moved(self) -> bool:
        return self._moves.has_moved

    @property
    def aim(self) -> Pose | None:
        return None if self.has_moved else self._stated_aim

    @property
    def ignored(self) -> Zones:
        return [] if self.is_away else [*self._camera.ignore, *self.drawn_zones]

    def draw_zones(self, zones: Zones) -> None:
        self._store.remember(self._zones_note, zones)
        self.drawn_zones = zones

    def confirm_aim(self) -> None:
        """A person has seen that the camera looks where the site file says."""
        self._store.remember(self._moved_note, None)
        self._store.remember(self._reference_note, (None, None))
        self._moves = MoveDetector(self._camera.privacy)

    def follow(
        self, motion_sample: MotionSample | None, size_wh: tuple[int, int], now: float
    ) -> None:
        if head := self._head:
            self._stated_aim = head.pose_of(now)
            self.is_away = not head.is_home(self._stated_aim)
        if head or not (motion_sample and self._stated_aim and self._camera.can_move):
            return
        moves = self._moves
        had_moved, reference = moves.has_moved, moves.reference
        moves.update(motion_sample, size_wh, now)
        if moves.reference is not reference and moves.reference is not None:
            self._store.remember(self._reference_note, (self._setup, moves.reference.tolist()))
        if moves.has_moved != had_moved:
            news = "is back in place" if had_moved else "has moved, so it gives no bearings"
            log.warning("%s: %s", self._camera.name, news)
            home = None if had_moved else moves.home
            self._store.remember(self._home_note, None if home is None else home.tolist())
            self._store.remember(self._moved_note, None if had_moved else self._stated_aim)
