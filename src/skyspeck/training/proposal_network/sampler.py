"""The proposal network's images: mosaics of tiles, each with a target or a likely false alarm.

A tile is little larger than what the network sees at once, so few pixels are spent on empty sky.
"""

from collections import deque
from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.core.sampling import log_uniform
from skyspeck.training.augmentation import any_weather, vary_camera
from skyspeck.training.proposal_network.network import STRIDE
from skyspeck.training.proposal_network.scenes import Crop, Scenes
from skyspeck.training.visible.mining import Place
from skyspeck.training.visible.pictures import Picture

TILE_PX, TILES_A_SIDE = 80, 3
SIDE_PX = TILE_PX * TILES_A_SIDE
TARGET_SHARE = 0.3
TARGET_LENGTHS_PX = 9, 58
PASTED_LENGTHS_PX = 9, 50
PASTE_SHARE = 0.4
"""This share of the tiles without a real target gets a pasted one."""
REPLAY_SHARE = 0.6
LEAST_ALARM, MOST_ALARMS = 0.2, 4000
KEPT_ALARMS = 0.85
"""This share of false alarms is kept, or an unlabelled target would be shown for ever."""
WEATHER_SHARE, WORST_WEATHER = 0.1, 0.6


class TileSampler:
    def __init__(self, pictures: Sequence[Picture], random: np.random.Generator) -> None:
        self._random, self._scenes = random, Scenes(pictures, random)
        self._alarms: deque[tuple[Place, float]] = deque(maxlen=MOST_ALARMS)
        self._shown: list[tuple[int, Array, int, Crop, int | None]] = []

    def batch(self, size: int) -> tuple[Array, Array]:
        """Images with a border of 1 px, and their boxes as centre and size, padded with zeros."""
        images, boxes, self._shown = [], [], []
        for image in range(size):
            mosaic, own = np.empty((SIDE_PX, SIDE_PX, 3), np.uint8), np.empty((0, 4))
            for top, left in product(range(0, SIDE_PX, TILE_PX), repeat=2):
                mosaic[top : top + TILE_PX, left : left + TILE_PX], tile, target = self._tile()
                inside = np.clip(tile.boxes_xyxy, 0, TILE_PX)
                size_wh = inside[:, 2:] - inside[:, :2]
                centre_xy = inside[:, :2] + size_wh / 2 + (left, top)
                # Of a target that the tile cuts in half, nothing is taught.
                whole = size_wh.prod(1) / (tile.boxes_xyxy[:, 2:] - tile.boxes_xyxy[:, :2]).prod(1)
                size_wh[whole < 0.6] *= -1
                self._shown.append((image, np.array([left, top]), len(own), tile, target))
                own = np.vstack([own, np.hstack([centre_xy, size_wh])[whole > 0]])
            mosaic = any_weather(self._random, WEATHER_SHARE, WORST_WEATHER)(mosaic)
            mosaic = vary_camera(mosaic, self._random)
            images.append(cv2.copyMakeBorder(mosaic, 1, 1, 1, 1, cv2.BORDER_REPLICATE))
            boxes.append(own)
        most = max(1, *map(len, boxes))
        padded = [np.vstack([own, np.zeros((most - len(own), 4))]) for own in boxes]
        return np.stack(images), np.stack(padded).astype(np.float32)

    def learn(self, found: Array, background: Array) -> None:
        """Takes in the last batch's score on each box, and its scores away from them."""
        cells = TILE_PX // STRIDE
        for image, corner_xy, first_box, tile, target in self._shown:
            if target is not None and len(tile.boxes_xyxy) == 1:
                self._scenes.miner.note_target(tile.picture, target, found[image, first_box])
            left, top = corner_xy // STRIDE
            _, score, _, cell_xy = cv2.minMaxLoc(
                background[image, top : top + cells, left : left + cells]
            )
            if score >= LEAST_ALARM and self._random.random() < KEPT_ALARMS:
                xy = (STRIDE * (np.array(cell_xy) + 0.5) - tile.shift_xy) / tile.scale_xy
                self._alarms.append((Place(tile.picture, xy), tile.scale_xy[1]))

    def _tile(self) -> tuple[Array, Crop, int | None]:
        """Its pixels, where it lies, and which of the picture's boxes it was cut round."""
        random, scenes = self._random, self._scenes
        if len(scenes.miner.missed) and random.random() < TARGET_SHARE:
            place, length = scenes.miner.target()
            shortest, longest = TARGET_LENGTHS_PX
            zoom = max(log_uniform(random, 0.55, 1.3), min(shortest / length, 1))
            if zoom * length > longest or (length > 2 * shortest and random.random() < 0.25):
                zoom = log_uniform(random, shortest, min(longest, length)) / length
            play_px = (TILE_PX - zoom * length) / 2 - 4
            return *scenes.crop(place, zoom, TILE_PX, play_px), scenes.target_at(place)

        if self._alarms and random.random() < REPLAY_SHARE:
            place, zoom = self._alarms.popleft()
            zoom = np.clip(zoom * log_uniform(random, 0.85, 1.18), 0.14, 1.4)
        else:
            place = scenes.miner.background(0)
            zoom = log_uniform(random, *((0.14, 0.6) if random.random() < 0.2 else (0.6, 1.3)))
        pixels, tile = scenes.crop(place, zoom, TILE_PX, TILE_PX / 4)
        if random.random() < PASTE_SHARE:
            length = log_uniform(random, *PASTED_LENGTHS_PX)
            if pasted := scenes.paste(pixels, length, tile.boxes_xyxy):
                tile = tile._replace(boxes_xyxy=np.vstack([tile.boxes_xyxy, pasted[0]]))
        return pixels, tile, None
