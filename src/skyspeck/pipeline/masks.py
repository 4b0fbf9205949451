"""The parts of the picture in which nothing is reported, such as a road or a burnt-in clock."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array, Frame
from skyspeck.core.pixels import values_at
from skyspeck.core.text import read_text
from skyspeck.prepare.preparer import PreparedFrame
from skyspeck.sources import read_image
from skyspeck.sources.names import IMAGE_SUFFIXES

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)"
CORNER = rf"{NUMBER}\s*,\s*{NUMBER}"
POLYGON = re.compile(rf"{CORNER}(?:[\s;]+{CORNER}){{2,}}")
FARTHEST_CORNER_PX = 1_000_000
MOST_GREY_SHARE = 0.1
"""Of a mask, for the soft edges of a brush."""


class IgnoredArea:
    """Polygons as `x,y x,y x,y`, text files with one on each line, and mask images."""

    def __init__(self, parts: Iterable[Path | str] = (), zones: Iterable[ArrayLike] = ()) -> None:
        """`zones` are polygons in shares of the width and height, which fit any resolution."""
        self._zones = [np.asarray(zone, float) for zone in zones]
        self._polygons: dict[str, Array] = {}
        self._masks: dict[str, Array] = {}
        self._drawn = np.zeros((0, 0), bool)
        for part in parts:
            suffix = Path(part).suffix.lower()
            if suffix in IMAGE_SUFFIXES:
                self._masks[str(part)] = _read_mask(Path(part))
            elif suffix[1:].isalpha():
                self._polygons.update(_read_polygons(Path(part)))
            else:
                name = f"ignore {str(part)!r}"
                self._polygons[name] = _parse_polygon(str(part), name)

    def mask(self, frame: Frame) -> Array | None:
        """True in the area. None if there is no area."""
        if not (self._polygons or self._masks or self._zones):
            return None
        if (drawn := self._drawn).shape != frame.pixels.shape[:2]:
            drawn = self._drawn = self._draw(frame)
        return drawn

    def drop(
        self, frame: Frame, found: Detections, view: PreparedFrame | None = None
    ) -> Detections:
        """Drops the boxes whose centres lie in the area. They may be in a view's pixels."""
        if (mask := self.mask(frame)) is None:
            return found
        return found[~values_at(mask, (view.restore(found) if view else found).centre_xy)]

    def _draw(self, frame: Frame) -> Array:
        width, height = frame.size_wh
        picture = f"the {width}×{height} px picture of {frame.source}"
        area = np.zeros((height, width), bool)
        last_xy = width - 1, height - 1
        zones = {f"zone {n}": zone * last_xy for n, zone in enumerate(self._zones, 1)}
        for name, corners in (self._polygons | zones).items():
            blank = np.zeros(area.shape, np.uint8)
            inside = cv2.fillPoly(blank, [np.round(corners).astype(np.int32)], 1) > 0
            if not inside.any():
                raise InputError(f"{name}: lies outside {picture}")
            area |= inside
        for name, mask in self._masks.items():
            rows, columns = mask.shape
            if abs(columns / rows * height / width - 1) > 0.01:
                raise InputError(f"{name}: {columns}×{rows} px does not scale to {picture}")
            area |= cv2.resize(mask, (width, height), interpolation=cv2.INTER_NEAREST_EXACT) > 0
        return area


def _read_mask(path: Path) -> Array:
    grey = read_image(path, colour=False)
    white: Array = grey > grey.max() / 2
    if white.all() or not white.any():
        raise InputError(f"{path}: is all one shade; paint what to ignore white, on black")
    # Taken for a mask, a picture with parts painted over would hide its bright sky too.
    if np.mean(np.abs(grey / grey.max() - 0.5) < 0.4) > MOST_GREY_SHARE:
        raise InputError(f"{path}: has more than two shades; paint what to ignore white, on black")
    return white.astype(np.uint8)


def _read_polygons(path: Path) -> Iterator[tuple[str, Array]]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        # A spreadsheet quotes each cell, and pads short rows.
        if text := line.partition("#")[0].replace('","', " ").replace('"', "").strip(",; \t\xa0"):
            name = f"{path}, line {number}"
            yield name, _parse_polygon(text, name)


def _parse_polygon(text: str, name: str) -> Array:
    if not POLYGON.fullmatch(text.strip()):
        raise InputError(f"{name}: expected three or more corners, as in 0,200 320,200 320,256")
    corners = np.array(re.findall(NUMBER, text), float).reshape(-1, 2)
    if not 1 < np.abs(corners).max() < FARTHEST_CORNER_PX:
        raise InputError(f"{name}: corners are in pixels, as in 0,200 320,200 320,256")
    return corners
