"""One target's life: the evidence for it, and when it has ended."""

import math
from typing import NamedTuple

from skyspeck.core.detections import NO_TRACK
from skyspeck.core.frames import Frame
from skyspeck.tracking.identity import Identity
from skyspeck.tracking.kalman import KalmanFilter
from skyspeck.tracking.raindrop import Raindrop
from skyspeck.tracking.silhouette import stands_alone
from skyspeck.tracking.trace import FEWEST_STEPS, Trace

# Log odds, as a detector gives them for one frame.
MISSED, SIGHTED, HELD, PLAIN_TO_SEE, SURE = -4.0, -1.0, 0.0, 2.5, 6.0
STILL_HANDICAP = 3.0
"""Most of what stands still is scenery or a sensor's fault, so it must be the more convincing."""
CONFIRMING_EVIDENCE = 30.0
"""Log odds summed over frames of a 30th of a second."""
FADING = 0.015
"""A frame, so that what is barely more likely than not never adds up, however long it stays."""
JUMP = 60.0
"""A squared distance from the prediction, in variances."""
TRAVEL_SECONDS = 1.0
TENTATIVE_GAP_SECONDS = 0.25
CONFIRMED_GAP_SECONDS = 2.0
HOVER_SPEED = 1.5
"""In lengths a second."""


class Moment(NamedTuple):
    frame: Frame
    clock: float
    """Seconds watched so far. It stands still while the picture is frozen."""
    seconds: float
    """Watched since the frame before."""
    scene_xy: tuple[float, float]
    """How far the scene has moved in the picture, in all."""

    def in_scene(self, x: float, y: float) -> tuple[float, float]:
        return x - self.scene_xy[0], y - self.scene_xy[1]


class Sight(NamedTuple):
    """A candidate's centre in the frame, its size, and its log odds."""

    x: float
    y: float
    width: float
    height: float
    odds: float


