"""One camera's thread: connect, look at every frame, and connect again whatever happens."""

import logging
import threading
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias, cast

from skyspeck.core.errors import InputError
from skyspeck.core.frames import CameraMotion, Frame
from skyspeck.core.settings import Sensor
from skyspeck.live.cameras.alerts import AlertKeeper, StormGauge
from skyspeck.live.cameras.coverage import Coverage
from skyspeck.live.cameras.health import CameraHealth
from skyspeck.live.cameras.recorder import Recorder
from skyspeck.live.cameras.statistics import StreamStatistics
from skyspeck.live.cameras.warm_up import warm_up
from skyspeck.live.config.camera import CameraConfig
from skyspeck.live.config.site import Site
from skyspeck.live.controls import Controls
from skyspeck.live.equipment.head import Head
from skyspeck.live.incidents import IncidentService
from skyspeck.live.storage.archive import Archive
from skyspeck.live.storage.store import Store
from skyspeck.live.worker import Worker, cause_of
from skyspeck.outputs.publishers.events import Sighted
from skyspeck.pipeline.camera import CameraPipeline, FrameResult
from skyspeck.runtime.models import fingerprint_of_models
from skyspeck.sources.streams.feed import LiveFrame, choose_live_sensor, live_frames
from skyspeck.sources.streams.receiver import FootageEndedError, Receiver
from skyspeck.sources.video import count_frames, shown_name

State: TypeAlias = Literal["starting", "online", "offline"]
MOST_DROPPED_SHARE = 0.5
HEAD_STOP_S = 1.0
LONGEST_WAIT_FOR_OTHERS_S = 60.0

log = logging.getLogger(__name__)


class View(NamedTuple):
    frame: Frame
    tracks: list[Sighted]


