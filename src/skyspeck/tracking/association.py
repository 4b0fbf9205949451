"""Which candidate belongs to which track. Boxes of a few pixels never overlap: distance decides."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from skyspeck.frames import Array

CLUTTER_AREA = 2000.0
"""Square pixels for each false candidate: the odds that a prediction has to beat."""
JERK_SHARE, JERK_VARIANCE = 0.03, 25.0
SIZE_SPREAD = 0.35
MOST_EVIDENCE = 4.0
"""No candidate is so strong that a track should leave its course for it."""
CONFIRMED_BONUS = 2.0


def associate(tracks: Array, candidates: Array) -> dict[int, int]:
    """The candidate of each track that has one, by row number.

    Tracks are rows of x, y, length, variance and 1 if confirmed; candidates, of x, y, length and
    log odds. The surer a track is of its course, the weaker the candidate that it takes.
    """
    x, y, length, variance, confirmed = tracks.T[..., None]
    distance = ((candidates[:, 0] - x) ** 2 + (candidates[:, 1] - y) ** 2) / (2 * variance)
    jerked = np.log(JERK_SHARE / JERK_VARIANCE) - distance / JERK_VARIANCE
    gain = (
        np.maximum(-distance, jerked)
        + np.log(CLUTTER_AREA / (2 * np.pi * variance))
        - np.minimum((np.log(candidates[:, 2] / length) / SIZE_SPREAD) ** 2 / 2, 5)
        + np.minimum(candidates[:, 3], MOST_EVIDENCE)
    )
    gain = np.where(gain > 0, gain + CONFIRMED_BONUS * confirmed, 0)
    rows, columns = linear_sum_assignment(gain, maximize=True)
    taken = gain[rows, columns] > 0
    return dict(zip(rows[taken].tolist(), columns[taken].tolist(), strict=True))
