"""Labelled video as other cameras would have filmed it: smaller, slower, noisier or shaking."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.detections import LABELS, Detections, Result
from skyspeck.core.frames import Array, Frame
from skyspeck.core.geometry import Pose
from skyspeck.core.sampling import log_uniform
from skyspeck.core.settings import Sensor
from skyspeck.simulation.camera import Camera, Imager
from skyspeck.simulation.filming import Scene
from skyspeck.simulation.fliers import Flier, any_flier

Labelled = tuple[Frame, Detections]

LARGEST_PIXELS, SHORTEST_SIDE = 400_000, 100
POSE = Pose(heading=0, tilt=12, field_of_view=30)


@dataclass(frozen=True, slots=True, kw_only=True)
class Augmentation:
    """One way of filming. With the defaults, it leaves the footage as it is."""

    sensor: Sensor
    seed: int = 0
    start: int = 0
    frames: int = 300
    every: int = 1
    scale_xy: tuple[float, float] = (1, 1)
    mirrored: bool = False
    shake_px: float = 0
    noise: float = 0
    """The noise's standard deviation, in 8-bit levels."""
    crf: int = 0
    """H.264's rate factor, or 0 for no compression."""
    synthetic: int = 0
    """How many synthetic targets are in the air at a time. Their `track` counts from 1."""
    other_share: float = 0
    """This share of the synthetic targets are birds, and as many are aircraft."""

    @classmethod
    def drawn(cls, rng: Generator, sensor: Sensor, length: int, frames: int) -> "Augmentation":
        """Draws a random one, of so many `frames` from footage of this `length`."""
        every = int(rng.choice([1, 2, 3], p=[0.7, 0.12, 0.18]))
        scale = log_uniform(rng, 0.4, 0.8) if rng.random() < 0.5 else log_uniform(rng, 0.8, 1.25)
        scale = 2 if rng.random() < 0.1 else scale
        stretch = log_uniform(rng, 0.6, 1.4) if rng.random() < 0.2 else 1
        is_noisy = rng.random() < 0.35
        return cls(
            sensor=sensor,
            seed=int(rng.integers(1 << 31)),
            start=int(rng.integers(max(length - frames * every, 0) + 1)),
            frames=frames,
            every=every,
            scale_xy=(scale * stretch, scale),
            mirrored=rng.random() < 0.5,
            shake_px=rng.uniform(0.2, 1.5) * (rng.random() < 0.15),
            noise=rng.uniform(2, 7) if is_noisy else rng.uniform(0, 1.5),
            crf=int(rng.integers(26, 36) if is_noisy else rng.choice([0, 18, 23, 28])),
        )

    def film(self, footage: Iterable[Labelled]) -> Iterator[Labelled]:
        rng, end = np.random.default_rng(self.seed), self.start + self.frames * self.every
        painted = self._painted(islice(footage, self.start, end, self.every), rng)
        return Imager(shake=self.shake_px, noise=self.noise, crf=self.crf).record(painted, rng)

    def _painted(
        self, footage: Iterable[Labelled], rng: Generator
    ) -> Iterator[tuple[Array, Result]]:
        """Real drones come in few models and were filmed at few places.

        With simulated ones in every scene, neither the scene nor the camera gives the class away.
        """
        shares = 1 - 2 * self.other_share, self.other_share, self.other_share
        fliers: list[Flier] = []
        in_sight = 0
        for frame, truth in footage:
            pixels, xyxy = self._resized(frame.pixels, truth.xyxy)
            frame, levels = replace(frame, pixels=pixels), pixels.astype(np.float32)
            camera = Camera(POSE, frame.size_wh, visibility=math.inf)
            for label in rng.choice(LABELS[:3], max(self.synthetic - in_sight, 0), p=shares):
                fliers.append(
                    any_flier(label, camera, pixels, rng, frame.time, rng.uniform(2.5, 5))
                )
            flown = Scene(camera, fliers).paint(levels, frame.time)
            in_sight = len(flown)
            yield levels, Result(frame, Detections.of(xyxy, truth.score, truth.label) + flown)

    def _resized(self, pixels: Array, xyxy: Array) -> tuple[Array, Array]:
        size_wh = np.array(pixels.shape[1::-1])
        if self.scale_xy != (1, 1):
            wanted = size_wh * self.scale_xy
            wanted = wanted * min((LARGEST_PIXELS / wanted.prod()) ** 0.5, 1)
            wanted = (wanted * max(SHORTEST_SIDE / wanted.min(), 1) // 2 * 2).astype(int)
            pixels = cv2.resize(
                pixels, wanted.tolist(), interpolation=_method(wanted[1] / size_wh[1])
            )
            xyxy, size_wh = xyxy * np.tile(wanted / size_wh, 2), wanted
        if self.mirrored:
            pixels = pixels[:, ::-1]
            xyxy = xyxy[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (size_wh[0], 0, size_wh[0], 0)
        return np.ascontiguousarray(pixels), xyxy


def _method(scale: float) -> int:
    return cv2.INTER_AREA if scale < 0.8 else cv2.INTER_CUBIC
