"""Pixels that are stuck hot or cold on the sensor.

The paper does not say how it finds them. Here a pixel is dead when it stands out from its
neighbours in every frame of the block and they do not rise with it: optics blur even a point,
so a drone that hovers lifts its neighbours too.

Departure: a dead pixel takes the median around it. The paper's choice, the frame's mean, is as
much an anomaly as the dead pixel was wherever the scene is not average.
"""

import cv2
import numpy as np

from skyspeck.core.frames import Array

LEAST_SPIKE = 4.0
"""A dead pixel differs from the median around it by so many times the usual."""
MOST_BLUR = 0.15
"""The share of a spike that its four neighbours may show, on average."""
FOUR_NEIGHBOURS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.float32) / 4


def repair_dead_pixels(frames: Array) -> Array:
    """Takes float32 frames before registration, while a dead pixel still keeps its place."""
    surroundings = np.array([cv2.medianBlur(frame, 3) for frame in frames])
    spikes = frames - surroundings
    lasting_spike = np.maximum(spikes.min(axis=0), -spikes.max(axis=0))
    still = frames.mean(axis=0)
    relief = still - cv2.medianBlur(still, 5)
    is_sharp = cv2.filter2D(relief, -1, FOUR_NEIGHBOURS) * relief < MOST_BLUR * relief**2
    is_dead = is_sharp & (lasting_spike > LEAST_SPIKE * np.abs(spikes).mean())
    return np.where(is_dead, surroundings, frames)
