"""Simulated drones so distant that they have no shape, of which there are few real flights.

As a point crosses the pixels its brightness flickers, which must not be taken for a wing beat.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from skyspeck.training.tracks.flights import Flight, View

SIDE = 25
WIDTHS_PER_SIGMA = 3.0


def simulated_speck(frames: int, rng: Generator) -> Flight:
    """It flies straight, turns, or stops and hovers."""
    heading, turning = rng.uniform(0, 2 * np.pi), rng.normal(0, 0.015) * rng.integers(2)
    speed = np.exp(rng.uniform(-1.6, 1.6))
    stops_at = rng.integers(-frames, frames) if rng.random() < 0.3 else frames
    blur = np.exp(rng.uniform(-1.4, -0.5 if rng.random() < 0.5 else 1) + rng.normal(0, 0.08, 2))
    noise, shake = np.exp(rng.uniform(-5, -3)), rng.uniform(0, 0.15) * rng.integers(2)
    half_wh = np.maximum(WIDTHS_PER_SIGMA * blur / 2, 1)
    xy, views = rng.random(2), []
    for index in range(frames):
        heading += turning
        xy = xy + speed * (index < stops_at) * np.array([np.cos(heading), np.sin(heading)])
        corner_xy = np.floor(xy) - SIDE // 2
        centre_xy = xy - corner_xy + rng.normal(0, shake, 2)
        across, down = np.diff(ndtr((np.arange(SIDE + 1) - centre_xy[:, None]) / blur[:, None]))
        crop = np.outer(down, across) * max(1, 2 * np.pi * blur.prod())
        crop += rng.normal(0, noise, crop.shape)
        xyxy = np.concatenate([centre_xy - half_wh, centre_xy + half_wh])
        views.append(View(crop, corner_xy, index / 30, xyxy))
    return Flight("drone", views)
