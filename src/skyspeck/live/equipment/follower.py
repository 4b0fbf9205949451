"""Decides where a camera that is set aside for a closer look should point."""

import math
from collections.abc import Mapping, Sequence

from skyspeck.core.geometry import Pose
from skyspeck.live.equipment.cues import CueTrack, SpeckChooser, cue_of
from skyspeck.live.equipment.mount import Mount, Setting, angle_between, turn, width_of
from skyspeck.outputs.publishers.events import CameraPosition, Event

LEAD_S = 0.45
"""A head's usual delay in obeying, and half of its wait for the next command."""
LOOK_S = 10.0
"""It stays this long with one incident before it turns to another."""
LOST_AFTER_S = 4.0
COMMANDS_EVERY_S, STILL_OBEYED_S, DISOBEYED_AFTER_S = 0.2, 1.5, 5.0
FLATTEST_SHARE = 9 / 16
OFF_CENTRE_SHARE = 0.2
"""The head rests, for a sharp picture, until the drone is this share of the height off centre."""
JITTER_DEGREES, JITTER_OF_ZOOM = 0.4, 0.015
FAR_OFF_DEGREES, SWING_DEGREES = 3.0, 20.0


class OverrideDetector:
    """Tells a person's commands from ours: ours bring each axis nearer to where we sent it."""

    def __init__(self, mount: Mount) -> None:
        spans = (abs(b - a) for a, b in (mount.config.pan_range, mount.config.tilt_range))
        self._scales = *(span / 2 / JITTER_DEGREES for span in spans), 1 / JITTER_OF_ZOOM
        self._rests: list[float] = []
        self._goals: list[tuple[list[float], float]] = []
        """Each command's goal, with the time until which the head may still be obeying it."""
        self.moved_at = -math.inf

    def expect(self, goal: Setting, now: float) -> None:
        earlier = [(x, min(end, now + STILL_OBEYED_S)) for x, end in self._goals if end > now]
        self._goals = [*earlier, (self._scaled(goal), math.inf)]

    def is_overruled(self, reading: Setting, now: float) -> bool:
        """Whether it has moved, since the last call, as no command of ours explains."""
        places = self._scaled(reading)
        self._rests = self._rests or places
        is_ours = True
        for axis, (rest, place) in enumerate(zip(self._rests, places, strict=True)):
            if self._gaps(axis, rest, place)[-1] > 1:
                self._rests[axis], self.moved_at = place, now
                is_ours &= any(
                    after < max(before, 1)
                    for goal, end in self._goals
                    if end > now
                    for before, after in zip(
                        *(self._gaps(axis, x, goal[axis]) for x in (rest, place)), strict=True
                    )
                )
        if not is_ours:
            self._goals = []
        return not is_ours

    def _scaled(self, setting: Setting) -> list[float]:
        """The setting in units of a resting head's jitter."""
        return [value * scale for value, scale in zip(setting, self._scales, strict=True)]

    def _gaps(self, axis: int, start: float, end: float) -> list[float]:
        """A head with an end stop pans the long way round, and an endless one the short way."""
        around = abs(turn(start * JITTER_DEGREES, end * JITTER_DEGREES)) / JITTER_DEGREES
        return [abs(end - start), *([around] if axis == 0 else [])]


