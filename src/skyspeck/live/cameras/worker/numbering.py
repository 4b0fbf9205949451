"""Gives a track a new number when it may have passed to another thing.

A tracker continues a lost track with whatever appears near it. To a site one number is one thing,
so a drone would then inherit a bird's mark. Fusion decides what a new number belongs to.
"""

import math
from dataclasses import replace
from itertools import count

import numpy as np

from skyspeck.core.detections import NO_TRACK
from skyspeck.core.tracks import Alert, Track, Tracks
from skyspeck.pipeline.camera import FrameResult

SURE_WITHIN_PX = 10.0
"""A track that returns so near where it was expected, beyond its own length, keeps its number."""
JERK_S, JERKY_FOR_S = 1.0, 10.0
"""On a plain sky a camera's jerk cannot be measured, and each would raise another alert. So a
track that returns so soon keeps its number if it is identified, or has jumped so recently too."""


class Numbering:
    """It serves one connection."""

    def __init__(self) -> None:
        self._unused, self._time = count(1), 0.0
        self._last: dict[int, Track] = {}
        """The tracks with the site's numbers, keyed by the pipeline's."""
        self._jumped_at: dict[int, float] = {}

    def apply(self, result: FrameResult) -> FrameResult:
        """The result in the site's numbers. A drone with a new one raises a new alert."""
        before, self._last, alerts = self._last, {}, []
        step_s, self._time = result.frame.time - self._time, result.frame.time
        self._jumped_at = {
            number: time
            for number, time in self._jumped_at.items()
            if abs(self._time - time) < JERKY_FOR_S
        }
        for track in result.tracks:
            old = before.get(track.id)
            is_same = old is not None and self._is_same_thing(old, track, step_s)
            number = old.id if old and is_same else next(self._unused)
            self._last[track.id] = track._replace(id=number)
            if old and old.id != number and track.label == "drone":
                verdict = track.label, track.certainty, track.reason
                alerts.append(Alert(track.id, result.frame.time, track.xyxy, 0.0, *verdict))
        numbers = {number: track.id for number, track in self._last.items()}
        rows = result.detections.track.copy()
        rows[:] = [numbers.get(number, NO_TRACK) for number in rows.tolist()]
        return result._replace(
            detections=replace(result.detections, track=rows),
            tracks=Tracks(self._last.values()),
            alerts=tuple(x._replace(track=numbers[x.track]) for x in (*result.alerts, *alerts)),
            updates=tuple(x._replace(track=numbers[x.track]) for x in result.updates),
        )

    def _is_same_thing(self, before: Track, now: Track, step_s: float) -> bool:
        if not _has_jumped(before, now, step_s):
            return True
        is_jerky, self._jumped_at[now.id] = now.id in self._jumped_at, self._time
        return before.unseen < JERK_S and (is_jerky or before.certainty == "identified")


def _has_jumped(before: Track, now: Track, step_s: float) -> bool:
    """Whether it was lost, and has now returned far from where it was expected."""
    if now.unseen >= before.unseen:
        return False
    expected, found = ((x.xyxy[:2] + x.xyxy[2:]) / 2 for x in (before, now))
    expected += np.multiply(before.velocity_xy, step_s)
    return math.dist(expected, found) > SURE_WITHIN_PX + float(max(now.xyxy[2:] - now.xyxy[:2]))
