"""Where a camera stands and where it looks, as a site file says it."""

import logging
import math
from functools import cache
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from skyspeck.core.geometry import DISTORTION_TERMS, Lens, Pose
from skyspeck.fusion.cameras import Camera
from skyspeck.fusion.geoid import sea_level
from skyspeck.live.config.coordinates import Latitude, Longitude
from skyspeck.live.config.values import Section
from skyspeck.outputs.publishers.events import CameraPosition

HALF_WIDTH_SIZES = {(640, 720), (960, 1080), (1280, 1440), (1296, 1944), (1920, 2160)}
"""Recorders call them 720N, 1080N, 4M-N, 5M-N and 4K-N."""

log = logging.getLogger(__name__)


def _from_north(heading: float) -> float:
    return heading + 360 if heading < 0 else heading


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
    """If false, a camera that has a lens and no heading gets a pose whose heading is NaN."""

    latitude: Latitude | None = None
    longitude: Longitude | None = None
    altitude: float | None = None
    altitude_above_sea: float | None = None
    heading: Annotated[float, Field(ge=-360, le=360), AfterValidator(_from_north)] | None = None
    tilt: float = Field(default=0.0, ge=-90, le=90)
    field_of_view: float | None = Field(default=None, gt=0, lt=170)
    roll: float = Field(default=0.0, ge=-180, le=180)
    lens: LensConfig | None = None
    pixel_aspect: float | None = Field(default=None, ge=0.2, le=5)
    """A pixel's width over its height, in place of what the video says."""
    clock_offset: float = 0.0
    """Seconds to add to this camera's times, to put them on the site's clock."""
    recording_offset: float = 0.0
    """Further seconds for a recording that began later than the others. `watch` ignores them."""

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

    def pixel_aspect_of(self, name: str, size_wh: tuple[int, int], tagged: float = 1.0) -> float:
        """A pixel's width over its height. A `lens` has the pixels' shape in it already."""
        if self.field_of_view and not self.pixel_aspect and tagged == 1:
            _doubt_shape(name, size_wh)
        return self.pixel_aspect or tagged

    def for_fusion(self, name: str) -> Camera:
        place = self.latitude, self.longitude, self.above_ellipsoid
        return Camera(name, self.pose, *place, self.clock_offset)

    @property
    def position(self) -> CameraPosition | None:
        if self.latitude is None or self.longitude is None:
            return None
        altitude = self.above_ellipsoid
        return CameraPosition(latitude=self.latitude, longitude=self.longitude, altitude=altitude)


@cache  # So that it is said once.
def _doubt_shape(name: str, size_wh: tuple[int, int]) -> None:
    if size_wh in HALF_WIDTH_SIZES:
        log.warning(
            "%s: a recorder's picture of %d×%d has half its columns, which makes elevations "
            "wrong; give the camera pixel_aspect = 2, or 1 if its pixels are square",
            name,
            *size_wh,
        )
