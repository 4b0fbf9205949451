"""A camera's thread in the main process, which has a worker connect and reconnect to it."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from skyspeck.core.errors import InputError, LoginError
from skyspeck.core.settings import Sensor
from skyspeck.live.cameras import messages, pool
from skyspeck.live.cameras.alerts import AlertKeeper, StormGauge
from skyspeck.live.cameras.coverage import Coverage
from skyspeck.live.cameras.health import CameraHealth
from skyspeck.live.cameras.messages import Adjust, Done, FrameReport, Load
from skyspeck.live.cameras.pool import Link, WorkerLostError, WorkerPool
from skyspeck.live.cameras.recorder import AlertRecorder
from skyspeck.live.cameras.statistics import StreamStatistics
from skyspeck.live.config.camera import CameraConfig
from skyspeck.live.config.site import Site
from skyspeck.live.controls import Controls
from skyspeck.live.equipment.head import Head
from skyspeck.live.incidents import IncidentService
from skyspeck.live.storage.archive import Archive
from skyspeck.live.storage.sight import STILL_SEEING
from skyspeck.live.storage.store import Store
from skyspeck.live.worker import Worker, described
from skyspeck.outputs.publishers.events import Sighted
from skyspeck.runtime.models import fingerprint_of_models
from skyspeck.sources.streams.receiver import FootageEndedError
from skyspeck.sources.video import count_frames, shown_name

State: TypeAlias = Literal["starting", "online", "offline"]
MOST_DROPPED_SHARE = 0.5
HEAD_STOP_S = 1.0
LONGEST_WAIT_FOR_OTHERS_S = 60.0
LONGEST_LOADING_S, LONGEST_CONNECTING_S = 3600, 180
"""TensorRT builds its engine for many minutes, and a key frame is awaited for two."""
WEIGHTS: dict[Sensor | None, float] = {"thermal": 1, "visible": 3, None: 1}
"""The rough cost of each kind of camera, by which cameras are shared among the workers."""
ALONE_AFTER_LOSSES, LOSSES_SPAN_S = 2, 600
"""A camera whose worker keeps failing gets one of its own, in case it is the cause."""
ERRORS = {kind.__name__: kind for kind in (LoginError, FootageEndedError)}

log = logging.getLogger(__name__)


class LatestView(NamedTuple):
    size_wh: tuple[int, int]
    tracks: list[Sighted]


class Camera(Worker):
    """Each `step` is one connection, which ends only by failing or being stopped."""

    def __init__(
        self,
        config: CameraConfig,
        site: Site,
        store: Store,
        archive: Archive,
        controls: Controls,
        incidents: IncidentService,
        workers: WorkerPool,
    ) -> None:
        super().__init__(config.name)
        self.config, self.sensor, self.timezone = config, config.sensor, site.timezone
        self.settings = settings_of(config, site)
        self.head = (
            Head(config, incidents.worth_a_look, lambda: incidents.site.places)
            if config.ptz
            else None
        )
        self.coverage, self.statistics = Coverage(config, store, self.head), StreamStatistics()
        self.health = CameraHealth(config, store)
        self.state: State = "starting"
        self.problem: str | None = None
        """Why it is offline."""
        self.view: LatestView | None = None
        self.link: Link | None = None
        self.most_share, self.slows_pictures = 1.0, False
        """What the site's `SheddingPlan` asks of this camera."""
        self.alerts_raised = 0
        self.start_line = threading.Barrier(1)
        self._store, self._archive, self._controls = store, archive, controls
        self._incidents, self._workers, self._storm = incidents, workers, StormGauge()
        self._models = fingerprint_of_models(config.weights, config.classifier)
        self._is_warm = False
        self._last_link: Link | None = None
        self._adjustment: Adjust | None = None
        self._sizes: set[tuple[int, int]] = set()
        self._losses: deque[float] = deque(maxlen=ALONE_AFTER_LOSSES)
        if config.stream_settings.is_file:  # Refuse a file that is no video, before the start.
            count_frames(Path(config.source))

    @property
    def degraded(self) -> dict[str, str]:
        """Each reason for which it is degraded, with the UTC time at which that began."""
        return self.health.degraded

    @property
    def visibility(self) -> float | None:
        """Its present range as a share of its best, if that is known."""
        is_seeing = self.state == "online" and not self.degraded.keys() - STILL_SEEING
        return self.health.visibility.share if is_seeing else None

    @property
    def is_armed(self) -> bool:
        spans, now = self.config.armed, datetime.now(self.timezone)
        scheduled = spans is None or any(span.include(now) for span in spans)
        return self._controls.is_armed(self.config.id, now.timestamp(), scheduled)

    @property
    def shed(self) -> list[str]:
        """What is being left out, in the order in which it goes."""
        is_so = {"pictures": self.slows_pictures, "frames": self.statistics.dropped_share > 0}
        return [what for what in is_so if is_so[what]]

    def serves(self, config: CameraConfig, site: Site) -> bool:
        """Whether it runs with these settings, and with their models as the files now are."""
        if self.is_login_refused or (self.head and self.head.is_login_refused):
            return False  # The password may have been put right in the camera.
        models = fingerprint_of_models(config.weights, config.classifier)
        wanted = config, settings_of(config, site), models
        return wanted == (self.config, self.settings, self._models)

    def begin_loading(self) -> None:
        """Assigns the camera to a worker. `finish_loading` must follow."""
        now = time.monotonic()
        is_suspect = sum(now - x < LOSSES_SPAN_S for x in self._losses) == ALONE_AFTER_LOSSES
        weight = WEIGHTS[self.sensor]
        self.link = self._workers.place(self.name, weight, self._last_link, alone=is_suspect)
        self._is_warm, self._adjustment, self._sizes = False, None, set()
        self.link.send(self.settings._replace(sensor=self.sensor))

    def finish_loading(self) -> None:
        """Raises `InputError` if its models cannot be used."""
        assert self.link
        while not isinstance(news := self.link.receive(LONGEST_LOADING_S), Done):
            if self._stopping.is_set():
                raise InputError("stopped")
        self.link.worker.expect_growth()
        self._conclude(news)

    def unload(self) -> None:
        link, self.link = self.link, None
        if link:
            self._last_link = link
            link.close()

    def run(self) -> None:
        if self.head:
            self.head.start()
        super().run()
        self.unload()
        if self.head:
            self.head.join(HEAD_STOP_S)  # The head may still be turning to its home.

    def stop(self) -> None:
        super().stop()
        if self.head:
            self.head.stop()
        self.start_line.abort()
        if link := self.link:
            link.wake()

    def step(self) -> None:
        link, sensor = self._prepared()
        with closing(AlertRecorder(link, self._archive)) as recorder:
            keeper = AlertKeeper(
                self.config, sensor, self._store, recorder, self._storm, self._incidents
            )
            self._adjust(link, keeper)
            link.send(self.health.begin_connection())
            news = None
            try:
                while not (isinstance(news, Done) or self._stopping.is_set()):
                    is_online = self.state == "online"
                    news = link.receive(pool.HUNG_AFTER_S if is_online else LONGEST_CONNECTING_S)
                    recorder.take(news)
                    if isinstance(news, FrameReport):
                        self._follow(news, keeper, link)
            finally:
                link.send(messages.Disconnect())
                try:
                    keeper.end_all("watch stopped" if self._stopping.is_set() else "camera offline")
                finally:  # Take the rest of the clips, or the next connection would receive them.
                    while not isinstance(news, Done):
                        recorder.take(news := link.receive(pool.HUNG_AFTER_S))
        self._conclude(news)

    def _prepared(self) -> tuple[Link, Sensor]:
        if not (self.link and self._is_warm):
            if missing := self.config.missing_file:
                raise InputError(missing)
            try:
                if not self.link:
                    self.begin_loading()
                    self.finish_loading()
                assert self.link
                self.link.send(messages.WarmUp())
                self.finish_loading()
            except InputError:
                if self.sensor:  # Otherwise it is the camera that does not answer.
                    self.unload()
                raise
            self._is_warm = True
            with suppress(threading.BrokenBarrierError):
                self.start_line.wait(LONGEST_WAIT_FOR_OTHERS_S)
            self.start_line = threading.Barrier(1)
        assert self.link and self.sensor
        return self.link, self.sensor

    def _conclude(self, done: Done) -> None:
        self.sensor = done.sensor
        self.statistics.add(done.tally)
        if done.error:
            kind, words = done.error
            raise ERRORS.get(kind, InputError)(words)

    def _adjust(self, link: Link, keeper: AlertKeeper) -> None:
        before_s = self._archive.config.before
        wanted = Adjust(self.coverage.ignored, before_s, keeper.awaited, self.most_share)
        if wanted != self._adjustment:
            self._adjustment = wanted
            link.send(wanted)

    def _follow(self, report: FrameReport, keeper: AlertKeeper, link: Link) -> None:
        health, coverage = self.health, self.coverage
        self.answer()
        if self.state != "online":
            self.statistics.restart()
            self.state, self.problem = "online", None
            when = time.time() - (time.monotonic() - report.arrived)
            self._store.append(self.config.event("camera_online", when))
        if report.size_wh not in self._sizes:
            self._sizes.add(report.size_wh)
            link.worker.expect_growth()
        coverage.follow(report.motion_sample, report.size_wh, report.arrived)
        self.alerts_raised += keeper.update(report, coverage.aim, self.is_armed)
        self._adjust(link, keeper)
        if report.waits:
            link.send(messages.GoOn())
        self.view = LatestView(report.size_wh, list(keeper.tracks.values()))
        self.statistics.count(report.tally, report.arrived)
        health.note("no_picture", False)
        health.note("moved", coverage.has_moved)
        health.note("storm", self._storm.is_storm)
        health.note("overload", self.statistics.dropped_share > MOST_DROPPED_SHARE)
        # Empty sky through a long lens looks like a covered one.
        is_excused = coverage.is_away and report.blind != "frozen"
        health.note_picture(report._replace(blind="") if is_excused else report)
        if report.clarity and not (report.blind or coverage.is_away):
            health.note_clarity(report.clarity, needs_light=self.sensor == "visible")

    def _recover(self, error: Exception, pause_s: float) -> None:
        if self._stopping.is_set():
            return
        if isinstance(error, WorkerLostError):
            self._losses.append(time.monotonic())
            self.unload()
        was, before, reason = self.state, self.problem, cause_of_outage(error, self.config)
        self.state, self.problem, self.view = "offline", reason, None
        self.statistics.restart()
        if was != "offline":
            event = self.config.event("camera_offline", time.time())
            self._store.append({**event, "reason": reason})
        elif reason != before:
            log.warning("%s: still offline: %s", self.name, reason)
        if isinstance(error, FootageEndedError):
            self.stop()
        self._pause(pause_s)


