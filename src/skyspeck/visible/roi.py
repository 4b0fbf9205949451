"""Looks at a few places of a frame in one pass, by sewing their surroundings together."""

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.visible.network import Boxes, Network, joined, nothing

SIDE = 96
LONGEST_TARGET = 48
"""The surroundings of a longer target are shrunk to fit."""
MARGIN = 12
WINDOWS_A_PASS = 12


def windows_round(places_xyxy: Array, size_wh: tuple[int, int]) -> Array:
    """Squares in the frame, as few as hold every place with some room to spare."""
    windows = np.empty((0, 4), int)
    for place in places_xyxy:
        spacious = np.clip(place + np.array([-1, -1, 1, 1]) * MARGIN, 0, size_wh * 2)
        if ((windows[:, :2] <= spacious[:2]) & (windows[:, 2:] >= spacious[2:])).all(1).any():
            continue
        side = round(SIDE * max(1, (place[2:] - place[:2]).max() / LONGEST_TARGET))
        corner = np.minimum((place[:2] + place[2:] - side) // 2, np.subtract(size_wh, side))
        corner = np.maximum(corner, 0).astype(int)
        windows = np.vstack([windows, [*corner, *(corner + side)]])
    return windows


def run_on_rois(network: Network, picture: Array, windows_xyxy: Array) -> Boxes:
    """The boxes in these windows, in the picture's pixels and not yet merged."""
    found = [nothing(network)]
    for first in range(0, len(windows_xyxy), WINDOWS_A_PASS):
        windows = windows_xyxy[first : first + WINDOWS_A_PASS]
        boxes = network.run(np.hstack([view(picture, window) for window in windows]))
        place = (boxes.xyxy[:, 0] + boxes.xyxy[:, 2]) // (2 * SIDE)
        for number, window in enumerate(windows):
            scale = (window[2] - window[0]) / SIDE
            corner_xy = window[:2] - (number * SIDE * scale, 0)
            own = boxes.picked(place == number).moved(corner_xy, scale)
            found.append(own.uncut(window, (picture.shape[1], picture.shape[0])))
    return joined(found)


def view(picture: Array, window: Array) -> Array:
    """A square window of the picture, at `SIDE` px."""
    left, top, right, bottom = window.tolist()
    below, beside = max(bottom - picture.shape[0], 0), max(right - picture.shape[1], 0)
    crop = picture[top:bottom, left:right]
    square = cv2.copyMakeBorder(crop, 0, below, 0, beside, cv2.BORDER_REPLICATE)
    method = cv2.INTER_AREA if right - left > SIDE else cv2.INTER_LINEAR
    return cv2.resize(square, (SIDE, SIDE), interpolation=method)
