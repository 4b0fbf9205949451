"""The default recipe's images: mosaics of small crops near native scale.

Small crops put many targets and hard backgrounds into few pixels. Sewn together, they also teach
the layers that see the whole input not to count on what lies far away, so that the network acts on
a whole frame as it did in training.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array
from skyspeck.core.sampling import log_uniform
from skyspeck.training.augmentation import any_weather, vary_camera
from skyspeck.training.visible.cutouts import cut_out, paste, tighten_loose_sets
from skyspeck.training.visible.mining import CELL_PX, Miner, Place
from skyspeck.training.visible.pictures import Batch, Picture, clipped, moved

SIDE_PX = 256
TILES_A_SIDE = {1: 0.1, 2: 0.4, 3: 0.5}
SCALES = 0.5, 1.25
SHORTEST_TARGET_PX = 11
"""No target is shrunk below this."""
DISTANT_SCALES, DISTANT_SHARE = (0.12, 0.5), 0.2
"""Backgrounds are also shown as the detector sees them when it looks for large targets."""
TARGET_SHARE = 0.4
ALARM_SHARE = 0.55
"""This share of the tiles without a real target is cut round a false alarm."""
PASTES_A_TILE = 0.42
LEAST_VISIBLE_SHARE = 0.45
WEATHER_SHARE, WORST_WEATHER = 0.35, 0.8
NOT_REAL = -1


class TilePlacement(NamedTuple):
    """How a tile shows a picture: tile = picture × scale + shift."""

    picture: int
    scale_xy: Array
    shift_xy: Array


class Tile(NamedTuple):
    image: int
    window_xyxy: Array
    view: TilePlacement
    boxes: Detections
    """The picture's boxes, in the tile's own pixels."""
    box_numbers: list[int]
    """Which of the picture's boxes each one is, or `NOT_REAL` for a pasted one."""


