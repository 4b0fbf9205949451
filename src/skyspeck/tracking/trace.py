"""How a target has looked and moved of late: all that the classifier is shown."""

import math
from collections import deque

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.tracking.silhouette import SIDE, Silhouette, lift

FEWEST_STEPS = 16
"""Half a second of 30 Hz video, which holds a gull's wing beat."""
MOST_STEPS = 40
SHORTEST_STEP_SECONDS = 1 / 40
SIZE_RATE = 0.15
QUICK_RATE, SLOW_RATE = 0.25, 0.07
PATH_SECONDS = 3.0
FEATURES = 14
ROW = SIDE * SIDE + FEATURES


class Trace:
    def __init__(self, steps: int = MOST_STEPS) -> None:
        self.count = 0
        self.last: Silhouette | None = None
        self._rows: deque[tuple[Array, tuple[float, ...]]] = deque(maxlen=steps)
        self._time = -math.inf
        self._width = self._height = self._usual_peak = self._usual_mass = 0.0
        # Places and velocities are complex numbers: x + iy.
        self._place = self._quick = self._slow = 0j
        self._path_so_far: deque[tuple[float, complex]] = deque()

    def add(
        self, pixels: Array, time: float, xywh: tuple[float, ...], scene_xy: tuple[float, float]
    ) -> Silhouette:
        """`xywh` is the box's centre and size; `scene_xy`, how far the scene has moved in all."""
        seconds = time - self._time
        if self.last and seconds < SHORTEST_STEP_SECONDS:
            return self.last
        # A box that followed each wing beat would hide it.
        rate = SIZE_RATE if self.last else 1
        self._width += rate * (xywh[2] - self._width)
        self._height += rate * (xywh[3] - self._height)
        now = self.look(pixels, xywh[0], xywh[1])
        place = complex(now.x - scene_xy[0], now.y - scene_xy[1])
        if self.last:
            self.count += 1
            frames = 30 * seconds
            path = self._path((place - self._place) / frames)
            sizes = map(math.log, (self._width / 12, self._height / 12, 0.1 + now.mass / 10))
            flicker = self._flicker(now, self.last)
            self._rows.append((now.chip, (*sizes, *path, *flicker, math.log(min(frames, 8)))))
        self.last, self._time, self._place = now, time, place
        self._path_so_far.append((time, place))
        while time - self._path_so_far[0][0] > PATH_SECONDS:
            self._path_so_far.popleft()
        return now

    def look(self, pixels: Array, x: float, y: float) -> Silhouette:
        """What is at this place, in a box of the target's size."""
        return lift(pixels, x, y, self._width, self._height)

    def window(self) -> Array:
        """Steps × `ROW`: each one's silhouette, then its size, path and flicker."""
        chips, features = zip(*self._rows, strict=True)
        return np.hstack([np.reshape(chips, (len(chips), -1)), features], dtype=np.float32)

    def crookedness(self) -> float:
        """How far the last seconds stray from a steady line, over their length. 0 if too few."""
        times, places = (np.array(column) for column in zip(*self._path_so_far, strict=True))
        if times[-1] - times[0] < PATH_SECONDS / 2 or len(times) < FEWEST_STEPS:
            return 0.0
        times, places = times - times.mean(), places - places.mean()
        velocity = times @ places / (times @ times)
        # Smoothing leaves out the jitter of the boxes.
        astray = np.convolve(places - velocity * times, np.full(9, 1 / 9), "valid")
        return float(astray.std() / (4 + abs(velocity) * PATH_SECONDS))

    def _path(self, velocity: complex) -> list[float]:
        """Its velocity, its turning and its bobbing, in pixels for each 30th of a second."""
        self._quick += max(QUICK_RATE, 1 / self.count) * (velocity - self._quick)
        self._slow += max(SLOW_RATE, 1 / self.count) * (self._quick - self._slow)
        parts = 5 * self._quick, 10 * (self._quick - self._slow), 3 * (velocity - self._quick)
        return [math.asinh(along) for part in parts for along in (part.real, part.imag)]

    def _flicker(self, now: Silhouette, before: Silhouette) -> list[float]:
        rate = max(SLOW_RATE, 1 / self.count)
        self._usual_peak += rate * (now.peak - self._usual_peak)
        self._usual_mass += rate * (now.mass - self._usual_mass)
        peaks = now.peak / before.peak, now.peak / self._usual_peak
        masses = now.mass / before.mass, now.mass / self._usual_mass
        return [math.asinh(15 * math.log(ratio)) for ratio in (*peaks, *masses)]
