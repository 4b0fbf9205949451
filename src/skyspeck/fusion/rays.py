"""The geometry of lines of sight: smoothing them in time, and crossing them. Angles are radians."""

from typing import NamedTuple

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.core.geometry import dot, length, unit

SMOOTHING_S = 0.12
LONGEST_EXTRAPOLATION_S = 0.25
LONGEST_INTERPOLATION_S = 0.6


class Smoothed(NamedTuple):
    """Tracks at one moment, each from a line fitted to its nearby samples."""

    is_seen: Array
    direction: Array
    rate: Array
    """The change of the direction in a second."""
    variance: Array
    """The direction's variance along one axis, from the samples' scatter and distance in time."""
    rate_variance: Array


def sums(group: Array, values: Array, count: int) -> Array:
    """The sum of the rows of `values` in each of `count` groups."""
    width = int(np.prod(values.shape[1:]))
    cells = (group[:, None] * width + np.arange(width)).ravel()
    return np.bincount(cells, values.ravel(), count * width).reshape(count, *values.shape[1:])


def smooth(track: Array, since: Array, direction: Array, count: int) -> Smoothed:
    """Each sample has its track's number, and its time in seconds from the moment wanted."""
    first, last, gap = np.full(count, 9.0), np.full(count, -9.0), np.full(count, 9.0)
    np.minimum.at(first, track, since)
    np.maximum.at(last, track, since)
    np.minimum.at(gap, track, np.abs(since))
    samples = np.bincount(track, minlength=count)
    interval = (last - first) / np.maximum(samples - 1, 1)
    width = np.maximum(np.maximum(0.6 * interval, gap), SMOOTHING_S)
    weight = np.exp(-0.5 * (since / width[track]) ** 2) + 1e-9
    total = np.bincount(track, weight, count) + 1e-12
    share = weight / total[track]
    mean_time = np.bincount(track, share * since, count)
    lead = since - mean_time[track]
    spread = np.bincount(track, share * lead**2, count) + 1e-5
    mean = sums(track, share[:, None] * direction, count)
    rate = sums(track, (share * lead)[:, None] * direction, count) / spread[:, None]
    miss = direction - mean[track] - rate[track] * lead[:, None]
    noise = np.bincount(track, share * dot(miss, miss), count) / 2
    noise *= np.bincount(track, share**2, count)
    manoeuvre = dot(rate, rate) * (0.3 * gap) ** 2
    is_within = (first <= LONGEST_EXTRAPOLATION_S / 2) & (last >= -LONGEST_EXTRAPOLATION_S)
    return Smoothed(
        is_within & (last > first) & (gap <= LONGEST_INTERPOLATION_S),
        unit(mean - rate * mean_time[:, None]),
        rate,
        noise * (1 + mean_time**2 / spread) + manoeuvre,
        noise / spread,
    )


def across(direction: Array) -> Array:
    """The matrices that keep the part of a vector at right angles to each direction."""
    matrices: Array = np.eye(3) - direction[..., :, None] * direction[..., None, :]
    return matrices


def times(matrices: Array, vectors: Array) -> Array:
    products: Array = np.einsum("...ij,...j->...i", matrices, vectors)
    return products


def triangulate(
    group: Array, origin: Array, direction: Array, variance: Array, count: int
) -> tuple[Array, Array]:
    """The point that each group of rays passes by the least angles, and its covariance."""
    projection, distance = across(direction), np.ones(len(group))
    for _ in range(2):  # An angle's weight depends on the range, which the first round finds.
        information = projection / (variance * distance**2)[:, None, None]
        total = sums(group, information, count)
        ridge = 1e-12 * (np.einsum("nii->n", total) + 1e-9)  # For rays that are parallel.
        covariance = np.linalg.inv(total + ridge[:, None, None] * np.eye(3))
        point = times(covariance, sums(group, times(information, origin), count))
        distance = np.maximum(length(point[group] - origin), 1.0)
    return point, covariance
