"""What was found in one frame, and its conversion to other libraries' types."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, NamedTuple, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike

from skyspeck.core.frames import Array, CameraMotion, Frame

NO_TRACK = -1
LABELS = "drone", "bird", "aircraft", "ground", "unknown"
"""The labels, in the order of their class numbers in formats that want numbers."""

Certainty: TypeAlias = Literal["possible", "identified"]


class Calibration(NamedTuple):
    """Turns the logit of a model's score into the log odds that its box holds a target."""

    gain: float = 1.0
    offset: float = 0.0

    def odds(self, scores: Array) -> list[float]:
        """The log odds of each score. For a frame's few boxes, lists are quicker than arrays."""
        inside = (min(max(score, 1e-9), 1 - 1e-9) for score in scores.tolist())
        return [self.gain * math.log(score / (1 - score)) + self.offset for score in inside]

    def chances(self, scores: Array) -> Array:
        chances: Array = 1 / (1 + np.exp(np.negative(self.odds(scores))))
        return chances


YOLO_CALIBRATION = Calibration(3.0, 2.5)
"""A YOLO network scores a sure target 0.7, and is as often right as wrong at 0.3."""


class Detection(NamedTuple):
    """One box of a `Detections`."""

    xyxy: Array
    score: float
    label: str
    track: int
    certainty: str
    reason: str


