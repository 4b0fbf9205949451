"""Gathers the rows of a file, compactly, and refuses those that cannot be scored."""

import math
from array import array
from collections.abc import Collection, Sequence
from functools import cache

import numpy as np

from skyspeck.core.detections import NO_TRACK
from skyspeck.datasets.class_names import normalise_class
from skyspeck.evaluation.boxes import Boxes

LARGEST_PX = 1e7
NO_TRACK_MARKS = {"", "-", "-1", "#n/a", "n/a", "na", "nan", "none", "null"}


class RowError(Exception):
    """The cause alone. The reader adds the file and the line."""


class RowList:
    def __init__(self, drone_classes: Collection[str]) -> None:
        drones = {"drone", *map(normalise_class, drone_classes)}
        self._is_drone = cache(lambda label: normalise_class(label.removeprefix("'")) in drones)
        self._tracks: dict[str, int] = {}
        self._whole, self._real = array("q"), array("d")

    def add(
        self, place: tuple[int, int], xywh: Sequence[float], score: float, label: str, track: str
    ) -> None:
        if not all(abs(number) < LARGEST_PX for number in xywh):
            raise RowError(f"x, y, w and h must be pixels, but are {list(xywh)}")
        if min(xywh[2:]) < 0:
            raise RowError(f"a box's width and height cannot be negative, as in {list(xywh)}")
        if not math.isfinite(score):
            raise RowError(f"the score must be a finite number, not {score}")
        self._whole.extend((*place, self._is_drone(label), self._track_number(track)))
        self._real.extend((*xywh, score))

    def boxes(self) -> Boxes:
        clip, frame, is_drone, track = np.array(self._whole, np.int64).reshape(-1, 4).T
        real = np.array(self._real).reshape(-1, 5)
        is_shown = np.ones(len(real), bool)
        return Boxes(clip, frame, real[:, :4], real[:, 4], is_drone > 0, track, is_shown)

    def _track_number(self, track: str) -> int:
        """Any name will do. A column with gaps often comes back from a spreadsheet as `3.0`."""
        if track not in self._tracks:
            whole, _, fraction = track.replace(",", ".").partition(".")
            name = track if fraction.strip("0") else whole
            number = NO_TRACK if name.casefold() in NO_TRACK_MARKS else len(self._tracks)
            self._tracks[track] = self._tracks.setdefault(name, number)
        return self._tracks[track]
