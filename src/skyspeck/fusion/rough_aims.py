"""Where cameras look, to within a few degrees, when nobody has stated their headings."""

import math
from itertools import combinations, product

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.core.geometry import Pose, dot, unit
from skyspeck.fusion.flight_samples import STEP_S, LoggedPath, Samples, rough_log_clock, turning

AIMS = np.array(list(product(range(0, 360, 8), range(-4, 45, 8))), float)
"""The headings and tilts that are tried."""
SLACK = math.radians(5)
MOMENTS, STARTS, ROUNDS = 100, 1000, 6


def heading_by_log(samples: Samples, pose: Pose, place: Array, path: LoggedPath) -> float:
    """The heading of the one camera whose samples these are, whatever its clock."""
    rotation = pose._replace(heading=0.0).rotation
    direction, rate = samples.ray @ rotation.T, samples.rate @ rotation.T
    alone = samples._replace(camera=np.zeros_like(samples.camera))
    clock = rough_log_clock(alone, direction, rate, place[None], path)
    offset = path.at(samples.step * STEP_S + clock) - place
    turns = np.degrees(np.arctan2(*offset.T[:2]) - np.arctan2(*direction.T[:2]))
    votes, edges = np.histogram(turns % 360, 72, (0, 360))
    return float(edges[votes.argmax()] + 2.5)


def aims_by_rays(samples: Samples, places: Array) -> Array:
    """A heading and a tilt for each camera, at which most rays meet. Clocks must roughly agree."""
    random, count = np.random.default_rng(0), len(places)
    rotations = np.array([Pose(*aim).rotation for aim in AIMS])
    meetings = np.zeros((count, count, len(AIMS), len(AIMS)), np.float32)
    for first, second in combinations(range(count), 2):
        # Pair a random track of each camera at each step. Enough pairs will show the drone.
        ones, others = (
            random.permutation(np.flatnonzero(samples.camera == x)) for x in (first, second)
        )
        _, here, there = np.intersect1d(
            samples.step[ones], samples.step[others], return_indices=True
        )
        some = random.permutation(len(here))[:MOMENTS]
        axis = unit(places[second] - places[first])
        sides = (_about(axis, samples, x[some], rotations) for x in (ones[here], others[there]))
        meetings[first, second] = _meetings(*sides)
        meetings[second, first] = meetings[first, second].T
    # From many starts, each camera in turn takes the aim that best suits the others'.
    chosen = random.integers(len(AIMS), size=(count, STARTS))
    worth = np.zeros((count, STARTS))
    for _, camera in product(range(ROUNDS), range(count)):
        suits = meetings[np.arange(count)[:, None], camera, chosen].sum(axis=0)
        chosen[camera], worth[camera] = suits.argmax(axis=1), suits.max(axis=1)
    return np.asarray(AIMS[chosen[:, worth.sum(axis=0).argmax()]])


def _about(axis: Array, samples: Samples, chosen: Array, rotations: Array) -> Array:
    """For each aim and sample: the ray's angle around a baseline, its pace, and its lean along."""
    direction, rate = (x[chosen] @ rotations.swapaxes(1, 2) for x in (samples.ray, samples.rate))
    side = unit(np.cross(axis, (0, 0, 1)))
    angle = np.arctan2(dot(direction, side), dot(direction, np.cross(side, axis)))
    return np.array([angle, turning(axis, direction, rate), dot(direction, axis)], np.float32)


def _meetings(first: Array, second: Array) -> Array:
    """For each pair of aims, how many rays lie in one plane, turn alike and draw together."""
    (angle, pace, lean), (other_angle, other_pace, other_lean) = first[:, :, None], second[:, None]
    unlike = np.abs(pace - other_pace) / (np.abs(pace) + np.abs(other_pace) + 1e-9)
    misses = ((angle - other_angle) / SLACK) ** 2 + (unlike / 0.15) ** 2
    return np.asarray(((lean > other_lean) / (1 + misses)).sum(axis=2))
