"""Adds the maps of TRX and TCRNet (section 3.3).

Departure: the border is masked before the maps are scaled, not after, so that an artefact which
is about to be discarded cannot set the scale.
"""

import numpy as np

from skyspeck.frames import Array

BORDER = 10


def fuse(anomaly: Array, response: Array) -> Array:
    """From 0 to 2, and 0 along the border."""
    fused: Array = scale_inside_border(anomaly) + scale_inside_border(response**2)
    return fused


def scale_inside_border(heat: Array) -> Array:
    """From 0 to 1, and 0 along the border. A map with no contrast is 0 everywhere."""
    inside = heat[BORDER:-BORDER, BORDER:-BORDER]
    return np.pad((inside - inside.min()) / (np.ptp(inside) or 1), BORDER)
