"""Simulated drones so distant that they are smaller than a pixel.

As such a point crosses the pixels its brightness flickers, which must not be taken for a wing beat.
Few real flights show this.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from skyspeck.training.tracks.flights import Flight, View

SIDE = 21


def simulated_speck(frames: int, rng: Generator) -> Flight:
    heading, turning = rng.uniform(0, 2 * np.pi), rng.normal(0, 0.01)
    speed, blur = np.exp(rng.uniform(-1.6, 1.2)), rng.uniform(0.25, 0.6, 2)
    noise, shake = rng.uniform(0.01, 0.08), rng.uniform(0, 0.15)
    xy, views = rng.random(2), []
    for index in range(frames):
        heading += turning
        xy = xy + speed * np.array([np.cos(heading), np.sin(heading)])
        corner_xy = np.floor(xy) - SIDE // 2
        centre_xy = xy - corner_xy + rng.normal(0, shake, 2)
        across, down = np.diff(ndtr((np.arange(SIDE + 1) - centre_xy[:, None]) / blur[:, None]))
        crop = np.outer(down, across) + rng.normal(0, noise / 2, (SIDE, SIDE))
        views.append(View(crop, corner_xy, index / 30, np.r_[centre_xy - 1, centre_xy + 1]))
    return Flight("drone", views)
