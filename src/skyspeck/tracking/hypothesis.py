"""One possible target: its Kalman filter, and the score that says whether it is real."""

import math
from typing import NamedTuple

from skyspeck.core.detections import NO_TRACK
from skyspeck.core.frames import CameraMotion
from skyspeck.tracking.kalman import KalmanFilter
from skyspeck.tracking.settings import TrackerSettings

# Log odds, as a detector gives them for one frame.
MISSED, SIGHTED, HELD, PLAIN_TO_SEE, SURE = -4.0, -1.0, 0.0, 2.5, 6.0
CONFIRMED_STILL_HANDICAP = 3.0
JUMP = 60.0
"""A box has jumped if its squared distance from the prediction is so many variances."""
TRAVEL_SECONDS = 1.0
NEAR_PX = 12.0
TURN_SECONDS = 1.0
"""A turret takes so long to point anew, and a track to start again."""


class FrameContext(NamedTuple):
    size_wh: tuple[int, int]
    time: float
    clock: float
    """Seconds watched so far. It stands still while the picture is frozen."""
    seconds: float
    """Seconds watched since the frame before."""
    scene: CameraMotion
    """How far the scene has moved from the first frame to this one."""


class Measurement(NamedTuple):
    """A candidate's centre in the frame, its size, and its log odds."""

    x: float
    y: float
    width: float
    height: float
    odds: float
    is_alone: bool = False
    """Nothing but sky is around it, so it flies even if it stands still."""

    @classmethod
    def of(cls, xyxy: list[float], odds: float, is_alone: bool = False) -> "Measurement":
        left, top, right, bottom = xyxy
        size_wh = max(right - left, 1), max(bottom - top, 1)
        return cls((left + right) / 2, (top + bottom) / 2, *size_wh, odds, is_alone)


