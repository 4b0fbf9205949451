"""The solids that every flying thing is built of. Each is a skin over a row of cross-sections.

The axes point forward, to the left and up, and a thing's span runs from -1 to 1.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple, TypeAlias

import numpy as np

from skyspeck.core.frames import Array

Vector: TypeAlias = tuple[float, float, float]
Solid: TypeAlias = list[tuple[float, ...]]
"""One row for each cross-section, with the columns below."""
CENTRE, ACROSS, UP, COLOUR = slice(0, 3), slice(3, 6), slice(6, 9), slice(9, 12)
HEAT, OPACITY, BOXINESS, IS_JOINED = 12, 13, 14, 15
COLUMNS = 16


class Paint(NamedTuple):
    colour: Vector
    """The shares of red, green and blue that it reflects."""
    heat: float = 0.0
    """From 0, as warm as the air, to 1 for a motor."""
    opacity: float = 1.0
    """The opacity is below 1 for what moves too fast to be seen sharp."""

    def at(self, heat: float) -> "Paint":
        return Paint(self.colour, heat, self.opacity)


class Lamp(NamedTuple):
    place: Vector
    colour: Vector
    period: float = 0.0
    """The seconds from one flash to the next, or 0 for a steady light."""


@dataclass(frozen=True, slots=True, eq=False)
class Shape:
    fixed: Array
    moving: Callable[[float], list[Solid]]
    """The wings or blades, at a phase that goes from 0 to 1 in each beat. A glide is at 0."""
    lamps: tuple[Lamp, ...] = ()

    def sections(self, phase: float) -> Array:
        return np.vstack([self.fixed, table(self.moving(phase))])


def table(solids: Sequence[Solid]) -> Array:
    return np.array([row for solid in solids for row in solid], np.float32).reshape(-1, COLUMNS)


def grey(level: float, heat: float = 0.0, opacity: float = 1.0) -> Paint:
    return Paint((level, level, level), heat, opacity)


def hull(
    stations: Sequence[tuple[float, float, float, float]],
    paint: Paint | list[Paint],
    *,
    y: float = 0.0,
    boxiness: float = 0.0,
) -> Solid:
    """A body that lies fore and aft. A station is its x, z, half width and half height."""
    frames = [(x, y, z, 0, wide, 0, 0, 0, high) for x, z, wide, high in stations]
    return _skin(frames, paint, boxiness)


def blob(centre: Vector, radii: Vector, paint: Paint, boxiness: float = 0.0) -> Solid:
    """An ellipsoid, or with a `boxiness` near 1 a box."""
    (x, y, z), (long, wide, high) = centre, radii
    girths = [(t, (1 - t * t) ** (0.5 - 0.45 * boxiness)) for t in (-0.97, -0.7, 0, 0.7, 0.97)]
    stations = [(x + t * long, z, girth * wide, girth * high) for t, girth in girths]
    return hull(stations, paint, y=y, boxiness=boxiness)


def rod(start: Vector, end: Vector, radius: float, paint: Paint, taper: float = 1.0) -> Solid:
    dx, dy, dz = (b - a for a, b in zip(start, end, strict=True))
    bearing, slope = math.atan2(dy, dx), math.atan2(dz, math.hypot(dx, dy))
    cos, sin = math.cos(bearing), math.sin(bearing)
    axes = -sin, cos, 0, -cos * math.sin(slope), -sin * math.sin(slope), math.cos(slope)
    ends = (start, radius), (end, radius * taper)
    return _skin([(*place, *(size * axis for axis in axes)) for place, size in ends], paint)


def wing(
    stations: Sequence[tuple[float, float, float, float]],
    paint: Paint | list[Paint],
    thickness: float = 0.12,
) -> Solid:
    """A wing, fin or feather. A station is the x, y and z of its leading edge, and its chord."""
    frames = []
    for index, (x, y, z, chord) in enumerate(stations):
        inner, outer = stations[max(index - 1, 0)], stations[min(index + 1, len(stations) - 1)]
        slope, half = math.atan2(outer[2] - inner[2], outer[1] - inner[1]), thickness * chord / 2
        up = 0, -half * math.sin(slope), half * math.cos(slope)
        frames.append((x - chord / 2, y, z, chord / 2, 0, 0, *up))
    return _skin(frames, paint)


def rotor(
    hub: Vector, radius: float, paint: Paint, turn: float, *, blades: int = 2, chord: float = 0.2
) -> list[Solid]:
    """Blades at `turn` radians. The fainter the paint, the more they smear into a disc."""
    x, y, z = hub
    smeared = chord / max(paint.opacity, 0.3) ** 0.7
    disc = Paint(paint.colour, paint.heat, 0.25 * chord * (1 - paint.opacity) ** 2)
    rims = [(x, y, z + rise * radius, radius, 0, 0, 0, radius, 0) for rise in (-0.02, 0.02)]
    solids = [_skin(rims, disc)]
    for blade in range(blades * (paint.opacity > 0.12)):
        angle = turn + math.tau * blade / blades
        cos, sin = radius * math.cos(angle), radius * math.sin(angle)
        widths = (0.05, 0.15 * smeared), (0.45, 0.5 * smeared), (0.97, 0.3 * smeared)
        frames = [
            (x + t * cos, y + t * sin, z, -w * sin, w * cos, 0, 0, 0, 0.12 * chord * radius)
            for t, w in widths
        ]
        solids.append(_skin(frames, paint))
    return solids


def both_sides(solids: list[Solid]) -> list[Solid]:
    """Each solid and its mirror image."""
    return solids + [
        [(r[0], -r[1], r[2], r[3], -r[4], r[5], r[6], -r[7], *r[8:]) for r in solid]
        for solid in solids
    ]


def _skin(
    frames: Sequence[tuple[float, ...]], paint: Paint | list[Paint], boxiness: float = 0.0
) -> Solid:
    """Joins frames, each a centre and two half axes. A section of no size closes each end."""
    paints = paint if isinstance(paint, list) else repeat(paint)
    rows = [
        (*frame, *coat.colour, coat.heat, coat.opacity, boxiness, 1)
        for frame, coat in zip(frames, paints, strict=False)
    ]
    first, last, point = rows[0], rows[-1], (0,) * 6
    return [(*first[:3], *point, *first[9:-1], 0), *rows, (*last[:3], *point, *last[9:])]
