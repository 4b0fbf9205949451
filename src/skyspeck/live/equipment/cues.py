"""Where a thing is as seen from a head, where it will be, and which speck is worth a look."""

import math
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pymap3d

from skyspeck.core.frames import Array
from skyspeck.core.geometry import Pose, bearing_of, unit
from skyspeck.outputs.publishers.events import CameraPosition, Event, unix_time

RANGES_M = 100.0, 1500.0
"""Another camera's bearing has no range, so the view takes in its ray between these."""
REMEMBERED_S, SHORTEST_FIT_S, LONGEST_PREDICTION_S = 1.5, 0.3, 3.0
REST_S = 20.0
"""Between looks at specks, a head watches its own view for so long."""
SEEN_FOR_S, SAME_PLACE_DEGREES = 1800.0, 3.0


class Cue(NamedTuple):
    time: float
    direction: Array
    """East, north and up from the head."""
    doubt: float
    """The degrees by which it may be off."""
    source: str
    """The camera whose bearing it is, if any. Cues of two sources are not fitted together."""


def cue_of(incident: Event, camera: str, places: Mapping[str, CameraPosition]) -> Cue | None:
    """Where to look: by the head's own bearing, else the position, else another's bearing."""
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
    here: CameraPosition,
    latitude: float,
    longitude: float,
    altitude: float | None,
    height: float = 0,
) -> Array:
    """Where either has no altitude, the head is taken to be as low as the lowest camera."""
    ours = here["altitude"]
    theirs, ours = (height, 0) if altitude is None or ours is None else (altitude, ours)
    origin = here["latitude"], here["longitude"], ours
    return np.array(pymap3d.geodetic2enu(latitude, longitude, theirs, *origin))


class CueTrack:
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


class SpeckChooser:
    """Gives each speck one look, so that no star or lamp keeps a head.

    A twinkling star has many tracks, so the places that were looked at are remembered too.
    """

    def __init__(self, look_s: float) -> None:
        self._look_s = look_s
        self._speck, self._began = "", -math.inf
        self._seen: dict[str, Cue] = {}

    def choose(self, now: float, specks: Mapping[str, CueTrack]) -> str | None:
        """The speck to look at now, if any."""
        seen = self._seen | {x: track.latest for x, track in specks.items() if x in self._seen}
        self._seen = {x: cue for x, cue in seen.items() if abs(now - cue.time) < SEEN_FOR_S}
        name, elapsed_s = None, abs(now - self._began)
        if elapsed_s < self._look_s:
            last = self._seen[self._speck]
            name = next((x for x in specks if _is_same_place(specks[x].latest, last)), None)
        elif elapsed_s > self._look_s + REST_S:  # The newest is the least likely to be a star.
            name = next((x for x in reversed([*specks]) if self._is_new(specks[x].latest)), None)
            self._began = now if name else self._began
        if name:
            self._speck, self._seen[name] = name, specks[name].latest
        return name

    def _is_new(self, cue: Cue) -> bool:
        return not any(_is_same_place(cue, seen) for seen in self._seen.values())


def _is_same_place(one: Cue, other: Cue) -> bool:
    return bool(one.direction @ other.direction > math.cos(math.radians(SAME_PLACE_DEGREES)))
