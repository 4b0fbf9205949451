"""Where a camera stands and where it looks, as a site file says it."""

from typing import Self

from pydantic import (
    Field,
    model_validator,
)

from skyspeck.live.config.values import Section
from skyspeck.outputs.publishers.events import Position


class Placement(Section):
    latitude: float | None = Field(default=None, ge=-90, le=90)
    longitude: float | None = Field(default=None, ge=-180, le=180)
    altitude: float | None = None
    heading: float | None = Field(default=None, ge=0, le=360)
    tilt: float = Field(default=0.0, ge=-90, le=90)
    field_of_view: float | None = Field(default=None, gt=0, lt=170)

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._together("latitude", "longitude")
        self._together("heading", "field_of_view")
        return self

    @property
    def position(self) -> Position | None:
        if self.latitude is None or self.longitude is None:
            return None
        return Position(latitude=self.latitude, longitude=self.longitude, altitude=self.altitude)
