"""One incident for each object that the cameras have raised an alert for."""

import itertools
import math
import sys
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array
from skyspeck.core.geometry import bearing_of, length
from skyspeck.fusion.adsb import Aircraft, Traffic
from skyspeck.fusion.association import Associator, Fix
from skyspeck.fusion.authorised import AuthorisedFlight
from skyspeck.fusion.cameras import Camera, SiteFrame
from skyspeck.fusion.identity import IN_VIEW_S, LONGEST_LOSS_S, Identities, Target, TrackGroup
from skyspeck.fusion.rays import Smoothed
from skyspeck.fusion.specks import SpeckHistory
from skyspeck.fusion.tracks import CameraTrack, TrackBuffer

STEPS_A_SECOND = 5
LAG_S, LONGEST_LAG_S = 0.3, 2.0
"""A moment is fused this long after it, and later if a camera's frames come late."""
LAG_RECOVERY_S = 0.02
"""Once frames come in time again, each call of `advance` shortens the lag by this much."""
MOST_RAYS = 640
"""The work grows with the square of the tracks, so past this many, drones go first."""
EXPECTED_FOR_S = 4.0
AUTHORISED_GRACE_S = 3.0
LOCATING_S = 8.0
"""For so long, a new drone that may be an authorised flight can wait for its first position."""
STEPS_TO_MATCH = 4
"""A track must follow an aircraft for this many steps to be taken for it, and likewise to part."""
MOST_TRAIL_POINTS = 600
FEED_WORKS_FOR_S = 5.0
"""The ADS-B feed counts as working for this long after each reading."""
HEAD_ERROR = math.radians(0.5)
"""The error of the angles that a pan-tilt head reports."""


class Position(NamedTuple):
    time: float
    latitude: float
    longitude: float
    altitude: float | None
    """Metres above the ellipsoid, or None if the cameras have no altitudes."""
    error: float
    """The radius in metres that holds the object 95 times in 100."""
    height: float
    """Metres above the lowest camera."""
    speed: float
    """The ground speed in metres a second."""
    course: float
    climb: float


class Bearing(NamedTuple):
    camera: str
    azimuth: float
    elevation: float


class Glimpse(NamedTuple):
    """One camera's sight of an incident at one moment."""

    time: float
    camera: str
    direction: tuple[float, float] | None
    """The azimuth and elevation, if the camera has an aim."""


class Incident(NamedTuple):
    """An incident as it stands at `time`."""

    id: str
    time: float
    start: float
    cameras: tuple[str, ...]
    """The cameras that have seen it, in the order in which they did."""
    alerts: tuple[str, ...] = ()
    label: str = "drone"
    certainty: str | None = None
    position: Position | None = None
    bearings: tuple[Bearing, ...] = ()
    call_sign: str | None = None
    closer_look: str | None = None
    """Bird or aircraft, if a pan-tilt-zoom camera's latest track of it said so."""
    flight: str | None = None
    """The name of the authorised flight that covers it."""
    gaps: int = 0
    """How often it was lost, and taken up by a track that may show something else."""
    trail: tuple[Position, ...] = ()
    """Its positions, thinned to one a second, and further in a long flight."""
    has_ended: bool = False
    merged_into: str | None = None
    may_be_flight: str | None = None
    """The authorised flight that it may prove to be, once it has a position."""
    glimpses: tuple[Glimpse, ...] = ()
    """Which camera saw it where, thinned like the trail but ending with the latest."""


class Speck(NamedTuple):
    """A track that is too far for its camera to tell."""

    track: int
    time: float
    bearing: Bearing
    position: Position | None
    call_sign: str | None
    suspicion: str | None
    """Why the site takes it for a possible drone."""


@dataclass(slots=True)
class TargetState:
    """The latest verdict on a target, and its past positions and bearings."""

    label: str = "drone"
    certainty: str | None = None
    call_sign: str | None = None
    closer_look: str | None = None
    flight: str | None = None
    may_be_flight: str | None = None
    trail: tuple[Position, ...] = ()
    glimpses: tuple[Glimpse, ...] = ()
    trail_step_s: float = 1.0


