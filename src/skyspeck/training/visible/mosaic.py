"""The paper's images: 640 px, mosaics of four, scale, shift, HSV and flip."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array
from skyspeck.training.augmentation import jitter_hsv
from skyspeck.training.visible.pictures import Batch, Picture, clipped, moved

SIDE_PX = 640
GREY = 114
SCALE = 0.5
SHIFT = 0.1
MOSAIC_UNTIL = 190 / 200
LEAST_VISIBLE_SHARE = 0.1


class MosaicSampler:
    """Goes through the pictures in a new order each epoch.

    The paper shrinks each picture to 640 px. Here all of a data set shrink by the factor that its
    largest needs, which is the same for whole frames and keeps crops to their frames' scale.
    """

    def __init__(self, pictures: Sequence[Picture], random: np.random.Generator) -> None:
        self.pictures, self.random = pictures, random
        self.longest_side: dict[str, int] = {}
        for picture in pictures:
            known = self.longest_side.get(picture.source, 0)
            self.longest_side[picture.source] = max(known, *picture.pixels().shape[:2])
        self.order = self._epochs()

    def batch(self, size: int, progress: float) -> Batch:
        examples = [self._example(mosaic=progress < MOSAIC_UNTIL) for _ in range(size)]
        return Batch(np.stack([image for image, _ in examples]), [boxes for _, boxes in examples])

    def learn(self, heat: Array, found: Array) -> None:
        """The paper mines nothing."""

    def state(self) -> dict[str, Array]:
        return {}

    def restore(self, state: dict[str, Array]) -> None:
        """There is nothing to restore."""

    def _epochs(self) -> Iterator[int]:
        while True:
            yield from self.random.permutation(len(self.pictures)).tolist()

    def _example(self, mosaic: bool) -> tuple[Array, Detections]:
        canvas = np.full((2 * SIDE_PX, 2 * SIDE_PX, 3), GREY, np.uint8)
        if mosaic:
            meeting = self.random.integers(SIDE_PX // 2, 3 * SIDE_PX // 2, 2)
            others = self.random.integers(len(self.pictures), size=3).tolist()
            anchors = (1, 1), (0, 1), (1, 0), (0, 0)
            numbers = self.random.permutation([next(self.order), *others])
            parts = zip(numbers, anchors, strict=True)
            boxes = sum((self._lay(canvas, n, meeting, at) for n, at in parts), Detections.of())
        else:
            boxes = self._lay(canvas, next(self.order), np.full(2, SIDE_PX), (0.5, 0.5))

        scale_xy = self.random.uniform(1 - SCALE, 1 + SCALE) * np.ones(2)
        scale_xy[0] *= self.random.choice([-1, 1])
        shift_xy = SIDE_PX * (0.5 + self.random.uniform(-SHIFT, SHIFT, 2) - scale_xy)
        # OpenCV counts from pixel centres, boxes from pixel corners.
        matrix = np.column_stack([np.diag(scale_xy), shift_xy + (scale_xy - 1) / 2])
        image = cv2.warpAffine(canvas, matrix, (SIDE_PX, SIDE_PX), borderValue=(GREY,) * 3)
        window = np.array([0, 0, SIDE_PX, SIDE_PX])
        boxes, _ = clipped(moved(boxes, scale_xy, shift_xy), window, LEAST_VISIBLE_SHARE)
        return jitter_hsv(image, self.random), boxes

    def _lay(
        self, canvas: Array, number: int, at_xy: Array, anchor: tuple[float, float]
    ) -> Detections:
        """Draw a picture so that its `anchor`, in fractions of its sides, lies at a point."""
        picture = self.pictures[number]
        pixels = picture.pixels()
        source_wh = np.array(pixels.shape[1::-1])
        size_wh = np.maximum(source_wh * SIDE_PX // self.longest_side[picture.source], 1)
        shrunk = cv2.resize(pixels, size_wh.tolist(), interpolation=cv2.INTER_AREA)
        corner = (at_xy - size_wh * anchor).astype(int)
        window = np.concatenate([corner, corner + size_wh]).clip(0, len(canvas))
        left, top, right, bottom = window
        x0, y0, x1, y1 = window - np.tile(corner, 2)
        canvas[top:bottom, left:right] = shrunk[y0:y1, x0:x1]
        boxes = moved(picture.boxes, size_wh / source_wh, corner)
        return clipped(boxes, window, LEAST_VISIBLE_SHARE)[0]
