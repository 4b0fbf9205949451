"""A whole site at work: its cameras, its store and its outlets."""

import threading
import time
from collections.abc import Iterable
from pathlib import Path

from skyspeck.live.cameras.alerts import track_end
from skyspeck.live.cameras.camera import Camera
from skyspeck.live.config.site import Site
from skyspeck.live.dispatcher import Dispatcher, publishers_of
from skyspeck.live.storage.archive import Archive
from skyspeck.live.storage.database import lock_folder
from skyspeck.live.storage.store import Store

STUCK_AFTER_S = 120
UPKEEP_EVERY_S = 5
MOST_DROPPED_SHARE = 0.5
CAMERAS_STOP_S, DISPATCHERS_STOP_S = 1.5, 1.5


class Supervisor:
    """Each part has its own thread, so none waits for another."""

    CHECK_EVERY_S = 0.25

    def __init__(self, site: Site, state: Path) -> None:
        state.mkdir(0o700, parents=True, exist_ok=True)
        self._lock, self._upkeep_due = lock_folder(state), 0.0
        self.site, self.store = site, Store(state)
        self.archive = Archive(state, site.clips.quota_gb * 1e9, self.store)
        self.cameras = {
            config.id: Camera(config, site, self.store, self.archive) for config in site.camera
        }
        self.dispatchers = [
            Dispatcher(name, publisher, self.store)
            for name, publisher in publishers_of(site, self.archive.snapshot_of)
        ]

    def start(self) -> None:
        self.store.keep_up()
        for alert in self.store.open_alerts():
            self.store.append(track_end(alert, {}, "watch restarted", time.time()))
        for thread in (self.archive, *self.dispatchers, *self.cameras.values()):
            thread.start()

    def check(self) -> list[Camera]:
        """Call every `CHECK_EVERY_S`. Returns the cameras whose threads are stuck for good."""
        if time.monotonic() > self._upkeep_due:
            self._upkeep_due = time.monotonic() + UPKEEP_EVERY_S
            self.store.keep_up()
        online = [camera for camera in self.cameras.values() if camera.state == "online"]
        for camera in online:
            camera.unanswered_s += self.CHECK_EVERY_S
        return [camera for camera in online if camera.unanswered_s > STUCK_AFTER_S]

    def problems(self) -> list[str]:
        """All but cameras that are offline, which their own state shows."""
        problems = [self.store.problem, self.archive.problem]
        for dispatcher in self.dispatchers:
            if dispatcher.problem:
                problems.append(
                    f"{dispatcher.name}: {dispatcher.problem}; {dispatcher.waiting} waiting"
                )
        for camera in self.cameras.values():
            if camera.statistics.dropped_share > MOST_DROPPED_SHARE:
                problems.append(f"{camera.name}: most frames are dropped, so drones may be missed")
        return [problem for problem in problems if problem]

    def stop(self) -> None:
        """Ends open alerts and sends what can be sent. Threads that hang are left behind."""
        for camera in self.cameras.values():
            camera.stop()
        _join((camera for camera in self.cameras.values() if camera.is_connected), CAMERAS_STOP_S)
        for dispatcher in self.dispatchers:
            dispatcher.stop()
        _join(self.dispatchers, DISPATCHERS_STOP_S)
        self._lock.close()


def _join(threads: Iterable[threading.Thread], timeout_s: float) -> None:
    deadline = time.monotonic() + timeout_s
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