class Hypothesis:
    def __init__(
        self, key: int, first: Measurement, now: FrameContext, settings: TrackerSettings
    ) -> None:
        self.key, self.number, self._settings = key, NO_TRACK, settings
        self.width, self.height, self.odds = first.width, first.height, first.odds
        self.filter = KalmanFilter(first.x - now.scene.dx, first.y - now.scene.dy, self.length)
        self.origin = complex(self.filter.x, self.filter.y)
        self.born = self.sighted = self._lagging_since = self._credited = now.clock
        self.first_seen = now.clock
        """When the first hypothesis that had its number was born."""
        self.score = self.recent_score = 0.0
        self.strength = min(first.odds, SURE)
        """A running mean of the log odds."""
        self.last_plain = now.clock if first.odds >= PLAIN_TO_SEE else -math.inf, first
        """When and where it was last plain to see."""
        self.measurement: Measurement | None = first
        """What the latest frame showed of it."""
        self.is_held = self.has_travelled = self.is_flashing = False
        self._lagging = [self.filter.x, self.filter.y, first.x, first.y]

    @property
    def length(self) -> float:
        return max(self.width, self.height)

    @property
    def is_confirmed(self) -> bool:
        return self.number != NO_TRACK

    @property
    def is_credible(self) -> bool:
        """It was seen in this frame, and its past bears that out."""
        return self.is_held or (self.odds >= HELD and self.score > 0)

    @property
    def is_believed(self) -> bool:
        """It is worth a box even in a frame that hardly shows it."""
        return self.is_held or (self.score > 0 and self.strength > SIGHTED - 0.5)

    def is_hopeful(self, now: FrameContext) -> bool:
        """It is worth the detector's time: it is new, or its boxes have been adding up."""
        return self.is_confirmed or now.clock - self._credited <= self._tentative_gap(now)

    def may_leap(self, now: FrameContext) -> bool:
        """It is near, and was plain to see a moment ago."""
        is_fresh = now.clock - self.last_plain[0] < 3.5 * now.seconds
        return self.is_confirmed and self.length >= NEAR_PX and is_fresh

    def place(self, now: FrameContext, seconds_on: float = 0.0) -> tuple[float, float]:
        """Its centre in the frame."""
        state = self.filter
        x, y = state.x + state.vx * seconds_on, state.y + state.vy * seconds_on
        return x + now.scene.dx, y + now.scene.dy

    def xyxy(self, now: FrameContext, seconds_on: float = 0.0) -> list[float]:
        (x, y), across, down = self.place(now, seconds_on), self.width / 2, self.height / 2
        return [x - across, y - down, x + across, y + down]

    def is_in_view(self, now: FrameContext, margin: float = 0) -> bool:
        places = zip(self.place(now), now.size_wh, strict=True)
        return all(-margin <= place <= side + margin for place, side in places)

    def has_ended(self, now: FrameContext) -> bool:
        unseen, longest = now.clock - self.sighted, self._settings.confirmed_gap_seconds
        if self.is_confirmed and now.clock - self._credited > longest:
            return True
        if unseen <= self._tentative_gap(now):
            return False
        # Where a turret has turned, a near target only seems to have left.
        may_return = self.is_in_view(now, 30) or (self.length >= NEAR_PX and unseen <= TURN_SECONDS)
        return not (self.is_confirmed and unseen <= longest and may_return)

    def update(self, seen: Measurement | None, held: Measurement | None, now: FrameContext) -> None:
        """Take in this frame's candidate, if any. `held` is where the follower found it."""
        self.is_held = held is not None and (seen is None or seen.odds < PLAIN_TO_SEE)
        if seen is None or seen.odds < HELD:
            seen = held or seen
        self.measurement = seen
        if seen is None:
            self._weigh(MISSED, 0, now.seconds, airborne=False)
            return
        innovation = self.filter.correct(seen.x - now.scene.dx, seen.y - now.scene.dy, self.length)
        if innovation > JUMP or now.clock - self.sighted > self._tentative_gap(now):
            self._start_afresh(seen, now)
        airborne = self._is_travelling(seen, now) or seen.is_alone
        self._weigh(seen.odds, min(max(innovation - 6, 0) / 4, 4), now.seconds, airborne=airborne)
        if self.score > 0 or self.is_held:
            self._credited = now.clock
        if seen.odds >= PLAIN_TO_SEE:
            self.last_plain = now.clock, seen
        if seen.odds >= SIGHTED:
            self.sighted = now.clock
            self.width += 0.3 * (seen.width - self.width)
            self.height += 0.3 * (seen.height - self.height)

    def _tentative_gap(self, now: FrameContext) -> float:
        """How long a new track may go unseen. A slow camera's usual wait is no gap."""
        return max(self._settings.tentative_gap_seconds, 1.5 * now.seconds)

    def _weigh(self, odds: float, doubt: float, seconds: float, *, airborne: bool) -> None:
        # Frames in quick succession err alike, so they share one frame's weight.
        settings, weight = self._settings, min(30 * seconds, max(2, 8 * min(seconds, 0.5)))
        self.odds = min(max(odds, MISSED), SURE)
        self.strength += 0.2 * weight * (self.odds - self.strength)
        gain = weight * (self.odds - doubt)
        handicap = CONFIRMED_STILL_HANDICAP if self.is_confirmed else settings.still_handicap
        kept = self.score * (1 - weight * settings.fading) - handicap * weight * (not airborne)
        self.score = min(max(kept + gain, 0), 5 * settings.confirming_score)
        # Travel takes some frames to show, and those frames count too.
        self.recent_score = max(0.92**weight * self.recent_score + gain, 0)
        if airborne:
            self.score = max(self.score, self.recent_score)

    def _start_afresh(self, seen: Measurement, now: FrameContext) -> None:
        """After a jump or a gap it may have alighted on scenery, which its past must not excuse."""
        self.has_travelled, self._lagging_since = False, now.clock
        self._lagging = [self.filter.x, self.filter.y, seen.x, seen.y]
        self.score = min(self.score, self._settings.confirming_score)

    def _is_travelling(self, seen: Measurement, now: FrameContext) -> bool:
        """Whether it moves against the scene, and is not fixed to the sensor as a hot pixel is."""
        at = self.filter.x, self.filter.y, seen.x, seen.y
        in_scene, on_sensor = (math.dist(at[i : i + 2], self._lagging[i : i + 2]) for i in (0, 2))
        rate = now.seconds / (min(now.clock - self._lagging_since, TRAVEL_SECONDS) + now.seconds)
        self._lagging = [a + rate * (b - a) for a, b in zip(self._lagging, at, strict=True)]
        travelling = in_scene > 1 + 0.15 * self.length and on_sensor > 0.5
        self.has_travelled |= travelling and in_scene > 0.5 * self.length
        return travelling
