"""Which incident each track belongs to, as tracks start, end, meet and part."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.core.geometry import length, unit
from skyspeck.fusion.association import Fix
from skyspeck.fusion.tracks import CameraTrack

LONGEST_LOSS_S = 10.0
LONGEST_ABSENCE_S, CRUISE_M_S = 30.0, 15.0
"""A drone that has had a position is awaited for longer, wherever it could get at this speed."""
HAND_OVER_S = 3.0
"""Two cameras that share a drone for less than this may not have crossed their rays."""
LONGEST_PREDICTION_S = 2.0
IN_VIEW_S = 1.0
JOIN_AFTER_S, LEAVE_AFTER_S, LEAVE_IF_LOCATED_S = 0.5, 3.0, 1.0
VOTES_IF_NEAR = 3
"""In a claim to a group of tracks, being where the target should be counts as so many tracks."""
DISTINCT_AFTER_S = 3.0
"""Two incidents that each had a position of its own for so long are never merged."""
WANDER_M_S = 6.0
"""How fast a lost drone may leave the place where it is expected."""
JUMP_SHARE, JUMP_SHARE_A_SECOND, LARGEST_JUMP_SHARE = 0.03, 0.04, 0.25
"""How far from where a lost track should be another may start, as shares of the field of view."""
AIM_SHARE, LARGEST_MISS_SHARE = 0.025, 0.5
"""How far a ray may miss a known position, beyond that one's error and at most, in those shares."""
SURE_JUMP = 0.25
"""A track surely continues a lost one if it starts at once, within this share of the limit."""
MOST_ALERTS = 100
"""An incident ends at this many alerts, or a twitching branch would keep one open for ever."""


@dataclass(slots=True, eq=False)
class Target:
    """What is known of an incident's object."""

    id: str
    start: float
    last_time: float
    cameras: list[int] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)
    tracks: dict[CameraTrack, float] = field(default_factory=dict)
    """Its tracks, with the time at which each joined."""
    fix: Fix | None = None
    first_fix_time: float = math.inf
    fix_time: float = -math.inf
    merged_into: "Target | None" = None
    is_drone: bool = True
    gaps: int = 0
    """How often a track that may show something else has taken it up."""
    unbroken_since: float = -math.inf
    """When the latest gap ended."""
    unproven: dict[CameraTrack, float] = field(default_factory=dict)
    """Tracks that joined on a guess while another camera followed it, and when each did."""

    @property
    def survivor(self) -> "Target":
        return self.merged_into.survivor if self.merged_into else self

    def expected(self, time: float) -> Fix | None:
        """Where it should be, if it had a position lately."""
        if self.fix is None or (gap := abs(time - self.fix_time)) > LONGEST_LOSS_S:
            return None
        point, velocity, error = self.fix
        ahead = min(max(time - self.fix_time, -LONGEST_PREDICTION_S), LONGEST_PREDICTION_S)
        wander = max(WANDER_M_S, float(length(velocity)) / 2) * gap
        return Fix(point + velocity * ahead, velocity, error + wander)

    def locate(self, time: float, fix: Fix) -> None:
        if self.fix and time - self.fix_time < IN_VIEW_S:  # One step's velocity is noisy.
            fix = fix._replace(velocity=(fix.velocity + self.fix.velocity) / 2)
        self.fix, self.fix_time, self.first_fix_time = fix, time, min(time, self.first_fix_time)


TrackGroup = tuple[list[CameraTrack], Fix | None]
"""The tracks of one object, and its position."""


class Match(NamedTuple):
    """A track's claim to show a target."""

    miss: float
    """How far it is from where the target should be, as a share of the limit."""
    is_sure: bool
    target: Target


