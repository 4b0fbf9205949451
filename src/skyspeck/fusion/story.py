"""What an incident's object did, in a few sentences that say only what was measured."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.core.geometry import Pose, compass_point, length
from skyspeck.core.text import duration
from skyspeck.fusion.incidents import Glimpse, Incident, Position
from skyspeck.fusion.landmarks import (
    Landmarks,
    Whereabouts,
    bearing_in_words,
    flight_in_words,
    height_in_words,
)

EpisodeKind: TypeAlias = Literal[
    "first", "approached", "over", "hovered", "descended", "lowest", "crossed", "gap", "last"
]
MOST_OF_A_KIND = 3
SHORTEST_GAP_S = 3.0
HOVER_M, HOVER_DEGREES = (3.0, 10.0), 1.0
"""How far a hovering drone may stray: by its position's error, within these bounds."""
HOVER_M_S, SHORTEST_HOLD_S = 0.5, 6.0
DESCENT_M, DESCENT_DEGREES = 10.0, 5.0
APPROACH_M, CROSSING_DEGREES = 30.0, 10.0
LOW_M = 5.0


class Episode(NamedTuple):
    time: float
    kind: EpisodeKind
    text: str
    weight: float = 0.0
    """If there are many episodes of one kind, those with the most weight are told."""


def story_of(incident: Incident, landmarks: Landmarks) -> list[Episode]:
    """The episodes in order of time. The incident's `position` counts as the end of its trail."""
    if not (glimpses := incident.glimpses):
        return []
    trail = sorted({*incident.trail, *filter(None, [incident.position])}, key=lambda x: x.time)
    first, last = glimpses[0], glimpses[-1]
    is_gone = incident.has_ended or incident.time - last.time > SHORTEST_GAP_S
    opening = [Episode(first.time, "first", f"First seen {_sight(first)}.")]
    closing = [Episode(last.time, "last", f"Last seen {_sight(last)}.")]
    if trail:
        path = _Path(trail, landmarks, incident.cameras)
        opening, closing = path.end(*opening), path.end(*closing)
        episodes = [*path.areas(), *path.hovers(), *path.descents(), *path.lowest()]
        located = np.array([position.time for position in trail])
        unlocated = [x for x in glimpses if np.abs(located - x.time).min() > SHORTEST_GAP_S]
        episodes += [episode for episode in _by_bearing(unlocated) if episode.kind == "hovered"]
    else:
        episodes = list(_by_bearing(glimpses))
    by_kind = defaultdict[EpisodeKind, list[Episode]](list)
    for episode in sorted(episodes, key=lambda episode: -episode.weight):
        by_kind[episode.kind].append(episode)
    told = [episode for kind in by_kind.values() for episode in kind[:MOST_OF_A_KIND]]
    episodes = [*opening, *told, *_gaps(incident), *(closing if is_gone else ())]
    return sorted(episodes, key=lambda episode: min(max(episode.time, first.time), last.time))


class _Path:
    """The part of a flight that had positions."""

    def __init__(self, trail: list[Position], landmarks: Landmarks, cameras: Sequence[str]) -> None:
        self._trail, self._times = trail, np.array([x.time for x in trail])
        self._heights = np.array([x.height for x in trail])
        self._error = float(np.median([x.error for x in trail]))
        self._xy = landmarks.on_ground([(x.latitude, x.longitude) for x in trail])
        self._places: list[Whereabouts] = [
            landmarks.whereabouts(xy, x.error, cameras)
            for xy, x in zip(self._xy, trail, strict=True)
        ]

    def end(self, sight: Episode) -> list[Episode]:
        """The first or last `sight` with its position, or beside the position nearest in time."""
        n, word = 0 if sight.kind == "first" else -1, sight.kind.capitalize()
        at = self._trail[n]
        text = f"{self._at(n)}, {flight_in_words(at.speed, at.course, at.climb)}."
        if abs(at.time - sight.time) >= SHORTEST_GAP_S:
            return [sight, Episode(at.time, sight.kind, f"{word} located {text}")]
        if sight.kind == "last" and at.height + at.error < LOW_M:
            text = f"low down, {text} No landing was seen."
        return [sight._replace(text=f"{word} seen {text}")]

    def areas(self) -> Iterator[Episode]:
        """The areas that it was surely over, or else how near it came to one."""
        places, steps = self._places, np.diff(self._times, append=self._times[-1])
        steps[steps > _longest_step(self._times)] = 0
        over = defaultdict[str, list[int]](list)
        for n, place in enumerate(places):
            if place.is_area and not (place.distance or place.may_be_over):
                over[place.landmark].append(n)
        for name, (first, *rest) in over.items():
            seconds = max(float(steps[[first, *rest]].sum()), 1)
            text = f"Was over {name} for at least {duration(seconds)}"
            if first and steps[first - 1]:
                text += f", coming from the {self._side(first - 1, first)}"
            yield Episode(self._times[first], "over", f"{text}.", seconds)
        has_area = any(place.is_area for place in places)
        nearest = min(
            range(len(places)), key=lambda n: (has_area > places[n].is_area, places[n][1])
        )
        if not over and places[0].distance - places[nearest].distance > APPROACH_M + self._error:
            side = self._side(0, nearest)
            text = f"Approached from the {side}, and was nearest {self._at(nearest)}."
            yield Episode(self._times[nearest], "approached", text)

    def hovers(self) -> Iterator[Episode]:
        radius = float(np.clip(self._error, *HOVER_M))
        points = np.column_stack([self._xy, self._heights])
        for first, last in _stays(self._times, points, radius, radius / HOVER_M_S):
            seconds = self._times[last] - self._times[first]
            text = f"Hovered {self._at((first + last) // 2)}, for {duration(seconds)}."
            yield Episode(self._times[first], "hovered", text, seconds)

    def descents(self) -> Iterator[Episode]:
        heights, times = self._heights, self._times
        for top, bottom in _falls(times, heights, max(DESCENT_M, 2 * self._error)):
            drop, seconds = heights[top] - heights[bottom], times[bottom] - times[top]
            text = f"Descended {drop:.0f} m in {duration(seconds)}, ending {self._at(bottom)}."
            yield Episode(times[top], "descended", text, drop)

    def lowest(self) -> Iterator[Episode]:
        """Its lowest point, unless the first or last sighting was about as low."""
        n = int(self._heights.argmin())
        if self._heights[[0, -1]].min() - self._heights[n] > max(self._error, 1):
            yield Episode(self._times[n], "lowest", f"Its lowest known point was {self._at(n)}.")

    def _at(self, n: int) -> str:
        return f"{self._places[n]}, {height_in_words(self._heights[n])}"

    def _side(self, origin: int, goal: int) -> str:
        return compass_point(np.degrees(np.arctan2(*(self._xy[origin] - self._xy[goal]))))


