"""Latitudes and longitudes as surveys write them, and the slips that are made in copying them."""

import re
from collections.abc import Iterable
from functools import partial
from typing import Annotated, TypeAlias

import numpy as np
import pymap3d
from pydantic import BeforeValidator, Field
from scipy.sparse.csgraph import connected_components

from skyspeck.core.frames import Array
from skyspeck.core.geometry import length
from skyspeck.fusion.cameras import Camera

ANGLE = re.compile(
    r"(?P<before>[-+NSEW])? ?(?P<numbers>(?:\d+[ :]){0,2}\d+(?:\.\d+)?) ?(?P<after>[NSEW])?"
)
MARKS = re.compile(r"[\s°º˚'\"\u2019\u201d\u2032\u2033]+")
WIDEST_GAP_M = 20_000
"""Cameras that stand further apart never see the same drone."""
DOUBTFUL_GAP_M = 5_000
"""Near Greenwich or the equator, a lost sign moves a camera by little."""


def _degrees(hemispheres: str, value: object) -> object:
    if not isinstance(value, str):
        return value
    parts = ANGLE.fullmatch(MARKS.sub(" ", value.upper().replace("\u2212", "-")).strip())
    numbers = [float(x) for x in re.split("[ :]", parts["numbers"])] if parts else []
    if not parts or (parts["before"] and parts["after"]) or max(numbers[1:], default=0) >= 60:
        raise ValueError(f'expected degrees such as 47.4011, or "47 24 04 {hemispheres[0]}"')
    side = parts["before"] or parts["after"] or "+"
    if side not in f"+-{hemispheres}":
        raise ValueError(f"{side} belongs to the other coordinate; have the two changed places?")
    return sum(x / 60**n for n, x in enumerate(numbers)) * (-1 if side in "-SW" else 1)


Latitude: TypeAlias = Annotated[
    float, Field(ge=-90, le=90), BeforeValidator(partial(_degrees, "NS"))
]
Longitude: TypeAlias = Annotated[
    float, Field(ge=-180, le=180), BeforeValidator(partial(_degrees, "EW"))
]
Area: TypeAlias = Annotated[list[tuple[Latitude, Longitude]], Field(min_length=3, max_length=100)]


def stray_camera(cameras: Iterable[Camera]) -> str | None:
    """A complaint that names the first camera which stands far from the rest."""
    places = {x.name: (x.latitude, x.longitude or 0.0) for x in cameras if x.latitude is not None}
    if len(places) < 2:
        return None
    names, points = list(places), np.array([_on_earth(*x) for x in places.values()])
    gaps = length(points[:, None] - points)
    groups = connected_components(gaps < DOUBTFUL_GAP_M)[1]
    regions = connected_components(gaps < WIDEST_GAP_M)[1]
    main = np.flatnonzero(groups == np.bincount(groups).argmax())
    for number in np.setdiff1d(range(len(names)), main):
        nearest = main[gaps[number, main].argmin()]
        (latitude, longitude), gap = places[names[number]], gaps[number, nearest]
        mendings = {
            "has a longitude lost its sign?": (latitude, -longitude),
            "has a latitude lost its sign?": (-latitude, longitude),
            "have a latitude and longitude changed places?": (longitude, latitude),
        }
        slips = [
            slip
            for slip, place in mendings.items()
            if length(_on_earth(*place) - points[nearest]) < min(gap / 10, WIDEST_GAP_M)
        ]
        if slips or regions[number] != regions[nearest]:
            advice = slips[0] if slips else "check the latitude and longitude of each"
            return (
                f"camera {names[number]!r} stands {gap / 1000:,.0f} km from "
                f"{names[nearest]!r}: {advice}"
            )
    return None


def _on_earth(latitude: float, longitude: float) -> Array:
    return np.array(pymap3d.geodetic2ecef(np.clip(latitude, -90, 90), longitude, 0))
