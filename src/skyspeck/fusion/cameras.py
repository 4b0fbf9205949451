"""The cameras of a site, in one frame of reference."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pymap3d
from numpy.typing import ArrayLike

from skyspeck.core.frames import Array
from skyspeck.core.geometry import Pose


class Camera(NamedTuple):
    name: str
    pose: Pose | None = None
    latitude: float | None = None
    longitude: float | None = None
    altitude: float | None = None
    """In metres above the WGS 84 ellipsoid."""
    clock_offset: float = 0.0
    """Seconds to add to its times."""
    can_zoom: bool = False
    """It is a pan-tilt-zoom camera, whose look is closer than the others'."""


def why_unplaced(camera: Camera, site: Sequence[Camera]) -> str | None:
    """What keeps its rays from being crossed with the others'."""
    if camera.latitude is None:
        return "has no place: give its latitude, longitude and altitude"
    if camera.pose is None:
        return "has no aim: give its heading, and its field_of_view or lens"
    if camera.altitude is None and any(x.altitude is not None and x.pose for x in site):
        return "has no altitude, though other cameras have one"
    return None


class SiteFrame:
    """Metres east, north and up from the lowest camera.

    Where no camera has an altitude, they are taken to stand at one height.
    """

    def __init__(self, cameras: Sequence[Camera]) -> None:
        self.is_placed = np.array([not why_unplaced(camera, cameras) for camera in cameras], bool)
        places = {
            number: (camera.latitude or 0.0, camera.longitude or 0.0, camera.altitude or 0.0)
            for number, camera in enumerate(cameras)
            if self.is_placed[number]
        }
        self.has_altitudes = any(cameras[number].altitude is not None for number in places)
        self._origin = min(places.values(), key=lambda place: place[2], default=(0.0, 0.0, 0.0))
        self.places = np.zeros((len(cameras), 3))
        self.levels = np.tile(np.eye(3), (len(cameras), 1, 1))
        """Turns each camera's own north and up into the frame's: 0.01° for each kilometre."""
        for number, place in places.items():
            self.places[number] = self.local(*place)
            axes = pymap3d.enu2geodetic(*np.eye(3) * 1000, *place)
            self.levels[number] = (self.local(*axes) - self.places[number]).T / 1000

    def local(self, latitude: ArrayLike, longitude: ArrayLike, altitude: ArrayLike) -> Array:
        geodetic = (np.asarray(part, float) for part in (latitude, longitude, altitude))
        return np.stack(pymap3d.geodetic2enu(*geodetic, *self._origin), axis=-1)

    def geodetic(self, points: Array) -> Array:
        """Latitude, longitude and altitude, along the last axis."""
        return np.stack(pymap3d.enu2geodetic(*points.T, *self._origin), axis=-1)

    @property
    def lowest_altitude(self) -> float:
        return self._origin[2]