def _by_bearing(glimpses: Sequence[Glimpse]) -> Iterator[Episode]:
    """A bearing tells no distance, so each sentence names both things that it may mean."""
    aimed = (x for x in glimpses if x.direction)
    for camera, seen in groupby(aimed, key=lambda glimpse: glimpse.camera):
        times, azimuths, elevations = np.transpose([(x.time, *(x.direction or ())) for x in seen])
        rays = [Pose(*angles).rotation[:, 2] for angles in zip(azimuths, elevations, strict=True)]
        for first, last in _stays(times, np.degrees(rays), HOVER_DEGREES, SHORTEST_HOLD_S):
            seconds = times[last] - times[first]
            where = bearing_in_words(camera, azimuths[first], elevations[first])
            text = f"Stood {where} for {duration(seconds)}: hovering, or flying along that line."
            yield Episode(times[first], "hovered", text, seconds)
        for top, bottom in _falls(times, elevations, DESCENT_DEGREES):
            text = (
                f"Sank from an elevation of {elevations[top]:z.0f}° to {elevations[bottom]:z.0f}° "
                f"as {camera} saw it: descending, or flying away."
            )
            yield Episode(times[top], "descended", text, elevations[top] - elevations[bottom])
        turn = np.unwrap(azimuths, period=360)[-1] - azimuths[0]
        if abs(turn) > CROSSING_DEGREES:
            way = "left to right" if turn > 0 else "right to left"
            text = f"Moved {abs(turn):.0f}° from {way} as {camera} saw it."
            yield Episode(times[0], "crossed", text, abs(turn))


def _gaps(incident: Incident) -> list[Episode]:
    times = np.array([glimpse.time for glimpse in incident.glimpses])
    gaps = [(times[a.stop - 1], times[b.start]) for a, b in pairwise(unbroken(times))]
    doubt = " What was seen next may be another drone." if incident.gaps else ""
    if len(gaps) > 1:
        longest = duration(max(found - lost for lost, found in gaps))
        text = f"First of {len(gaps)} long gaps in its track, of up to {longest}.{doubt}"
        return [Episode(gaps[0][0], "gap", text)]
    return [Episode(x, "gap", f"Out of sight for {duration(y - x)}.{doubt}") for x, y in gaps]


def _sight(glimpse: Glimpse) -> str:
    if glimpse.direction is None:
        return f"by {glimpse.camera}"
    return f"{bearing_in_words(glimpse.camera, *glimpse.direction)}, at an unknown distance"


def _longest_step(times: Array) -> float:
    """The longest time between samples that is no gap. A long flight's samples are thinned."""
    return max(SHORTEST_GAP_S, 2 * float(np.median(np.diff(times)))) if len(times) > 2 else np.inf


def unbroken(times: Array) -> list[range]:
    """The samples of each stretch without a gap."""
    starts = np.flatnonzero(np.diff(times) > _longest_step(times)) + 1
    return [range(*ends) for ends in pairwise([0, *starts.tolist(), len(times)])]


def _stays(times: Array, points: Array, radius: float, least_s: float) -> Iterator[tuple[int, int]]:
    """The first and last sample of each stay within `radius` of one place."""
    for run in unbroken(times):
        first = run.start
        while first < run.stop:
            last, total = first, points[first]
            while last + 1 < run.stop:
                if length(points[last + 1] - total / (last + 1 - first)) > radius / 2:
                    break
                last, total = last + 1, total + points[last + 1]
            is_stay = times[last] - times[first] >= least_s
            if is_stay:
                yield first, last
            first = last + 1 if is_stay else first + 1


def _falls(times: Array, values: Array, least: float) -> Iterator[tuple[int, int]]:
    """The top and bottom of each fall by `least` or more. A rise by half of that ends one."""
    for run in unbroken(times):
        top = bottom = run.start
        for n in (*run, None):
            if n is None or values[n] > min(values[top], values[bottom] + least / 2):
                if values[top] - values[bottom] >= least:
                    # Level flight at either end is no part of it.
                    fall, slack = values[top : bottom + 1], least / 20
                    start = np.flatnonzero(fall >= fall[0] - slack)[-1]
                    yield top + start, top + np.flatnonzero(fall <= fall[-1] + slack)[0]
                top = bottom = n or 0
            elif values[n] < values[bottom]:
                bottom = n
