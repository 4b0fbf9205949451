"""Searches a whole picture: at its own scale for specks, and shrunk for what is large."""

import math
from itertools import product

import cv2
import numpy as np

from skyspeck.frames import Array
from skyspeck.visible.network import STRIDE, Boxes, Network, joined

TILE_SIDE = 768
"""Bounds the memory that a pass needs, and the cost of attention."""
SHRINK = 2.5
SMALLEST_SIDE = 144
"""Shrinking stops here, where a target that fills the picture is of a size seen in training."""
LONGEST_TARGET = 96
"""In a scale's own pixels. A longer box is left to the next scale. Tiles overlap by this much."""
SHORTEST_TARGET = 12
PAPER_SIDE = 640


def search(network: Network, picture: Array) -> Boxes:
    """Boxes from every scale, not yet merged."""
    size_wh = np.array(picture.shape[1::-1])
    found: list[Boxes] = []
    while True:
        last = max(picture.shape[:2]) <= SMALLEST_SIDE
        boxes = _in_tiles(network, picture)
        length = (boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]).max(1)
        fits = (last | (length <= LONGEST_TARGET)) & (length >= SHORTEST_TARGET * bool(found))
        found.append(boxes.picked(fits).moved(np.zeros(2), size_wh / picture.shape[1::-1]))
        if last:
            return joined(found)
        picture = _resized(picture, max(picture.shape[:2]) / SHRINK, cv2.INTER_AREA)


def search_as_published(network: Network, picture: Array) -> Boxes:
    """One pass, with the longer side at 640 px."""
    resized = _resized(picture, PAPER_SIDE, cv2.INTER_LINEAR)
    scale_xy = np.divide(picture.shape[1::-1], resized.shape[1::-1])
    return network.run(resized).moved(np.zeros(2), scale_xy)


def _resized(picture: Array, longer_side: float, method: int) -> Array:
    scale = longer_side / max(picture.shape[:2])
    size_wh = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
    return cv2.resize(picture, size_wh, interpolation=method)


def _in_tiles(network: Network, picture: Array) -> Boxes:
    height, width = picture.shape[:2]
    found = []
    for (top, bottom), (left, right) in product(spans(height), spans(width)):
        boxes = network.run(picture[top:bottom, left:right]).moved(np.array([left, top]))
        found.append(boxes.uncut(np.array([left, top, right, bottom]), (width, height)))
    return joined(found)


def spans(length: int) -> list[tuple[int, int]]:
    """The fewest equal tiles along one side in which any target lies whole at least once."""
    count = max(1, math.ceil((length - LONGEST_TARGET) / (TILE_SIDE - LONGEST_TARGET)))
    if count == 1:
        return [(0, length)]
    side = STRIDE * math.ceil((length + (count - 1) * LONGEST_TARGET) / count / STRIDE)
    starts = np.linspace(0, length - side, count).astype(int).tolist()
    return [(start, start + side) for start in starts]
