"""Searches a whole picture: at its own scale for specks, and shrunk for what is large."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import count, product
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.runtime.threads import side_by_side
from skyspeck.visible.network import STRIDE, Boxes, Network, joined, nothing

TILE_SIDE = 768
"""Bounds the memory that a pass needs, and the cost of attention."""
SHRINK = 2.5
SMALLEST_SIDE = 144
"""Shrinking stops here, where a target that fills the picture is of a size seen in training."""
LONGEST_TARGET = 96
"""In a scale's own pixels. A longer box is left to the next scale. Tiles overlap by this much."""
SHORTEST_TARGET = 12
PAPER_SIDE = 640


class Tile(NamedTuple):
    shrinks: int
    """How often the picture is shrunk before this is cut from it."""
    xyxy: tuple[int, int, int, int]


@lru_cache
def tiles_of(size_wh: tuple[int, int]) -> tuple[Tile, ...]:
    """Those of every scale, finest first."""
    tiles: list[Tile] = []
    for shrinks in count():
        for (top, bottom), (left, right) in product(spans(size_wh[1]), spans(size_wh[0])):
            tiles.append(Tile(shrinks, (left, top, right, bottom)))
        if max(size_wh) <= SMALLEST_SIDE:
            break
        size_wh = _scaled(size_wh, 1 / SHRINK)
    return tuple(tiles)


def search(network: Network, picture: Array, tiles: Sequence[Tile]) -> Boxes:
    """The boxes in these tiles, in the picture's pixels and not yet merged."""
    scales = [picture]
    for _ in range(max((tile.shrinks for tile in tiles), default=0)):
        scales.append(_resized(scales[-1], 1 / SHRINK, cv2.INTER_AREA))

    def search_tile(tile: Tile) -> Boxes:
        left, top, right, bottom = tile.xyxy
        scaled = scales[tile.shrinks]
        height, width = scaled.shape[:2]
        boxes = network.run(scaled[top:bottom, left:right]).moved(np.array([left, top]))
        boxes = boxes.uncut(np.array(tile.xyxy), (width, height))
        length = (boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]).max(1)
        fits = (length <= LONGEST_TARGET) | (max(width, height) <= SMALLEST_SIDE)
        fits &= length >= SHORTEST_TARGET * (tile.shrinks > 0)
        return boxes.picked(fits).moved(
            np.zeros(2), np.divide(picture.shape[1::-1], (width, height))
        )

    at_once = min(network.passes_at_once, len(tiles))
    return joined([nothing(network), *side_by_side(search_tile, tiles, at_once)])


def search_as_published(network: Network, picture: Array) -> Boxes:
    """One pass, with the longer side at 640 px."""
    resized = _resized(picture, PAPER_SIDE / max(picture.shape[:2]), cv2.INTER_LINEAR)
    scale_xy = np.divide(picture.shape[1::-1], resized.shape[1::-1])
    return network.run(resized).moved(np.zeros(2), scale_xy)


def _resized(picture: Array, scale: float, method: int) -> Array:
    size_wh = _scaled((picture.shape[1], picture.shape[0]), scale)
    return cv2.resize(picture, size_wh, interpolation=method)


def _scaled(size_wh: tuple[int, int], scale: float) -> tuple[int, int]:
    return max(1, round(size_wh[0] * scale)), max(1, round(size_wh[1] * scale))


def spans(length: int) -> list[tuple[int, int]]:
    """The fewest equal tiles along one side in which any target lies whole at least once."""
    tiles = max(1, math.ceil((length - LONGEST_TARGET) / (TILE_SIDE - LONGEST_TARGET)))
    if tiles == 1:
        return [(0, length)]
    side = STRIDE * math.ceil((length + (tiles - 1) * LONGEST_TARGET) / tiles / STRIDE)
    starts = np.linspace(0, length - side, tiles).astype(int).tolist()
    return [(start, start + side) for start in starts]