class CropMosaicSampler:
    def __init__(self, pictures: Sequence[Picture], random: np.random.Generator) -> None:
        self.random = random
        self.pictures, loose_sets = tighten_loose_sets(pictures)
        self.cutouts = cut_out(p for p in self.pictures if p.source not in loose_sets)
        self.miner = Miner(self.pictures, random)
        self.tiles: list[Tile] = []

    def batch(self, size: int, progress: float) -> Batch:
        images = np.empty((size, SIDE_PX, SIDE_PX, 3), np.uint8)
        boxes = [Detections.of()] * size
        self.tiles = []
        for image in range(size):
            for window in self._windows():
                left, top, right, bottom = window
                images[image, top:bottom, left:right], tile = self._tile(image, window)
                boxes[image] += moved(tile.boxes, np.ones(2), window[:2])
                self.tiles.append(tile)
            images[image] = any_weather(self.random, WEATHER_SHARE, WORST_WEATHER)(images[image])
        return Batch(images, boxes)

    def learn(self, heat: Array, found: Array) -> None:
        scores = iter(found)
        for tile in self.tiles:
            for box, score in zip(tile.box_numbers, scores, strict=False):
                if box != NOT_REAL:
                    self.miner.note_target(tile.view.picture, box, score)
            self._note_false_alarm(tile, heat[tile.image])

    def state(self) -> dict[str, Array]:
        return self.miner.state()

    def restore(self, state: dict[str, Array]) -> None:
        self.miner.restore(state)

    def _windows(self) -> Iterator[Array]:
        count = self.random.choice(list(TILES_A_SIDE), p=list(TILES_A_SIDE.values()))
        for top, bottom in pairwise(self._seams(count)):
            for left, right in pairwise(self._seams(count)):
                yield np.array([left, top, right, bottom])

    def _seams(self, count: int) -> list[int]:
        inner = (np.arange(1, count) + self.random.uniform(-0.17, 0.17, count - 1)) / count
        return [0, *(inner * SIDE_PX).astype(int), SIDE_PX]

    def _tile(self, image: int, window: Array) -> tuple[Array, Tile]:
        size_wh = window[2:] - window[:2]
        whole = size_wh.min() == SIDE_PX
        at_target = len(self.miner.missed) > 0 and self.random.random() < TARGET_SHARE + 0.4 * whole
        if at_target:
            place, length = self.miner.target(large=whole)
            scale = self._scale(length, size_wh.min())
            pixels, view = self._crop(place, length, scale, size_wh, upside_down=False)
        else:
            place = self.miner.background(ALARM_SHARE)
            scale = log_uniform(self.random, *SCALES)
            if self.random.random() < DISTANT_SHARE:
                widest = size_wh.max() / min(self.pictures[place.picture].pixels().shape[:2])
                scale = min(max(log_uniform(self.random, *DISTANT_SCALES), widest), scale)
            pixels, view = self._crop(place, CELL_PX, scale, size_wh, self.random.random() < 0.15)

        every_box = self._real_boxes(view)
        boxes, kept = clipped(every_box, np.array([0, 0, *size_wh]), LEAST_VISIBLE_SHARE)
        numbers = np.flatnonzero(kept).tolist()
        if view.scale_xy[1] ** 2 < SCALES[0] ** 2 and (boxes.size_wh.max(1) < 8).any():
            return self._tile(image, window)  # A target was shrunk past recognition.
        pastes = PASTES_A_TILE * size_wh.prod() ** 0.5 / 100 * (0.3 if at_target else 1)
        for _ in range(int(pastes + self.random.random()) if self.cutouts else 0):
            pasted = self._paste(pixels, np.concatenate([every_box.xyxy, boxes.xyxy]))
            boxes, numbers = boxes + pasted, numbers + [NOT_REAL] * len(pasted)
        return vary_camera(pixels, self.random), Tile(image, window, view, boxes, numbers)

    def _scale(self, length: float, room: float) -> float:
        shortest = min(SHORTEST_TARGET_PX / length, self.random.uniform(0.9, SCALES[1]))
        scale = max(log_uniform(self.random, *SCALES), shortest)
        return min(scale, room * self.random.uniform(0.55, 0.9) / length)

    def _crop(
        self, place: Place, length: float, scale: float, size_wh: Array, upside_down: bool
    ) -> tuple[Array, TilePlacement]:
        """A tile that holds `length` pixels round the place, anywhere within it."""
        source = self.pictures[place.picture].pixels()
        source_wh = np.array(source.shape[1::-1])
        stretch = np.exp(self.random.normal(0, 0.05) * np.array([1, -1]))
        span = np.maximum(size_wh / (scale * stretch), 1).round().astype(int)
        play = np.maximum(span - length - 8 / scale, 0) / 2
        corner = (place.xy - span / 2 + self.random.uniform(-play, play)).astype(int)
        corner = corner.clip(np.minimum(source_wh - span, 0), np.maximum(source_wh - span, 0))

        (left, top), (right, bottom) = np.maximum(corner, 0), corner + span
        before, after = np.maximum(-corner, 0), np.maximum(corner + span - source_wh, 0)
        borders = before[1], after[1], before[0], after[0]
        crop = cv2.copyMakeBorder(source[top:bottom, left:right], *borders, cv2.BORDER_REPLICATE)
        smooth = scale < 0.45 or (scale < 1 and self.random.random() < 0.6)
        method = cv2.INTER_AREA if smooth else cv2.INTER_LINEAR
        pixels = cv2.resize(crop, size_wh.tolist(), interpolation=method)

        direction = np.where([self.random.random() < 0.5, upside_down], -1, 1)
        scale_xy = direction * size_wh / span
        view = TilePlacement(place.picture, scale_xy, size_wh * (direction < 0) - corner * scale_xy)
        return pixels[:: direction[1], :: direction[0]].copy(), view

    def _paste(self, pixels: Array, avoid_xyxy: Array) -> Detections:
        for _ in range(3):
            cutout = self.cutouts[self.random.integers(len(self.cutouts))]
            scale = self._scale(cutout.length, 0.7 * min(pixels.shape[:2]))
            if (xyxy := paste(pixels, cutout, scale, avoid_xyxy, self.random)) is not None:
                return Detections.of(xyxy, [1], cutout.label)
        return Detections.of()

    def _real_boxes(self, view: TilePlacement) -> Detections:
        return moved(self.pictures[view.picture].boxes, view.scale_xy, view.shift_xy)

    def _note_false_alarm(self, tile: Tile, heat: Array) -> None:
        stride = SIDE_PX // len(heat)
        left, top, right, bottom = tile.window_xyxy // stride
        scores = heat[top:bottom, left:right].copy()
        for xyxy in (*tile.boxes.xyxy, *self._real_boxes(tile.view).xyxy):
            x0, y0, x1, y1 = np.maximum(xyxy / stride + (-3, -3, 5, 5), 0).astype(int)
            scores[y0:y1, x0:x1] = 0
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        xy = (np.array([column, row]) * stride - tile.view.shift_xy) / tile.view.scale_xy
        self.miner.note_alarm(Place(tile.view.picture, xy), float(scores.max()))
