"""Where in the pictures the network still has something to learn."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.training.visible.pictures import Picture

CELL_PX = 48
EASY_TARGET = 0.2
"""How often a target that is always found is shown, beside one that is always missed."""
LEAST_ALARM = 0.06
MOST_ALARM = 0.5
"""The cap keeps a target that the labels overlook from being shown over and over."""
FADING = 0.55
ALARMS_FOR_FULL_SHARE = 30.0


class Place(NamedTuple):
    picture: int
    xy: Array


class Miner:
    """Draws targets by how often they are missed, and backgrounds by their false alarms."""

    def __init__(self, pictures: Sequence[Picture], random: np.random.Generator) -> None:
        self.random = random
        counts = [len(picture.boxes) for picture in pictures]
        self.first_target = np.cumsum([0, *counts])
        self.target_picture = np.repeat(np.arange(len(pictures)), counts)
        self.target_weight = np.repeat([picture.weight for picture in pictures], counts)
        self.target_xy = np.concatenate([picture.boxes.centre_xy for picture in pictures])
        self.target_length = np.concatenate([p.boxes.size_wh.max(1) for p in pictures])
        self.missed = np.ones(sum(counts))

        self.picture_weight = [picture.weight for picture in pictures]
        textures = [_texture(picture.pixels()) * picture.weight for picture in pictures]
        self.grid_shapes = [texture.shape for texture in textures]
        self.first_cell = np.cumsum([0, *(texture.size for texture in textures)])
        self.summed_texture = np.concatenate(textures, axis=None, dtype=np.float64).cumsum()
        self.alarms: dict[int, float] = {}

    def target(self, *, large: bool = False) -> tuple[Place, float]:
        """A target's centre and length."""
        weights = self.target_weight * (EASY_TARGET + self.missed**2)
        if large:
            weights = weights * np.minimum(self.target_length, 150) ** 2
        chosen = self._draw(weights.cumsum())
        place = Place(int(self.target_picture[chosen]), self.target_xy[chosen])
        return place, float(self.target_length[chosen])

    def background(self, alarm_share: float) -> Place:
        """A remembered false alarm, or any place, the more likely the more cluttered."""
        weights = np.fromiter(self.alarms.values(), float)
        if self.random.random() < alarm_share * min(weights.sum() / ALARMS_FOR_FULL_SHARE, 1):
            cell = list(self.alarms)[self._draw(weights.cumsum())]
            self.alarms[cell] *= FADING
            if self.alarms[cell] < LEAST_ALARM / 3:
                del self.alarms[cell]
        else:
            cell = self._draw(self.summed_texture)
        picture = int(np.searchsorted(self.first_cell, cell, "right")) - 1
        row, column = divmod(cell - self.first_cell[picture], self.grid_shapes[picture][1])
        return Place(picture, (np.array([column, row]) + 0.5) * CELL_PX)

    def note_target(self, picture: int, box: int, score: float) -> None:
        target = self.first_target[picture] + box
        self.missed[target] += 0.4 * (1 - score - self.missed[target])

    def note_alarm(self, place: Place, score: float) -> None:
        rows, columns = self.grid_shapes[place.picture]
        column, row = (place.xy // CELL_PX).astype(int)
        if score >= LEAST_ALARM and 0 <= row < rows and 0 <= column < columns:
            cell = int(self.first_cell[place.picture] + row * columns + column)
            weight = min(score, MOST_ALARM) * self.picture_weight[place.picture] ** 0.5
            self.alarms[cell] = max(self.alarms.get(cell, 0), weight)

    def state(self) -> dict[str, Array]:
        return {"missed": self.missed, "alarms": np.array(list(self.alarms.items()), float)}

    def restore(self, state: dict[str, Array]) -> None:
        self.missed = state["missed"].copy()
        self.alarms = {int(cell): float(weight) for cell, weight in state["alarms"]}

    def _draw(self, summed_weights: Array) -> int:
        return int(np.searchsorted(summed_weights, self.random.random() * summed_weights[-1]))


def _texture(pixels: Array) -> Array:
    """How busy each cell is. Even empty sky gets a little."""
    grey = cv2.pyrDown(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    edges = np.abs(cv2.Laplacian(grey, cv2.CV_32F))
    cells_wh = [-(-side // CELL_PX) for side in pixels.shape[1::-1]]
    return np.minimum(cv2.resize(edges, cells_wh, interpolation=cv2.INTER_AREA), 12) + 0.3
