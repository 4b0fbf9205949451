"""Simulated weather as an augmentation, for both default recipes."""

from collections.abc import Callable

from numpy.random import Generator

from skyspeck.core.frames import Array
from skyspeck.simulation.weather import WEATHERS

MILDEST = 0.1


def any_weather(random: Generator, share: float, worst: float) -> Callable[[Array], Array]:
    """One weather for `share` of the draws, up to the severity `worst`; else a clear day."""
    if random.random() >= share:
        return lambda pixels: pixels
    effect = list(WEATHERS.values())[random.integers(len(WEATHERS))]
    wind, severity = random.choice([1, -1]), random.uniform(MILDEST, worst)
    return lambda pixels: effect(pixels[:, ::wind], severity, random)[:, ::wind].copy()
