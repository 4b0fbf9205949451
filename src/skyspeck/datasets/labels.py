"""True boxes: the names of their classes, what can be wrong with them, and their repair."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.core.text import filled_lines

SYNONYMS = {
    "drone": ("drones", "uav", "uavs", "uas", "quadcopter"),
    "bird": ("birds",),
    "aircraft": ("airplane", "airplanes", "aeroplane", "plane", "helicopter", "helicopters"),
}
_CLASS_OF = {synonym: name for name, synonyms in SYNONYMS.items() for synonym in synonyms}
# Only known kinds are taken, since `not a drone` and `drone operator` hold the word too.
_DRONE_KINDS = (
    "fixed|rotary|wing|multi|quad|hexa|octo|rotor|copter|vtol|fpv|racing|dji|"
    "nano|micro|mini|tiny|small|medium|large|big"
)
_KIND_OF_DRONE = re.compile(
    rf"(?:(?:{_DRONE_KINDS})[ _-]*)+(?:drone|{'|'.join(SYNONYMS['drone'])})"
)
ROUNDING_PX = 0.01
"""A box given in fractions of the picture can cross the border by this much."""


def normalise_class(name: str) -> str:
    """`UAV` becomes `drone`, `Helicopter` `aircraft`. A class of the user's own is lower-cased."""
    name = " ".join(unicodedata.normalize("NFKC", name).split()).casefold().removesuffix(".")
    return "drone" if _KIND_OF_DRONE.fullmatch(name) else _CLASS_OF.get(name, name)


def read_class_list(path: Path, first: int) -> dict[int, str]:
    return dict(enumerate((name for _, name in filled_lines(path)), first))


def declared_class(number: int, names: dict[int, str], place: str, declared_in: str) -> str:
    if number not in names:
        raise InputError(
            f"{place}: class {number} is not declared; expected one of {sorted(names)}, "
            f"or its name in {declared_in}"
        )
    return names[number]


class FaultKind(StrEnum):
    UNREADABLE = "unreadable files"
    OTHER_FORMAT = "labels in a format that is not read"
    MISSING_PICTURE = "missing pictures"
    MISSING_FOOTAGE = "labels without their footage"
    MISSING_FRAME = "labelled frames that are not in the footage"
    UNLABELLED = "left out for want of labels"
    BACKGROUND = "without labels, taken to hold nothing"
    IN_TWO_SPLITS = "in two splits, and so not trained on"
    NO_BOX = "labels that are no boxes, passed over"
    NO_AREA = "boxes with no area"
    OVER_THE_BORDER = "boxes over the border"
    DOUBLE = "doubled boxes"


class Fault(NamedTuple):
    kind: FaultKind
    split: str
    message: str

    @property
    def is_fatal(self) -> bool:
        return self.kind in (FaultKind.UNREADABLE, FaultKind.MISSING_PICTURE)


def box_around(outline: list[float]) -> list[float]:
    """The box around an outline that is given as x, y, x, y and so on."""
    across, down = zip(*zip(outline[::2], outline[1::2], strict=True), strict=True)
    return [min(across), min(down), max(across), max(down)]


def faulty_boxes(boxes: Detections, size_wh: tuple[int, int]) -> dict[FaultKind, Array]:
    """A mask for each kind of fault."""
    inside = np.clip(boxes.xyxy, 0, size_wh * 2)
    no_area = (inside[:, 2:] <= inside[:, :2]).any(axis=1)
    crossing = (np.abs(inside - boxes.xyxy) > ROUNDING_PX).any(axis=1)
    same = (boxes.xyxy[:, None] == boxes.xyxy).all(axis=2) & (boxes.label[:, None] == boxes.label)
    return {
        FaultKind.NO_AREA: no_area,
        FaultKind.OVER_THE_BORDER: crossing & ~no_area,
        FaultKind.DOUBLE: np.tril(same, -1).any(axis=1),
    }


class Repairs:
    """Clips boxes to their picture, drops those with no area, and keeps count."""

    def __init__(self) -> None:
        self._counts = Counter[FaultKind]()

    def inside(self, boxes: Detections, size_wh: tuple[int, int]) -> Detections:
        faulty = faulty_boxes(boxes, size_wh)
        self._counts.update({kind: int(mask.sum()) for kind, mask in faulty.items()})
        clipped = np.clip(boxes.xyxy, 0, size_wh * 2).astype(np.float32)
        return replace(boxes, xyxy=clipped)[~faulty[FaultKind.NO_AREA]]

    def __bool__(self) -> bool:
        return bool(self._counts[FaultKind.OVER_THE_BORDER] or self._counts[FaultKind.NO_AREA])

    def __str__(self) -> str:
        clipped, dropped = self._counts[FaultKind.OVER_THE_BORDER], self._counts[FaultKind.NO_AREA]
        return f"{clipped} boxes clipped to the picture, {dropped} with no area dropped"
