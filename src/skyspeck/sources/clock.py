"""Frame times that only ever rise, and at the right pace, whatever the timestamps do."""

import math
from collections import deque

from av.video.stream import VideoStream

SHORTEST_PERIOD_S = 0.002
"""No camera that watches the sky is faster."""
BUNCHED_S = 0.008
LONGEST_STEP_S = 3.0
REPAIR_MEMORY_FRAMES, REPAIRING_SHARE = 8, 0.3
AUDIT_S, MOST_SKEW = 2.0, 3.0
"""A clock that runs so many times too fast or slow in two audits in a row is not trusted."""


def stated_period(stream: VideoStream, fps: float) -> float:
    """Seconds a frame by the header, or at `fps` if it says nothing credible."""
    rates = stream.average_rate if stream.frames > 1 else None, stream.guessed_rate
    return 1 / float(next((x for x in rates if x and x <= 1 / SHORTEST_PERIOD_S), fps))


class Clock:
    """Times the frames of one file or connection. Sound timestamps pass through as they are.

    Stamps that come in bunches or stand still are spread at the mean frame rate. Those that are
    missing or run back are stepped over. A camera whose stamps disagree with the arrival of its
    frames is timed by that instead. A step that is `longest_gap_s` more than the wait is a jump.
    """

    def __init__(self, period: float, longest_gap_s: float = math.inf) -> None:
        self._period, self._longest_gap_s = period, longest_gap_s
        self._stamps, self._arrivals = _Readings(), _Readings(skipped=1)
        self._time: float | None = None
        self._origin = self._lead = self._repaired = 0.0
        self._audited_s = self._claimed_s = 0.0
        self._failed_audits = 0

    @property
    def is_repairing(self) -> bool:
        """Whether many of the latest stamps were of no use."""
        return self._repaired > REPAIRING_SHARE

    def time_of(self, stamp: float | None, arrived: float | None = None) -> float:
        """Seconds since the first frame. A live camera's frames also have a time of arrival."""
        step, waited = self._stamps.step_to(stamp), self._arrivals.step_to(arrived)
        stated = step
        if waited is not None:
            self._audit(step or 0.0, waited)
        is_by_arrival = self._failed_audits >= 2
        sound = self._stamps.period if not self._failed_audits else None
        period = self._period = sound or self._arrivals.period or self._period
        if self._time is None:
            self._time, self._origin = 0.0, stamp or 0.0
            return 0.0
        if is_by_arrival:
            step = waited
        least = period / 2 if is_by_arrival else min(period / 4, BUNCHED_S)
        is_bunched = step is not None and 0 <= step < least
        self._repaired += ((is_bunched or is_by_arrival) - self._repaired) / REPAIR_MEMORY_FRAMES
        if step is None or not 0 <= step <= (waited or 0) + self._longest_gap_s:
            step = period
        elif is_bunched:
            self._lead, step = self._lead + period - step, period
        else:  # Spreading the last bunch put us ahead, and this longer step takes that back.
            repaid = min(self._lead, max(step - period, 0))
            self._lead, step = 0.0, step - repaid
        if stamp is not None and step == stated:  # A sum of steps would gather rounding errors.
            self._time = stamp - self._origin
        else:
            self._time += step
            self._origin = (stamp or 0.0) - self._time
        return self._time

    def _audit(self, step: float, waited: float) -> None:
        self._audited_s, self._claimed_s = self._audited_s + waited, self._claimed_s + step
        if self._audited_s >= AUDIT_S:
            is_sound = 1 / MOST_SKEW < self._claimed_s / self._audited_s < MOST_SKEW
            self._failed_audits = 0 if is_sound else self._failed_audits + 1
            self._audited_s = self._claimed_s = 0.0


class _Readings:
    """A clock that is read at each frame, and the mean period from one bunch to another."""

    def __init__(self, skipped: int = 0) -> None:
        """The first arrivals are `skipped`, since they piled up while connecting."""
        self.period: float | None = None
        self._last: float | None = None
        self._frames, self._skipped = 0, skipped
        self._bunches: deque[tuple[int, float]] = deque(maxlen=32)

    def step_to(self, reading: float | None) -> float | None:
        last, self._last, self._frames = self._last, reading, self._frames + 1
        if reading is None:
            return None
        step = None if last is None else reading - last
        if step is not None and not 0 <= step <= max(LONGEST_STEP_S, 10 * (self.period or step)):
            self._bunches.clear()
        if (step is None or step >= SHORTEST_PERIOD_S) and self._frames > self._skipped:
            self._bunches.append((self._frames, reading))
            frames, since = self._bunches[0]
            if (mean := (reading - since) / (self._frames - frames or 1)) >= SHORTEST_PERIOD_S:
                self.period = mean
        return step
