"""What is kept of a source and of each track: a few kilobytes, however long they last."""

from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from skyspeck.core.detections import NO_TRACK, Detections, Result
from skyspeck.core.frames import Frame
from skyspeck.outputs.files.style import WITHDRAWN, verdict_of
from skyspeck.outputs.files.views import Exposure, close_up, jpeg, resized, scaled_size
from skyspeck.pipeline.camera import FrameResult
from skyspeck.prepare.health import Blindness

BlindStretch: TypeAlias = tuple[str, float, float]
"""Why the camera could not see, from when, and until when."""

MOST_PATH_POINTS = 128
CLOSE_UP_PX, SCENE_PX = 144, 288
BETTER_PICTURE_MARGIN = 0.02


@dataclass(slots=True)
class SourceSummary:
    is_tracked: bool = False
    is_sequence: bool = False
    frames: int = 0
    boxes: int = 0
    seconds: float = 0.0
    tracks: set[int] = field(default_factory=set)
    alerts: set[int] = field(default_factory=set)
    """The tracks that were ever labelled `drone`."""
    first_alert_time: float | None = None
    identified: set[int] = field(default_factory=set)
    """The alerts that were ever more than `possible`."""
    last_words: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The latest verdict on each track, and its reason."""
    blind: list[BlindStretch] = field(default_factory=list)

    def add(self, result: FrameResult) -> None:
        frame, found = result.frame, result.detections
        self.frames, self.boxes, self.seconds = self.frames + 1, self.boxes + len(found), frame.time
        for row in found[found.track != NO_TRACK]:
            self.tracks.add(row.track)
            self.last_words[str(row.track)] = verdict_of(row.label, row.certainty), row.reason
            if row.label == "drone":
                self.alerts.add(row.track)
            if row.certainty == "identified":
                self.identified.add(row.track)
        if self.alerts and self.first_alert_time is None:
            self.first_alert_time = frame.time
        if self.is_sequence:
            note_blindness(self.blind, result)


def note_blindness(stretches: list[BlindStretch], result: FrameResult) -> None:
    if isinstance(blind := result.blind, Blindness):
        is_new = not stretches or blind.since > stretches[-1][2]
        start = blind.since if is_new else stretches.pop()[1]
        stretches.append((str(blind), start, result.frame.time))


@dataclass(slots=True)
class TrackSummary:
    """A track, or the best box of a still."""

    source: str
    track: int
    start: float
    end: float = 0.0
    last_label: str = ""
    alert_time: float | None = None
    """When it was first labelled `drone`."""
    certainty: str = ""
    """The highest certainty that it reached."""
    reason: str = ""
    """The reason for that certainty, or for its dismissal."""
    boxes: int = 0
    path: list[tuple[float, float]] = field(default_factory=list)
    """Centres from first to last, as shares of the picture's width and height."""
    close_up_jpeg: bytes = b""
    scene_jpeg: bytes = b""
    size_px: float = 0.0
    """The box's longer side in the close-up."""
    _score_sum: float = 0.0
    _pictured_score: float = -1.0
    _path_stride: int = 1

    @property
    def label(self) -> str:
        """A track that was ever a drone is listed as one, since a guard was alerted to it."""
        return self.last_label if self.alert_time is None else "drone"

    @property
    def verdict(self) -> str:
        is_withdrawn = self.certainty == "possible" and self.last_label not in ("drone", "unknown")
        return WITHDRAWN if is_withdrawn else verdict_of(self.label, self.certainty)

    @property
    def confidence(self) -> float:
        return self._score_sum / self.boxes

    def add(self, frame: Frame, box: Detections) -> None:
        score = float(box.score[0])
        self.end, self.last_label = frame.time, box.label[0]
        if self.last_label == "drone" and self.alert_time is None:
            self.alert_time = frame.time
        if self.certainty != "identified" or box.certainty[0] != "possible":
            self.certainty, self.reason = box.certainty[0] or self.certainty, box.reason[0]
        self._extend_path(*(box.centre_xy[0] / frame.size_wh).tolist())
        self.boxes += 1
        self._score_sum += score
        if score > self._pictured_score + BETTER_PICTURE_MARGIN:
            self._pictured_score = score
            self._take_pictures(frame, box)

    def _extend_path(self, x: float, y: float) -> None:
        """Keeps the latest centre, and ever fewer of the earlier ones as the path grows."""
        if self.path and (self.boxes - 1) % self._path_stride:
            self.path.pop()
        if len(self.path) == MOST_PATH_POINTS:
            self.path, self._path_stride = self.path[::2], self._path_stride * 2
        self.path.append((x, y))

    def _take_pictures(self, frame: Frame, box: Detections) -> None:
        self.size_px = float(box.size_wh.max())
        self.close_up_jpeg = jpeg(close_up(frame.pixels, box.xyxy[0], CLOSE_UP_PX), 85)
        scene = resized(frame.pixels, scaled_size(frame.pixels, SCENE_PX / max(frame.size_wh)))
        self.scene_jpeg = jpeg(Exposure().show(scene), 70)


class TrackSummaries:
    """A summary of each track of one source, or of each of its stills."""

    def __init__(self, *, is_sequence: bool) -> None:
        self._is_sequence = is_sequence
        self._sightings: dict[int, TrackSummary] = {}

    @property
    def sightings(self) -> list[TrackSummary]:
        return list(self._sightings.values())

    def add(self, result: Result) -> None:
        frame, found = result
        if self._is_sequence:
            places = {found.track[i]: i for i in np.flatnonzero(found.track != NO_TRACK)}
        else:
            best = np.lexsort((-found.score, found.label != "drone"))[:1]
            places = {frame.index: best[0]} if len(best) else {}
        for key, place in places.items():
            if key not in self._sightings:
                self._sightings[key] = TrackSummary(
                    frame.source, int(found.track[place]), frame.time
                )
            self._sightings[key].add(frame, found[place : place + 1])
