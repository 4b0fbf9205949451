"""The searcher's images: mosaics of small tiles, each with a target or a likely false alarm.

A tile is little larger than what the network sees at once, so few pixels are spent on empty sky.
"""

from collections import deque
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.training.augmentation import any_weather, vary_camera
from skyspeck.training.searcher.network import STRIDE
from skyspeck.training.sprites import log_uniform
from skyspeck.training.visible.cutouts import cut_out, paste, tighten_loose_sets
from skyspeck.training.visible.mining import Miner, Place
from skyspeck.training.visible.pictures import Picture
from skyspeck.visible.search import resized

TILE_PX, TILES_A_SIDE = 80, 3
SIDE_PX = TILE_PX * TILES_A_SIDE
TARGET_SHARE = 0.3
TARGET_LENGTHS_PX = 9, 58
PASTED_LENGTHS_PX = 10, 44
PASTE_SHARE = 0.4
"""Of the tiles that are not at a target."""
REPLAY_SHARE = 0.6
LEAST_ALARM, MOST_ALARMS = 0.2, 4000
KEPT_ALARMS = 0.85
"""Some are forgotten, or a target that the labels overlook would be shown for ever."""
WEATHER_SHARE, WORST_WEATHER = 0.1, 0.6
SMALLEST_SCENE_PX = 200
"""A smaller picture is a close-up without surroundings, and gives only a cutout."""
SHORTEST_CUTOUT_PX = 20


class Tile(NamedTuple):
    """It shows a picture as tile = picture × scale + shift."""

    picture: int
    scale_xy: Array
    shift_xy: Array
    target: int | None
    """Which of the picture's boxes it was cut round."""
    boxes_xyxy: Array
    """In the tile's own pixels: the picture's, and then a pasted one."""


