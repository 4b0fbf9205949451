"""From a place in the picture to a direction in the world."""

import math
from typing import NamedTuple


class Pose(NamedTuple):
    """Where a level-mounted camera with a rectilinear lens looks, in degrees."""

    heading: float
    """Clockwise from true north."""
    tilt: float
    """Upwards from the horizon."""
    field_of_view: float
    """From the left edge to the right."""

    def bearing(self, x: float, y: float, size_wh: tuple[int, int]) -> tuple[float, float]:
        """The azimuth and elevation of a point given in pixels, to a hundredth of a degree."""
        width, height = size_wh
        focal_px = width / 2 / math.tan(math.radians(self.field_of_view) / 2)
        right, up = x - width / 2, height / 2 - y
        sine, cosine = math.sin(math.radians(self.tilt)), math.cos(math.radians(self.tilt))
        ahead, above = focal_px * cosine - up * sine, focal_px * sine + up * cosine
        azimuth = round((self.heading + math.degrees(math.atan2(right, ahead))) % 360, 2) % 360
        return azimuth, round(math.degrees(math.atan2(above, math.hypot(right, ahead))), 2)
