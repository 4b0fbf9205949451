"""A whole site at work: its cameras, its store and its outlets."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.live.cameras.alerts import track_end
from skyspeck.live.cameras.camera import Camera, line_up, load_all, with_learnt_classifier
from skyspeck.live.cameras.pool import WorkerPool
from skyspeck.live.cameras.shedding import plan_for
from skyspeck.live.config.site import Site
from skyspeck.live.controls import Controls
from skyspeck.live.dispatcher import Dispatcher
from skyspeck.live.incidents import IncidentService
from skyspeck.live.memory import GIVE_BACK_EVERY_S, give_back
from skyspeck.live.notifying.troubles import Trouble, camera_troubles, outlet_troubles
from skyspeck.live.outlets import Outlet, outlets_of
from skyspeck.live.renaming import follow_renames
from skyspeck.live.reports.site import SiteFacts
from skyspeck.live.storage.archive import Archive
from skyspeck.live.storage.database import lock_folder
from skyspeck.live.storage.store import Store
from skyspeck.live.worker import Worker, cause_of
from skyspeck.live.zones import HIDE_EVERYTHING, hide_everything
from skyspeck.outputs.publishers.events import Event, degradation, new_event, unix_time
from skyspeck.outputs.publishers.present import CameraState, CameraStates
from skyspeck.outputs.publishers.standing import Standing

NO_PICTURE_AFTER_S, HUNG_AFTER_S, STUCK_AFTER_S = 12, 60, 120
UPKEEP_EVERY_S = 5
CAMERAS_STOP_S, INCIDENTS_STOP_S, DISPATCHERS_STOP_S = 1.5, 0.5, 1.5
STANDING_NOTE = "standing"
CONSOLE_SOCKET = {"listen", "port", "certificate", "key"}

log = logging.getLogger(__name__)


class Supervisor:
    """Each part has its own thread, so none waits for another. Frames stay in worker processes.

    `reread` gives the site as its file describes it now. `site`, `cameras` and `dispatchers` are
    replaced whole by a reload, so any thread may read them.
    """

    CHECK_EVERY_S = 0.25

    def __init__(self, site: Site, state: Path, reread: Callable[[], Site] | None = None) -> None:
        state.mkdir(0o700, parents=True, exist_ok=True)
        self._folder_lock, self._upkeep_due = lock_folder(state), 0.0
        self._reread, self._changing = reread, threading.RLock()
        self._give_back_due = time.monotonic() + GIVE_BACK_EVERY_S
        self._upkeep_fault: str | None = None
        self._refusal: str | None = None
        self._is_running = False
        self.after_reload: list[Callable[[], None]] = []
        self.site, self.store = site, Store(state)
        self.controls = Controls(self.store)
        self.archive = Archive(state, site.clips, self.store, site.incidents.keep_days)
        self.incidents = IncidentService(site, self.store, self.controls)
        self.pool = WorkerPool()
        self.cameras: dict[str, Camera] = {}
        self.dispatchers = [Dispatcher(outlet, self.store) for outlet in self._outlets_of(site)]
        self.cameras = self._cameras_of(site)
        self._ledger = Ledger(self.store)

    def start(self) -> None:
        with self._changing:
            self.store.keep_up()
            standing, now = self._ledger.read(), time.time()
            for alert_id, told in standing.alerts.items():
                alert = self.store.alert(alert_id)
                duration_s = now - unix_time((alert.event if alert else told)["time"])
                self.store.append(track_end(told, {}, "watch restarted", now, duration_s))
            for told in standing.incidents.values():
                self.incidents.end_abandoned(told)
            # Each camera says anew whether it is online, but its troubles are taken to last.
            troubles = [x for x in standing.events() if x["event"] == "camera_degraded"]
            for dispatcher in self.dispatchers:
                dispatcher.resume(troubles)
            self._start_cameras(self.cameras.values())
            for worker in self._services():
                worker.start()
            self._is_running = True

    def check(self) -> list[Worker]:
        """Call every `CHECK_EVERY_S`. Returns the threads that only a new process brings back."""
        if time.monotonic() > self._upkeep_due:
            self._upkeep_due = time.monotonic() + UPKEEP_EVERY_S
            self._keep_up()
        if time.monotonic() > self._give_back_due:
            self._give_back_due = time.monotonic() + GIVE_BACK_EVERY_S
            give_back()
        self._shed()
        # Seconds are counted, so that a machine which was suspended does not seem to hang.
        for worker in (workers := self._workers()):
            worker.unanswered_s += self.CHECK_EVERY_S
        lost = [worker for worker in workers if worker.has_died]
        for camera in self.cameras.values():
            if camera.state != "offline" and camera.unanswered_s > NO_PICTURE_AFTER_S:
                camera.health.note("no_picture", True)
            if camera.state == "online" and camera.unanswered_s > STUCK_AFTER_S:
                lost.append(camera)
        return lost

    def problems(self) -> list[str]:
        """Every present problem but offline cameras, which their own state shows."""
        problems = [self.store.problem, self.archive.problem, self._upkeep_fault, self._refusal]
        problems.append(self.store.database.damage)
        if self.archive.fault:
            problems.append(f"Clips are not being finished: {self.archive.fault}")
        if self.incidents.fault:
            problems.append(f"Alerts are not being joined into incidents: {self.incidents.fault}")
        problems += [self.incidents.traffic.fault, self.site.adsb_problem, self.site.link_problem]
        for dispatcher in self.dispatchers:
            if problem := dispatcher.problem:
                problems.append(f"{dispatcher.name}: {problem}; {dispatcher.waiting} waiting")
        for camera in self.cameras.values():
            reasons = (reason for reason in camera.degraded if reason != "disk_full")
            problems += [f"{camera.name}: {degradation(reason)}" for reason in reasons]
            problems.append(camera.head.problem if camera.head else None)
            if hide_everything([*camera.config.ignore, *camera.coverage.drawn_zones]):
                problems.append(f"{camera.name}: {HIDE_EVERYTHING}")
        for worker in self._workers():
            if worker.unanswered_s > HUNG_AFTER_S:
                problems.append(f"{worker.name}: its thread does not answer")
        return [problem for problem in problems if problem]

    def reload(self, user: str | None = "SIGHUP") -> None:
        """Reads the site file again. If it is faulty, raises `InputError` and changes nothing."""
        if self._reread is None:
            raise InputError("there is no site file to read again")
        with self._changing:
            if not self._is_running:
                raise InputError("the site is not running")
            try:
                site = self._on_present_socket(self._reread())
                outlets, cameras = self._outlets_of(site), self._cameras_of(site)
            except Exception as error:  # Whatever it is, people must know that nothing changed.
                cause = str(error) or repr(error)
                self._refusal = (
                    f"The site file was refused, and the old one stays in force: {cause}"
                )
                log.warning("%s", self._refusal)
                raise InputError(cause) from None
            self._refusal = None
            if site.workers != self.site.workers:
                log.warning("Cameras that are running stay in their workers until the next start.")
            self.site, self.incidents.site, self.archive.config = site, site, site.clips
            self.archive.incident_days = site.incidents.keep_days
            for follow in self.after_reload:
                follow()
            with suppress(sqlite3.Error):  # A store that cannot be written is a problem of its own.
                SiteFacts.of(site).keep(self.store)
                self.store.record(user, "reloaded the site file")
            self._change_outlets(outlets)
            self._change_cameras(cameras)
            # By then the old cameras' memory is free.
            self._give_back_due = time.monotonic() + UPKEEP_EVERY_S
            self.store.note_change()
            log.info("The site file was read again.")

    def stop(self) -> None:
        """Ends open alerts and sends what can be sent. Threads that hang are left behind."""
        self._is_running = False
        _stop_cameras(self.cameras.values())
        self.pool.close()
        self.incidents.stop()
        _join([self.incidents], INCIDENTS_STOP_S)
        for worker in self._services():
            worker.stop()
        _join(self.dispatchers, DISPATCHERS_STOP_S)
        self._folder_lock.close()

    def _on_present_socket(self, site: Site) -> Site:
        """The console stays where it listens, and links must go on leading there."""
        socket = {key: getattr(self.site.console, key) for key in CONSOLE_SOCKET}
        if (console := site.console.model_copy(update=socket)) != site.console:
            log.warning("The console's address and certificate change at the next start.")
        return site.model_copy(update={"console": console})

    def _services(self) -> list[Worker]:
        return [self.archive, self.incidents, self.incidents.traffic, *self.dispatchers]

    def _workers(self) -> list[Worker]:
        workers = *self._services(), *self.cameras.values()
        return [worker for worker in workers if worker.ident and not worker.is_finished]

    def _shed(self) -> None:
        cameras = self.cameras.values()
        plan = plan_for([camera.statistics.demand for camera in cameras], self.pool.cores)
        if plan.slows_pictures and not any(camera.slows_pictures for camera in cameras):
            log.warning(
                "The machine is short of time, so live pictures slow down before frames go."
            )
        for camera, share in zip(cameras, plan.shares, strict=True):
            camera.most_share, camera.slows_pictures = share, plan.slows_pictures

    def _keep_up(self) -> None:
        try:
            self.pool.check()
            is_disk_full = self.archive.is_disk_full
            for camera in self.cameras.values():
                camera.health.note("disk_full", is_disk_full)
            self.store.keep_up()
            self.store.heartbeat()
            self._ledger.read()
            self._upkeep_fault = None
        except Exception as error:  # The cameras can do without it, and must go on.
            self._upkeep_fault = f"The store's upkeep failed: {cause_of(error)}"

    def _cameras_of(self, site: Site) -> dict[str, Camera]:
        """The site's cameras. Those that already run with the same settings are kept."""
        cameras = {}
        follow_renames(site, self.store, self.controls)
        for config in with_learnt_classifier(site, self.store.folder).camera:
            camera = self.cameras.get(config.id)
            if not (camera and camera.serves(config, site)):
                camera = Camera(
                    config, site, self.store, self.archive, self.controls, self.incidents, self.pool
                )
            cameras[config.id] = camera
        self.pool.make_room(len(cameras), site.workers)
        load_all(camera for camera in cameras.values() if not camera.ident)
        return cameras

    def _outlets_of(self, site: Site) -> list[Outlet]:
        outlets = list(outlets_of(site, self.archive.snapshot_of, self._camera_states))
        if site.notify:
            from skyspeck.live.notifying.notifier import notifiers_of  # Apprise is slow to load.

            outlets += notifiers_of(site, self.store, self._troubles)
        for outlet in outlets:
            outlet.publisher.live_incidents = partial(self._live_incidents_for, outlet)
        return outlets

    def _troubles(self) -> list[Trouble]:
        troubles = [*camera_troubles(self.cameras.values()), *outlet_troubles(self.dispatchers)]
        damage = self.store.database.damage
        return [*troubles, Trouble("outlets", "The store", f"{damage}.")] if damage else troubles

    def _camera_states(self) -> CameraStates:
        return {
            x.name: CameraState(x.state == "online", tuple(x.degraded), x.coverage.aim)
            for x in self.cameras.values()
        }

    def _live_incidents_for(self, outlet: Outlet) -> list[Event]:
        live = self.incidents.live()
        return [x for x in live if outlet.certainty == "possible" or x["identified_at"]]

    def _change_outlets(self, outlets: list[Outlet]) -> None:
        running = {dispatcher.name: dispatcher for dispatcher in self.dispatchers}
        dispatchers = [running.get(x.name) or Dispatcher(x, self.store) for x in outlets]
        for dispatcher in set(self.dispatchers) - set(dispatchers):
            dispatcher.stop()
        standing = self._ledger.read().events()
        for dispatcher, outlet in zip(dispatchers, outlets, strict=True):
            if not (dispatcher.ident and dispatcher.serves(outlet)):
                dispatcher.resume(standing, outlet)
            if not dispatcher.ident:
                dispatcher.start()
        self.dispatchers = dispatchers

    def _change_cameras(self, cameras: dict[str, Camera]) -> None:
        before, self.cameras = self.cameras, cameras
        _stop_cameras(
            [camera for name, camera in before.items() if camera is not cameras.get(name)]
        )
        for camera in cameras.values():
            camera.timezone = self.site.timezone
        self._start_cameras([camera for camera in cameras.values() if not camera.ident])

    def _start_cameras(self, cameras: Collection[Camera]) -> None:
        line_up(cameras)
        standing = self._ledger.read()
        for camera_id in standing.cameras:
            if camera_id not in self.cameras and (last := standing.worst_of(camera_id)):
                self.store.append(_removal(last))
        for camera in cameras:
            camera.health.resume(standing.degradations(camera.config.id))
            camera.start()


