"""Paths through the air, in metres east, north and up."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from skyspeck.core.frames import Array

Flight: TypeAlias = Callable[[float], Array]
"""A function from a time in seconds to a place."""

HOVER_DRIFT_M = 0.15
"""How far a drone that holds its place by satellite strays, as a standard deviation."""


def cruising(start: ArrayLike, velocity: ArrayLike = (0, 0, 0)) -> Flight:
    """A flight in a straight line, as on autopilot."""
    origin, step = np.asarray(start, float), np.asarray(velocity, float)
    return lambda time: origin + step * time


def visiting(times: Sequence[float], places: ArrayLike) -> Flight:
    """A smooth flight through each place at its time.

    It waits at the last, and at a repeated one.
    """
    from scipy.interpolate import PchipInterpolator  # It takes a while to import.

    curve = PchipInterpolator(times, places)
    return lambda time: np.asarray(curve(min(max(time, times[0]), times[-1])))


def circling(start: ArrayLike, velocity: ArrayLike, turn_rate: float) -> Flight:
    """A flight that turns left by so many radians a second, which must not be 0."""
    east, north, climb = np.asarray(velocity, float)

    def flight(time: float) -> Array:
        on, aside = math.sin(turn_rate * time), 1 - math.cos(turn_rate * time)
        moved = (east * on - north * aside) / turn_rate, (north * on + east * aside) / turn_rate
        place: Array = np.add(start, (*moved, climb * time))
        return place

    return flight


def drifting(
    flight: Flight, rng: Generator, metres: float = HOVER_DRIFT_M, period: float = 8.0
) -> Flight:
    """A flight that strays from another, twice as far sideways as up.

    Quicker swings are smaller.
    """
    shares = rng.uniform(0.7, 1.4, (4, 3)) * np.array([[1.6], [1], [0.45], [0.2]])
    rates, starts = math.tau / (period * shares), rng.uniform(0, math.tau, shares.shape)
    swings = np.array([metres, metres, metres / 2]) * shares**1.5 / np.sqrt((shares**3).sum(0) / 2)
    return lambda time: flight(time) + (swings * np.sin(rates * time + starts)).sum(0)


def beside(flight: Flight, offset: ArrayLike) -> Flight:
    return lambda time: flight(time) + np.asarray(offset)
