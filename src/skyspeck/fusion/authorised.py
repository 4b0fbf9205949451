"""Flights that a site has allowed."""

from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.geometry import length
from skyspeck.fusion.association import Fix
from skyspeck.fusion.cameras import SiteFrame


class AuthorisedFlight(NamedTuple):
    """Within a circle or a polygon. With neither, it covers every drone at that time."""

    name: str
    start: float
    end: float
    """Both are Unix times."""
    latitude: float | None = None
    longitude: float | None = None
    radius: float | None = None
    """In metres around that place."""
    area: tuple[tuple[float, float], ...] = ()
    """The latitude and longitude of each corner."""
    max_height: float | None = None
    """In metres above the lowest camera."""

    def covers(self, time: float, fix: Fix | None, frame: SiteFrame) -> bool:
        """Only if the drone is inside by more than its error. A bearing cannot show that."""
        if not self.start <= time <= self.end:
            return False
        if fix is None:
            return self.radius is None and not self.area and self.max_height is None
        margins = [] if self.max_height is None else [self.max_height - fix.point[2]]
        if self.radius is not None:
            centre = frame.local(self.latitude or 0, self.longitude or 0, frame.lowest_altitude)
            margins.append(self.radius - length((fix.point - centre)[:2]))
        if self.area:
            latitudes, longitudes = np.transpose(self.area)
            corners = frame.local(latitudes, longitudes, frame.lowest_altitude) - fix.point
            margins.append(cv2.pointPolygonTest(corners[:, :2].astype(np.float32), (0, 0), True))
        return all(margin >= fix.error for margin in margins)