class Camera(Worker):
    """A step is one connection, which ends only by failing or being stopped."""

    def __init__(
        self,
        config: CameraConfig,
        site: Site,
        store: Store,
        archive: Archive,
        controls: Controls,
        incidents: IncidentService,
    ) -> None:
        super().__init__(config.name)
        self.config, self.sensor, self.timezone = config, config.sensor, site.timezone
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
        self.view: View | None = None
        self.alerts_raised = 0
        self.start_line = threading.Barrier(1)
        self._site, self._store, self._archive, self._controls = site, store, archive, controls
        self._incidents, self._storm = incidents, StormGauge()
        self._models = fingerprint_of_models(config.weights, config.classifier)
        self._receiver: Receiver | None = None
        self._is_warm, self._pipeline_started = False, time.monotonic()
        # A file that is no video, and unusable weights, are refused before anything runs.
        if config.stream_settings.is_file:
            count_frames(Path(config.source))
        self._is_loaded = False
        if self.sensor and not config.missing_file:
            self._load(self.sensor)

    @property
    def degraded(self) -> dict[str, str]:
        """Each reason, and the UTC time since when."""
        return self.health.degraded

    @property
    def is_armed(self) -> bool:
        spans, now = self.config.armed, datetime.now(self.timezone)
        scheduled = spans is None or any(span.include(now) for span in spans)
        return self._controls.is_armed(self.config.id, now.timestamp(), scheduled)

    @property
    def is_connected(self) -> bool:
        return self._receiver is not None

    def serves(self, config: CameraConfig) -> bool:
        """Whether it runs with these settings, and with their models as the files now are."""
        if self.is_login_refused or (self.head and self.head.is_login_refused):
            return False  # The password may have been put right in the camera.
        models = fingerprint_of_models(config.weights, config.classifier)
        return (config, models) == (self.config, self._models)

    def run(self) -> None:
        if self.head:
            self.head.start()
        super().run()
        if self.head:
            self.head.join(HEAD_STOP_S)  # It may have to be sent home.

    def stop(self) -> None:
        super().stop()
        if self.head:
            self.head.stop()
        self.start_line.abort()
        if receiver := self._receiver:
            receiver.interrupt()

    def step(self) -> None:
        sensor, counts = self._prepared_sensor(), self.statistics.counts
        with (
            closing(Receiver(self.config.stream_settings, counts)) as receiver,
            closing(Recorder(receiver.stream, self._archive)) as recorder,
        ):
            keeper = AlertKeeper(
                self.config,
                sensor,
                self._store,
                self._archive,
                recorder,
                self._storm,
                self._incidents,
            )
            frames = live_frames(
                receiver, counts, colour=sensor == "visible", on_packet=recorder.add_packet
            )
            # Only a pipeline that remembers the scene can tell that the lens is still covered.
            if not self.health.is_blind:
                self._pipeline.reset()
                self._pipeline_started = time.monotonic()
            start_s = time.monotonic() - self._pipeline_started
            self.health.note_connection(self._pipeline.monitor)
            self._receiver = receiver
            try:
                # A stream's first picture can lack slices, and would pass for the usual scene.
                for frame in islice(frames, 0 if self.config.stream_settings.is_file else 1, None):
                    if self._stopping.is_set():
                        break
                    self._pipeline.ignored = self.coverage.ignored  # Drawing a zone replaces it.
                    result = self._pipeline.update(replace(frame, time=start_s + frame.time))
                    self._examine(result._replace(frame=frame), keeper)
                    # Empty sky through a long lens looks like a covered one.
                    blind = (
                        "" if self.coverage.is_away and result.blind != "frozen" else result.blind
                    )
                    self.health.note_picture(blind, result.frame.time, frame.time)
            finally:
                keeper.end_all("watch stopped" if self._stopping.is_set() else "camera offline")
                recorder.close()
                self._receiver = None

    def _load(self, sensor: Sensor) -> None:
        self._pipeline, self._is_loaded = pipeline_of(self.config, sensor, self._site), True

    def _prepared_sensor(self) -> Sensor:
        if not self._is_warm and (missing := self.config.missing_file):
            raise InputError(missing)
        if self.sensor is None:
            sensor, reason = choose_live_sensor(self.config.stream_settings)
            other = "visible" if sensor == "thermal" else "thermal"
            log.info("Sensor: %s (%s); if wrong, add --sensor %s", sensor, reason, other)
            self.sensor = sensor
        if not self._is_loaded:
            self._load(self.sensor)
        if not self._is_warm:
            warm_up(self._pipeline)
            self._is_warm = True
            with suppress(threading.BrokenBarrierError):
                self.start_line.wait(LONGEST_WAIT_FOR_OTHERS_S)
        return self.sensor

    def _examine(self, result: FrameResult, keeper: AlertKeeper) -> None:
        frame, health = cast(LiveFrame, result.frame), self.health
        when = time.time() - (time.monotonic() - frame.arrived)
        self.answer()
        if self.state != "online":
            self.statistics.restart()
            self.state, self.problem = "online", None
            self._store.append(self.config.event("camera_online", when))
        self.coverage.follow(frame, result.detections.motion or CameraMotion(), frame.arrived)
        self.alerts_raised += keeper.update(result, self.coverage.aim, self.is_armed, frame.arrived)
        self.view = View(frame, list(keeper.tracks.values()))
        self.statistics.count(frame.arrived)
        health.note("no_picture", False)
        health.note("moved", self.coverage.has_moved)
        health.note("storm", self._storm.is_storm)
        health.note("overload", self.statistics.dropped_share > MOST_DROPPED_SHARE)

    def _recover(self, error: Exception, pause_s: float) -> None:
        if self._stopping.is_set():
            return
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
    """It serves each camera that names no other."""
    if not (learnt := learnt_classifier(state)).is_file():
        return site
    cameras = [x.model_copy(update={"classifier": x.classifier or learnt}) for x in site.camera]
    return site.model_copy(update={"camera": cameras})


def pipeline_of(camera: CameraConfig, sensor: Sensor, site: Site) -> CameraPipeline:
    return CameraPipeline(
        sensor,
        weights=camera.weights,
        classifier=camera.classifier,
        sensitivity=camera.sensitivity,
        crop=camera.crop,
        device=site.device,
    )


def cause_of_outage(error: Exception, camera: CameraConfig) -> str:
    if isinstance(error, InputError):
        return str(error).removeprefix(f"{shown_name(camera.source)}: ")
    return f"{type(error).__name__}: {cause_of(error)}"
