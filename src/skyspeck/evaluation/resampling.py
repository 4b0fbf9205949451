"""Confidence intervals. Frames of one scene are near copies, so whole scenes are drawn."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.evaluation.protocols import HEADLINES

CONFIDENCE = 95
RESAMPLES = 1000


def draws(drones_by_group: Array, resamples: int, seed: int) -> Iterator[Array]:
    """How often each group is drawn. Runs on the same data get the same draws, so they pair."""
    groups, random = len(drones_by_group), np.random.default_rng(seed)
    made = 0
    while groups > 1 and made < resamples:
        weights = np.bincount(random.integers(groups, size=groups), minlength=groups)
        # A draw without drones has no recall.
        if weights @ drones_by_group or not drones_by_group.any():
            made += 1
            yield weights


def interval(values: Sequence[float] | Array) -> tuple[float, float]:
    tail = (100 - CONFIDENCE) / 2
    low, high = np.percentile(values, (tail, 100 - tail), method="inverted_cdf")
    return round(float(low), 6), round(float(high), 6)


class Resampled(Protocol):
    @property
    def figures(self) -> Mapping[str, float]: ...
    @property
    def resampled(self) -> Mapping[str, Sequence[float]]: ...


def differences(run: Resampled, base: Resampled, *, paired: bool) -> dict[str, dict[str, Any]]:
    """The changes in points. `paired` runs had the same draws, so that a hard clip cancels out."""
    changes: dict[str, dict[str, Any]] = {}
    for key in HEADLINES:
        if key in run.figures and key in base.figures:
            changes[key] = {"change": round(run.figures[key] - base.figures[key], 2)}
            ours, theirs = run.resampled.get(key, ()), base.resampled.get(key, ())
            if paired and len(ours) == len(theirs) > 0:
                changes[key]["interval"] = interval(np.subtract(ours, theirs))
    return changes
