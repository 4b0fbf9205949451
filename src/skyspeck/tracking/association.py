"""Which candidate belongs to which track. Boxes of a few pixels never overlap: distance decides."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from skyspeck.frames import Array
from skyspeck.tracking.track import Moment, Sight, Track

CLUTTER_AREA = 2000.0
"""Square pixels for each false candidate: the odds that a prediction has to beat."""
JERK_SHARE, JERK_VARIANCE = 0.1, 120.0
"""Now and then a target jumps: the camera jerked unmeasured, or frames were lost unnoticed."""
SIZE_SPREAD = 0.35
MOST_EVIDENCE = 4.0
"""No candidate is so strong that a track should leave its course for it."""
CONFIRMED_BONUS = 2.0


def associate(tracks: list[Track], sights: list[Sight], now: Moment) -> dict[Track, int]:
    """The place in `sights` of each track's candidate, where it has one.

    The surer a track is of its course, the weaker the candidate that it takes.
    """
    if not (tracks and sights):
        return {}
    expected = [(*t.place(now), t.length, t.course.variance, t.is_confirmed) for t in tracks]
    x, y, length, variance, confirmed = np.array(expected).T[..., None]
    seen_x, seen_y, width, height, odds = np.array(sights).T
    squared = (seen_x - x) ** 2 + (seen_y - y) ** 2
    jerked = _fit(squared, variance + JERK_VARIANCE + length**2) + np.log(JERK_SHARE)
    gain = (
        np.maximum(_fit(squared, variance), jerked - 3 * (1 - confirmed))
        - np.minimum((np.log(np.maximum(width, height) / length) / SIZE_SPREAD) ** 2 / 2, 5)
        + np.minimum(odds, MOST_EVIDENCE)
    )
    gain = np.where(gain > 0, gain + CONFIRMED_BONUS * confirmed, 0)
    rows, columns = linear_sum_assignment(gain, maximize=True)
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    return {tracks[row]: column for row, column in pairs if gain[row, column] > 0}


def _fit(squared_distance: Array, variance: Array) -> Array:
    """The log odds that a candidate at this distance is the target and not clutter."""
    odds: Array = np.log(CLUTTER_AREA / (2 * np.pi * variance)) - squared_distance / (2 * variance)
    return odds
