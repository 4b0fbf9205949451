"""What can be wrong with labels, and the repair of boxes."""

from collections import Counter
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array

ROUNDING_PX = 0.01
"""A box given in fractions of the picture can cross the border by this much."""


class Kind(StrEnum):
    UNREADABLE = "unreadable files"
    OTHER_FORMAT = "labels in a format that is not read"
    MISSING_PICTURE = "missing pictures"
    MISSING_FOOTAGE = "labels without their footage"
    MISSING_FRAME = "labelled frames that are not in the footage"
    UNLABELLED = "left out for want of labels"
    BACKGROUND = "without labels, taken to hold nothing"
    IN_TWO_SPLITS = "in two splits, and so not trained on"
    NO_AREA = "boxes with no area"
    OVER_THE_BORDER = "boxes over the border"
    DOUBLE = "doubled boxes"


class Fault(NamedTuple):
    kind: Kind
    split: str
    message: str

    @property
    def is_fatal(self) -> bool:
        return self.kind in (Kind.UNREADABLE, Kind.MISSING_PICTURE)


def faulty_boxes(boxes: Detections, size_wh: tuple[int, int]) -> dict[Kind, Array]:
    """A mask for each kind of fault."""
    inside = np.clip(boxes.xyxy, 0, size_wh * 2)
    no_area = (inside[:, 2:] <= inside[:, :2]).any(axis=1)
    crossing = (np.abs(inside - boxes.xyxy) > ROUNDING_PX).any(axis=1)
    same = (boxes.xyxy[:, None] == boxes.xyxy).all(axis=2) & (boxes.label[:, None] == boxes.label)
    return {
        Kind.NO_AREA: no_area,
        Kind.OVER_THE_BORDER: crossing & ~no_area,
        Kind.DOUBLE: np.tril(same, -1).any(axis=1),
    }


class Repairs:
    """Clips boxes to their picture, drops those with no area, and keeps count."""

    def __init__(self) -> None:
        self._counts = Counter[Kind]()

    def inside(self, boxes: Detections, size_wh: tuple[int, int]) -> Detections:
        faulty = faulty_boxes(boxes, size_wh)
        self._counts.update({kind: int(mask.sum()) for kind, mask in faulty.items()})
        clipped = np.clip(boxes.xyxy, 0, size_wh * 2).astype(np.float32)
        return replace(boxes, xyxy=clipped)[~faulty[Kind.NO_AREA]]

    def __bool__(self) -> bool:
        return bool(self._counts[Kind.OVER_THE_BORDER] or self._counts[Kind.NO_AREA])

    def __str__(self) -> str:
        clipped, dropped = self._counts[Kind.OVER_THE_BORDER], self._counts[Kind.NO_AREA]
        return f"{clipped} boxes clipped to the picture, {dropped} with no area dropped"