class Ledger:
    """Which of the stored events still hold. A note in the store spares reading them all again."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        number, events = store.recall(STANDING_NOTE, (0, []))
        # The note may lie past the last event, if a full disk lost events.
        self._number, self._standing = min(number, store.last_number), Standing(events)

    def read(self) -> Standing:
        with self._lock:
            noted = self._number
            while batch := self._store.events_after(self._number, 1000):
                for _, event in batch:
                    self._standing.follow(event)
                self._number = batch[-1].number
            events = self._standing.events()
            if self._number != noted:
                self._store.remember(STANDING_NOTE, (self._number, events))
        return Standing(events)


def _removal(last: Event) -> Event:
    event = new_event("camera_removed", last["camera"], last["camera_id"], time.time())
    if "camera_position" in last:
        event["camera_position"] = last["camera_position"]
    return event


def _stop_cameras(cameras: Collection[Camera]) -> None:
    connected = [camera for camera in cameras if camera.state == "online"]
    for camera in cameras:
        camera.stop()
    _join(connected, CAMERAS_STOP_S)


def _join(threads: Iterable[threading.Thread], timeout_s: float) -> None:
    deadline = time.monotonic() + timeout_s
    for thread in threads:
        if thread.is_alive():
            thread.join(max(deadline - time.monotonic(), 0))
