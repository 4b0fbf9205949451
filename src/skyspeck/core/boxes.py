"""The geometry of boxes, given as corners (x, y, x, y) along the last axis.

Arguments broadcast, so `iou(first[:, None], second)` is the table of all pairs.
"""

import numpy as np

from skyspeck.core.frames import Array


def area(xyxy: Array) -> Array:
    areas: Array = (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])
    return areas


def intersection(first: Array, second: Array) -> Array:
    """The area that two boxes share."""
    near = np.maximum(first[..., :2], second[..., :2])
    sides = np.maximum(np.minimum(first[..., 2:], second[..., 2:]) - near, 0)
    areas: Array = sides[..., 0] * sides[..., 1]
    return areas


def iou(first: Array, second: Array) -> Array:
    """Intersection over union. It is 0 for two boxes without area."""
    shared = intersection(first, second)
    shares: Array = shared / np.maximum(area(first) + area(second) - shared, 1e-9)
    return shares


def containment(first: Array, second: Array) -> Array:
    """The share of the smaller box that lies in the larger."""
    smaller = np.minimum(area(first), area(second))
    shares: Array = intersection(first, second) / np.maximum(smaller, 1e-9)
    return shares


def are_apart(xyxy: Array, others_xyxy: Array, margin: float = 0.0) -> Array:
    """Which boxes have their centres clear of all the others, by more than the margin."""
    centre_xy = (xyxy[:, None, :2] + xyxy[:, None, 2:]) / 2
    gaps = np.maximum(others_xyxy[:, :2] - centre_xy, centre_xy - others_xyxy[:, 2:])
    apart: Array = (gaps.max(2) > margin).all(1)
    return apart
