"""What is fixed to a thermal sensor and can pass for a target."""

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.frames import Array


class SensorFaults:
    """Hot, dead and blinking pixels, striping, and burnt-in marks."""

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
