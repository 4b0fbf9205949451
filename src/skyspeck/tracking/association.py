"""Which candidate belongs to which track. Boxes of a few pixels never overlap: distance decides."""

import math

import numpy as np
import scipy

from skyspeck.core.frames import Array
from skyspeck.runtime.kernels import brief_kernel, part
from skyspeck.tracking.hypothesis import FrameContext, Hypothesis, Measurement

CLUTTER_AREA = 2000.0
"""There is taken to be one false candidate in so many square pixels."""
JERK_VARIANCE = 120.0
LEAP_LENGTHS = 2.5
"""How many of its own lengths a turret's step throws a near target in one frame."""
SIZE_SPREAD = 0.35
MOST_EVIDENCE = 4.0
"""No candidate is so strong that a track should leave its course for it."""
CONFIRMED_BONUS = 2.0


def associate(
    tracks: list[Hypothesis], candidates: list[Measurement], now: FrameContext, jerk_share: float
) -> dict[Hypothesis, int]:
    """Each track's place among the candidates, where it has one.

    The surer a track is of its course, the weaker the candidate that it takes.
    """
    if not (tracks and candidates):
        return {}
    expected = [
        (*t.place(now), t.length, t.filter.variance, t.is_confirmed, t.may_leap(now))
        for t in tracks
    ]
    table = np.array([candidate[:5] for candidate in candidates], float)
    gain = _gains(np.array(expected), table, math.log(jerk_share or 1e-99))
    rows = np.flatnonzero(gain.any(1))
    columns = gain[rows].argmax(1)
    # Tracks seldom want the same candidate, and SciPy's solver takes half a second to import.
    if len(set(columns.tolist())) < len(columns):
        rows, columns = scipy.optimize.linear_sum_assignment(gain, maximize=True)
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    return {tracks[row]: column for row, column in pairs if gain[row, column] > 0}


@brief_kernel
def _gains(expected: Array, candidates: Array, jerk_odds: float) -> Array:
    """Tracks × candidates: the log odds of each pair, or 0 where it is not worth making."""
    gains = np.zeros((len(expected), len(candidates)))
    for row in range(len(expected)):
        x, y, length, variance, confirmed, may_leap = expected[row]
        for column in range(len(candidates)):
            seen_x, seen_y, width, height, odds = candidates[column]
            squared = (seen_x - x) ** 2 + (seen_y - y) ** 2
            jerked = _fit(squared, variance + JERK_VARIANCE + length**2) + jerk_odds
            if may_leap:  # Clutter that is as large and as plain is rare, so it can be farther.
                leapt = _fit(squared, (LEAP_LENGTHS * length) ** 2) + 2 * math.log(length / 6)
                jerked = max(jerked, leapt + jerk_odds)
            gain = (
                max(_fit(squared, variance), jerked - 3 * (1 - confirmed))
                - min((math.log(max(width, height) / length) / SIZE_SPREAD) ** 2 / 2, 5)
                + min(odds, MOST_EVIDENCE)
            )
            if gain > 0:
                gains[row, column] = gain + CONFIRMED_BONUS * confirmed
    return gains


@part
def _fit(squared_distance: float, variance: float) -> float:
    """The log odds that a candidate at this distance is the target and not clutter."""
    return math.log(CLUTTER_AREA / (2 * math.pi * variance)) - squared_distance / (2 * variance)
