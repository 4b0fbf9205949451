"""A site file's `[camera.ptz]` table, for a camera on a pan-tilt-zoom head."""

from itertools import pairwise
from typing import Annotated, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from skyspeck.live.config import values
from skyspeck.live.config.values import Section

Heading: TypeAlias = Annotated[float, Field(ge=0, le=360)]
Tilt: TypeAlias = Annotated[float, Field(ge=-90, le=90)]


def _magnifications(zoom: object) -> object:
    return [1, zoom] if isinstance(zoom, int | float) else zoom


class PtzConfig(Section):
    """ONVIF gives positions from -1 to 1, and leaves their meaning in degrees to the maker."""

    url: Annotated[str, AfterValidator(values.url_of("http", "https")), Field(repr=False)]
    profile: str | None = None
    """The token of a media profile. None takes the first that has a head."""
    pan_range: tuple[float, float] = (-180.0, 180.0)
    tilt_range: tuple[Tilt, Tilt]
    zoom: Annotated[tuple[float, ...], BeforeValidator(_magnifications), Field(min_length=2)]
    """The magnifications at even steps of ONVIF's zoom."""
    delay: float = Field(default=0.3, ge=0, le=5)
    """Seconds by which the video lags behind the head's readings."""
    home: tuple[Heading, Tilt] | None = None
    follow: bool = False
    narrowest: float = Field(default=5.0, ge=0.5, lt=170)
    headings: tuple[Heading, Heading] | None = None
    tilts: tuple[Tilt, Tilt] = (-90.0, 90.0)
    yield_for: float = Field(default=120.0, ge=5)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 0 < abs(self.pan_range[1] - self.pan_range[0]) <= 360:
            raise ValueError("pan_range: expected two angles that are at most 360° apart")
        if self.tilt_range[0] == self.tilt_range[1]:
            raise ValueError("tilt_range: expected two different angles")
        if self.zoom[0] != 1 or any(more < less for less, more in pairwise(self.zoom)):
            raise ValueError("zoom: expected a ratio such as 25, or rising ones such as [1, 6, 25]")
        if self.tilts[0] >= self.tilts[1]:
            raise ValueError("tilts: give the lowest first, and then the highest")
        if self.headings and self.headings[0] == self.headings[1]:
            raise ValueError("headings: expected two different ones, clockwise from the first")
        if self.follow and not self.home:
            raise ValueError("a camera that follows needs a home = [heading, tilt] to return to")
        if self.home:
            start, span = self.sector
            is_within = (self.home[0] - start) % 360 <= span
            if not (is_within and self.tilts[0] <= self.home[1] <= self.tilts[1]):
                raise ValueError("home lies outside the limits that headings and tilts set")
        return self

    @property
    def sector(self) -> tuple[float, float]:
        """Where it may look: a heading, and the degrees clockwise from it."""
        start, end = self.headings or (0, 360)
        return start, (end - start) % 360 or 360
