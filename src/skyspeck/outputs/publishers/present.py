"""How a site stands at this moment, for receivers that draw a picture and want no history."""

import math
import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

import pymap3d

from skyspeck.core.geometry import Pose
from skyspeck.outputs.publishers.events import Bearing, Event, IncidentPosition, unix_time

OUT_OF_DATE_S = 5.0
ACCELERATION_M_S2 = 5.0
"""The error of a position that is carried forward grows as in a brisk turn."""
RATE_OVER_S = 0.3, 2.0
"""The least and the most time between the two bearings that give a rate of turn."""


class CameraState(NamedTuple):
    is_online: bool
    degraded: tuple[str, ...] = ()
    aim: Pose | None = None


CameraStates: TypeAlias = Mapping[str, CameraState]
"""The keys are the cameras' names."""


def aloft(incidents: Iterable[Event]) -> list[Event]:
    """The drones and known aircraft, but for stale ones, which would seem to stand still."""
    return [
        incident
        for incident in incidents
        if (incident["label"] == "drone" or incident.get("call_sign"))
        and time.time() - unix_time(incident["time"]) < OUT_OF_DATE_S
    ]


class DeadReckoning:
    """Carries incidents forward, since fusion runs from 0.3 to 2 s behind the present."""

    def __init__(self) -> None:
        self._recent: dict[tuple[str, str], dict[float, Bearing]] = {}
        """The bearings of each incident and camera, by their time."""

    def at(self, now: float, incidents: Iterable[Event]) -> list[Event]:
        earlier, self._recent, carried = self._recent, {}, list[Event]()
        for incident in incidents:
            then, at, bearings = unix_time(incident["time"]), incident["position"], []
            lag_s = max(now - then, 0)
            for bearing in incident["bearings"]:
                key = incident["incident"], bearing["camera"]
                past = {t: x for t, x in earlier.get(key, {}).items() if then - t <= RATE_OVER_S[1]}
                self._recent[key] = past | {then: bearing}
                if start := max((t for t in past if then - t >= RATE_OVER_S[0]), default=None):
                    bearing = _turned_on(past[start], bearing, lag_s / (then - start))
                bearings.append(bearing)
            position = _flown_on(at, lag_s) if at else None
            carried.append({**incident, "position": position, "bearings": bearings})
        return carried


def _turned_on(first: Bearing, last: Bearing, times: float) -> Bearing:
    """Turns `last` further, by `times` the turn from `first` to `last`."""
    turn = (last["azimuth"] - first["azimuth"] + 180) % 360 - 180
    elevation = last["elevation"] + times * (last["elevation"] - first["elevation"])
    return Bearing(
        camera=last["camera"],
        azimuth=round(last["azimuth"] + times * turn, 2) % 360,
        elevation=round(min(max(elevation, -90), 90), 2),
    )


def _flown_on(at: IncidentPosition, seconds: float) -> IncidentPosition:
    if not seconds:
        return at
    metres, course = (at["speed"] or 0) * seconds, math.radians(at["course"] or 0)
    latitude, longitude, _ = pymap3d.enu2geodetic(
        metres * math.sin(course), metres * math.cos(course), 0, at["latitude"], at["longitude"], 0
    )
    climbed = (at.get("climb") or 0) * seconds
    return {
        **at,
        "latitude": float(latitude),
        "longitude": float(longitude),
        "altitude": None if at["altitude"] is None else at["altitude"] + climbed,
        "error": at["error"] + ACCELERATION_M_S2 * seconds**2 / 2,
    }