class Track:
    def __init__(self, sight: Sight, now: Moment, still_handicap: float) -> None:
        """The handicap holds until it is confirmed; `STILL_HANDICAP` does from then on."""
        self._still_handicap = still_handicap
        self.number = NO_TRACK
        self.width, self.height, self.odds = sight.width, sight.height, sight.odds
        self.course = KalmanFilter(*now.in_scene(sight.x, sight.y), self.length)
        self.born = self.sighted = self.confirmed = now.clock
        self._lagging_since = self._credited = now.clock
        self.evidence = self.recent_evidence = 0.0
        self.strength = min(sight.odds, SURE)
        """A running mean of the log odds."""
        self.trace, self.identity = Trace(), Identity()
        self.raindrop = Raindrop(sight.x, sight.y)
        self.wants_verdict = self.is_held = False
        self._has_travelled = False
        self._lagging = [self.course.x, self.course.y, sight.x, sight.y]
        self._resting_mass = self._resting_peak = 0.0

    @property
    def length(self) -> float:
        return max(self.width, self.height)

    @property
    def is_confirmed(self) -> bool:
        return self.number != NO_TRACK

    @property
    def is_credible(self) -> bool:
        """It was seen in this frame, and its past bears that out."""
        return self.is_held or (self.odds >= HELD and self.evidence > 0)

    @property
    def is_believed(self) -> bool:
        """It is worth a box even in a frame that hardly shows it."""
        return self.is_held or (self.evidence > 0 and self.strength > SIGHTED - 0.5)

    def place(self, now: Moment) -> tuple[float, float]:
        """Its centre in the frame."""
        return self.course.x + now.scene_xy[0], self.course.y + now.scene_xy[1]

    def is_in_view(self, now: Moment, margin: float = 0) -> bool:
        places = zip(self.place(now), now.frame.size_wh, strict=True)
        return all(-margin <= place <= side + margin for place, side in places)

    def has_ended(self, now: Moment) -> bool:
        unseen = now.clock - self.sighted
        if self.is_confirmed and now.clock - self._credited > CONFIRMED_GAP_SECONDS:
            return True
        if unseen <= TENTATIVE_GAP_SECONDS:
            return False
        return not (
            self.is_confirmed and unseen <= CONFIRMED_GAP_SECONDS and self.is_in_view(now, 30)
        )

    def label(self, now: Moment, leaning: float) -> str:
        firm = self.evidence >= 2 * CONFIRMING_EVIDENCE
        return self.identity.label(now.clock - self.confirmed, leaning, firm=firm)

    def succeed(self, lost: "Track") -> None:
        self.number, self.confirmed, self.identity = lost.number, lost.confirmed, lost.identity

    def see(self, sight: Sight | None, now: Moment) -> None:
        """Take in this frame's candidate, or that there is none."""
        self.wants_verdict = False
        faded = self.is_confirmed and (sight is None or sight.odds < PLAIN_TO_SEE)
        held = self._hovering(now) if faded else None
        self.is_held = held is not None
        if sight is None or sight.odds < HELD:
            sight = held or sight
        if sight is None:
            self._weigh(MISSED, 0, now.seconds, airborne=False)
            return
        surprise = self.course.correct(*now.in_scene(sight.x, sight.y), self.length)
        doubt = min(max(surprise - 6, 0) / 4, 4)
        if surprise > JUMP or now.clock - self.sighted > TENTATIVE_GAP_SECONDS:
            self._start_afresh(sight, now)
        airborne = self._is_travelling(sight, now)
        if not airborne and sight.odds >= HELD and self.evidence < 2 * CONFIRMING_EVIDENCE:
            airborne = stands_alone(now.frame.pixels, sight.x, sight.y, self.length)
        self._weigh(sight.odds, doubt, now.seconds, airborne=airborne)
        if self.evidence > 0 or self.is_held:
            self._credited = now.clock
        if sight.odds >= SIGHTED:
            self.sighted = now.clock
            self.raindrop.note(*sight[:4])
            self.width += 0.3 * (sight.width - self.width)
            self.height += 0.3 * (sight.height - self.height)
        if self.is_confirmed or self.evidence > 0:
            self._study(sight, now)

    def _weigh(self, odds: float, doubt: float, seconds: float, *, airborne: bool) -> None:
        # Frames in quick succession err alike, so they share one frame's say.
        weight = min(30 * seconds, 2)
        self.odds = min(max(odds, MISSED), SURE)
        self.strength += 0.2 * weight * (self.odds - self.strength)
        gain = weight * (self.odds - doubt)
        handicap = STILL_HANDICAP if self.is_confirmed else self._still_handicap
        handicap *= weight * (not airborne)
        kept = self.evidence * (1 - weight * FADING)
        self.evidence = min(max(kept + gain - handicap, 0), 5 * CONFIRMING_EVIDENCE)
        # Travel takes some frames to show, and those frames count too.
        self.recent_evidence = max(0.92**weight * self.recent_evidence + gain, 0)
        if airborne:
            self.evidence = max(self.evidence, self.recent_evidence)

    def _start_afresh(self, sight: Sight, now: Moment) -> None:
        """After a jump or a gap it may have alighted on scenery, which its past must not excuse."""
        self._has_travelled, self._lagging_since = False, now.clock
        self._lagging = [self.course.x, self.course.y, sight.x, sight.y]
        self.evidence = min(self.evidence, CONFIRMING_EVIDENCE)

    def _is_travelling(self, sight: Sight, now: Moment) -> bool:
        """Moving against the scene, and not fixed to the sensor as a hot pixel is."""
        at = self.course.x, self.course.y, sight.x, sight.y
        in_scene, on_sensor = (math.dist(at[i : i + 2], self._lagging[i : i + 2]) for i in (0, 2))
        rate = now.seconds / (min(now.clock - self._lagging_since, TRAVEL_SECONDS) + now.seconds)
        self._lagging = [a + rate * (b - a) for a, b in zip(self._lagging, at, strict=True)]
        travelling = in_scene > 1 + 0.15 * self.length and on_sensor > 0.5
        self._has_travelled |= travelling and in_scene > 0.5 * self.length
        return travelling

    def _study(self, sight: Sight, now: Moment) -> None:
        before = self.trace.count
        seen = self.trace.add(now.frame.pixels, now.frame.time, sight[:4], now.scene_xy)
        rate = 1 if not self._resting_mass else 0.2 if sight.odds > HELD else 0.02
        self._resting_mass += rate * (seen.mass - self._resting_mass)
        self._resting_peak += rate * (seen.peak - self._resting_peak)
        count = self.trace.count
        steps_apart = 4 if self.identity.verdicts < 16 else 12
        self.wants_verdict = before < count and count >= FEWEST_STEPS and count % steps_apart == 0

    def _hovering(self, now: Moment) -> Sight | None:
        """The target, if it has come to rest and still looks the same.

        Once it stops before clutter, nothing tells the detector that it is not part of that.
        """
        at_rest = self._has_travelled and self.course.speed < HOVER_SPEED * self.length
        if not (at_rest and self._resting_mass and now.clock - self.sighted < 0.5):
            return None
        x, y = self.place(now)
        seen = self.trace.look(now.frame.pixels, x, y)
        alike = 0.6 < seen.peak / self._resting_peak < 1.7
        alike &= 0.5 < seen.mass / self._resting_mass < 2
        if alike and math.hypot(seen.x - x, seen.y - y) < 0.25 * self.length:
            return Sight(seen.x, seen.y, self.width, self.height, HELD)
        return None
