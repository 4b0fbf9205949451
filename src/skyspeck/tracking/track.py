"""One target's life: the evidence for it, and when it has ended."""

import math
from typing import NamedTuple

from skyspeck.detections import NO_TRACK
from skyspeck.frames import Array
from skyspeck.tracking.course import Course
from skyspeck.tracking.identity import Identity
from skyspeck.tracking.trace import Trace

MISSED = -4.0
"""The log odds that a frame without a candidate counts as."""
SURE = 6.0
STILL_HANDICAP = 3.5
"""Most of what stands still is scenery or a sensor's fault, so it must be the more convincing."""
SIGHTED = -1.0
TRAVEL_SECONDS = 1.0
TENTATIVE_GAP_SECONDS = 0.25
CONFIRMED_GAP_SECONDS = 2.0
HOVER_SPEED = 1.5
"""In lengths a second."""


class Sight(NamedTuple):
    """A candidate's centre in the frame, its size, and its log odds."""

    x: float
    y: float
    width: float
    height: float
    odds: float


class Track:
    """Times are on the tracker's clock, which stands still while the picture is frozen."""

    def __init__(self, sight: Sight, scene_xy: tuple[float, float], time: float) -> None:
        self.number = NO_TRACK
        self.width, self.height = sight.width, sight.height
        self.course = Course(sight.x - scene_xy[0], sight.y - scene_xy[1], self.length)
        self.born = self.sighted = self.confirmed = time
        self.evidence = 0.0
        self.strength = min(sight.odds, SURE)
        """A running mean of the log odds."""
        self.has_travelled = False
        self.trace, self.identity = Trace(), Identity()
        self._lagging = [self.course.x, self.course.y, sight.x, sight.y]
        self._lag_weight = 0.0
        self._resting_mass = self._resting_peak = 0.0

    @property
    def length(self) -> float:
        return max(self.width, self.height)

    def hit(self, sight: Sight, scene_xy: tuple[float, float], time: float, seconds: float) -> None:
        surprise = self.course.correct(sight.x - scene_xy[0], sight.y - scene_xy[1], self.length)
        if sight.odds >= SIGHTED:
            self.sighted = time
            self.width += 0.3 * (sight.width - self.width)
            self.height += 0.3 * (sight.height - self.height)
        handicap = 0 if self._is_travelling(sight, seconds) else STILL_HANDICAP
        self._weigh(sight.odds, handicap + min(max(surprise - 6, 0) / 4, 4), seconds)

    def miss(self, seconds: float) -> None:
        self._weigh(MISSED, 0, seconds)

    def remember_looks(self, rate: float) -> None:
        if seen := self.trace.last:
            rate = rate if self._resting_mass else 1
            self._resting_mass += rate * (seen.mass - self._resting_mass)
            self._resting_peak += rate * (seen.peak - self._resting_peak)

    def hovering(self, pixels: Array, scene_xy: tuple[float, float], time: float) -> Sight | None:
        """The target, if it has come to rest and still looks the same.

        Once it stops before clutter, nothing tells the detector that it is not part of that.
        """
        slow = self.course.speed < HOVER_SPEED * self.length
        if not (self.has_travelled and slow and self._resting_mass and time - self.sighted < 0.5):
            return None
        x, y = self.course.x + scene_xy[0], self.course.y + scene_xy[1]
        seen = self.trace.look(pixels, x, y)
        alike = 0.6 < seen.peak / self._resting_peak < 1.7
        alike &= 0.5 < seen.mass / self._resting_mass < 2
        if alike and math.hypot(seen.x - x, seen.y - y) < 0.25 * self.length:
            return Sight(seen.x, seen.y, self.width, self.height, SIGHTED)
        return None

    def has_ended(self, time: float) -> bool:
        longest = TENTATIVE_GAP_SECONDS if self.number == NO_TRACK else CONFIRMED_GAP_SECONDS
        return time - self.sighted > longest

    def _weigh(self, odds: float, handicap: float, seconds: float) -> None:
        # Frames in quick succession err alike, so they share one frame's say.
        weight = min(30 * seconds, 2)
        odds = min(max(odds, MISSED), SURE)
        self.evidence = min(max(self.evidence + weight * (odds - handicap), 0), 200)
        self.strength += 0.2 * weight * (odds - self.strength)

    def _is_travelling(self, sight: Sight, seconds: float) -> bool:
        """Moving against the scene, and not fixed to the sensor as a hot pixel is."""
        now = self.course.x, self.course.y, sight.x, sight.y
        in_scene, on_sensor = (math.dist(now[i : i + 2], self._lagging[i : i + 2]) for i in (0, 2))
        self._lag_weight = min(self._lag_weight + seconds, TRAVEL_SECONDS)
        rate = seconds / (self._lag_weight + seconds)
        self._lagging = [a + rate * (b - a) for a, b in zip(self._lagging, now, strict=True)]
        travelling = in_scene > 1 + 0.15 * self.length and on_sensor > 0.5
        self.has_travelled |= travelling and in_scene > 0.5 * self.length
        return travelling
