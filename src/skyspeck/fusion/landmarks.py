"""Positions as a guard would say them: over a named area, or from the nearest landmark."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np
import pymap3d

from skyspeck.core.frames import Array
from skyspeck.core.geometry import compass_point, dot, length

HOVERING_M_S = 1.5
Corners = Sequence[tuple[float, float]]
"""The latitude and longitude of each."""


class Whereabouts(NamedTuple):
    landmark: str
    distance: float
    """In metres over the ground, from its nearest point. It is 0 over an area."""
    azimuth: float
    is_area: bool
    may_be_over: bool
    """Whether the area's edge lies within the position's error."""

    def __str__(self) -> str:
        if self.may_be_over:
            return f"over or near {self.landmark}"
        if self.distance < 0.5:
            return f"over {self.landmark}"
        return f"{self.distance:.0f} m {compass_point(self.azimuth)} of {self.landmark}"


class Landmarks:
    def __init__(self, areas: Mapping[str, Corners], cameras: Mapping[str, tuple[float, float]]):
        points = [*cameras.values(), *(corner for corners in areas.values() for corner in corners)]
        self._origin = points[0] if points else (0.0, 0.0)
        self._masts = {name: self.on_ground([place])[0] for name, place in cameras.items()}
        outlines = {name: self.on_ground(x).astype(np.float32) for name, x in areas.items()}
        # The smallest area comes first, since a yard says more than the prison around it.
        self._outlines = sorted(outlines.items(), key=lambda x: cv2.contourArea(x[1]))
        circles = (cv2.minEnclosingCircle(outline) for _, outline in self._outlines)
        self._circles = np.reshape([(*centre, radius) for centre, radius in circles], (-1, 3))

    def on_ground(self, places: Corners) -> Array:
        """Metres east and north of some point of the site."""
        east, north, _ = pymap3d.geodetic2enu(*np.transpose(places), 0, *self._origin, 0)
        return np.column_stack([east, north])

    def whereabouts(self, point: Array, error: float, cameras: Collection[str]) -> Whereabouts:
        """Describes a point from `on_ground`, by an area or by one of the cameras that saw it."""
        found, apart, radii = [], length(self._circles[:, :2] - point), self._circles[:, 2]
        may_be_nearest = apart - radii <= (apart + radii).min(initial=np.inf)
        for name, outline in compress(self._outlines, may_be_nearest):
            offset = _from_outline(outline, point)
            is_inside = cv2.pointPolygonTest(outline, point.tolist(), False) >= 0
            distance = float(length(offset))
            azimuth, is_near = math.degrees(math.atan2(*offset)), distance < error
            found.append(Whereabouts(name, 0 if is_inside else distance, azimuth, True, is_near))
        for name in [x for x in cameras if x in self._masts] or self._masts:
            offset = point - self._masts[name]
            azimuth = math.degrees(math.atan2(*offset))
            found.append(Whereabouts(name, float(length(offset)), azimuth, False, False))
        nowhere = Whereabouts("the site", 0, 0, False, True)
        return min(found, key=lambda x: x.distance, default=nowhere)

    def place(self, latitude: float, longitude: float, error: float, seen_by: Sequence[str]) -> str:
        return str(self.whereabouts(self.on_ground([(latitude, longitude)])[0], error, seen_by))


def height_in_words(height: float) -> str:
    return f"{height:z.0f} m up" if height > -0.5 else f"{-height:.0f} m below the lowest camera"


def bearing_in_words(camera: str, azimuth: float, elevation: float) -> str:
    slope = f"{abs(elevation):.0f}° {'down' if elevation < -0.5 else 'up'}"
    return f"{compass_point(azimuth)} of {camera} (bearing {round(azimuth) % 360}°, {slope})"


def flight_in_words(speed: float, course: float, climb: float) -> str:
    upright = "climbing" if climb > 0 else "descending"
    if speed < HOVERING_M_S:
        return "hovering" if abs(climb) < HOVERING_M_S / 2 else upright
    flying = f"flying {compass_point(course)} at {speed:.0f} m/s"
    return flying if abs(climb) < HOVERING_M_S else f"{flying} and {upright}"


def _from_outline(corners: Array, point: Array) -> Array:
    """The vector to the point from the nearest place on the outline."""
    edges = np.roll(corners, -1, axis=0) - corners
    along = np.clip(dot(point - corners, edges) / np.maximum(dot(edges, edges), 1e-9), 0, 1)
    offsets = point - corners - along[:, None] * edges
    nearest: Array = offsets[length(offsets).argmin()]
    return nearest
