"""Where an incident is as seen from a head, and where it will be."""

import math
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pymap3d

from skyspeck.core.frames import Array
from skyspeck.core.geometry import Pose, bearing_of, unit
from skyspeck.outputs.publishers.events import Event, Position, unix_time

RANGES_M = 100.0, 1500.0
"""Another camera's bearing has no range, so the view takes in its ray between these."""
REMEMBERED_S, SHORTEST_FIT_S, LONGEST_PREDICTION_S = 1.5, 0.3, 3.0


class Cue(NamedTuple):
    time: float
    direction: Array
    """East, north and up from the head."""
    doubt: float
    """The degrees by which it may be off."""
    source: str
    """Cues from two sources differ by more than the drone has moved."""


def cue_of(incident: Event, camera: str, places: Mapping[str, Position]) -> Cue | None:
    """From the camera's own sight of it, else from its position, else from another's bearing."""
    when, here = unix_time(incident["time"]), places[camera]
    rays = {
        x["camera"]: Pose(x["azimuth"], x["elevation"]).rotation[:, 2]
        for x in incident["bearings"]
        if x["camera"] in places
    }
    if camera in rays:
        return Cue(when, rays[camera], 0.0, camera)
    if at := incident["position"]:
        offset = _offset(here, at["latitude"], at["longitude"], at["altitude"], at.get("height", 0))
        doubt = math.degrees(math.atan2(at["error"], float(np.linalg.norm(offset))))
        return Cue(when, unit(offset), doubt, "")
    cues = []
    for name, ray in rays.items():
        origin = _offset(here, **places[name])
        near, far = unit(origin + np.outer(RANGES_M, ray))
        doubt = math.degrees(math.acos(np.clip(near @ far, -1, 1))) / 2
        cues.append(Cue(when, unit(near + far), doubt, name))
    return min(cues, key=lambda cue: cue.doubt, default=None)


def _offset(
    here: Position, latitude: float, longitude: float, altitude: float | None, height: float = 0
) -> Array:
    """Where either has no altitude, the head is taken to be as low as the lowest camera."""
    ours = here["altitude"]
    theirs, ours = (height, 0) if altitude is None or ours is None else (altitude, ours)
    origin = here["latitude"], here["longitude"], ours
    return np.array(pymap3d.geodetic2enu(latitude, longitude, theirs, *origin))


class Course:
    """One incident's latest cues. They come late, and a head is slow, so it looks ahead."""

    def __init__(self) -> None:
        self._cues: deque[Cue] = deque()
        self._rate = np.zeros(3)

    @property
    def latest(self) -> Cue:
        return self._cues[-1]

    def add(self, cue: Cue) -> None:
        cues = self._cues
        if cues and cue.time == self.latest.time:
            return
        while cues and (
            cues[0].source != cue.source or abs(cue.time - cues[0].time) > REMEMBERED_S
        ):
            cues.popleft()
        cues.append(cue)
        if cue.time - cues[0].time >= SHORTEST_FIT_S:
            times, directions = [x.time - cue.time for x in cues], [x.direction for x in cues]
            self._rate = np.polyfit(times, directions, 1)[0]

    def bearing_at(self, time: float) -> tuple[float, float]:
        ahead_s = min(time - self.latest.time, LONGEST_PREDICTION_S)
        return bearing_of(self.latest.direction + self._rate * ahead_s)
