"""Where a camera stands and where it looks, as a site file says it."""

import math
from typing import ClassVar, Self

from pydantic import Field, PositiveInt, model_validator

from skyspeck.core.geometry import DISTORTION_TERMS, Lens, Pose
from skyspeck.fusion.cameras import Camera
from skyspeck.fusion.geoid import sea_level
from skyspeck.live.config.values import Section
from skyspeck.outputs.publishers.events import Position


class LensConfig(Section):
    size_wh: tuple[PositiveInt, PositiveInt]
    fx: float = Field(gt=0)
    fy: float = Field(gt=0)
    cx: float
    cy: float
    distortion: tuple[float, ...] = Field(default=(), max_length=DISTORTION_TERMS)

    @model_validator(mode="after")
    def _check(self) -> Self:
        width, height = self.size_wh
        if min(self.fx, self.fy) < width / 20:
            raise ValueError("fx and fy are too small: give them in pixels, not in millimetres")
        if not (1 < self.cx < width and 1 < self.cy < height):
            raise ValueError("cx and cy must lie inside the picture of size_wh, in pixels")
        return self


class Placement(Section):
    NEEDS_HEADING: ClassVar[bool] = True
    """Otherwise a camera that has only a lens has a pose, whose heading is NaN."""

    latitude: float | None = Field(default=None, ge=-90, le=90)
    longitude: float | None = Field(default=None, ge=-180, le=180)
    altitude: float | None = None
    altitude_above_sea: float | None = None
    heading: float | None = Field(default=None, ge=0, le=360)
    tilt: float = Field(default=0.0, ge=-90, le=90)
    field_of_view: float | None = Field(default=None, gt=0, lt=170)
    roll: float = Field(default=0.0, ge=-180, le=180)
    lens: LensConfig | None = None
    clock_offset: float = 0.0
    """Seconds to add to this camera's times, to put them on the site's clock."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._together("latitude", "longitude")
        if self.altitude_above_sea is not None:
            self._together("latitude", "altitude_above_sea")
            if self.altitude is not None:
                raise ValueError("give either altitude or altitude_above_sea, and not both")
        if self.lens and self.field_of_view:
            raise ValueError("lens takes the place of field_of_view: give only one of them")
        if self.heading is not None or self.NEEDS_HEADING:
            self._together("heading", "lens" if self.lens else "field_of_view")
        return self

    @property
    def pose(self) -> Pose | None:
        if not (self.lens or self.field_of_view):
            return None
        heading = math.nan if self.heading is None else self.heading
        lens = Lens(**self.lens.model_dump()) if self.lens else None
        return Pose(heading, self.tilt, self.field_of_view, self.roll, lens)

    @property
    def above_ellipsoid(self) -> float | None:
        """The altitude, by whichever key gives it."""
        if self.altitude_above_sea is None or self.latitude is None or self.longitude is None:
            return self.altitude
        return round(self.altitude_above_sea + sea_level(self.latitude, self.longitude), 3)

    def for_fusion(self, name: str) -> Camera:
        place = self.latitude, self.longitude, self.above_ellipsoid
        return Camera(name, self.pose, *place, self.clock_offset)

    @property
    def position(self) -> Position | None:
        if self.latitude is None or self.longitude is None:
            return None
        altitude = self.above_ellipsoid
        return Position(latitude=self.latitude, longitude=self.longitude, altitude=altitude)
