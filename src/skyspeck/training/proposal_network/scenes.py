"""What both small colour networks learn from: squares of the pictures, and targets to paste."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.training.visible.cutouts import (
    Cutout,
    cut_out,
    drawn_multirotor,
    paste,
    scrap_of,
    tighten_loose_sets,
)
from skyspeck.training.visible.mining import Miner, Place
from skyspeck.training.visible.pictures import Picture
from skyspeck.visible.search import resized

SMALLEST_SCENE_PX = 200
"""A smaller picture is a close-up without surroundings, and gives only a cutout."""
SHORTEST_CUTOUT_PX = 20
DRAWN_PER_DRONE = 0.3
"""The pictures show few kinds of drone, so others are drawn."""
PASTE_TRIES = 3
SCRAP_PX = 56


class Crop(NamedTuple):
    """It shows a picture as crop = picture × scale + shift."""

    picture: int
    scale_xy: Array
    shift_xy: Array
    boxes_xyxy: Array
    """The picture's boxes, in the crop's own pixels."""


class Scenes:
    def __init__(self, pictures: Sequence[Picture], random: np.random.Generator) -> None:
        self._random = random
        pictures, _ = tighten_loose_sets(pictures)
        self._cutouts = [c for c in cut_out(pictures) if c.length >= SHORTEST_CUTOUT_PX]
        drones = sum(cutout.label == "drone" for cutout in self._cutouts)
        self._cutouts += [drawn_multirotor(random) for _ in range(int(DRAWN_PER_DRONE * drones))]
        self.pictures = [p for p in pictures if max(p.pixels().shape) >= SMALLEST_SCENE_PX]
        self.miner = Miner(self.pictures, random)

    def target_at(self, place: Place) -> int:
        """Which of the picture's boxes this is."""
        return int(np.abs(self.pictures[place.picture].boxes.centre_xy - place.xy).sum(1).argmin())

    def crop(self, place: Place, zoom: float, side: int, play_px: float) -> tuple[Array, Crop]:
        """Cuts a square up to `play_px` off the place, a little stretched, perhaps mirrored."""
        random, picture = self._random, self.pictures[place.picture]
        source = picture.pixels()
        stretch = np.exp(random.normal(0, 0.06) * np.array([1, -1]))
        span = np.maximum(side / (zoom * stretch), 1).round().astype(int)
        corner = (place.xy - span / 2 + random.uniform(-1, 1, 2) * play_px / zoom).astype(int)
        room = source.shape[1::-1] - span
        corner = corner.clip(np.minimum(room, 0), np.maximum(room, 0))
        (left, top), (right, bottom) = np.maximum(corner, 0), corner + span
        part = source[top:bottom, left:right]
        if room.min() < 0:
            before, after = np.maximum(-corner, 0), np.maximum(corner - room, 0)
            borders = before[1], after[1], before[0], after[0]
            part = cv2.copyMakeBorder(part, *borders, cv2.BORDER_REPLICATE)
        pixels = resized(part, (side, side))
        scale_xy, shift_xy = side / span, -corner * side / span
        if random.random() < 0.5:
            pixels, scale_xy[0], shift_xy[0] = cv2.flip(pixels, 1), -scale_xy[0], side - shift_xy[0]
        corners = np.sort(picture.boxes.xyxy.reshape(-1, 2, 2) * scale_xy + shift_xy, 1)
        return pixels, Crop(place.picture, scale_xy, shift_xy, corners.reshape(-1, 4))

    def paste(
        self, pixels: Array, length: float, avoid_xyxy: Array, *, scrap: bool = False
    ) -> tuple[Array, str] | None:
        """Draws any target, or a scrap of scenery. Gives its box and label, if it can be seen."""
        for _ in range(PASTE_TRIES if self._cutouts else 0):
            cutout = (
                self._scrap() if scrap else self._cutouts[self._random.integers(len(self._cutouts))]
            )
            scale = min(length / cutout.length, 1.3)
            if (xyxy := paste(pixels, cutout, scale, avoid_xyxy, self._random)) is not None:
                return xyxy, cutout.label
        return None

    def _scrap(self) -> Cutout:
        random = self._random
        patch, crop = self.crop(self.miner.background(0), random.uniform(0.5, 1.5), SCRAP_PX, 20)
        shows_target = (
            ((crop.boxes_xyxy * (1, 1, -1, -1)) < (SCRAP_PX, SCRAP_PX, 0, 0)).all(1).any()
        )
        # A blank scrap cannot be seen, so it is never pasted.
        return scrap_of(
            patch[: random.integers(SCRAP_PX // 3, SCRAP_PX + 1)] * (not shows_target), random
        )
