"""How a target has looked and moved of late: all that the classifier is shown."""

import math
from collections import deque

import numpy as np

from skyspeck.frames import Array
from skyspeck.tracking.silhouette import SIDE, Silhouette, lift

STEPS = 16
"""Half a second of 30 Hz video, which holds a gull's wing beat."""
SHORTEST_STEP_SECONDS = 1 / 40
SIZE_RATE = 0.15
FEATURES = 9
ROW = SIDE * SIDE + FEATURES


class Trace:
    def __init__(self) -> None:
        self.count = 0
        self.last: Silhouette | None = None
        self._rows: deque[tuple[Array, tuple[float, ...]]] = deque(maxlen=STEPS)
        self._time = -math.inf
        self._x = self._y = self._vx = self._vy = self._width = self._height = 0.0

    def add(
        self, pixels: Array, time: float, xywh: tuple[float, ...], scene_xy: tuple[float, float]
    ) -> None:
        """`xywh` is the box's centre and size; `scene_xy`, how far the scene has moved in all."""
        if (seconds := time - self._time) < SHORTEST_STEP_SECONDS:
            return
        # A box that followed each wing beat would hide it.
        rate = SIZE_RATE if self.last else 1
        self._width += rate * (xywh[2] - self._width)
        self._height += rate * (xywh[3] - self._height)
        now = self.look(pixels, xywh[0], xywh[1])
        x, y = now.x - scene_xy[0], now.y - scene_xy[1]
        if self.last:
            frames = 30 * seconds
            vx, vy = (x - self._x) / frames, (y - self._y) / frames
            turn = (vx - self._vx, vy - self._vy) if self._rows else (0, 0)
            features = (
                math.log(self._width / 12),
                math.log(self._height / 12),
                *(math.asinh(2 * value) for value in (vx, vy, *turn)),
                math.tanh(5 * math.log(now.peak / self.last.peak)),
                math.tanh(5 * math.log(now.mass / self.last.mass)),
                math.log(min(frames, 8)),
            )
            self._rows.append((now.chip, features))
            self._vx, self._vy, self.count = vx, vy, self.count + 1
        self.last, self._time, self._x, self._y = now, time, x, y

    def look(self, pixels: Array, x: float, y: float) -> Silhouette:
        """What is at this place, in a box of the target's size."""
        return lift(pixels, x, y, self._width, self._height)

    def window(self) -> Array:
        """Steps × `ROW`: each one's silhouette, then its size, movement and flicker."""
        chips, features = zip(*self._rows, strict=True)
        return np.hstack([np.reshape(chips, (len(chips), -1)), features], dtype=np.float32)
