"""From each frame's candidates to numbered tracks. It sees boxes and times, and never pixels."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import count

import numpy as np

from skyspeck.core.detections import Calibration, Detections
from skyspeck.core.frames import CameraMotion
from skyspeck.tracking.association import associate
from skyspeck.tracking.flashes import Flashes
from skyspeck.tracking.hypothesis import (
    HELD,
    MISSED,
    NEAR_PX,
    PLAIN_TO_SEE,
    TURN_SECONDS,
    FrameContext,
    Hypothesis,
    Measurement,
)
from skyspeck.tracking.settings import TrackerSettings

WEAKEST, STARTS_A_TRACK = -7.0, 0.0
"""The log odds from which a candidate may continue a track, and start one."""
JUMP_SCORE, RETURN_SCORE = 6.0, 15.0
"""The score needed to take over a track that has just vanished, or one that vanished earlier."""
TURN_SHARE = 0.45
"""How far a turret moves the picture when it points anew, as a share of its width."""
LONGEST_STEP_SECONDS = 0.12
"""A longer gap counts as a freeze or dropped frames, unless the frame rate is that low."""
LONE_HANDICAP, MOST_SUPPORT, IDENTIFIED_SUPPORT = 3.0, 6.0, 3.0
"""In log odds: a candidate with no track loses the first, and one in a track gains the others."""
LOW_RATE_SECONDS, LOW_RATE_HANDICAP = (0.125, 0.5), -1.3
"""Over these seconds between frames the lone handicap falls, since no other frame comes soon."""


class BoxTracker:
    """Tracks one camera's boxes. For each frame, call `predict`, `correct` and then `rows`."""

    def __init__(self, settings: TrackerSettings) -> None:
        self.settings = settings
        self.reset()

    def reset(self) -> None:
        self.hypotheses: list[Hypothesis] = []
        self.now = FrameContext((0, 0), 0.0, 0.0, 0.0, CameraMotion())
        self._keys, self._numbers, self._flashes = count(), count(1), Flashes()
        self._found, self._odds = Detections.of(), list[float]()
        self._row_of: dict[Hypothesis, int] = {}

    @property
    def confirmed(self) -> list[Hypothesis]:
        return [one for one in self.hypotheses if one.is_confirmed]

    def odds_of(self, found: Detections) -> list[float]:
        """Each candidate's log odds."""
        if found is not self._found:  # It is asked three times for each frame.
            gain, offset = found.calibration or Calibration()
            self._found, self._odds = (
                found,
                Calibration(gain, offset + self.settings.bias).odds(found.score),
            )
        return self._odds.copy()

    def predict(self, size_wh: tuple[int, int], time: float, motion: CameraMotion) -> None:
        before = self.now
        if before.size_wh != size_wh:
            self.hypotheses = []
            self.now = FrameContext(
                size_wh, time, before.clock, LOW_RATE_SECONDS[0], CameraMotion()
            )
            return
        if motion.cut:
            self.hypotheses = self.confirmed
        passed = max(time - before.time, 1e-3)
        for one in self.hypotheses:
            one.filter.predict(passed)
        seconds = min(passed, max(LONGEST_STEP_SECONDS, 4 * before.seconds))
        scene = before.scene.then(motion)
        self.now = FrameContext(size_wh, time, before.clock + seconds, seconds, scene)

    def correct(
        self, found: Detections, alone: Sequence[bool], held: Mapping[int, Measurement]
    ) -> None:
        """`alone` marks candidates against clear sky. `held` is by a hypothesis's key."""
        now, odds, boxes = self.now, self.odds_of(found), found.xyxy.tolist()
        usable = [row for row in range(len(odds)) if odds[row] >= WEAKEST]
        seen = [Measurement.of(boxes[row], odds[row], alone[row]) for row in usable]
        pairs = associate(self.hypotheses, seen, now, self.settings.jerk_share)
        self._row_of = {one: usable[index] for one, index in pairs.items()}
        for one in self.hypotheses:
            one.update(seen[pairs[one]] if one in pairs else None, held.get(one.key), now)
        for index in sorted(set(range(len(seen))) - set(pairs.values())):
            if seen[index].odds >= STARTS_A_TRACK:
                self._row_of[self._started(seen[index])] = usable[index]
        self._confirm()
        ended = {one for one in self.hypotheses if one.has_ended(now)}
        for one in self.hypotheses:
            if one in ended and not one.is_confirmed:
                self._flashes.note(one)
        self.hypotheses = [one for one in self.hypotheses if one not in ended]

    def row_of(self, hypothesis: Hypothesis) -> int | None:
        """The place of its candidate among this frame's."""
        return self._row_of.get(hypothesis)

    def rows(
        self, found: Detections, doubted: Collection[int], identified: Collection[int] = ()
    ) -> Detections:
        """Every candidate, scored anew with its past, and a box for each gap that is bridged.

        A track that is `doubted` has a row only while it is plain to see, and gains no score.
        One that was `identified` gains more.
        """
        now, settings = self.now, self.settings
        xyxy, odds, numbers = found.xyxy.tolist(), self.odds_of(found), {}
        for one in self.hypotheses:
            row, unseen = self._row_of.get(one), now.clock - one.sighted
            if one.number in doubted:
                if row is not None and one.odds >= HELD and one.strength >= PLAIN_TO_SEE:
                    numbers[row] = one.number
                continue
            believed = one.is_confirmed and one.is_believed
            if (
                row is None
                and believed
                and unseen <= settings.bridge_seconds
                and one.is_in_view(now)
            ):
                row = len(odds)
                xyxy.append(one.xyxy(now))
                odds.append(MISSED)
            if row is None:
                continue
            support = min(3 * one.score / settings.confirming_score, MOST_SUPPORT)
            odds[row] = 0.4 * odds[row] + 0.6 * one.strength + support
            odds[row] += IDENTIFIED_SUPPORT * (one.number in identified)
            if one.is_credible or (believed and unseen <= settings.rescue_seconds):
                numbers[row] = one.number
        inside = np.minimum(np.maximum(np.reshape(xyxy, (-1, 4)), 0), now.size_wh * 2)
        handicap = np.interp(now.seconds, LOW_RATE_SECONDS, (LONE_HANDICAP, LOW_RATE_HANDICAP))
        rows = Detections.of(inside, 1 / (1 + np.exp(np.subtract(handicap, odds))), "unknown")
        rows.track[list(numbers)] = list(numbers.values())
        return rows

    def _started(self, first: Measurement) -> Hypothesis:
        new = Hypothesis(next(self._keys), first, self.now, self.settings)
        if velocity := self._flashes.velocity_of(new):
            new.filter.vx, new.filter.vy = velocity.real, velocity.imag
            new.is_flashing = True
            new.score, new.number = self.settings.confirming_score, next(self._numbers)
        self.hypotheses.append(new)
        return new

    def _confirm(self) -> None:
        settings = self.settings
        for one in list(self.hypotheses):
            if one.is_confirmed or max(one.score, one.recent_score) < JUMP_SCORE:
                continue
            if settings.reidentify and (lost := self._predecessor(one)):
                one.number, one.first_seen = lost.number, lost.first_seen
                self.hypotheses.remove(lost)
            elif one.score >= settings.confirming_score and not (
                settings.join_parts and self._is_part(one)
            ):
                one.number = next(self._numbers)

    def _predecessor(self, new: Hypothesis) -> Hypothesis | None:
        """A track of its size that vanished as it appeared: nearby, or as the camera turned."""
        now, nearest, shortest = self.now, None, math.inf
        for old in self.confirmed:
            distance = math.dist(old.place(now), new.place(now))
            # Two tracks on one target share it for a while.
            is_replaced = old.sighted < new.born + 0.1 or distance < 2 * new.length
            is_lost = is_replaced and old.sighted < now.clock - 0.05
            # What hardly moves, far from where the old one was lost, is something else.
            could_be = new.filter.speed > 2 * new.length or distance < 4 * new.length
            is_sure = new.born - old.sighted < 0.15 or (new.score >= RETURN_SCORE and could_be)
            has_returned = is_lost and is_sure and distance < 60 + 4 * new.length
            is_alike = 0.5 < old.length / new.length < 2
            if is_alike and (has_returned or self._has_turned(old, new)) and distance < shortest:
                nearest, shortest = old, distance
        return nearest

    def _has_turned(self, old: Hypothesis, new: Hypothesis) -> bool:
        """Whether a plain target vanished just as this one appeared, as when a turret turns."""
        (when, last), now = old.last_plain, self.now
        is_swap = new.born - TURN_SECONDS < when < min(new.born + 0.1, now.clock - 0.1)
        is_plain = new.strength >= PLAIN_TO_SEE and new.recent_score >= RETURN_SCORE
        is_near = math.dist(last[:2], new.place(now)) < TURN_SHARE * now.size_wh[0]
        return is_swap and is_plain and is_near and max(old.length, new.length) >= NEAR_PX

    def _is_part(self, new: Hypothesis) -> bool:
        """Whether it touches a confirmed track and keeps pace with it, as a rotor or a leg does."""
        (x, y), own = new.place(self.now), new.filter
        for whole in self.confirmed:
            at_x, at_y = whole.place(self.now)
            reach = 0.6 * (whole.length + new.length)
            drift = math.hypot(own.vx - whole.filter.vx, own.vy - whole.filter.vy)
            is_level = abs(y - at_y) < 0.6 * (whole.height + new.length)
            touches = is_level and math.hypot(x - at_x, y - at_y) < reach and whole.is_believed
            if touches and drift < reach + 0.3 * own.speed:
                return True
        return False