class TileSampler:
    def __init__(self, pictures: Sequence[Picture], random: np.random.Generator) -> None:
        self._random = random
        pictures, _ = tighten_loose_sets(pictures)
        self._cutouts = [c for c in cut_out(pictures) if c.length >= SHORTEST_CUTOUT_PX]
        self._pictures = [p for p in pictures if max(p.pixels().shape) >= SMALLEST_SCENE_PX]
        self._miner = Miner(self._pictures, random)
        self._alarms: deque[tuple[Place, float]] = deque(maxlen=MOST_ALARMS)
        self._shown: list[tuple[int, Array, int, Tile]] = []

    def batch(self, size: int) -> tuple[Array, Array]:
        """Images with a border of 1 px, and their boxes as centre and size, padded with zeros."""
        images, boxes, self._shown = [], [], []
        for image in range(size):
            mosaic, own = np.empty((SIDE_PX, SIDE_PX, 3), np.uint8), np.empty((0, 4))
            for top, left in product(range(0, SIDE_PX, TILE_PX), repeat=2):
                mosaic[top : top + TILE_PX, left : left + TILE_PX], tile = self._tile()
                inside = np.clip(tile.boxes_xyxy, 0, TILE_PX)
                size_wh = inside[:, 2:] - inside[:, :2]
                centre_xy = inside[:, :2] + size_wh / 2 + (left, top)
                # Of a target that the tile cuts in half, nothing is taught.
                whole = size_wh.prod(1) / (tile.boxes_xyxy[:, 2:] - tile.boxes_xyxy[:, :2]).prod(1)
                size_wh[whole < 0.6] *= -1
                self._shown.append((image, np.array([left, top]), len(own), tile))
                own = np.vstack([own, np.hstack([centre_xy, size_wh])[whole > 0]])
            mosaic = any_weather(self._random, WEATHER_SHARE, WORST_WEATHER)(mosaic)
            mosaic = vary_camera(mosaic, self._random)
            images.append(cv2.copyMakeBorder(mosaic, 1, 1, 1, 1, cv2.BORDER_REPLICATE))
            boxes.append(own)
        most = max(1, *map(len, boxes))
        padded = [np.vstack([own, np.zeros((most - len(own), 4))]) for own in boxes]
        return np.stack(images), np.stack(padded).astype(np.float32)

    def learn(self, found: Array, background: Array) -> None:
        """From the last batch's score on each box, and its scores away from them."""
        cells = TILE_PX // STRIDE
        for image, corner_xy, first_box, tile in self._shown:
            if tile.target is not None and len(tile.boxes_xyxy) == 1:
                self._miner.note_target(tile.picture, tile.target, found[image, first_box])
            left, top = corner_xy // STRIDE
            _, score, _, cell_xy = cv2.minMaxLoc(
                background[image, top : top + cells, left : left + cells]
            )
            if score >= LEAST_ALARM and self._random.random() < KEPT_ALARMS:
                xy = (STRIDE * (np.array(cell_xy) + 0.5) - tile.shift_xy) / tile.scale_xy
                self._alarms.append((Place(tile.picture, xy), tile.scale_xy[1]))

    def _tile(self) -> tuple[Array, Tile]:
        random = self._random
        if len(self._miner.missed) and random.random() < TARGET_SHARE:
            place, length = self._miner.target()
            shortest, longest = TARGET_LENGTHS_PX
            zoom = max(log_uniform(random, 0.55, 1.3), min(shortest / length, 1))
            if zoom * length > longest or (length > 2 * shortest and random.random() < 0.25):
                zoom = log_uniform(random, shortest, min(longest, length)) / length
            pixels, tile = self._crop(place, zoom, (TILE_PX - zoom * length) / 2 - 4)
            centres = self._pictures[place.picture].boxes.centre_xy
            return pixels, tile._replace(target=int(np.abs(centres - place.xy).sum(1).argmin()))

        if self._alarms and random.random() < REPLAY_SHARE:
            place, zoom = self._alarms.popleft()
            zoom = np.clip(zoom * log_uniform(random, 0.85, 1.18), 0.14, 1.4)
        else:
            place = self._miner.background(0)
            zoom = log_uniform(random, *((0.14, 0.6) if random.random() < 0.2 else (0.6, 1.3)))
        pixels, tile = self._crop(place, zoom, TILE_PX / 4)
        for _ in range(3 if self._cutouts and random.random() < PASTE_SHARE else 0):
            cutout = self._cutouts[random.integers(len(self._cutouts))]
            scale = min(log_uniform(random, *PASTED_LENGTHS_PX) / cutout.length, 1.3)
            if (xyxy := paste(pixels, cutout, scale, tile.boxes_xyxy, random)) is not None:
                return pixels, tile._replace(boxes_xyxy=np.vstack([tile.boxes_xyxy, xyxy]))
        return pixels, tile

    def _crop(self, place: Place, zoom: float, play_px: float) -> tuple[Array, Tile]:
        """With the place up to `play_px` from the tile's centre."""
        random, picture = self._random, self._pictures[place.picture]
        source = picture.pixels()
        stretch = np.exp(random.normal(0, 0.06) * np.array([1, -1]))
        span = np.maximum(TILE_PX / (zoom * stretch), 1).round().astype(int)
        corner = (place.xy - span / 2 + random.uniform(-1, 1, 2) * play_px / zoom).astype(int)
        room = source.shape[1::-1] - span
        corner = corner.clip(np.minimum(room, 0), np.maximum(room, 0))
        (left, top), (right, bottom) = np.maximum(corner, 0), corner + span
        crop = source[top:bottom, left:right]
        if room.min() < 0:
            before, after = np.maximum(-corner, 0), np.maximum(corner - room, 0)
            borders = before[1], after[1], before[0], after[0]
            crop = cv2.copyMakeBorder(crop, *borders, cv2.BORDER_REPLICATE)
        pixels = resized(crop, (TILE_PX, TILE_PX))
        scale_xy, shift_xy = TILE_PX / span, -corner * TILE_PX / span
        if random.random() < 0.5:
            pixels, scale_xy[0], shift_xy[0] = (
                cv2.flip(pixels, 1),
                -scale_xy[0],
                TILE_PX - shift_xy[0],
            )
        corners = np.sort(picture.boxes.xyxy.reshape(-1, 2, 2) * scale_xy + shift_xy, 1)
        return pixels, Tile(place.picture, scale_xy, shift_xy, None, corners.reshape(-1, 4))
