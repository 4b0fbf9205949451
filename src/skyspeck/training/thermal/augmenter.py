"""Excerpts of labelled footage as another camera might have filmed them, with synthetic targets.

There is little labelled thermal footage, and a network learns its scenes unless each showing
differs in scale, pace, camera movement, sharpness, noise, compression and weather.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.frames import Array, CameraMotion
from skyspeck.core.sampling import log_uniform
from skyspeck.datasets.sequences import LabelledSequence
from skyspeck.datasets.spots import Spot, measure_spot, vote_sign
from skyspeck.motion import Pyramid, register
from skyspeck.simulation.camera import Imager, through_h264
from skyspeck.simulation.sensor_faults import SensorFaults
from skyspeck.simulation.weather import through_jpeg
from skyspeck.training.augmentation import any_weather
from skyspeck.training.thermal.synthetic_targets import SyntheticTarget

EXCERPT_FRAMES = 75
MIN_FRAMES = 9
EPISODE_FRAMES = 36
VIEW_SIDE = 224
WEATHER_SHARE, WORST_WEATHER = 0.4, 0.7
H264_SHARE, CRFS = 0.2, (22, 38)
PACES = 1, 1, 1, 1, 1, 1, 2, 2, 3, 3, 6
"""One frame in so many is shown."""


@dataclass(frozen=True, slots=True, eq=False)
class Excerpt:
    frames: list[Array]
    spots: list[list[Spot]]
    """Everything that flies, whatever its class: telling them apart is the tracker's job."""


def load_excerpts(
    sequences: Iterable[LabelledSequence], byte_budget: int, rng: np.random.Generator
) -> list[Excerpt]:
    """Loads as many excerpts as fit the budget, drawn evenly from all of the footage."""
    kept: list[Excerpt] = []
    held = 0
    every = (excerpt for sequence in sequences for excerpt in _cut(sequence))
    for seen, excerpt in enumerate(every, 1):
        if held < byte_budget:
            kept.append(excerpt)
            held += sum(frame.nbytes for frame in excerpt.frames)
        elif (slot := rng.integers(seen)) < len(kept):
            kept[slot] = excerpt
    return kept


def _cut(sequence: LabelledSequence) -> Iterator[Excerpt]:
    labelled = sequence.frames(colour=False)
    while len(run := list(islice(labelled, EXCERPT_FRAMES))) >= MIN_FRAMES:
        pairs = [(frame.pixels.copy(), truth.xyxy) for frame, truth in run]
        if len({pixels.shape for pixels, _ in pairs}) == 1:
            sign = vote_sign(pairs)
            spots = [[measure_spot(pixels, box, sign) for box in boxes] for pixels, boxes in pairs]
            yield Excerpt([pixels for pixels, _ in pairs], spots)