def load_all(cameras: Iterable[Camera]) -> None:
    """Loads their models in parallel. If one fails, it unloads all and raises `InputError`."""
    present = [camera for camera in cameras if not camera.config.missing_file]
    try:
        for camera in sorted(present, key=lambda x: -WEIGHTS[x.sensor]):
            camera.begin_loading()
        for camera in present:
            camera.finish_loading()
    except BaseException:
        for camera in present:
            camera.unload()
        raise


def line_up(cameras: Iterable[Camera]) -> None:
    """Recordings of one flight must start together, however long each takes to get ready."""
    placed = [
        x for x in cameras if x.config.position and x.config.pose and not x.config.missing_file
    ]
    if recorded := [x for x in placed if x.config.stream_settings.is_file]:
        start_line = threading.Barrier(len(recorded))
        for camera in recorded:
            camera.start_line = start_line


def learnt_classifier(state: Path) -> Path:
    """Where `skyspeck learn` installs a site's own classifier."""
    return state / "classifier.onnx"


def with_learnt_classifier(site: Site, state: Path) -> Site:
    """The site with its learnt classifier given to each camera that names no other."""
    if not (learnt := learnt_classifier(state)).is_file():
        return site
    cameras = [x.model_copy(update={"classifier": x.classifier or learnt}) for x in site.camera]
    return site.model_copy(update={"camera": cameras})


def settings_of(camera: CameraConfig, site: Site) -> Load:
    """All that a worker is told of a camera."""
    return Load(
        stream=camera.stream_settings,
        sensor=camera.sensor,
        weights=camera.weights,
        classifier=camera.classifier,
        sensitivity=camera.sensitivity,
        device=site.device,
        privacy=camera.privacy,
    )


def cause_of_outage(error: Exception, camera: CameraConfig) -> str:
    return described(error).removeprefix(f"{shown_name(camera.source)}: ")
