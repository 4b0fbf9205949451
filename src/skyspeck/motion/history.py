"""The newest frame and up to eight before it, laid over one another."""

from dataclasses import dataclass

import numpy as np

from skyspeck.core.frames import Array, CameraMotion
from skyspeck.motion import Pyramid, register
from skyspeck.motion.bands import band_pass

PAST_FRAMES = 8
STRIDES = 1, 2, 4
SEARCHED_PIXELS_A_SECOND, LONGEST_WAIT_SECONDS = 3e6, 0.21
"""Frames are searched whole at this rate of pixels, but never further apart than this wait."""
OPENING_FRAMES = 3
"""So many first frames are all searched whole, since the very first shows no movement."""


@dataclass(slots=True, eq=False)
class Layer:
    """One remembered frame."""

    number: int
    pyramid: Pyramid
    scene_xy: Array
    """How far the scene has moved in the picture since the history began."""
    _bands: Array | None = None

    @property
    def unit(self) -> float:
        """The grey value of one count in the bands. At 16 bits they are read twice as fast."""
        return max(self.pyramid.noise / 32, self.pyramid.span / 30_000)

    @property
    def bands(self) -> Array:
        """Centre-minus-surround contrast at each level, moved by under a pixel onto one grid."""
        if self._bands is None:
            pyramid = self.pyramid
            self._bands = band_pass(pyramid.levels, pyramid.layout, self.scene_xy, self.unit)
        return self._bands


class History:
    """Keeps the last few frames and ever fewer older ones, so that slow targets show as well."""

    def __init__(self) -> None:
        self.layers: list[Layer] = []
        """Newest first."""
        self._stride = self._spacing = 1

    def push(self, grey: Array, seconds: float = 0.0) -> CameraMotion:
        """Adds a frame, `seconds` after the one before. At 0, every frame is searched whole."""
        strides = [x for x in STRIDES if 0 < x * seconds <= LONGEST_WAIT_SECONDS] or [1]
        enough = (x for x in strides if grey.size <= x * seconds * SEARCHED_PIXELS_A_SECOND)
        self._stride, self._spacing = next(enough, strides[-1]), strides[-1]
        pyramid = Pyramid.of(grey)
        motion = register(self.now.pyramid, pyramid) if self.layers else CameraMotion()
        if motion.cut:
            self.layers = []
        number, scene_xy = 0, np.zeros(2)
        if self.layers:
            number, scene_xy = self.now.number + 1, self.now.scene_xy + motion[:2]
        past = self._worth_keeping(number)
        self.layers = [Layer(number, pyramid, scene_xy), *past[:PAST_FRAMES]]
        return motion

    def shorten(self, length: int) -> None:
        """Keep only what the next frame needs, if it is to have a past of this length."""
        self.layers = self._worth_keeping(self.now.number + 1)[:length]

    @property
    def now(self) -> Layer:
        return self.layers[0]

    @property
    def is_due(self) -> bool:
        """Whether it is the newest frame's turn to be searched whole."""
        return self.now.number % self._stride == 0 or self.now.number < OPENING_FRAMES

    @property
    def spaced(self) -> list[Layer]:
        """The newest layer, and past ones so far apart that a slow target has left its place."""
        spacing = self._spacing if self.now.number >= PAST_FRAMES else 1  # Too few to pass over.
        past = [layer for layer in self.layers[1:] if layer.number % spacing == 0]
        return [self.now, *(past or self.layers[-1:])]

    def past(self, rank: int) -> Layer:
        """The layer so many places back, or the oldest while the history is short."""
        return self.layers[min(rank, len(self.layers) - 1)]

    def _worth_keeping(self, newest: int) -> list[Layer]:
        return [layer for layer in self.layers if layer.number % _step(newest - layer.number) == 0]


def _step(age: int) -> int:
    return 1 if age <= 4 else 4 if age <= 12 else 16
