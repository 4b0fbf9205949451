"""The way from one camera's frame to its alerts. Files, live cameras and users all take it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array, Frame
from skyspeck.core.settings import Sensor, Settings
from skyspeck.core.tracks import Alert, Tracks
from skyspeck.detector import NOWHERE, Detector, worth_another_look
from skyspeck.pipeline.masks import IgnoredArea
from skyspeck.prepare.health import PictureMonitor
from skyspeck.prepare.preparer import PreparedFrame, Preparer
from skyspeck.runtime.models import kind_of_model

if TYPE_CHECKING:
    from skyspeck.classification import AlertRule, Classifier
    from skyspeck.tracking import BoxTracker, Tracker

SENSOR_OF_MODEL: dict[str, Sensor] = {
    "thermal": "thermal",
    "thermal-paper": "thermal",
    "visible": "visible",
}


class FrameResult(NamedTuple):
    """All that is known after one frame, in that frame's own pixels."""

    frame: Frame
    detections: Detections
    """The rows that `skyspeck detect` writes."""
    tracks: Tracks
    alerts: tuple[Alert, ...]
    """One for each track that this frame is the first to call a drone."""
    updates: tuple[Alert, ...]
    """One for each earlier alert whose label or certainty has changed in this frame."""
    candidates: Detections
    """Every box, however weak, for ranking."""
    shown: Array
    """Which of the candidates are the detections."""
    blind: str
    """Why the camera cannot see, such as `frozen`. It is empty while it can."""


class Begun(NamedTuple):
    """A frame that is half way through the pipeline."""

    frame: Frame
    view: PreparedFrame
    proposals: Any