class DroneFollower:
    """Has no thread and reads no clock. Times are Unix times, as incidents have them.

    Its commands name a position and never a speed, so a head that loses its link stops within the
    limits.
    """

    def __init__(self, camera: str, mount: Mount, now: float) -> None:
        self.following: str | None = None
        """The id of an incident, or of a speck."""
        self.is_disobeyed = False
        self._camera, self._mount, self._overrides = camera, mount, OverrideDetector(mount)
        self._tracks: dict[str, CueTrack] = {}
        self._specks: set[str] = set()
        self._speck_chooser = SpeckChooser(LOOK_S)
        self._turned_to: dict[str, float] = {}
        self._goal: Pose | None = None
        self._commanded_at = self._person_at = -math.inf
        self._astray_since = math.inf
        self._started_at = now
        """Before our first command, a person may have put the head where it is."""
        assert mount.home
        self._home = mount.home
        # An earlier run may have sent it home a moment ago.
        self._overrides.expect(mount.setting_for(mount.within_limits(*[mount.home] * 2)), now)

    def is_yielding(self, now: float) -> bool:
        return now - self._person_at < self._mount.config.yield_for

    def update(
        self,
        now: float,
        reading: Setting,
        incidents: Sequence[Event],
        places: Mapping[str, CameraPosition],
    ) -> Setting | None:
        """Takes the head's latest reading, and returns a command if one is due."""
        pose = self._mount.pose_at(reading)
        if self._overrides.is_overruled(reading, now) or self._was_halted(pose, now):
            self._person_at, self._goal, self._astray_since = now, None, math.inf
        self._update_cues(now, incidents, places)
        if self.is_yielding(now):
            self.following, self.is_disobeyed = None, False
            return None
        wanted = self._choose(now)
        if not (wanted or self._goal) and now - self._started_at < self._mount.config.yield_for:
            return None
        setting = self._mount.setting_for(self._mount.within_limits(wanted or self._home, pose))
        goal = self._mount.pose_at(setting)
        if not self._is_due(goal, pose, now, is_following=bool(wanted)):
            return None
        self._goal, self._commanded_at = goal, now
        self._overrides.expect(setting, now)
        return setting

    def parting(self, reading: Setting) -> Setting | None:
        """The last command before `watch` stops, so that it is not left staring at empty sky."""
        goal = self._mount.within_limits(self._home, self._mount.pose_at(reading))
        return self._mount.setting_for(goal) if self.following else None

    def _was_halted(self, pose: Pose, now: float) -> bool:
        """A head that stops on its way was stopped by someone. One that never starts disobeys."""
        is_astray = self._goal and angle_between(pose, self._goal) > FAR_OFF_DEGREES
        self._astray_since = min(self._astray_since, now) if is_astray else math.inf
        moved_at = self._overrides.moved_at
        has_started = moved_at > self._astray_since
        self.is_disobeyed = not has_started and now - self._astray_since > DISOBEYED_AFTER_S
        return has_started and now - moved_at > STILL_OBEYED_S

    def _update_cues(
        self, now: float, incidents: Sequence[Event], places: Mapping[str, CameraPosition]
    ) -> None:
        tracks, self._specks = {}, {x["incident"] for x in incidents if x["label"] == "unknown"}
        for incident in incidents:
            is_drone = incident["label"] == "drone" and incident.get("silenced") != "authorised"
            if is_drone or incident["incident"] in self._specks:
                name, track = incident["incident"], self._tracks.get(incident["incident"])
                if cue := cue_of(incident, self._camera, places):
                    (track := track or CueTrack()).add(cue)
                if track and now - track.latest.time < LOST_AFTER_S:
                    tracks[name] = track
        self._tracks = tracks
        self._turned_to = {name: self._turned_to.get(name, -math.inf) for name in tracks}

    def _choose(self, now: float) -> Pose | None:
        """The view of the incident that has waited longest for a look, once a look is over.

        A speck gets a look only when there is no incident.
        """
        views = {name: self._view_of(track, now) for name, track in self._tracks.items()}
        views = {name: view for name, view in views.items() if self._mount.may_see(view)}
        if views.keys() <= self._specks:
            self.following = self._speck_chooser.choose(now, {x: self._tracks[x] for x in views})
            return views.get(self.following or "")
        views = {name: view for name, view in views.items() if name not in self._specks}
        if (
            not self.following
            or self.following not in views
            or (now - self._turned_to[self.following] > LOOK_S)
        ):
            self.following = min(views, key=self._turned_to.__getitem__)
            self._turned_to[self.following] = now
        return views[self.following]

    def _view_of(self, track: CueTrack, now: float) -> Pose:
        width = max(self._mount.config.narrowest, 2.5 * track.latest.doubt / FLATTEST_SHARE)
        return Pose(*track.bearing_at(now + LEAD_S), min(width, self._mount.widest))

    def _is_due(self, goal: Pose, pose: Pose, now: float, *, is_following: bool) -> bool:
        if self._goal is None:
            return True
        if self.is_disobeyed:
            return now - self._commanded_at > DISOBEYED_AFTER_S
        # During a swing, small corrections wait.
        if angle_between(pose, self._goal) > SWING_DEGREES:
            slack, zoom_slack = SWING_DEGREES, math.inf
        elif is_following:
            slack, zoom_slack = OFF_CENTRE_SHARE * FLATTEST_SHARE * width_of(goal), 0.2
        else:
            slack, zoom_slack = 0.1, 0.01
        zooming = abs(math.log(width_of(goal) / width_of(self._goal)))
        is_off = angle_between(goal, self._goal) > slack or zooming > zoom_slack
        return is_off and now - self._commanded_at >= COMMANDS_EVERY_S
