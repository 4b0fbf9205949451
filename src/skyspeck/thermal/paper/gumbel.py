"""Makes one frame's peaks comparable with another's (section 3.3).

Erratum: σ is the ordinary standard deviation; the printed formula lacks the root and the 1/N.
Departure: the paper stops at the standardised z. Its cumulative probability, used here, has the
same order and lies between 0 and 1.
"""

import numpy as np

from skyspeck.frames import Array


def gumbel_probability(heights: Array) -> Array:
    """Each height's probability under the Gumbel distribution fitted to them all by moments."""
    if not len(heights):
        return heights
    heights = heights.astype(np.float64)
    scale = np.sqrt(6) * heights.std() / np.pi or 1
    location = heights.mean() - np.euler_gamma * scale
    probability: Array = np.exp(-np.exp(-(heights - location) / scale))
    return probability
