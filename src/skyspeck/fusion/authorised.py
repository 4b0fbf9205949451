"""Flights that a site has allowed."""

from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.core.geometry import length
from skyspeck.fusion.association import NEAREST_M, Fix
from skyspeck.fusion.cameras import SiteFrame

FASTEST_M_S, FASTEST_CLIMB_M_S = 30.0, 10.0
RANGES_M = np.geomspace(NEAREST_M, 3000, 120)[:, None]


class AuthorisedFlight(NamedTuple):
    """A flight within a circle or a polygon. With neither, it covers every drone at that time."""

    name: str
    start: float
    end: float
    """Both are Unix times."""
    latitude: float | None = None
    longitude: float | None = None
    radius: float | None = None
    """The circle's radius in metres."""
    area: tuple[tuple[float, float], ...] = ()
    """The latitude and longitude of each corner."""
    max_height: float | None = None
    """The ceiling, in metres above the lowest camera."""

    def covers(self, time: float, fix: Fix | None, frame: SiteFrame, age_s: float = 0.0) -> bool:
        """Whether the drone was inside by more than its error, and cannot have left since."""
        if not self.start <= time <= self.end:
            return False
        if fix is None:
            return self.radius is None and not self.area and self.max_height is None
        (inside,), (below,) = self._margins(fix.point[None], frame)
        speed = max(FASTEST_M_S, float(length(fix.velocity)))
        return bool(min(inside - speed * age_s, below - FASTEST_CLIMB_M_S * age_s) >= fix.error)

    def may_cover(self, time: float, origin: Array, direction: Array, frame: SiteFrame) -> bool:
        """Whether a drone on this ray could be inside."""
        if not self.start <= time <= self.end:
            return False
        return bool((np.minimum(*self._margins(origin + RANGES_M * direction, frame)) > 0).any())

    def _margins(self, points: Array, frame: SiteFrame) -> tuple[Array, Array]:
        """How far each point lies inside the outline, and below the ceiling."""
        inside, ground = np.full(len(points), np.inf), frame.lowest_altitude
        if self.radius is not None:
            centre = frame.local(self.latitude or 0, self.longitude or 0, ground)
            inside = self.radius - length((points - centre)[:, :2])
        if self.area:
            latitudes, longitudes = np.transpose(self.area)
            corners = frame.local(latitudes, longitudes, ground)[:, :2].astype(np.float32)
            depths = [cv2.pointPolygonTest(corners, xy, True) for xy in points[:, :2].tolist()]
            inside = np.minimum(inside, depths)
        return inside, (np.inf if self.max_height is None else self.max_height) - points[:, 2]
