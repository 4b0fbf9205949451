"""What a camera looks at: its ignore zones and its aim, as far as they change while it runs."""

import logging
import sqlite3
from contextlib import suppress

from skyspeck.frames import CameraMotion, Frame
from skyspeck.ignored_area import IgnoredArea
from skyspeck.live.bearings import Aim
from skyspeck.live.site import CameraConfig
from skyspeck.live.site_values import Zones
from skyspeck.live.steadiness import Steadiness
from skyspeck.live.store import Store

log = logging.getLogger(__name__)


class Outlook:
    """Both are kept in the store, so the site file is never written to."""

    def __init__(self, camera: CameraConfig, store: Store) -> None:
        self._camera, self._store = camera, store
        self._zones_note, self._moved_note = f"zones/{camera.id}", f"moved from/{camera.id}"
        self._use_zones(store.recall(self._zones_note, []))
        self._stated_aim = None
        if camera.heading is not None and camera.field_of_view is not None:
            self._stated_aim = Aim(camera.heading, camera.tilt, camera.field_of_view)
        # A new aim in the site file is taken to be the one after the move.
        moved_from = store.recall(self._moved_note)
        self._steadiness = Steadiness(
            camera.can_move and tuple(moved_from or ()) == self._stated_aim
        )

    @property
    def has_moved(self) -> bool:
        return self._steadiness.has_moved

    @property
    def aim(self) -> Aim | None:
        return None if self.has_moved else self._stated_aim

    def draw_zones(self, zones: Zones) -> None:
        self._store.remember(self._zones_note, zones)
        self._use_zones(zones)

    def confirm_aim(self) -> None:
        """A person has seen that the camera looks where the site file says."""
        self._store.remember(self._moved_note, None)
        self._steadiness = Steadiness()

    def follow(self, frame: Frame, motion: CameraMotion, now: float) -> None:
        if not (self._stated_aim and self._camera.can_move):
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
        self.ignored = IgnoredArea(zones=[*self._camera.ignore, *zones])
