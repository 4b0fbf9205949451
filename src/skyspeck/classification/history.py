"""How a target has looked and moved of late: what the classifier is shown of the target itself."""

import math
from collections import deque

import numpy as np

from skyspeck.classification.silhouette import SIDE, Silhouette, silhouette_of
from skyspeck.core.frames import Array

MOST_STEPS = 40
SHORTEST_STEP_SECONDS = 1 / 40
SIZE_RATE = 0.15
QUICK_RATE, SLOW_RATE = 0.25, 0.07
PATH_SECONDS = 3.0
JUMP_PX = 10.0
FEATURES = 14
ROW = SIDE * SIDE + FEATURES
PATH_MEASURES = 7


class TrackHistory:
    def __init__(self, steps: int = MOST_STEPS) -> None:
        self.count = 0
        self.last: Silhouette | None = None
        self._rows: deque[tuple[Array, tuple[float, ...]]] = deque(maxlen=steps)
        self._time = -math.inf
        self._width = self._height = self._usual_peak = self._usual_mass = 0.0
        # Places and velocities are complex numbers: x + iy.
        self._place = self._quick = self._slow = 0j
        self.path: deque[tuple[float, complex]] = deque()
        """Its times and its places in the scene, over the last few seconds."""

    def add(
        self, pixels: Array, time: float, xywh: tuple[float, ...], scene_xy: tuple[float, float]
    ) -> Silhouette | None:
        """`xywh` is the box's centre and size; `scene_xy`, how far the scene has moved in all."""
        seconds = time - self._time
        if self.last and seconds < SHORTEST_STEP_SECONDS:
            return None  # The network knows no higher frame rate.
        # A box that followed each wing beat would hide it.
        rate = SIZE_RATE if self.last else 1
        self._width += rate * (xywh[2] - self._width)
        self._height += rate * (xywh[3] - self._height)
        now = silhouette_of(pixels, xywh[0], xywh[1], self._width, self._height)
        place = complex(now.x - scene_xy[0], now.y - scene_xy[1])
        if self.last:
            self.count += 1
            frames = 30 * seconds
            velocity = (place - self._place) / frames
            if self.count > 2 and abs(velocity - self._quick) > max(JUMP_PX, self._width):
                # The camera turned unmeasured, which is no part of a flight.
                velocity = self._quick
                self.path.clear()
            path = self._movement(velocity)
            sizes = map(math.log, (self._width / 12, self._height / 12, 0.1 + now.mass / 10))
            flicker = self._flicker(now, self.last)
            self._rows.append((now.chip, (*sizes, *path, *flicker, math.log(min(frames, 8)))))
        self.last, self._time, self._place = now, time, place
        self.path.append((time, place))
        while time - self.path[0][0] > PATH_SECONDS:
            self.path.popleft()
        return now

    def window(self) -> Array:
        """Steps × `ROW`: each one's silhouette, then its size, path and flicker."""
        chips, features = zip(*self._rows, strict=True)
        return np.hstack([np.reshape(chips, (len(chips), -1)), features], dtype=np.float32)

    def path_measures(self) -> Array:
        """How long, fast and steady its last seconds were: more than a window can show."""
        times, places = (np.array(column) for column in zip(*self.path, strict=True))
        seconds, times, places = np.ptp(times), times - times.mean(), places - places.mean()
        velocity = times @ places / (times @ times + 1e-9)
        astray = places - velocity * times
        # Smoothing leaves out the jitter of the boxes.
        taps = max(min(round(0.25 * len(times) / (seconds + 1e-3)), len(times) // 2), 1)
        wander = np.convolve(astray, np.full(taps, 1 / taps), "valid").std()
        length, speed = max(self._width, self._height), abs(velocity)
        ratios = wander, wander / (4 + speed * seconds), speed / 10, speed / length, length / 12
        logs = [math.log(ratio + 1e-3) / 2 for ratio in ratios]
        return np.array([seconds / 2, velocity.imag / (speed + 2), *logs], np.float32)

    def _movement(self, velocity: complex) -> list[float]:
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
