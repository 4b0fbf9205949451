"""What a detector is judged on: labelled clips, and all their boxes in one table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields

import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array
from skyspeck.core.settings import DEFAULT_FPS

ROW_DECIMALS = 2
"""Our CSV has this many, so a run scores the same as the file that it would write."""
LABEL_DECIMALS = 3
"""This is enough to undo the single precision in which `Detections` holds a label."""


@dataclass(frozen=True, slots=True)
class Clip:
    """A labelled sequence, or one labelled still, which is frame 0."""

    name: str
    truth: Mapping[int, Detections]
    """The true boxes by frame number. A box's `track`, if it has one, is the target's identity."""
    frames: Sequence[int] = (0,)
    """The number of every frame that is judged, empty ones too, in rising order."""
    times: Sequence[float] = ()
    """The time of each of those frames, in seconds. A still has none."""
    scene: str = ""
    """Clips of one scene are resampled together. Without one, a clip stands alone."""
    crowds: Mapping[int, Detections] = field(default_factory=dict)
    """Regions of many targets, by frame number. Any number of rows in one are not counted."""

    @classmethod
    def sequence(
        cls,
        name: str,
        truth: Mapping[int, Detections],
        frames: Iterable[int],
        fps: float = DEFAULT_FPS,
    ) -> "Clip":
        numbers = sorted(frames)
        return cls(name, truth, numbers, [number / fps for number in numbers])

    @property
    def is_still(self) -> bool:
        return not len(self.times)

    @property
    def seconds(self) -> float:
        """The length of the footage that is judged, without any gaps in it."""
        steps = np.diff(self.times)
        return len(self.frames) * float(np.median(steps)) if len(steps) else 0.0

    def seconds_between(self, first: int, last: int) -> float:
        start, end = np.interp([first, last], self.frames, self.times)
        return float(end - start)


@dataclass(frozen=True, slots=True, eq=False)
class BoxTable:
    """The boxes of all clips, as parallel arrays with one entry a box."""

    clip: Array
    """The clip's place in the list of clips."""
    frame: Array
    xywh: Array
    score: Array
    label: Array
    reason: Array
    is_drone: Array
    """It is labelled `drone`, or as a class that counts as one."""
    is_possible: Array
    """Its certainty is `possible`. A row that states none counts as identified."""
    track: Array
    is_shown: Array
    """The detector reports it. The others are weak candidates, which only rankings count."""

    @classmethod
    def of(
        cls,
        clips: Iterable[Mapping[int, Detections]],
        decimals: int = ROW_DECIMALS,
        is_shown: Iterable[Array] | None = None,
    ) -> "BoxTable":
        """Takes each clip's boxes by frame number. `is_shown` has a mask for each of the frames."""
        places, parts = [(0, 0)], [Detections.of()]
        for clip, frames in enumerate(clips):
            places += [(clip, frame) for frame in frames]
            parts += frames.values()
        clip_of, frame_of = np.repeat(places, [len(part) for part in parts], axis=0).T
        xywh = np.concatenate([part.xyxy for part in parts], dtype=np.float64)
        xywh[:, 2:] -= xywh[:, :2]
        masks = [np.ones(len(xywh), bool)] if is_shown is None else [np.ones(0, bool), *is_shown]
        labels = np.concatenate([part.label for part in parts])
        return cls(
            clip_of,
            frame_of,
            xywh.round(decimals),
            np.concatenate([part.score for part in parts]),
            labels,
            np.concatenate([part.reason for part in parts]),
            labels == "drone",
            np.concatenate([part.certainty for part in parts]) == "possible",
            np.concatenate([part.track for part in parts]),
            np.concatenate(masks),
        )

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, chosen: Array) -> "BoxTable":
        return BoxTable(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @property
    def xyxy(self) -> Array:
        return np.hstack([self.xywh[:, :2], self.xywh[:, :2] + self.xywh[:, 2:]])

    @property
    def centre_xy(self) -> Array:
        centres: Array = self.xywh[:, :2] + self.xywh[:, 2:] / 2
        return centres

    @property
    def longer_side(self) -> Array:
        sides: Array = self.xywh[:, 2:].max(axis=1)
        return sides

    @property
    def area(self) -> Array:
        areas: Array = self.xywh[:, 2] * self.xywh[:, 3]
        return areas


def indices_by_value(values: Array, count: int) -> list[Array]:
    """For each value from 0 to `count` - 1, where it occurs, in rising order."""
    ends = np.cumsum(np.bincount(values, minlength=count))
    return np.split(np.argsort(values, kind="stable"), ends[:-1])
