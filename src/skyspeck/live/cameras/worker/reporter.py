"""Chooses the frames that are reported to the site, and writes their reports."""

import math
import time
from typing import Any, cast

from skyspeck.core.detections import NO_TRACK
from skyspeck.core.frames import CameraMotion, Frame
from skyspeck.core.pixels import window_of
from skyspeck.live.cameras.messages import FrameReport, FrameTally, Load, MotionSample, TrackVerdict
from skyspeck.live.cameras.steadiness import MOVED_SHARE, thumbnail_of
from skyspeck.pipeline.camera import FrameResult
from skyspeck.pipeline.masks import IgnoredArea
from skyspeck.prepare.health import PictureMonitor
from skyspeck.sources.streams.feed import LiveFrame
from skyspeck.sources.streams.receiver import FrameCounts

REPORT_EVERY_S, SAMPLE_EVERY_S = 0.25, 1.0
"""These hold while nothing happens, so that an empty sky costs the site next to nothing."""
FIRST_SCENE_S, SCENE_EVERY_S = 10.0, 60.0


class Reporter:
    def __init__(self, settings: Load) -> None:
        self._private, self._crop = IgnoredArea(zones=settings.privacy), settings.stream.crop
        self.counts = FrameCounts()
        self._examined, self._examining_s, self._tallied = 0, 0.0, FrameTally()
        self._spent_s = 0.0
        self.restart()

    def restart(self) -> None:
        """Call it at the start of each connection."""
        self._last: FrameReport | None = None
        self._scene_due = FIRST_SCENE_S
        self._thread_time = time.thread_time()
        self._sampled_at, self._motion = -math.inf, CameraMotion()

    def tally(self) -> FrameTally:
        counts, before = self.counts, self._tallied
        frames = counts.received, counts.undecoded, counts.unexamined, self._examined
        self._tallied = FrameTally(*frames, self._spent_s - self._examining_s, self._examining_s)
        return self._tallied.minus(before)

    def count(self, began: float) -> None:
        """Counts a frame whose examination began at that `time.thread_time`."""
        now = time.thread_time()
        self._examined += 1
        self._examining_s += now - began
        self._spent_s, self._thread_time = self._spent_s + now - self._thread_time, now

    def report(
        self, result: FrameResult, monitor: PictureMonitor, start_s: float
    ) -> FrameReport | None:
        """The pipeline's clock is `start_s` ahead of the frame's."""
        report = report_of(result, cast(LiveFrame, result.frame).arrived)
        last, blind, motion_sample = self._last, str(result.blind), self._motion_sample(result)
        is_same = last and (last.blind, last.ages.keys()) == (blind, report.ages.keys())
        is_due = not last or report.time >= last.time + REPORT_EVERY_S
        if is_same and not (is_due or motion_sample or monitor.clarity or len(report.found)):
            return None
        now = start_s + report.time
        has_gone_blind = blind and not (last and last.blind == blind)
        needs_scene = has_gone_blind or report.time >= self._scene_due
        self._last = report._replace(
            blind=blind,
            blind_s=now - getattr(result.blind, "since", now),
            scene=self._scene(monitor, result.frame) if needs_scene else None,
            motion_sample=motion_sample,
            clarity=monitor.clarity,
            tally=self.tally(),
        )
        return self._last

    def _scene(self, monitor: PictureMonitor, frame: Frame) -> dict[str, Any] | None:
        """The site stores it, so it must not show what the privacy masks hide."""
        self._scene_due = frame.time + SCENE_EVERY_S
        private = self._private.mask(frame)
        return monitor.memory(None if private is None else private[window_of(self._crop, private)])

    def _motion_sample(self, result: FrameResult) -> MotionSample | None:
        """It comes early when the picture shifts, so that few wrong bearings are given."""
        frame = result.frame
        motion = self._motion = self._motion.then(result.detections.motion or CameraMotion())
        is_shifted = motion.cut or math.hypot(*motion[:2]) > MOVED_SHARE * frame.size_wh[0] / 2
        if not is_shifted and frame.time < self._sampled_at + SAMPLE_EVERY_S:
            return None
        self._sampled_at, self._motion = frame.time, CameraMotion()
        return MotionSample(thumbnail_of(frame.pixels), motion)


def report_of(result: FrameResult, arrived: float) -> FrameReport:
    """The part of a frame's report that is about tracks."""
    frame, found = result.frame, result.detections
    alerts, updates = (
        [TrackVerdict(x.track, x.label, x.certainty, x.reason) for x in told]
        for told in (result.alerts, result.updates)
    )
    ages = {int(track.id): track.age for track in result.tracks}
    tracked = found[found.track != NO_TRACK]
    return FrameReport(
        frame.time, arrived, frame.size_wh, frame.pixel_aspect, tracked, ages, alerts, updates
    )