class Identities:
    def __init__(self, places: Array, is_placed: Array, new_id: Callable[[float], str]) -> None:
        self.targets: list[Target] = []
        self.target_of: dict[CameraTrack, Target] = {}
        self._places, self._is_placed, self._new_id = places, is_placed, new_id
        self._astray_since: dict[CameraTrack, float] = {}
        self._group_of: dict[CameraTrack, TrackGroup] = {}
        self._time = -math.inf
        self._closed: Collection[str] = ()

    def admit(self, track: CameraTrack, field_of_view: float, closed: Collection[str]) -> Target:
        """The target that a track shows: one that is known, one that was lost, or a new one.

        A target whose id is `closed` takes only a track that surely shows it.
        """
        if target := self.target_of.get(track):
            self._file_alert(track, target)
            return target
        (mates, fix), self._closed = self._group_of.get(track, ([], None)), closed
        known = next((self.target_of[x] for x in mates if x in self.target_of), None)
        target = known or self._take_up(track, fix, field_of_view)
        for member in (track, *mates):
            if member not in self.target_of:
                self._join(member, target)
        if fix and not known:
            target.locate(self._time, fix)
        return target

    def step(
        self,
        time: float,
        groups: Sequence[TrackGroup],
        seen: set[CameraTrack],
        disagree: Callable[[CameraTrack, CameraTrack], bool],
    ) -> None:
        self._time = time
        self._group_of = {track: group for group in groups for track in group[0]}
        owners = self._owners(groups)
        astray, since = {}, self._astray_since
        for number, target in owners.items():
            tracks, fix = groups[number]
            if fix:
                target.locate(time, fix)
            for track in tracks:
                if (former := self.target_of.get(track)) is None:
                    self._join(track, target.survivor)
                elif former is not target.survivor:
                    astray[track] = since.get(track, time)
                    if time - astray[track] >= JOIN_AFTER_S:
                        self._hand_over(track, former, target.survivor, seen.difference(tracks))
        owned = {track for number in owners for track in groups[number][0]}
        for target in list(self.targets):
            for track in self._strays(target, seen, owned, disagree):
                astray[track] = since.get(track, time)
                patience = LEAVE_IF_LOCATED_S if track in self._group_of else LEAVE_AFTER_S
                if time - astray[track] >= patience and self.target_of.get(track) is target:
                    self._split_off(track)
        self._astray_since = astray
        for target in self.targets:
            self._check_unproven(target)
        for track, target in self.target_of.items():
            if track.label == "drone" or track.alert or track in owned:
                target.last_time = max(target.last_time, track.last_time)
        for lost in self.targets:
            if lost.fix and IN_VIEW_S < time - lost.last_time < HAND_OVER_S:
                self._find_successor(lost, disagree)

    def close(self, time: float) -> list[Target]:
        """Takes out the targets that are merged, full, or lost for too long."""
        over = [
            x
            for x in self.targets
            if x.merged_into
            or len(x.alerts) >= MOST_ALERTS
            or time - x.last_time > (LONGEST_ABSENCE_S if x.fix and x.is_drone else LONGEST_LOSS_S)
        ]
        for target in over:
            self.targets.remove(target)
            for track in list(target.tracks):
                self.release(track)
        return over

    def release(self, track: CameraTrack) -> None:
        if target := self.target_of.pop(track, None):
            del target.tracks[track]
            target.unproven.pop(track, None)

    def _open(self, time: float) -> Target:
        self.targets.append(Target(self._new_id(time), time, time))
        return self.targets[-1]

    def _join(self, track: CameraTrack, target: Target) -> None:
        self.release(track)
        self.target_of[track], target.tracks[track] = target, track.last_time
        target.last_time = max(target.last_time, track.last_time)
        if track.camera not in target.cameras:
            target.cameras.append(track.camera)
        self._file_alert(track, target)

    def _file_alert(self, track: CameraTrack, target: Target) -> None:
        """An alert goes where its track goes."""
        if track.alert and track.alert not in target.alerts:
            for other in self.targets:
                other.alerts = [alert for alert in other.alerts if alert != track.alert]
            target.alerts.append(track.alert)

    def _owners(self, groups: Sequence[TrackGroup]) -> dict[int, Target]:
        """Each target takes the group that has most of its tracks and is where it should be."""
        claims = []
        for number, (tracks, fix) in enumerate(groups):
            votes: Counter[Target] = Counter()
            for track in tracks:
                if target := self.target_of.get(track):
                    votes[target] += 1 + (self._time - target.tracks[track] > LEAVE_AFTER_S)
            for target, count in votes.items():
                known = target.expected(self._time)
                is_near = bool(fix and known and _distance(fix, known) < 1)
                claims.append((-count - VOTES_IF_NEAR * is_near, target.start, number, target))
        owners: dict[int, Target] = {}
        served = set()
        for _, _, number, target in sorted(claims, key=lambda claim: claim[:3]):
            if number not in owners and target not in served:
                owners[number] = target
                served.add(target)
        return owners

    def _hand_over(
        self, track: CameraTrack, former: Target, target: Target, elsewhere: set[CameraTrack]
    ) -> None:
        """The track has proved to show `target`. So may the whole of its former incident."""
        located = max(x.first_fix_time for x in (former, target))
        is_distinct = min(former.fix_time, target.fix_time) - located > DISTINCT_AFTER_S
        if is_distinct or not elsewhere.isdisjoint(former.tracks):
            self._join(track, target)
            return
        self._merge(*sorted((former, target), key=self.targets.index))

    def _find_successor(
        self, lost: Target, disagree: Callable[[CameraTrack, CameraTrack], bool]
    ) -> None:
        """Merges in an incident that began on other cameras just as this one was lost."""
        for target in self.targets[self.targets.index(lost) + 1 :]:
            is_in_step = abs(target.start - lost.last_time) < HAND_OVER_S
            is_later = target.last_time > lost.last_time and target.first_fix_time > lost.fix_time
            if target.merged_into or not (is_in_step and is_later and target.tracks):
                continue
            beside = [x for x in lost.tracks if x.last_time >= target.start]
            if any(x.camera == y.camera or disagree(x, y) for x in beside for y in target.tracks):
                continue
            if all(self._reach(lost, track, target.fix) < 1 for track in target.tracks):
                target.gaps += 1
                lost.unbroken_since = min(target.start, target.first_fix_time)
                self._merge(lost, target)
                return

    def _reach(self, lost: Target, track: CameraTrack, fix: Fix | None) -> float:
        """How far a lost drone must have flown to be this track, as a share of what it could."""
        is_open = lost.is_drone and not lost.merged_into and lost.id not in self._closed
        if not (is_open and lost.fix and track.has_bearing and self._is_placed[track.camera]):
            return math.inf
        origin = self._places[track.camera]
        ahead = max(float((lost.fix.point - origin) @ track.direction), 0)
        nearest = fix.point if fix else origin + ahead * track.direction
        reach = lost.fix.error + CRUISE_M_S * abs(track.last_time - lost.fix_time)
        return float(length(nearest - lost.fix.point)) / reach

    def _merge(self, older: Target, newer: Target) -> None:
        newer.merged_into = older
        older.alerts += newer.alerts
        older.gaps += newer.gaps
        older.cameras += [camera for camera in newer.cameras if camera not in older.cameras]
        if newer.fix and newer.fix_time > older.fix_time:
            older.locate(newer.fix_time, newer.fix)
        older.unproven |= newer.unproven
        for member in list(newer.tracks):
            self._join(member, older)

    def _strays(
        self,
        target: Target,
        seen: set[CameraTrack],
        owned: set[CameraTrack],
        disagree: Callable[[CameraTrack, CameraTrack], bool],
    ) -> list[CameraTrack]:
        """Its tracks that cannot show the object that its others do."""
        in_view = [track for track in target.tracks if track in seen]
        core, strays = [track for track in in_view if track in owned], []
        for track in sorted(in_view, key=lambda track: track.label != "drone"):
            if track in owned:
                continue
            is_apart = bool(core) and track in self._group_of
            if is_apart or any(x.camera == track.camera or disagree(x, track) for x in core):
                strays.append(track)
            else:
                core.append(track)
        return strays

    def _split_off(self, track: CameraTrack) -> None:
        tracks = self._group_of.get(track, ([track], None))[0]
        target = self._open(self._time) if any(x.label == "drone" for x in tracks) else None
        for member in tracks:
            if target:
                self._join(member, target)
            else:
                self.release(member)

    def _must_be_sure(self, track: CameraTrack, target: Target) -> bool:
        """Whether only a sure match may join, as when another camera's ray will soon test it.

        In a crowded sky rays often settle nothing, and waiting would split a flight in two.
        """
        others = (x for x in self.targets if x is not target)
        if any(x.last_time > track.last_time - IN_VIEW_S for x in others):
            return target.id in self._closed
        return target.id in self._closed or self._can_cross_rays(track, target)

    def _can_cross_rays(self, track: CameraTrack, target: Target) -> bool:
        """Whether another camera follows the target, so that its ray can test this track's."""
        seen = (x for x in (track, *target.tracks) if x.last_time > track.last_time - IN_VIEW_S)
        cameras = {x.camera for x in seen if x.has_bearing and self._is_placed[x.camera]}
        return track.camera in cameras and len(cameras) > 1

    def _check_unproven(self, target: Target) -> None:
        """A track whose ray has not met a proven one's in time counts as a gap after all."""
        for track, since in list(target.unproven.items()):
            mates, _ = self._group_of.get(track, ([], None))
            if any(x in target.tracks and x not in target.unproven for x in mates):
                del target.unproven[track]
            elif self._time - since > HAND_OVER_S:
                target.gaps, target.unbroken_since = target.gaps + 1, self._time
                target.unproven.clear()
                return

    def _take_up(self, track: CameraTrack, fix: Fix | None, view: float) -> Target:
        """The likeliest target that the track may show, or else a new one."""
        matches = [
            match
            for target in self.targets
            for match in self._matches(track, target, fix, view)
            if match.miss < 1 and (match.is_sure or not self._must_be_sure(track, target))
        ]
        lost_before = min(track.first_time + IN_VIEW_S, track.last_time - IN_VIEW_S)
        absent = (target for target in self.targets if target.last_time < lost_before)
        returning = (Match(self._reach(target, track, fix), False, target) for target in absent)
        if not (matches := matches or [match for match in returning if match.miss < 1]):
            return self._open(track.last_time)
        target = min(matches, key=lambda match: match.miss).target
        if any(match.is_sure for match in matches if match.target is target):
            return target
        if not fix and self._can_cross_rays(track, target):
            target.unproven[track] = track.last_time
        else:
            target.gaps += 1
            target.unbroken_since = self._time if fix else track.last_time
        return target

    def _matches(
        self, track: CameraTrack, target: Target, fix: Fix | None, view: float
    ) -> Iterator[Match]:
        """A track has no matches with a target that its camera already follows."""
        own = [x for x in target.tracks if x.camera == track.camera and x.label == "drone"]
        if target.merged_into or any(x.last_time > track.first_time + IN_VIEW_S for x in own):
            return
        if any(x.last_time >= track.last_time for x in own):
            return
        known = target.expected(track.last_time)
        is_located = abs(track.last_time - target.fix_time) < IN_VIEW_S
        if known and fix:
            yield Match(_distance(fix, known), is_located, target)
            return
        for lost in own:
            miss, gap = _jump(lost, track, view), track.first_time - lost.last_time
            is_sure = miss < SURE_JUMP and gap < IN_VIEW_S
            # The match is sure only if no other track has taken the target up since the loss.
            yield Match(miss, is_sure and lost.last_time >= target.unbroken_since, target)
        if known and track.has_bearing and self._is_placed[track.camera]:
            offset = known.point - self._places[track.camera]
            error = known.error / float(length(offset))
            slack = min(view * AIM_SHARE + error, view * LARGEST_MISS_SHARE)
            yield Match(float(length(unit(offset) - track.direction)) / slack, is_located, target)


def _distance(first: Fix, second: Fix) -> float:
    """The distance between two positions, as a share of what their errors allow."""
    return float(length(first.point - second.point)) / (first.error + second.error + 1)


def _jump(lost: CameraTrack, found: CameraTrack, view: float) -> float:
    """The angle from where a lost track should be to where another began, over its limit."""
    gap = max(found.first_time - lost.last_time, 0)
    if gap > LONGEST_LOSS_S:
        return math.inf
    slack = view * (JUMP_SHARE + JUMP_SHARE_A_SECOND * gap) + gap * float(length(lost.rate)) / 2
    slack = min(slack, view * LARGEST_JUMP_SHARE)
    ahead = np.array([0, min(gap, LONGEST_PREDICTION_S), gap])[:, None]
    return (
        float(length(unit(lost.direction + lost.rate * ahead) - found.first_direction).min())
        / slack
    )
