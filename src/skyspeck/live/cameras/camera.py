"""One camera's thread: connect, look at every frame, and connect again whatever happens."""

import logging
import threading
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias, cast

from skyspeck.core.detections import NO_TRACK, Result
from skyspeck.core.errors import InputError
from skyspeck.core.frames import CameraMotion, Frame
from skyspeck.core.settings import Sensor
from skyspeck.live.backoff import LONGEST_PAUSE_S, pauses
from skyspeck.live.cameras.alerts import AlertKeeper, camera_event
from skyspeck.live.cameras.coverage import Coverage
from skyspeck.live.cameras.recorder import Recorder
from skyspeck.live.cameras.statistics import StreamStatistics
from skyspeck.live.cameras.warm_up import warm_up
from skyspeck.live.config.camera import CameraConfig
from skyspeck.live.config.site import Site
from skyspeck.live.storage.archive import Archive
from skyspeck.live.storage.store import Store
from skyspeck.outputs.publishers.events import Sighted
from skyspeck.pipeline.camera import CameraPipeline, FrameResult
from skyspeck.sources.streams.feed import LiveFrame, choose_live_sensor, live_frames
from skyspeck.sources.streams.receiver import FootageEndedError, Receiver
from skyspeck.sources.video import count_frames, shown_name

State: TypeAlias = Literal["starting", "online", "offline"]

log = logging.getLogger(__name__)


class View(NamedTuple):
    frame: Frame
    tracks: list[Sighted]


class Camera(threading.Thread):
    def __init__(self, config: CameraConfig, site: Site, store: Store, archive: Archive) -> None:
        super().__init__(name=config.name, daemon=True)
        self.config, self.sensor = config, config.sensor
        self.coverage, self.statistics = Coverage(config, store), StreamStatistics()
        self.state: State = "starting"
        self.problem: str | None = None
        self.degraded: dict[str, str] = {}
        """Each reason, and the UTC time since when. Replaced whole, for other threads to read."""
        self.view: View | None = None
        self.alerts_raised = 0
        self.unanswered_s = 0.0
        """Raised by the supervisor's watchdog, and put back by every frame."""
        self._site, self._store, self._archive = site, store, archive
        self._stopping = threading.Event()
        self._receiver: Receiver | None = None
        self._is_warm = False
        # A file that is no video, and unusable weights, are refused before anything runs.
        if config.stream_settings.is_file:
            count_frames(Path(config.source))
        if self.sensor:
            self._load(self.sensor)

    @property
    def is_armed(self) -> bool:
        spans = self.config.armed
        return spans is None or any(x.include(datetime.now(self._site.timezone)) for x in spans)

    @property
    def is_connected(self) -> bool:
        return self._receiver is not None

    def stop(self) -> None:
        self._stopping.set()
        if receiver := self._receiver:
            receiver.interrupt()

    def run(self) -> None:
        waits = pauses()
        while not self._stopping.is_set():
            started = time.monotonic()
            try:
                self._watch(self._prepared_sensor())
            except FootageEndedError as end:
                self._go_offline(str(end))
                return
            except InputError as error:
                self._go_offline(str(error).removeprefix(f"{shown_name(self.config.source)}: "))
            except Exception as error:  # One strange frame must not leave the sky unwatched.
                self._go_offline(f"{type(error).__name__}: {error}")
            if time.monotonic() - started > LONGEST_PAUSE_S:
                waits = pauses()
            self._stopping.wait(next(waits))

    def _load(self, sensor: Sensor) -> None:
        config = self.config
        self._pipeline = CameraPipeline(
            sensor,
            weights=config.weights,
            classifier=config.classifier,
            sensitivity=config.sensitivity,
            device=self._site.device,
        )

    def _prepared_sensor(self) -> Sensor:
        if self.sensor is None:
            sensor, reason = choose_live_sensor(self.config.stream_settings)
            other = "visible" if sensor == "thermal" else "thermal"
            log.info("Sensor: %s (%s); if wrong, add --sensor %s", sensor, reason, other)
            self._load(sensor)
            self.sensor = sensor
        if not self._is_warm:
            warm_up(self._pipeline)
            self._is_warm = True
        return self.sensor

    def _watch(self, sensor: Sensor) -> None:
        """Serves one connection, until it fails."""
        with (
            closing(Receiver(self.config.stream_settings, self.statistics.counts)) as receiver,
            closing(Recorder(receiver.stream, self._archive, self._site.clips)) as recorder,
        ):
            keeper = AlertKeeper(self.config, sensor, self._store, self._archive, recorder)
            frames = live_frames(
                receiver,
                self.statistics.counts,
                colour=sensor == "visible",
                on_packet=recorder.add_packet,
            )
            self._pipeline.reset()
            self._receiver = receiver
            try:
                for frame in frames:
                    if self._stopping.is_set():
                        break
                    self._pipeline.ignored = self.coverage.ignored  # Drawing a zone replaces it.
                    self._examine(self._pipeline.update(frame), keeper)
            finally:
                keeper.end_all("watch stopped" if self._stopping.is_set() else "camera offline")
                recorder.close()
                self._receiver = None

    def _examine(self, result: FrameResult, keeper: AlertKeeper) -> None:
        frame = cast(LiveFrame, result.frame)
        when = time.time() - (time.monotonic() - frame.arrived)
        if self.state != "online":
            self.statistics.restart()
            self.state, self.problem = "online", None
            self._store.append(camera_event("camera_online", self.config, when))
        found = result.detections
        self.coverage.follow(frame, found.motion or CameraMotion(), frame.arrived)
        confirmed = Result(frame, found[found.track != NO_TRACK])
        alive, aim = set(result.tracks.id.tolist()), self.coverage.aim
        self.alerts_raised += keeper.update(confirmed, alive, aim, self.is_armed, when)
        self.view = View(frame, list(keeper.tracks.values()))
        self.statistics.count(frame.arrived)
        self.unanswered_s = 0.0

    def _go_offline(self, reason: str) -> None:
        if self._stopping.is_set():
            return
        was, before = self.state, self.problem
        self.state, self.problem, self.view = "offline", reason, None
        self.statistics.restart()
        if was != "offline":
            event = camera_event("camera_offline", self.config, time.time())
            self._store.append({**event, "reason": reason})
        elif reason != before:
            log.warning("%s: still offline: %s", self.name, reason)