class Fusion:
    """Give it each camera's frames with `observe` and alerts with `alert`, and call `advance`.

    It has no thread and reads no clock, and any thread may call it. Times are in seconds. It tells
    what it finds, and leaves it to the caller who is woken.
    """

    def __init__(
        self, cameras: Sequence[Camera], new_id: Callable[[float], str] | None = None
    ) -> None:
        """`new_id` names an incident that starts at a time. Without it, they count from 1."""
        self.authorised_flights: Sequence[AuthorisedFlight] = ()
        self.epoch = 0.0
        """The Unix time of time 0, for ADS-B and the flights. Both may be set at any time."""
        self._cameras, self._frame = list(cameras), SiteFrame(cameras)
        self._numbers = {camera.name: number for number, camera in enumerate(cameras)}
        self._buffer = TrackBuffer(cameras, self._frame)
        self._associator = Associator(self._frame.places, self._buffer.shows)
        counter = itertools.count(1)
        self._identities = Identities(
            self._frame.places, self._frame.is_placed, new_id or (lambda _: str(next(counter)))
        )
        self._traffic = Traffic([], self._frame)
        self._heard_step = -math.inf
        self._followed: dict[CameraTrack, tuple[str, int]] = {}
        self._histories: dict[CameraTrack, SpeckHistory] = {}
        self._specks: dict[CameraTrack, Speck] = {}
        self._states: dict[Target, TargetState] = {}
        self._live: dict[str, Incident] = {}
        self._lag, self._step, self._tracks_known = LAG_S, -sys.maxsize, 0
        self._lock = Lock()

    def observe(
        self,
        camera: str,
        time: ArrayLike,
        detections: Detections,
        size_wh: tuple[int, int],
        *,
        has_moved: bool = False,
    ) -> None:
        """One frame's boxes, or several frames' in order with a time for each box.

        Give every track, since one that is not yet called a drone can still fix a drone's range.
        """
        number = self._numbers[camera]
        with self._lock:
            self._buffer.add(number, time, detections, size_wh, not has_moved)

    def alert(
        self, camera: str, track: int, alert_id: str | None = None, closed: Collection[str] = ()
    ) -> Incident:
        """The incident of a track that has just been observed. It may be a new one.

        An incident whose id is among `closed` takes the track only if it is surely the same thing.
        """
        number = self._numbers[camera]
        with self._lock:
            self._buffer.convert()
            seen = self._buffer.by_number[number][track]
            seen.alert = alert_id
            target = self._identities.admit(seen, self._buffer.field_of_view[number], closed)
            return self._describe([target], seen.last_time, IN_VIEW_S + self._lag)[0]

    def has_incident(self, camera: str, track: int) -> bool:
        with self._lock:
            return (
                self._buffer.by_number[self._numbers[camera]].get(track)
                in self._identities.target_of
            )

    def restart(self, camera: str) -> None:
        """The camera's track numbers start afresh. Its incidents can still be taken up again."""
        with self._lock:
            self._buffer.by_number[self._numbers[camera]].clear()

    def hear(self, aircraft: Sequence[Aircraft]) -> None:
        """The latest reading of the ADS-B feed. Positions that grow stale match nothing."""
        self._traffic, self._heard_step = Traffic(aircraft, self._frame), self._step

    def advance(self, now: float) -> list[Incident]:
        """Fuses the moments that are due, five a second, and returns every incident at each.

        In catching up, it passes over moments at which no camera had a track.
        """
        with self._lock:
            lateness = max((now - newest for newest in self._buffer.newest.values()), default=0)
            self._lag = min(max(LAG_S + lateness, self._lag - LAG_RECOVERY_S, LAG_S), LONGEST_LAG_S)
            self._buffer.newest.clear()
            due, incidents = math.floor((now - self._lag) * STEPS_A_SECOND + 1e-6), []
            if due < self._step - LONGEST_LOSS_S * STEPS_A_SECOND:  # The clock was set back.
                incidents, self._step = self._end_all(), due
            while self._step < due:
                busy = math.floor(self._buffer.earliest(default=now) * STEPS_A_SECOND)
                self._step = max(self._step + 1, min(busy, due))
                incidents += self._fuse(self._step / STEPS_A_SECOND)
            return incidents

    def finish(self) -> list[Incident]:
        """Ends every incident."""
        with self._lock:
            return self._end_all()

    def live(self) -> list[Incident]:
        """The incidents that have not ended, as they last stood."""
        with self._lock:
            return list(self._live.values())

    def specks(self) -> list[Speck]:
        """The specks that cameras with an aim are following."""
        with self._lock:
            return [
                speck
                for track, speck in self._specks.items()
                if track.is_speck and self._buffer.by_number[track.camera].get(speck.track) is track
            ]

    @property
    def bearing_errors(self) -> dict[str, float]:
        """The error in degrees of each camera whose rays have been crossed with another's."""
        errors = self._associator.bearing_errors
        return {self._cameras[number].name: error for number, error in errors.items()}

    def _end_all(self) -> list[Incident]:
        self._drop(self._buffer.tracks)
        return self._ended(self._identities.close(math.inf), self._step / STEPS_A_SECOND)

    def _drop(self, ended: Sequence[CameraTrack]) -> None:
        """Forgets the tracks that have ended, and makes room for those that have started."""
        if ended or len(self._buffer.tracks) != self._tracks_known:
            for track in ended:
                self._identities.release(track)
                for known in (self._followed, self._histories, self._specks):
                    known.pop(track, None)
            kept = self._buffer.drop(ended)
            self._associator.renumber(kept[kept < self._tracks_known], len(kept))
            self._tracks_known = len(kept)

    def _fuse(self, time: float) -> list[Incident]:
        identities = self._identities

        def is_over(track: CameraTrack) -> bool:
            is_wanted = track.label == "drone" or track in identities.target_of
            return time - track.last_time > (LONGEST_LOSS_S if is_wanted else 2 * IN_VIEW_S)

        self._drop([track for track in self._buffer.tracks if is_over(track)])
        tracks, seen = self._buffer.tracks, self._buffer.at(time)
        camera = np.array([track.camera for track in tracks], int)
        has_bearing = np.array([track.has_bearing for track in tracks], bool)
        seen_placed = seen._replace(
            is_seen=seen.is_seen & has_bearing & self._frame.is_placed[camera]
        )
        is_drone = np.array([track.label == "drone" for track in tracks], bool)
        usable = np.argsort(~is_drone, kind="stable")
        usable = usable[seen_placed.is_seen[usable]][:MOST_RAYS]
        recent = (x for x in identities.targets if time - x.fix_time < EXPECTED_FOR_S)
        expected = [fix for target in recent if (fix := target.expected(time))]
        associated = self._associator.step(usable, camera, is_drone, seen, expected)
        groups = [([tracks[n] for n in group.tracks], group.fix) for group in associated]
        self._follow_traffic(time, self._frame.places[camera], seen_placed, groups)
        self._follow_specks(time, groups)
        identities.step(
            time,
            groups,
            {tracks[n] for n in np.flatnonzero(seen.is_seen).tolist()},
            lambda first, second: self._associator.disagree(first.place, second.place),
        )
        ended = self._ended(identities.close(time), time)
        return ended + self._describe(identities.targets, time, IN_VIEW_S)

    def _follow_traffic(
        self, time: float, origin: Array, seen: Smoothed, groups: Sequence[TrackGroup]
    ) -> None:
        farthest = np.full(len(origin), np.inf)
        for tracks, fix in groups:
            if fix:
                places = [track.place for track in tracks]
                farthest[places] = length(fix.point - origin[places]) + 2 * fix.error
        matches = self._traffic.follow(self.epoch + time, origin, seen, farthest)
        for place in np.flatnonzero(seen.is_seen).tolist():
            track = self._buffer.tracks[place]
            call_sign, steps = self._followed.pop(track, ("", 0))
            steps = min(steps + 1, 2 * STEPS_TO_MATCH) if place in matches else steps - 1
            if steps > 0:
                self._followed[track] = matches.get(place, call_sign), steps

    def _follow_specks(self, time: float, groups: Sequence[TrackGroup]) -> None:
        group_of = {track: group for group in groups for track in group[0]}
        is_heard = self._step - self._heard_step < FEED_WORKS_FOR_S * STEPS_A_SECOND
        for track in self._buffer.tracks:
            if not (track.is_speck and track.has_bearing and track.smoothed_time == time):
                continue
            camera, (mates, fix) = track.camera, group_of.get(track, ([], None))
            if track not in self._histories:
                is_head = self._cameras[camera].can_zoom
                least_angle = HEAD_ERROR if is_head else self._buffer.pixel_angle[camera]
                self._histories[track] = SpeckHistory(least_angle)
            call_sign, steps = self._followed.get(track, ("", 0))
            call_sign = call_sign if steps >= STEPS_TO_MATCH else ""
            is_known = call_sign or any(x.label not in ("unknown", "drone") for x in mates)
            range_m = float(length(fix.point - self._frame.places[camera])) if fix else math.inf
            can_match = is_heard and self._frame.has_altitudes and self._frame.is_placed[camera]
            suspicion = self._histories[track].update(
                time, track.smoothed, math.inf if is_known else range_m, can_match and not is_known
            )
            position = fix and self._position(time, fix, *self._frame.geodetic(fix.point).tolist())
            (bearing,) = self._bearings([track], time)
            speck = Speck(track.number, time, bearing, position, call_sign or None, suspicion)
            self._specks[track] = speck

    def _ended(self, targets: Sequence[Target], time: float) -> list[Incident]:
        ended = []
        for target in targets:
            state, last = self._states.pop(target, None), self._live.pop(target.id, None)
            survivor = target.survivor.id if target.merged_into else None
            if state and survivor and (successor := self._states.get(target.survivor)):
                successor.trail = tuple(
                    sorted({*successor.trail, *state.trail}, key=lambda x: x.time)
                )
                until = successor.glimpses[-1].time if successor.glimpses else -math.inf
                successor.glimpses += tuple(x for x in state.glimpses if x.time > until)
            if last:
                last = last._replace(time=time, position=None, bearings=(), gaps=target.gaps)
                ended.append(last._replace(has_ended=True, merged_into=survivor))
        return ended

    def _describe(self, targets: Sequence[Target], time: float, fresh_s: float) -> list[Incident]:
        located = [(x, x.fix) for x in targets if x.fix and time - x.fix_time < fresh_s]
        places = np.reshape([fix.point for _, fix in located], (-1, 3))
        places = self._frame.geodetic(places) if located else places
        positions = {
            target: self._position(target.fix_time, fix, *place.tolist())
            for (target, fix), place in zip(located, places, strict=True)
        }
        incidents = []
        for target in targets:
            state = self._states.setdefault(target, TargetState())
            in_view = [x for x in target.tracks if time - x.last_time < IN_VIEW_S]
            self._judge(target, state, in_view, time)
            target.is_drone = state.label == "drone"
            position, bearings = positions.get(target), self._bearings(in_view, time)
            _extend_past(state, position, self._glimpse(state, in_view, bearings, time))
            incident = self._live[target.id] = Incident(
                target.id,
                time,
                target.start,
                tuple(self._cameras[number].name for number in target.cameras),
                tuple(target.alerts),
                state.label,
                state.certainty,
                position,
                bearings,
                state.call_sign,
                state.closer_look,
                state.flight,
                target.gaps,
                state.trail,
                may_be_flight=state.may_be_flight,
                glimpses=state.glimpses,
            )
            incidents.append(incident)
        return incidents

    def _position(
        self, time: float, fix: Fix, latitude: float, longitude: float, altitude: float
    ) -> Position:
        east, north, up = fix.velocity.tolist()
        return Position(
            time,
            round(latitude, 8),
            round(longitude, 8),
            round(altitude, 2) if self._frame.has_altitudes else None,
            math.ceil(fix.error * 100) / 100,
            round(altitude - self._frame.lowest_altitude, 2),
            round(math.hypot(east, north), 2),
            round(math.degrees(math.atan2(east, north)) % 360, 1) % 360,
            round(up, 2),
        )

    def _bearings(self, tracks: Sequence[CameraTrack], time: float) -> tuple[Bearing, ...]:
        newest = {x.camera: x for x in sorted(tracks, key=lambda x: x.last_time) if x.has_bearing}
        bearings = []
        for number, track in sorted(newest.items()):
            direction = track.smoothed if track.smoothed_time == time else track.direction
            azimuth, elevation = bearing_of(direction @ self._frame.levels[number])
            bearings.append(Bearing(self._cameras[number].name, azimuth, elevation))
        return tuple(bearings)

    def _glimpse(
        self, past: TargetState, tracks: list[CameraTrack], bearings: Sequence[Bearing], time: float
    ) -> Glimpse | None:
        """The present glimpse, from the same camera as before for as long as that sees it."""
        if not tracks:
            return None
        before = past.glimpses[-1].camera if past.glimpses else None
        seen_at = min(time, max(track.last_time for track in tracks))
        if bearing := max(bearings, key=lambda x: x.camera == before, default=None):
            return Glimpse(seen_at, bearing.camera, (bearing.azimuth, bearing.elevation))
        return Glimpse(seen_at, self._cameras[tracks[0].camera].name, None)

    def _authorise(
        self, target: Target, state: TargetState, tracks: Sequence[CameraTrack], time: float
    ) -> None:
        flights, when, frame = self.authorised_flights, self.epoch + time, self._frame
        fix = target.fix if target.fix_time >= target.unbroken_since else None
        age_s = time - target.fix_time if time - target.fix_time > AUTHORISED_GRACE_S else 0
        state.flight = next((x.name for x in flights if x.covers(when, fix, frame, age_s)), None)
        is_new = time - max(target.start, target.unbroken_since) < LOCATING_S
        may_be_located = is_new and not (fix or state.flight) and frame.is_placed.sum() > 1
        rays = [
            (frame.places[x.camera], x.direction)
            for x in tracks
            if may_be_located and x.has_bearing and frame.is_placed[x.camera]
        ]
        likely = (x.name for x in flights for ray in rays if x.may_cover(when, *ray, frame))
        state.may_be_flight = next(likely, None)

    def _judge(
        self, target: Target, state: TargetState, tracks: Sequence[CameraTrack], time: float
    ) -> None:
        """Decides what the target is, unless it is out of sight or a track may be another's."""
        if not tracks or target.unproven:
            state.may_be_flight = None
            return
        self._authorise(target, state, tracks, time)
        state.closer_look = self._closer_look(target)
        if drones := [track for track in tracks if track.label == "drone"]:
            was_identified = state.certainty == "identified"
            is_identified = was_identified or any(x.certainty != "possible" for x in drones)
            current = (x for x in drones if x.last_time >= target.unbroken_since)
            followed = (self._followed.get(track, ("", 0)) for track in current)
            call_sign, steps = max(followed, key=lambda match: match[1], default=("", 0))
            if not is_identified and steps >= STEPS_TO_MATCH:
                state.label, state.certainty, state.call_sign = "aircraft", None, call_sign
            elif not is_identified and (seen_closely := state.closer_look):
                state.label, state.certainty, state.call_sign = seen_closely, None, None
            else:
                state.label, state.call_sign = "drone", None
                state.certainty = "identified" if is_identified else "possible"
        # One camera's doubt does not withdraw what another has identified and lost.
        elif not any(x.label == "drone" and x.certainty != "possible" for x in target.tracks):
            others = Counter(track.label for track in tracks if track.label != "unknown")
            if others:
                state.label, state.certainty = others.most_common(1)[0][0], None

    def _closer_look(self, target: Target) -> str | None:
        close = (x for x in target.tracks if self._cameras[x.camera].can_zoom)
        latest = max(close, key=lambda track: track.last_time, default=None)
        if latest is None or latest.last_time < target.unbroken_since:
            return None
        return latest.label if latest.label in ("bird", "aircraft") else None


def _extend_past(state: TargetState, position: Position | None, glimpse: Glimpse | None) -> None:
    trail, glimpses, step_s = state.trail, state.glimpses, state.trail_step_s - 0.01
    if position and (not trail or position.time - trail[-1].time > step_s):
        trail += (position,)
    if glimpse and (not glimpses or glimpse.time > glimpses[-1].time):
        is_close = len(glimpses) > 1 and glimpse.time - glimpses[-2].time < step_s + 0.02
        glimpses = *(glimpses[:-1] if is_close else glimpses), glimpse
    if max(len(trail), len(glimpses)) > MOST_TRAIL_POINTS:
        trail, glimpses = trail[::2], glimpses[:-1:2] + glimpses[-1:]
        state.trail_step_s *= 2
    state.trail, state.glimpses = trail, glimpses
