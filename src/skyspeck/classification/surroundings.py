"""What is around a track, and what moves there: all that tells flying from driving or walking."""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.classification.belief import Sighting
from skyspeck.core.frames import Array, CameraMotion, Frame
from skyspeck.core.pixels import as_grey, shrunk

SAMPLE_SECONDS = 0.125
PAST_SECONDS = 0.24
"""Each sample is compared with one at least so much older."""
SIDE = 24
NEAR_LENGTHS, WIDE_LENGTHS = 3, 12
CHANNELS = 7
WIDE_VIEW, WIDE_CHANGE, USUAL_TRAFFIC = 3, 4, 6
"""The channels of the wide view, of movement in it, and of how often things have moved there."""
TRAFFIC_WIDTH = 160
TRAFFIC_MEMORY_SECONDS = 30.0
TRAFFIC_LAG = 6
"""Samples. The map is read late, so that a target does not find itself on it."""
MOST_DRIFT = 2.0
"""In the map's cells. A camera that has turned further learns its scene anew."""


class Sample(NamedTuple):
    grey: Array
    small: Array
    time: float
    scene: CameraMotion


class Surroundings:
    """For one camera. It keeps a few frames, and a map of where things usually move."""

    def __init__(self) -> None:
        self._samples: deque[Sample] = deque()
        self._traffic: deque[Array] = deque(maxlen=TRAFFIC_LAG)
        self._mapped_from, self._mapped_since, self._cell = CameraMotion(), 0.0, 1

    def update(self, frame: Frame, scene: CameraMotion) -> bool:
        """Whether this frame was sampled and has a past, so that `views` may be asked for."""
        samples = self._samples
        if samples and samples[-1].grey.shape != frame.pixels.shape[:2]:
            samples.clear()
            self._traffic.clear()
        if samples and 0 <= frame.time - samples[-1].time < SAMPLE_SECONDS - 0.02:
            return False
        grey = as_grey(frame.pixels)
        grey = grey.copy() if np.may_share_memory(grey, frame.pixels) else grey
        self._cell = max(grey.shape[1] // TRAFFIC_WIDTH, 1)
        small = shrunk(grey, min(self._cell, len(grey))).astype(np.float32)
        samples.append(Sample(grey, small, frame.time, scene))
        while len(samples) > 2 and abs(frame.time - samples[1].time) >= PAST_SECONDS - 0.02:
            samples.popleft()
        if len(samples) > 1:
            self._map_traffic(samples[-2], samples[-1])
        return len(samples) > 1

    def views(self, target: Sighting) -> Array:
        """Channels × side × side, in units of the target's contrast and with its polarity.

        A near and a wide view each give the picture, its change against the scene, and its change
        when the view follows the target. What is part of a car changes little in the last.
        """
        now, past = self._samples[-1], self._samples[0]
        x, y = target.x + past.scene.dx - now.scene.dx, target.y + past.scene.dy - now.scene.dy
        seconds = now.time - past.time
        looks = [
            (now.grey, target.x, target.y),
            (past.grey, x, y),
            (past.grey, x - target.vx * seconds, y - target.vy * seconds),
        ]
        length = max(target.width, target.height, SIDE / NEAR_LENGTHS)
        near = [_shrunk(_square(*look, NEAR_LENGTHS * length)) for look in looks]
        wide = [_square(*look, WIDE_LENGTHS * length) for look in looks]
        level = float(np.median(near[0]))
        middle = near[0][SIDE // 3 : -SIDE // 3, SIDE // 3 : -SIDE // 3] - level
        contrast = float(middle.flat[np.abs(middle).argmax()]) or 1.0
        views: Array = np.stack(
            [
                near[0] - level,
                *(near[0] - before for before in near[1:]),
                _shrunk(wide[0]) - level,
                *(_shrunk(cv2.absdiff(wide[0], x)) * math.copysign(3, contrast) for x in wide[1:]),
                near[0],
            ]
        )
        views = np.arcsinh(views * np.float32(4 / contrast)) / 2
        place = target.x / self._cell, target.y / self._cell, WIDE_LENGTHS * length / self._cell
        views[USUAL_TRAFFIC] = np.sqrt(_shrunk(_square(self._traffic[0], *place)).clip(0))
        return views

    def _map_traffic(self, before: Sample, now: Sample) -> None:
        cell, start = self._cell, self._mapped_from
        shift = [
            [1, 0, (now.scene.dx - before.scene.dx) / cell],
            [0, 1, (now.scene.dy - before.scene.dy) / cell],
        ]
        size_wh, border = now.small.shape[::-1], cv2.BORDER_REPLICATE
        change = now.small - cv2.warpAffine(
            before.small, np.array(shift), size_wh, borderMode=border
        )
        change = np.abs(change - change.mean())
        bar = max(6 * float(change.mean()), 0.15 * float(now.small.std()))
        drift = math.hypot(now.scene.dx - start.dx, now.scene.dy - start.dy) / cell
        if not self._traffic or drift > MOST_DRIFT:
            self._traffic.clear()
            self._traffic.append(np.zeros_like(change))
            self._mapped_from, self._mapped_since = now.scene, now.time
            return
        watched = min(abs(now.time - self._mapped_since) + 1, TRAFFIC_MEMORY_SECONDS)
        rate, usual = min(abs(now.time - before.time) / watched, 1), self._traffic[-1]
        self._traffic.append(usual + np.float32(rate) * ((change > bar) - usual))


def _square(picture: Array, x: float, y: float, span: float) -> Array:
    """About this place. A large one takes every few pixels, so that its cost is bounded."""
    side = min(max(round(span), SIDE), 4 * SIDE)
    step = span / side
    corner = (1 - side) / 2 * step - 0.5
    to_picture = np.array([[step, 0, x + corner], [0, step, y + corner]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    square = cv2.warpAffine(picture, to_picture, (side, side), None, flags, cv2.BORDER_REPLICATE)
    return square.astype(np.float32)


def _shrunk(square: Array) -> Array:
    return cv2.resize(square, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
