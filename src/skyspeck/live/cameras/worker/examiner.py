"""One camera's thread in a worker, which examines its frames and carries out the site's orders."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from itertools import islice

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Frame
from skyspeck.core.settings import Sensor
from skyspeck.live.cameras import messages
from skyspeck.live.cameras.messages import Adjust, Connect, Load, News, Order
from skyspeck.live.cameras.worker.clips import ClipCutter
from skyspeck.live.cameras.worker.numbering import Numbering
from skyspeck.live.cameras.worker.pictures import PictureMaker
from skyspeck.live.cameras.worker.privacy import MaskedClipCutter, PrivacyMask
from skyspeck.live.cameras.worker.reporter import Reporter
from skyspeck.live.cameras.worker.warm_up import warm_up
from skyspeck.live.memory import give_back
from skyspeck.live.worker import described
from skyspeck.pipeline.camera import CameraPipeline, FrameResult
from skyspeck.pipeline.masks import IgnoredArea
from skyspeck.sources.hardware import try_accelerator
from skyspeck.sources.streams.feed import FrameReader, choose_live_sensor, live_frames
from skyspeck.sources.streams.packets import Packet
from skyspeck.sources.streams.receiver import Receiver

MOST_REPORTS_AHEAD = 25
"""Past this a frame waits, so that a slow main process drops frames instead of lagging."""

log = logging.getLogger(__name__)
_loading = threading.Lock()
"""Threads that import the same packages at once can find them half made."""


class Examiner(threading.Thread):
    """Runs one camera's pipeline. Retries and decisions are left to the main process."""

    _pipeline: CameraPipeline
    _numbering: Numbering

    def __init__(self, settings: Load, send: Callable[[News], None]) -> None:
        super().__init__(daemon=True)
        self._settings, self._send, self._sensor = settings, send, settings.sensor
        self._orders: queue.SimpleQueue[Order] = queue.SimpleQueue()
        self._mask = PrivacyMask(settings.privacy)
        self._reporter, self._pictures = Reporter(settings), PictureMaker(self._mask)
        self._adjustment, self._pipeline_started = Adjust([], 0.0, [], 1.0), time.monotonic()
        self._is_wanted = self._is_unloaded = False
        self._reports_ahead = 0
        self._receiver: Receiver | None = None
        self._clips: ClipCutter | MaskedClipCutter | None = None
        self._newest: FrameResult | None = None

    def take(self, order: Order) -> None:
        """Called by the thread that reads the orders."""
        if isinstance(order, Connect | messages.Disconnect | messages.Unload):
            self._is_wanted = isinstance(order, Connect)
            if receiver := self._receiver:
                receiver.interrupt()
        self._orders.put(order)

    def show(self, order: messages.Show) -> None:
        if newest := self._newest:
            self._send(self._pictures.shown(newest, order))

    def run(self) -> None:
        while not self._is_unloaded:
            self._obey(self._orders.get())

    def _obey(self, order: Order) -> None:
        match order:
            case Load():
                self._attempt(self._load)
            case messages.WarmUp():
                self._attempt(self._warm_up)
            case Connect():
                self._attempt(lambda: self._watch(order))
            case Adjust():
                if order.ignore != self._adjustment.ignore:
                    self._pipeline.ignored = IgnoredArea(zones=order.ignore)
                self._adjustment = order
            case messages.TakePictures() if self._newest:
                self._send(self._pictures.of_alert(self._newest.frame, order))
            case messages.StartClip(alert, until) if self._clips:
                self._clips.start(alert, until)
            case messages.ShortenClip(alert, until) if self._clips:
                self._clips.shorten(alert, until)
            case messages.Unload():
                self._is_unloaded = True

    def _attempt(self, work: Callable[[], None]) -> None:
        failure = None
        try:
            work()
        except Exception as error:  # Whatever it is, the site must hear of it.
            failure = type(error).__name__, described(error)
        self._send(messages.Done(self._sensor, self._reporter.tally(), failure))

    def _load(self) -> None:
        if decoder := self._settings.stream.decoder:
            try_accelerator(decoder)
        if self._sensor:
            with _loading:
                self._pipeline = pipeline_of(self._settings, self._sensor)

    def _warm_up(self) -> None:
        if self._sensor is None:
            self._sensor, reason = choose_live_sensor(self._settings.stream)
            other = "visible" if self._sensor == "thermal" else "thermal"
            log.info("Sensor: %s (%s); if wrong, add --sensor %s", self._sensor, reason, other)
            self._load()
        warm_up(self._pipeline)
        give_back()

    def _watch(self, order: Connect) -> None:
        """One connection, which ends only by an error."""
        stream, counts = self._settings.stream, self._reporter.counts
        with (
            closing(Receiver(stream, counts)) as receiver,
            closing(self._cutter_for(receiver)) as clips,
        ):

            def on_packet(coded: Packet) -> None:
                while not self._orders.empty():
                    self._obey(self._orders.get())
                clips.add(coded, self._adjustment.before_s)

            frames = live_frames(
                receiver,
                counts,
                colour=self._sensor == "visible",
                on_packet=on_packet,
                most_share=lambda: self._adjustment.most_share,
            )
            start_s = self._resume(order)
            self._receiver, self._clips = receiver, clips
            try:
                if not self._is_wanted:
                    raise InputError("stopped")
                # A stream's first picture can lack slices, and would pass for the usual scene.
                for frame in islice(frames, 0 if stream.is_file else 1, None):
                    self._examine(frame, start_s)
            finally:
                self._receiver = self._clips = self._newest = None

    def _cutter_for(self, receiver: Receiver) -> ClipCutter | MaskedClipCutter:
        if not self._settings.privacy:
            return ClipCutter(receiver.stream, self._send)
        reader = FrameReader.of(receiver, colour=self._sensor == "visible")
        return MaskedClipCutter(reader, self._mask, self._send)

    def _resume(self, order: Connect) -> float:
        """Returns the pipeline's time at which this connection starts."""
        self._reporter.restart()
        self._pictures, self._numbering = PictureMaker(self._mask), Numbering()
        if not order.is_blind:
            self._pipeline.reset()
            self._pipeline_started = time.monotonic()
        if order.last_scene and not self._pipeline.monitor.memory():
            self._pipeline.monitor.resume(*order.last_scene)
        return time.monotonic() - self._pipeline_started

    def _examine(self, frame: Frame, start_s: float) -> None:
        began = time.thread_time()
        result = self._pipeline.update(replace(frame, time=start_s + frame.time))
        self._newest = self._numbering.apply(result)._replace(frame=frame)
        self._reporter.count(began)
        if report := self._reporter.report(self._newest, self._pipeline.monitor, start_s):
            self._tell(report)

    def _tell(self, report: messages.FrameReport) -> None:
        is_awaited = not set(self._adjustment.awaited).isdisjoint(report.found.track.tolist())
        is_far_ahead = self._reports_ahead >= MOST_REPORTS_AHEAD
        waits = is_awaited or is_far_ahead or bool(report.alerts or report.updates)
        self._reports_ahead = 0 if waits else self._reports_ahead + 1
        self._send(report._replace(waits=waits))
        while waits and self._is_wanted:
            if isinstance(order := self._orders.get(), messages.GoOn):
                return
            self._obey(order)


def pipeline_of(settings: Load, sensor: Sensor) -> CameraPipeline:
    return CameraPipeline(
        sensor,
        weights=settings.weights,
        classifier=settings.classifier,
        sensitivity=settings.sensitivity,
        crop=settings.stream.crop,
        device=settings.device,
    )
