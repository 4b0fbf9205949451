"""Searches a whole picture: at its own scale for specks, and shrunk for what is large."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import count, product
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.core.tiling import spans
from skyspeck.runtime.threads import side_by_side
from skyspeck.visible.network import Boxes, Finder, Network, joined, nothing

TILE_SIDE = 768
"""Bounds the memory that a pass needs, and the cost of attention."""
SHRINK = 2.5
SMALLEST_SIDE = 144
"""Shrinking stops here, where a target that fills the picture is of a size seen in training."""
LONGEST_TARGET = 96
"""A box of more pixels is left to the next coarser scale. Tiles overlap by this much."""
SHORTEST_TARGET = 12
PAPER_SIDE = 640


class Tile(NamedTuple):
    shrinks: int
    """How often the picture is shrunk before this is cut from it."""
    xyxy: tuple[int, int, int, int]


@lru_cache
def tiles_of(size_wh: tuple[int, int]) -> tuple[Tile, ...]:
    """The tiles of every scale, finest first. The last is the whole picture, as a thumbnail."""
    tiles: list[Tile] = []
    for shrinks in count():
        across, down = (spans(side, TILE_SIDE, LONGEST_TARGET // 2) for side in size_wh)
        for (rows, _), (columns, _) in product(down, across):
            tiles.append(Tile(shrinks, (columns.start, rows.start, columns.stop, rows.stop)))
        if max(size_wh) <= SMALLEST_SIDE:
            break
        size_wh = _scaled(size_wh, 1 / SHRINK)
    return tuple(tiles)


def search(network: Finder, picture: Array, tiles: Sequence[Tile]) -> Boxes:
    """The boxes in these tiles, in the picture's pixels and not yet merged."""
    scales = [picture]
    for _ in range(max((tile.shrinks for tile in tiles), default=0)):
        scales.append(resized(scales[-1], _scaled(scales[-1].shape[1::-1], 1 / SHRINK)))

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
    size_wh = _scaled(picture.shape[1::-1], PAPER_SIDE / max(picture.shape[:2]))
    boxes = network.run(cv2.resize(picture, size_wh))
    return boxes.moved(np.zeros(2), np.divide(picture.shape[1::-1], size_wh))


def resized(picture: Array, size_wh: tuple[int, int]) -> Array:
    """Halves and then interpolates: nearly as smooth as `INTER_AREA`, and far quicker."""
    while picture.shape[1] >= 2 * size_wh[0] and picture.shape[0] >= 2 * size_wh[1]:
        picture = cv2.resize(picture, (picture.shape[1] // 2, picture.shape[0] // 2))
    return cv2.resize(picture, size_wh)


def _scaled(size_wh: Sequence[int], scale: float) -> tuple[int, int]:
    return max(1, round(size_wh[0] * scale)), max(1, round(size_wh[1] * scale))
