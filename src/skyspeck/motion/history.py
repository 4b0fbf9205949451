"""The newest frame and up to eight before it, laid over one another."""

from dataclasses import dataclass

import numpy as np

from skyspeck.core.frames import Array, CameraMotion
from skyspeck.motion import Pyramid, register
from skyspeck.motion.bands import band_pass

PAST_FRAMES = 8


@dataclass(frozen=True, slots=True, eq=False)
class Layer:
    """One remembered frame."""

    number: int
    pyramid: Pyramid
    scene_xy: Array
    """How far the scene has moved in the picture since the history began."""
    bands: Array
    """Centre-minus-surround contrast at each level, moved by under a pixel onto a common grid."""
    unit: float
    """The grey value of one count in the bands. At 16 bits they are read twice as fast."""


class History:
    """Keeps the last few frames and ever fewer older ones, so that slow targets show as well."""

    def __init__(self) -> None:
        self.layers: list[Layer] = []
        """Newest first."""

    def push(self, grey: Array) -> CameraMotion:
        pyramid = Pyramid.of(grey)
        motion = register(self.now.pyramid, pyramid) if self.layers else CameraMotion()
        if motion.cut:
            self.layers = []
        number, scene_xy = 0, np.zeros(2)
        if self.layers:
            number, scene_xy = self.now.number + 1, self.now.scene_xy + motion[:2]
        unit = max(pyramid.noise / 32, pyramid.span / 30_000)
        bands = band_pass(pyramid.levels, pyramid.layout, scene_xy, unit)
        past = self._worth_keeping(number)
        self.layers = [Layer(number, pyramid, scene_xy, bands, unit), *past[:PAST_FRAMES]]
        return motion

    def shorten(self, length: int) -> None:
        """Keep only what the next frame needs, if it is to have a past of this length."""
        self.layers = self._worth_keeping(self.now.number + 1)[:length]

    @property
    def now(self) -> Layer:
        return self.layers[0]

    def past(self, rank: int) -> Layer:
        """The layer so many places back, or the oldest while the history is short."""
        return self.layers[min(rank, len(self.layers) - 1)]

    def _worth_keeping(self, newest: int) -> list[Layer]:
        return [layer for layer in self.layers if layer.number % _step(newest - layer.number) == 0]


def _step(age: int) -> int:
    return 1 if age <= 4 else 4 if age <= 12 else 16