class CameraPipeline:
    """Remembers one camera's past, and owns no loop or thread.

    The keywords are those of `Settings`, and:

    Args:
        stills: the frames have nothing to do with one another, so each is searched whole.
        detector: a `Detector` in place of the sensor's own.
        tracker: a `BoxTracker`, which may have `TrackerSettings` of your own.
        classifier: a `Classifier`, or the path of a model for the usual one.
        alert_rule: an `AlertRule`.
    """

    def __init__(
        self,
        sensor: Sensor | None = None,
        *,
        stills: bool = False,
        detector: Detector[Any] | None = None,
        tracker: "BoxTracker | None" = None,
        classifier: "Classifier | Path | str | None" = None,
        alert_rule: "AlertRule | None" = None,
        **options: Any,
    ) -> None:
        if isinstance(classifier, Path | str):
            options["classifier"], classifier = classifier, None
        settings = self.settings = Settings(sensor=sensor, **options)
        sensor = sensor or (detector.sensor if detector else sensor_of_weights(settings.weights))
        if sensor is None:
            raise ValueError("name the sensor: thermal or visible")
        self.sensor = sensor
        self.ignored = IgnoredArea(settings.ignore)
        """It may be replaced between frames."""
        self.detector = detector or load_detector(sensor, settings, stills=stills)
        usually = not stills and settings.recipe == "default"
        is_tracked = usually if settings.track is None else settings.track
        parts = {"box_tracker": tracker, "classifier": classifier, "alert_rule": alert_rule}
        self.tracker = load_tracker(sensor, settings, **parts) if is_tracked else None
        self.reset()

    def reset(self) -> None:
        """Forget the past, before frames of another camera or recording."""
        rescales, crop = self.detector.rescales, self.settings.crop
        self._preparer, self._frames = Preparer(self.sensor, rescales=rescales, crop=crop), 0
        self.monitor, self._last_xyxy = PictureMonitor(), NOWHERE
        self._alerted: dict[int, tuple[str, str]] = {}
        self.detector.reset()
        if self.tracker:
            self.tracker.reset()

    def update(self, pixels: Array | Frame, time: float | None = None) -> FrameResult:
        """The next frame's result. It waits for no later frame.

        `pixels` are grey of any depth, or RGB. `time` is in seconds, from any start. Without it
        frames come at `fps`, unless they are `Frame`s, which have their own.
        """
        return self.complete(self.begin(pixels, time))

    def begin(self, pixels: Array | Frame, time: float | None = None) -> Begun:
        """The first half of `update`, which another thread may run some frames ahead."""
        frame = pixels if isinstance(pixels, Frame) else self._frame_of(pixels, time)
        view = self._preparer.view(frame)
        ignored = view.mask(self.ignored.mask(frame))
        return Begun(frame, view, self.detector.propose(view.frame, ignored))

    def complete(self, begun: Begun) -> FrameResult:
        """The second half of `update`."""
        frame, view, proposals = begun
        tracker, tracks = self.tracker, Tracks()
        expected = tracker.expected_xyxy(frame.time) if tracker else self._last_xyxy
        found = self.detector.detect(view.frame, proposals, expected)
        found = self.ignored.drop(frame, found, view)
        if tracker:
            found, tracks = tracker.update(view.frame, found), view.restore_tracks(tracker.tracks)
        else:
            self._last_xyxy = worth_another_look(found)
        found = view.restore(found)
        if self.settings.min_score is None:
            shown = found.worth_attention((tracker or self.detector).min_score)
        else:
            shown = found.score >= self.settings.min_score
        news, blind = (
            self._news(frame, found, tracks),
            self.monitor.update(view.frame, found.motion),
        )
        return FrameResult(frame, found[shown], tracks, *news, found, shown, blind)

    def _frame_of(self, pixels: Array, time: float | None) -> Frame:
        index, self._frames = self._frames, self._frames + 1
        if time is None:
            time = index / self.settings.fps
        elif not np.isfinite(time):
            raise ValueError(f"time must be a number of seconds, not {time}")
        return Frame(np.asarray(pixels), index, float(time))

    def _news(
        self, frame: Frame, found: Detections, tracks: Tracks
    ) -> tuple[tuple[Alert, ...], tuple[Alert, ...]]:
        """The alerts that these rows raise, and those that they change."""
        raised: list[Alert] = []
        changed: list[Alert] = []
        living = {track.id for track in tracks}
        for row in (row for row in found if row.track in living) if living else ():
            before, now = self._alerted.get(row.track), (row.label, row.certainty)
            if now != before and (before or row.label == "drone"):
                self._alerted[row.track] = now
                alert = Alert(row.track, frame.time, row.xyxy, row.score, *now, row.reason)
                (changed if before else raised).append(alert)
        self._alerted = {track: told for track, told in self._alerted.items() if track in living}
        return tuple(raised), tuple(changed)


def load_detector(
    sensor: Sensor, settings: Settings, *, stills: bool = False, side_by_side: bool = False
) -> Detector[Any]:
    """Each is imported here, so that a run pays only for the one it uses."""
    weights, device, threads = settings.weights, settings.device, settings.threads
    if sensor == "visible":
        from skyspeck.visible import VisibleDetector

        return VisibleDetector(
            weights,
            recipe=settings.recipe,
            threads=threads,
            device=device,
            stills=stills,
            side_by_side=side_by_side,
        )
    if settings.recipe == "paper":
        from skyspeck.thermal.paper import PaperDetector

        return PaperDetector(weights, threads=threads, device=device)
    from skyspeck.thermal import ThermalDetector

    return ThermalDetector(weights, threads=threads, device=device)


def load_tracker(sensor: Sensor, settings: Settings, **parts: Any) -> "Tracker":
    from skyspeck.tracking import Tracker

    return Tracker(sensor, settings.sensitivity, settings.classifier, **parts)


def sensor_of_weights(weights: Path | str | None) -> Sensor | None:
    if not weights:
        return None
    kind = kind_of_model(Path(weights))
    if kind not in SENSOR_OF_MODEL:
        hint = "; give it as --classifier" if kind in ("tracks", "appearance", "looks") else ""
        raise InputError(f"{weights}: holds a {kind} model, but a detector is needed{hint}")
    return SENSOR_OF_MODEL[kind]
