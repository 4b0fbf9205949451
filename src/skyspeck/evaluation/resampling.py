"""Confidence intervals. Frames of one scene are near copies, so whole scenes are drawn."""

from collections.abc import Iterator, Sequence

import numpy as np

from skyspeck.core.frames import Array

CONFIDENCE = 95
RESAMPLES = 1000


def draws(drones_by_group: Array, resamples: int, seed: int) -> Iterator[Array]:
    """How often each group is drawn. Runs on the same data get the same draws, so they pair."""
    groups, random = len(drones_by_group), np.random.default_rng(seed)
    made = 0
    while groups > 1 and made < resamples:
        weights = np.bincount(random.integers(groups, size=groups), minlength=groups)
        if weights @ drones_by_group or not drones_by_group.any():  # No drones, no recall.
            made += 1
            yield weights


def interval(values: Sequence[float] | Array) -> tuple[float, float]:
    tail = (100 - CONFIDENCE) / 2
    low, high = np.percentile(values, (tail, 100 - tail), method="inverted_cdf")
    return round(float(low), 6), round(float(high), 6)
