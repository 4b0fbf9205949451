"""A site file's `[adsb]`, `[[authorised]]` and `[[area]]` tables: what flies, and over what."""

from datetime import date, datetime, tzinfo
from pathlib import Path
from typing import Annotated, Self, TypeAlias

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from skyspeck.fusion.authorised import AuthorisedFlight
from skyspeck.live.config import values
from skyspeck.live.config.coordinates import Area, Latitude, Longitude
from skyspeck.live.config.values import Section

MOST_AREAS = 100


def _with_time_of_day(moment: object) -> object:
    """A bare day would mean its first midnight, which as an `end` nobody intends."""
    if type(moment) is date or (isinstance(moment, str) and ":" not in moment):
        raise ValueError("expected a day and a time, such as 2027-05-01T14:00:00")
    return moment


Moment: TypeAlias = Annotated[
    datetime, BeforeValidator(_with_time_of_day), AfterValidator(values.in_calendar)
]


class AreaConfig(Section):
    name: values.Name
    corners: Area

    @model_validator(mode="after")
    def _check(self) -> Self:
        if np.linalg.matrix_rank(np.subtract(self.corners, self.corners[0]), tol=1e-7) < 2:
            raise ValueError("the corners lie on one line, and so enclose nothing")
        return self


class AdsbConfig(Section):
    url: Annotated[str, AfterValidator(values.url_of("http", "https"))] | None = Field(
        default=None, repr=False
    )
    file: values.SitePath | None = None
    """It need not exist yet, since the receiver may start later."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.url is None) == (self.file is None):
            raise ValueError("give either the url or the file of the receiver's aircraft.json")
        return self

    @property
    def source(self) -> Path | str:
        return self.file or self.url or ""


class AuthorisedConfig(Section):
    name: values.Name
    start: Moment
    end: Moment
    latitude: Latitude | None = None
    longitude: Longitude | None = None
    radius: float | None = Field(default=None, gt=0, le=100_000)
    area: Area | None = None
    max_height: float | None = Field(default=None, gt=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._together("latitude", "longitude", "radius")
        if (self.radius is None) == (self.area is None):
            raise ValueError("give either an area, or a latitude, longitude and radius")
        if (self.start.tzinfo is None) != (self.end.tzinfo is None):
            raise ValueError("give the offset from UTC for both start and end, or for neither")
        if self.end <= self.start:
            raise ValueError("the end must come after the start")
        return self

    def flight(self, timezone: tzinfo | None) -> AuthorisedFlight:
        """Times without an offset from UTC are in the site's time zone, or else the computer's."""
        start, end = (
            moment.replace(tzinfo=moment.tzinfo or timezone).timestamp()
            for moment in (self.start, self.end)
        )
        circle = self.latitude, self.longitude, self.radius
        return AuthorisedFlight(
            self.name, start, end, *circle, tuple(self.area or ()), self.max_height
        )
