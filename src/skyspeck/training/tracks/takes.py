"""Labelled video as other cameras would have filmed it: smaller, slower, noisier or shaking."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, tee

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array, Frame
from skyspeck.core.settings import Sensor
from skyspeck.simulation.camera import through_h264
from skyspeck.training.sprites import log_uniform
from skyspeck.training.tracks.synthetic import SyntheticTarget

Labelled = tuple[Frame, Detections]

LARGEST_PIXELS, SHORTEST_SIDE = 400_000, 100


@dataclass(frozen=True, slots=True, kw_only=True)
class Take:
    """One way of filming. Left alone, it is the footage as it is."""

    sensor: Sensor
    seed: int = 0
    start: int = 0
    frames: int = 300
    every: int = 1
    scale_xy: tuple[float, float] = (1, 1)
    mirrored: bool = False
    shake_px: float = 0
    noise: float = 0
    """In 8-bit levels."""
    crf: int = 0
    """H.264's rate factor, or 0 for no compression."""
    synthetic: int = 0
    """How many synthetic targets are in the air at a time. Their `track` counts from 0."""
    other_share: float = 0
    """Of those, the share of birds, and as many of aircraft."""

    @classmethod
    def drawn(cls, rng: Generator, sensor: Sensor, length: int, frames: int) -> "Take":
        """A random one, of so many `frames` from footage of this `length`."""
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
        end = self.start + self.frames * self.every
        filmed = self._altered(islice(footage, self.start, end, self.every))
        if not self.crf:
            return filmed
        ahead, behind = tee(filmed)
        pictures = through_h264((frame.pixels for frame, _ in ahead), self.crf)
        pairs = zip(pictures, behind, strict=False)
        return ((replace(frame, pixels=pixels), truth) for pixels, (frame, truth) in pairs)

    def _altered(self, footage: Iterable[Labelled]) -> Iterator[Labelled]:
        rng, shift_xy, time = np.random.default_rng(self.seed), np.zeros(2), None
        flying: dict[int, SyntheticTarget] = {}
        launched = 0
        for frame, truth in footage:
            pixels, xyxy = self._resized(frame.pixels, truth.xyxy)
            size_wh, depth = (pixels.shape[1], pixels.shape[0]), pixels.dtype
            seconds, time = frame.time - (frame.time if time is None else time), frame.time
            flying = {n: target for n, target in flying.items() if target.fly(seconds, size_wh)}
            while len(flying) < self.synthetic:
                flying[launched] = SyntheticTarget(rng, pixels, other_share=self.other_share)
                launched += 1
            truth = Detections.of(xyxy, truth.score, truth.label)
            canvas: Array = pixels.astype(np.float32)
            for number, target in flying.items():
                target.draw(canvas)
                box = np.add.outer([-target.size / 2, target.size / 2], target.xy)
                truth += Detections.of(box, [1], target.label, number)
            if self.shake_px:
                shift_xy = 0.8 * shift_xy + rng.normal(0, self.shake_px, 2)
                shift = np.column_stack([np.eye(2), shift_xy])
                canvas = cv2.warpAffine(canvas, shift, size_wh, borderMode=cv2.BORDER_REFLECT)
                truth = replace(truth, xyxy=truth.xyxy + np.tile(shift_xy, 2))
            if self.noise:
                grain = rng.standard_normal(canvas.shape[:2], np.float32) * np.float32(self.noise)
                canvas += grain.reshape(grain.shape + (1,) * (canvas.ndim - 2))
            if depth.kind == "u":
                canvas = np.clip(canvas + 0.5, 0, np.iinfo(depth).max).astype(depth)
            yield replace(frame, pixels=canvas), truth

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
