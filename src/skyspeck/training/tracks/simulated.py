"""Simulated flights of the kinds that the real footage lacks.

Its drones are of few models, and a classifier that knows no others calls those birds or aircraft.
Its aircraft are nearly all specks, so whatever has a shape would pass for a drone.
"""

import cv2
import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from skyspeck.core.frames import Array
from skyspeck.training.sprites import draw_sprite, log_uniform, with_halo
from skyspeck.training.tracks.airframes import airliner, draw_airframe, helicopter, multirotor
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
    """Half are loose clusters of limbs, which stand for the designs that were not thought of."""
    if rng.random() < 0.5:
        sprite = draw_sprite(rng, log_uniform(rng, 6, 22), limbs=int(rng.integers(3, 7)))
        return Flight("drone", _flown(sprite, frames, rng, lean=180, ringing=0.6))
    sprite = draw_airframe(rng, multirotor(rng), log_uniform(rng, 7, 36), rng.uniform(0, np.pi))
    return Flight("drone", _flown(sprite, frames, rng, lean=10))


def simulated_aircraft(frames: int, rng: Generator) -> Flight:
    """Near enough to have a shape. Head on, a helicopter has none, and is left out."""
    build, most_yaw = (airliner, np.pi / 2) if rng.random() < 0.6 else (helicopter, 1.0)
    yaw = rng.uniform(-most_yaw, most_yaw) + (np.pi if rng.random() < 0.5 else 0)
    sprite = draw_airframe(rng, build(rng), log_uniform(rng, 11, 36), yaw)
    return Flight("aircraft", _flown(sprite, frames, rng, lean=5, unrest=0.3))


def _flown(
    sprite: Array, frames: int, rng: Generator, lean: float, unrest: float = 1, ringing: float = 0.2
) -> list[View]:
    """A rigid shape that sways and shimmers. The camera may ring its edges, or burn it white."""
    sprite = np.pad(sprite, 8)
    side, halo = len(sprite), rng.uniform(0.8, 2) * (rng.random() < ringing)
    shimmer, shake = unrest * log_uniform(rng, 0.02, 0.25), log_uniform(rng, 0.02, 0.4)
    white = 1 / rng.uniform(1, 3) if rng.random() < 0.6 and not halo else 1.2
    velocity_xy = rng.normal(0, log_uniform(rng, 0.05, 1.5), 2)
    gusts = unrest * log_uniform(rng, 0.01, 0.1)
    xy, tilt, views = np.zeros(2), rng.normal(0, lean), []
    for index in range(frames):
        velocity_xy = (1 - 0.01 * unrest) * velocity_xy + rng.normal(0, gusts, 2)
        xy, tilt = xy + velocity_xy, tilt + rng.normal(0, 0.7 * unrest)
        pose: Array = cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, tilt, 1)
        pose[:, 2] += xy % 1 + rng.normal(0, shake, 2)
        crop: Array = cv2.warpAffine(sprite, pose, (side, side))
        x, y, width, height = cv2.boundingRect((crop > 0.3 * min(crop.max(), white)).view(np.uint8))
        crop = crop * rng.normal(1, shimmer, crop.shape)
        crop = np.clip(with_halo(crop, halo) if halo else crop, -0.5, white)
        views.append(View(crop, np.floor(xy), index / 30, np.array([x, y, x + width, y + height])))
    return views