@dataclass(frozen=True, slots=True, eq=False)
class Detections:
    """A frame's boxes, as parallel arrays with one entry a box. Build one with `Detections.of`."""

    xyxy: Array
    """Corners, in pixels from the frame's top left corner: pixel 0 spans 0 to 1."""
    score: Array
    """The detector's confidence, from 0 to 1."""
    label: Array
    """One of `LABELS`, or a class of the user's own model."""
    track: Array
    """The confirmed track's number, or `NO_TRACK`."""
    certainty: Array
    """`identified` or `possible` for a track that is labelled `drone`, and otherwise empty."""
    reason: Array
    """Why a track has its label, in a few words such as `wing beat`. It may be empty."""
    motion: CameraMotion | None = None
    """Set by a detector that has measured it, which spares the tracker doing so again."""
    calibration: Calibration | None = None
    """Set by a detector whose model has one. Otherwise the tracker takes the sensor's usual one."""

    def __post_init__(self) -> None:
        count, shapes = len(self.score), [column.shape for column in self._columns]
        if shapes != [(count, 4), *[(count,)] * 5]:
            raise ValueError(f"the arrays of these detections do not match: shapes {shapes}")
        if not all(map(math.isfinite, self.xyxy.ravel().tolist() + self.score.tolist())):
            raise ValueError("a box or score is not a finite number")

    @classmethod
    def of(
        cls,
        xyxy: ArrayLike = (),
        score: ArrayLike = (),
        label: ArrayLike = "drone",
        track: ArrayLike = NO_TRACK,
        certainty: ArrayLike = "",
        reason: ArrayLike = "",
        *,
        calibration: Calibration | None = None,
    ) -> "Detections":
        """Without arguments it has no boxes. A single label, track or word applies to every box."""
        scores = np.asarray(score, np.float64)
        words = np.empty((3, len(scores)), object)
        words[0], words[1], words[2] = label, certainty, reason
        return cls(
            np.asarray(xyxy, np.float32).reshape(-1, 4),
            scores,
            words[0],
            np.full(len(scores), track, np.int64),
            words[1],
            words[2],
            calibration=calibration,
        )

    def __len__(self) -> int:
        return len(self.score)

    def __iter__(self) -> Iterator[Detection]:
        return map(Detection, self.xyxy, *(column.tolist() for column in self._columns[1:]))

    @overload
    def __getitem__(self, chosen: int | np.integer[Any]) -> Detection: ...
    @overload
    def __getitem__(self, chosen: Array | slice | list[int]) -> "Detections": ...
    def __getitem__(self, chosen: Any) -> "Detection | Detections":
        """One box by its place, or those picked by a mask, an array of places or a slice."""
        if isinstance(chosen, int | np.integer):
            return next(iter(self[[int(chosen)]]))
        xyxy, score, label, track, certainty, reason = (x[chosen] for x in self._columns)
        return Detections(
            xyxy, score, label, track, certainty, reason, self.motion, self.calibration
        )

    def __add__(self, other: "Detections") -> "Detections":
        """The boxes of both, with this one's camera motion and calibration."""
        pairs = zip(self._columns, other._columns, strict=True)
        xyxy, score, label, track, certainty, reason = map(np.concatenate, pairs)
        return Detections(
            xyxy, score, label, track, certainty, reason, self.motion, self.calibration
        )

    @property
    def _columns(self) -> tuple[Array, ...]:
        return self.xyxy, self.score, self.label, self.track, self.certainty, self.reason

    @property
    def centre_xy(self) -> Array:
        centres: Array = (self.xyxy[:, :2] + self.xyxy[:, 2:]) / 2
        return centres

    @property
    def size_wh(self) -> Array:
        return self.xyxy[:, 2:] - self.xyxy[:, :2]

    def worth_attention(self, min_score: float) -> Array:
        """Which boxes are in a confirmed track, or else score at least this."""
        worth: Array = (self.track != NO_TRACK) | (self.score >= min_score)
        return worth

    def to_supervision(self, classes: Sequence[str] = LABELS) -> Any:
        """A `supervision.Detections`, whose `data` holds `class_name`, `certainty` and `reason`."""
        words = {"class_name": self.label, "certainty": self.certainty, "reason": self.reason}
        return import_module("supervision").Detections(
            xyxy=self.xyxy.copy(),
            confidence=self.score.copy(),
            class_id=np.array(self._class_numbers(classes), int),
            tracker_id=self.track.copy(),
            data={name: column.astype(str) for name, column in words.items()},
        )

    @classmethod
    def from_supervision(cls, found: Any, classes: Sequence[str] = LABELS) -> "Detections":
        """Labels come from its `class_name` data, or else from `classes` by its class numbers."""
        label = found.data.get("class_name")
        if label is None:
            label = "unknown" if found.class_id is None else np.array(classes)[found.class_id]
        return cls.of(
            found.xyxy,
            np.ones(len(found)) if found.confidence is None else found.confidence,
            label,
            NO_TRACK if found.tracker_id is None else found.tracker_id,
            found.data.get("certainty", ""),
            found.data.get("reason", ""),
        )

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame` with a row for each box, whose columns are named as in the CSV."""
        columns = *self.xyxy[:, :2].T, *self.size_wh.T, *self._columns[1:]
        names = *"xywh", *Detection._fields[1:]
        return import_module("pandas").DataFrame(dict(zip(names, columns, strict=True)))

    def to_coco(self, image_id: int = 0, classes: Sequence[str] = LABELS) -> list[dict[str, Any]]:
        """Entries for a COCO results file. Its categories count from 1."""
        xywh = np.hstack([self.xyxy[:, :2], self.size_wh]).tolist()
        rows = zip(xywh, self._class_numbers(classes), self.score.tolist(), strict=True)
        return [
            {"image_id": image_id, "category_id": number + 1, "bbox": box, "score": score}
            for box, number, score in rows
        ]

    def to_yolo(self, size_wh: tuple[int, int], classes: Sequence[str] = LABELS) -> str:
        """The text of a YOLO label file, for a picture of this width and height."""
        shares = np.hstack([self.centre_xy / size_wh, self.size_wh / size_wh])
        rows = zip(self._class_numbers(classes), shares, strict=True)
        return "".join("{} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(n, *box) for n, box in rows)

    def _class_numbers(self, classes: Sequence[str]) -> list[int]:
        if unknown := set(self.label) - set(classes):
            raise ValueError(f"the label {min(unknown)!r} is not in classes={list(classes)}")
        return [classes.index(label) for label in self.label]


class Result(NamedTuple):
    """A frame and what was found in it."""

    frame: Frame
    detections: Detections
