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
JERK_S = 1.0
"""An identified drone that returns so soon keeps its number wherever it is. On a plain sky, a
camera's jerk cannot be measured, and each one would raise another alert."""


class Numbering:
    """It serves one connection."""

    def __init__(self) -> None:
        self._unused, self._time = count(1), 0.0
        self._last: dict[int, Track] = {}
        """The tracks with the site's numbers, keyed by the pipeline's."""

    def apply(self, result: FrameResult) -> FrameResult:
        """The result in the site's numbers. A drone with a new one raises a new alert."""
        before, self._last, alerts = self._last, {}, []
        step_s, self._time = result.frame.time - self._time, result.frame.time
        for track in result.tracks:
            old = before.get(track.id)
            number = old.id if old and _is_same_thing(old, track, step_s) else next(self._unused)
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


def _is_same_thing(before: Track, now: Track, step_s: float) -> bool:
    has_returned = now.unseen < before.unseen
    if not has_returned or (before.certainty == "identified" and before.unseen < JERK_S):
        return True
    expected, found = ((x.xyxy[:2] + x.xyxy[2:]) / 2 for x in (before, now))
    expected += np.multiply(before.velocity_xy, step_s)
    return math.dist(expected, found) <= SURE_WITHIN_PX + float(max(now.xyxy[2:] - now.xyxy[:2]))
