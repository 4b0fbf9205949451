"""Simulated drones of the kinds that the real footage lacks.

Its drones are of few models, and a classifier that knows no others calls those birds or aircraft.
"""

import cv2
import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from skyspeck.frames import Array
from skyspeck.training.sprites import draw_sprite, log_uniform, with_halo
from skyspeck.training.tracks.flights import Flight, View

SIDE = 25
WIDTHS_PER_SIGMA = 3.0


def simulated_speck(frames: int, rng: Generator) -> Flight:
    """Too distant to have a shape. It flies straight, turns, or stops and hovers.

    As a point crosses the pixels its brightness flickers, which must not be taken for a wing beat.
    """
    heading, turning = rng.uniform(0, 2 * np.pi), rng.normal(0, 0.015) * rng.integers(2)
    speed = np.exp(rng.uniform(-1.6, 1.6))
    stops_at = rng.integers(-frames, frames) if rng.random() < 0.3 else frames
    blur = np.exp(rng.uniform(-1.4, -0.5 if rng.random() < 0.5 else 1) + rng.normal(0, 0.08, 2))
    noise, shake = np.exp(rng.uniform(-5, -3)), rng.uniform(0, 0.15) * rng.integers(2)
    half_wh = np.maximum(WIDTHS_PER_SIGMA * blur / 2, 1)
    ground = cv2.GaussianBlur(rng.standard_normal((64, 64)), (0, 0), rng.uniform(0.8, 3))
    ground = ground / ground.std() * rng.uniform(0, 0.18) * (rng.random() < 0.5)
    xy, views = rng.random(2), []
    for index in range(frames):
        heading += turning
        xy = xy + speed * (index < stops_at) * np.array([np.cos(heading), np.sin(heading)])
        corner_xy = np.floor(xy) - SIDE // 2
        centre_xy = xy - corner_xy + rng.normal(0, shake, 2)
        across, down = np.diff(ndtr((np.arange(SIDE + 1) - centre_xy[:, None]) / blur[:, None]))
        crop = np.outer(down, across) * max(1, 2 * np.pi * blur.prod())
        columns, rows = corner_xy.astype(int)[:, None] + np.arange(SIDE)
        crop += ground[np.ix_(rows % 64, columns % 64)] + rng.normal(0, noise, crop.shape)
        xyxy = np.concatenate([centre_xy - half_wh, centre_xy + half_wh])
        views.append(View(crop, corner_xy, index / 30, xyxy))
    return Flight("drone", views)


def simulated_multirotor(frames: int, rng: Generator) -> Flight:
    """A rigid shape that sways, tilts and shimmers, through a camera that may ring its edges."""
    sprite = np.pad(draw_sprite(rng, log_uniform(rng, 6, 22), limbs=int(rng.integers(3, 7))), 8)
    side, halo = len(sprite), rng.uniform(0.8, 2) * (rng.random() < 0.6)
    shimmer, shake = log_uniform(rng, 0.02, 0.25), log_uniform(rng, 0.03, 0.4)
    velocity_xy, gusts = rng.normal(0, log_uniform(rng, 0.05, 1.5), 2), log_uniform(rng, 0.01, 0.1)
    xy, tilt, views = np.zeros(2), rng.uniform(0, 360), []
    for index in range(frames):
        velocity_xy = 0.99 * velocity_xy + rng.normal(0, gusts, 2)
        xy, tilt = xy + velocity_xy, tilt + rng.normal(0, 0.7)
        pose: Array = cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, tilt, 1)
        pose[:, 2] += xy % 1 + rng.normal(0, shake, 2)
        crop: Array = cv2.warpAffine(sprite, pose, (side, side))
        x, y, width, height = cv2.boundingRect((crop > 0.3 * crop.max()).astype(np.uint8))
        crop = crop * rng.normal(1, shimmer, crop.shape)
        crop = np.clip(with_halo(crop, halo), -0.5, 1.2) if halo else crop
        views.append(View(crop, np.floor(xy), index / 30, np.array([x, y, x + width, y + height])))
    return Flight("drone", views)