def episode(excerpt: Excerpt, rng: Generator) -> Iterator[tuple[Array, list[Spot]]]:
    """Frames of 8 bits, each with everything in it that flies."""
    pictures, spots = zip(*_filmed(excerpt, rng), strict=True)
    if rng.random() < H264_SHARE:
        height, width = (side // 2 * 2 for side in pictures[0].shape)
        even = (picture[:height, :width] for picture in pictures)
        pictures = tuple(through_h264(even, int(rng.integers(*CRFS))))
    return zip(pictures, spots, strict=True)


def _filmed(excerpt: Excerpt, rng: Generator) -> Iterator[tuple[Array, list[Spot]]]:
    order = _play_order(len(excerpt.frames), rng)
    darkest, brightest = (0, 255) if excerpt.frames[0].dtype == np.uint8 else _range(excerpt)
    camera = _Camera(rng, excerpt.frames[0].shape, excerpt.spots[order[len(order) // 2]])
    imager, quality = _any_imager(rng), int(rng.integers(15, 95)) * (rng.random() < 0.25)
    weather = any_weather(rng, WEATHER_SHARE, WORST_WEATHER)
    targets: list[SyntheticTarget] = []
    before = None
    for index in order:
        scene = (excerpt.frames[index] - np.float32(darkest)) * (255 / (brightest - darkest))
        frame, spots = camera.film(scene.astype(np.float32), excerpt.spots[index])
        now = Pyramid.of(frame)
        if before is None:
            noise = max(0.7, now.noise, imager.noise)
            targets = [SyntheticTarget(rng, frame, noise) for _ in range(rng.integers(0, 7))]
            faults = SensorFaults(rng, camera.shape, noise)
        # The footage has camera movement of its own, which a hovering target must share.
        motion = register(before, now) if before else CameraMotion()
        before = now
        spots += [spot for target in targets if (spot := target.fly(frame, motion))]
        faults.spoil(frame)
        pixels = imager.expose(frame, np.dtype(np.uint8), rng)
        yield weather(through_jpeg(pixels, quality) if quality else pixels), spots


def _play_order(length: int, rng: Generator) -> list[int]:
    every = list(range(length))[:: rng.choice(PACES) * rng.choice([1, -1])]
    start = rng.integers(max(1, len(every) - EPISODE_FRAMES + 1))
    return every[start : start + EPISODE_FRAMES]


def _range(excerpt: Excerpt) -> tuple[float, float]:
    darkest, brightest = np.percentile(excerpt.frames[0], [0.1, 99.9]).tolist()
    return darkest, max(brightest, darkest + 1e-6)


class _Camera:
    """A window on the footage that zooms, pans, jerks, and sees the scene sway."""

    def __init__(self, rng: Generator, shape: tuple[int, ...], spots: list[Spot]) -> None:
        self._rng = rng
        self._zoom = 1.0 if rng.random() < 0.5 else log_uniform(rng, 0.7, 2.2)
        size_wh = np.array(shape[::-1])
        view_wh = np.minimum(VIEW_SIDE, size_wh * self._zoom).astype(int)
        self.shape = int(view_wh[1]), int(view_wh[0])
        self._room_xy = np.maximum(size_wh - view_wh / self._zoom, 0)
        self._corner_xy = rng.uniform(0, self._room_xy)
        if spots and rng.random() < 0.6:
            self._corner_xy = spots[0][:2] - rng.uniform(0.1, 0.9, 2) * view_wh / self._zoom
        self._moving = rng.random() < 0.5
        self._pan_xy = rng.normal(0, log_uniform(rng, 0.05, 2), 2)
        self._shake = log_uniform(rng, 0.03, 1.5)
        grid = np.meshgrid(*(np.arange(length) / self._zoom for length in view_wh))
        self._grid_xy = np.dstack(grid).astype(np.float32)
        self._sway = self._sway_field(view_wh) if rng.random() < 0.25 else None
        self._phase, self._tempo = rng.uniform(0, 7), rng.uniform(0.1, 0.7)

    def _sway_field(self, view_wh: Array) -> Array:
        cells = self._rng.integers(4, 20)
        coarse = self._rng.normal(0, self._rng.uniform(0.15, 0.8), (cells, cells, 2))
        return cv2.resize(coarse.astype(np.float32) / self._zoom, view_wh.tolist())

    def film(self, scene: Array, spots: list[Spot]) -> tuple[Array, list[Spot]]:
        if self._moving:
            self._corner_xy = self._corner_xy + self._rng.normal(self._pan_xy, self._shake)
        self._corner_xy = np.clip(self._corner_xy, 0, self._room_xy)
        # A still camera stays on whole pixels, which keeps the footage's own grain.
        corner_xy = self._corner_xy if self._moving else np.floor(self._corner_xy)
        grid_xy: Array = cv2.add(self._grid_xy, (*corner_xy, 0, 0))
        if self._sway is not None:
            self._phase += self._tempo
            grid_xy += self._sway * np.float32(np.sin(self._phase))
        view = cv2.remap(scene, grid_xy, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        left, top = corner_xy
        zoom = self._zoom
        return view, [
            Spot((x - left) * zoom, (y - top) * zoom, width * zoom, height * zoom, sign, certain)
            for x, y, width, height, sign, certain in spots
        ]


def _any_imager(rng: Generator) -> Imager:
    return Imager(
        noise=log_uniform(rng, 0.3, 8) * (rng.random() < 0.4),
        sharpening=log_uniform(rng, 0.4, 4) * (rng.random() < 0.3),
        halo_px=rng.uniform(1, 3),
        gain=log_uniform(rng, 0.6, 1.4),
        flicker=rng.uniform(0, 0.06) * (rng.random() < 0.3),
    )
