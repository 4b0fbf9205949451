"""TCRNet's first layer: the filters that maximise the target to clutter ratio (equation 2).

Erratum: they are the leading eigenvectors of Cy⁻¹Cx, not of Cx⁻¹Cy as printed.
Departure: Cy is shrunk towards the identity. Otherwise the best ratios belong to directions in
which the clutter samples merely happen to be quiet.
"""

import numpy as np
import scipy.linalg

from skyspeck.core.frames import Array

SHRINKAGE = 0.01
"""The share of the clutter's mean variance that is added in every direction."""


def second_moment(chips: Array) -> Array:
    """The matrix C for which wᵀCw is a filter's mean squared response to these chips."""
    vectors = chips.reshape(len(chips), -1).astype(np.float64)
    return vectors.T @ vectors / len(chips)


def eigenfilters(targets: Array, clutter: Array, count: int) -> Array:
    """From two second moments, one filter a row: best first, each with unit clutter energy."""
    size = len(clutter)
    shrunk = clutter + SHRINKAGE * np.trace(clutter) / size * np.eye(size)
    vectors: Array = scipy.linalg.eigh(targets, shrunk, subset_by_index=(size - count, size - 1))[1]
    return vectors.T[::-1].astype(np.float32)
