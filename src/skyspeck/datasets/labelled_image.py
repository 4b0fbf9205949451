"""A still with its true boxes, whatever layout it came in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from skyspeck.core.detections import NO_TRACK, Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.datasets.labels import normalise_class
from skyspeck.sources import read_image
from skyspeck.sources.images import open_image

TURNED_ON_ITS_SIDE = (5, 6, 7, 8)
ROUGH_SIDE = 128


def upright_size(path: Path) -> tuple[int, int]:
    with open_image(path) as image:
        # PNG's own method decodes the picture, in case the tag comes last. TIFF is upright already.
        turn = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
        on_its_side = turn in TURNED_ON_ITS_SIDE and image.format != "TIFF"
        return (image.height, image.width) if on_its_side else image.size


def rough_grey(path: Path) -> Array:
    """The picture in grey, read quickly: a JPEG is decoded at down to an eighth of its size."""
    with open_image(path) as image:
        image.draft("L", (ROUGH_SIDE, ROUGH_SIDE))
        upright = ImageOps.exif_transpose(image)
        return np.asarray(upright if upright.mode[0] in "IF" else upright.convert("L"))


class TrueBox(NamedTuple):
    xyxy: list[float]
    name: str
    track: int = NO_TRACK


def true_boxes(boxes: Sequence[TrueBox]) -> Detections:
    names = [normalise_class(box.name) for box in boxes]
    tracks = [box.track for box in boxes]
    return Detections.of([box.xyxy for box in boxes], [1] * len(boxes), names, tracks)


@dataclass(frozen=True, slots=True)
class LabelledImage:
    path: Path
    labels_path: Path
    boxes: Detections
    """The boxes as the label file has them, not yet clipped."""
    labelled_size_wh: tuple[float, float] | None = None
    """The picture's size, where the label file states it."""
    in_fractions: bool = False
    """The boxes are in fractions of the picture's sides, not in pixels."""
    scene: str = ""
    """A name that the pictures of one recording or place share, where the data set gives one."""
    coco_id: int | str | None = None
    layout: str = ""
    split: str = ""
    crowds: Detections = field(default_factory=Detections.of)
    """COCO's regions of many targets, in pixels. They are not among `boxes`."""

    def read(self) -> tuple[Array, Detections]:
        """The upright RGB picture, and its boxes in pixels."""
        pixels = read_image(self.path)
        return pixels, self.boxes_in((pixels.shape[1], pixels.shape[0]))

    def truth(self) -> Detections:
        """The boxes in pixels. Only the picture's header is read."""
        return self.boxes_in(upright_size(self.path))

    def boxes_in(self, size_wh: tuple[int, int]) -> Detections:
        stated = self.labelled_size_wh
        if stated and all(stated) and stated != size_wh:
            raise InputError(
                f"{self.labels_path}: labels a picture of {stated[0]:g}×{stated[1]:g}, but "
                f"{self.path} is {size_wh[0]}×{size_wh[1]} when upright: was it resized or turned?"
            )
        scale = size_wh * 2 if self.in_fractions else 1
        return Detections.of(self.boxes.xyxy * scale, self.boxes.score, self.boxes.label)
