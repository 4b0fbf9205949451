"""Simulated things added to real footage: flying targets, and sensor faults that mimic them."""

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.frames import Array, CameraMotion
from skyspeck.datasets.spots import Spot
from skyspeck.training.sprites import draw_glow, draw_sprite, log_uniform, with_halo


class SyntheticTarget:
    """A hot or cold shape of 1 to 60 px that flies, drifts, hovers or is followed by the camera."""

    def __init__(self, rng: Generator, first_frame: Array, noise: float) -> None:
        self._rng = rng
        size = log_uniform(rng, 1, 5) if rng.random() < 0.55 else log_uniform(rng, 5, 60)
        self._sprite = draw_glow(size) if rng.random() < 0.2 else draw_sprite(rng, size)
        self._size_wh = cv2.boundingRect((self._sprite > 0.3).astype(np.uint8))[2:]
        self._xy = rng.uniform(0, first_frame.shape[::-1])
        heading = rng.uniform(0, 2 * np.pi)
        self._followed = rng.random() < (0.33 if size < 3 else 0.15)
        self._wander = log_uniform(rng, 0.1, 0.4)
        self._still = not self._followed and rng.random() < 0.4
        speed = 0.003 if self._still else log_uniform(rng, 0.1, 6)
        self._velocity = speed * np.array([np.cos(heading), np.sin(heading)])
        self._halo = rng.uniform(1, 2.5) * (size > 5 and rng.random() < 0.3)
        self._noise = noise
        # Real scenery is never registered exactly, least of all while the camera turns.
        self._tremor, self._slip = rng.uniform(0, 0.25), rng.normal(1, 0.025)
        self._sign = rng.choice([1.0, -1.0], p=[0.75, 0.25])
        faintest = max(7 * noise, 1.5 * self._clutter(first_frame))
        self._contrast = faintest * log_uniform(rng, 1, 20)
        self._path: list[Array] = []

    def fly(self, frame: Array, motion: CameraMotion) -> Spot | None:
        """Move on and paint itself into the frame. None where it is just a part of the scene."""
        self._velocity += self._rng.normal(0, 0.06 * np.hypot(*self._velocity), 2)
        step = self._velocity
        if self._followed:
            step = motion.undo(self._rng.normal(0, self._wander, 2))
        else:
            motion = motion.scaled(self._slip, self._slip)
        self._xy = motion.apply(self._xy + step)
        self._path = [place - step for place in self._path[-24:]] + [np.zeros(2)]
        if not ((self._xy > -0.5).all() and (self._xy < np.array(frame.shape[::-1]) - 0.5).all()):
            self._paint(frame)
            return self._spot(certain=False)
        clutter, size = self._clutter(frame), max(self._size_wh)
        self._paint(frame)
        # A still speck on rough ground, or a still single pixel, cannot be told from the scene.
        moved = np.hypot(*self._path[0]) > 1.5 + 0.15 * size and self._contrast > 1.2 * clutter
        needed = 10 * clutter if size > 4 else 25 * max(clutter, self._noise)
        if self._still and self._contrast < 0.7 * needed:
            return None
        stands_out = size > 1 and self._contrast > needed
        return self._spot(certain=moved or stands_out)

    def _spot(self, *, certain: bool) -> Spot:
        (x, y), (width, height) = self._xy, self._size_wh
        return Spot(x, y, width, height, self._sign, certain)

    def _clutter(self, frame: Array) -> float:
        side = 24 + 3 * max(self._size_wh)
        around = cv2.getRectSubPix(frame, (side, side), tuple(self._xy))
        return float((around - cv2.blur(around, (side // 2,) * 2)).std())

    def _paint(self, frame: Array) -> None:
        side = len(self._sprite)
        corner = self._xy - (side - 1) / 2 + self._rng.normal(0, self._tremor, 2)
        (left, top), (fx, fy) = np.floor(corner).astype(int), corner % 1
        shift = np.array([[1, 0, fx], [0, 1, fy]])
        cover = cv2.warpAffine(self._sprite, shift, (side, side))
        if self._halo:
            cover = with_halo(cover, self._halo)
        cover = cover[max(-top, 0) :, max(-left, 0) :]
        patch = frame[max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
        if patch.size:
            cover = cover[: patch.shape[0], : patch.shape[1]]
            level = patch.mean() + self._sign * self._contrast * self._rng.uniform(0.85, 1.15)
            patch += cover * (level - patch if side > 16 else level - patch.mean())


class SensorFaults:
    """Hot, dead and blinking pixels, striping, and burnt-in marks: all fixed to the sensor."""

    def __init__(self, rng: Generator, shape: tuple[int, int], noise: float) -> None:
        self._rng = rng
        count = rng.integers(1, 5) * (rng.random() < 0.5)
        self._rows, self._columns = (rng.integers(0, length, count) for length in shape)
        self._excess = noise * np.exp(rng.uniform(1.5, 5, count)) * rng.choice([1, 1, -1], count)
        self._duty = np.where(rng.random(count) < 0.8, 1, rng.uniform(0.2, 0.9, count))
        self._stripes = rng.normal(0, noise * (rng.random() < 0.2), shape[1]).astype(np.float32)
        self._marked = rng.random() < 0.15
        self._crosshair_xy, self._clock_xy = rng.integers(0, shape[::-1], (2, 2)).tolist()
        self._ink, self._font_scale = rng.choice([0.0, 255.0]), rng.uniform(0.3, 0.8)
        self._crosshair_size = int(rng.integers(16, 70))
        self._seconds = rng.uniform(0, 9999)

    def spoil(self, frame: Array) -> None:
        lit = self._rng.random(len(self._duty)) < self._duty
        frame[self._rows, self._columns] += self._excess * lit
        frame += self._stripes
        if self._marked:
            self._seconds += 0.1
            clock = f"12:{int(self._seconds) // 100:02}:{int(self._seconds) % 100:02}"
            ink = np.zeros(frame.shape, np.uint8)
            cv2.putText(ink, clock, self._clock_xy, cv2.FONT_HERSHEY_SIMPLEX, self._font_scale, 255)
            cv2.drawMarker(ink, self._crosshair_xy, 255, markerSize=self._crosshair_size)
            frame += ink / np.float32(255) * (self._ink - frame)
