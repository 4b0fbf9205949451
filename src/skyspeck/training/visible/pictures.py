"""The pictures to train on, read from stills and labelled video alike."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from skyspeck.datasets.sequences import find_labelled_sequences
from skyspeck.datasets.stills import find_labelled_images
from skyspeck.detections import Detections
from skyspeck.errors import InputError
from skyspeck.frames import Array
from skyspeck.sources import read_image

DECODED_BYTES = 4 * 2**30
"""Pictures beyond this much memory are decoded each time they are used."""
FRAME_STEP = 8
FRAME_WEIGHT = 0.25
"""Frames of one video are near copies, so few are taken, and each counts for less than a still."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, eq=False)
class Picture:
    pixels: Callable[[], Array]
    boxes: Detections
    weight: float = 1.0
    source: str = ""
    """The data set that it came from."""


def read_pictures(roots: Sequence[Path]) -> list[Picture]:
    """Every picture is decoded once here, so that a bad one stops the run at its start."""
    pictures: list[Picture] = []
    decoded_bytes = 0
    for root in roots:
        first, repairs = len(pictures), Counter[str]()
        for pixels, boxes, path in _read(root):
            decoded_bytes += pixels.nbytes
            load: Callable[[], Array]
            if decoded_bytes <= DECODED_BYTES:
                load = partial(np.asarray, pixels)
            else:
                load = partial(read_image, path) if path else _compressed(pixels)
            weight = 1.0 if path else FRAME_WEIGHT
            pictures.append(Picture(load, _inside(boxes, pixels, repairs), weight, str(root)))
        _summarise(root, pictures[first:], repairs)
    return pictures


def class_names(pictures: Sequence[Picture]) -> tuple[str, ...]:
    """In alphabetical order, after `drone`."""
    names = {str(name) for picture in pictures for name in picture.boxes.label}
    return tuple(sorted(names, key=lambda name: (name != "drone", name)))


def _read(root: Path) -> Iterator[tuple[Array, Detections, Path | None]]:
    for image in find_labelled_images(root):
        yield *image.read(), image.path
    for sequence in find_labelled_sequences(root):
        for frame, boxes in sequence.frames(colour=True):
            if frame.index % FRAME_STEP == 0:
                yield frame.pixels, boxes, None


def _compressed(pixels: Array) -> Callable[[], Array]:
    stored = BytesIO()
    Image.fromarray(pixels).save(stored, "JPEG", quality=95)
    return lambda: np.asarray(Image.open(stored))


def _inside(boxes: Detections, pixels: Array, repairs: Counter[str]) -> Detections:
    height, width = pixels.shape[:2]
    clipped = Detections.of(np.clip(boxes.xyxy, 0, (width, height) * 2), boxes.score, boxes.label)
    kept = clipped.size_wh.min(1) > 0
    repairs["clipped"] += int((np.abs(clipped.xyxy - boxes.xyxy) > 0.01).any(1)[kept].sum())
    repairs["dropped"] += int((~kept).sum())
    return clipped[kept]


def _summarise(root: Path, pictures: Sequence[Picture], repairs: Counter[str]) -> None:
    if not pictures:
        raise InputError(
            f"{root}: holds no labelled pictures: expected Pascal VOC, YOLO or COCO labels with "
            "their pictures, or videos with a CSV of the same name"
        )
    classes = Counter(name for picture in pictures for name in picture.boxes.label)
    counts = ", ".join(f"{count} {name}" for name, count in classes.most_common()) or "no boxes"
    log.info("%s: %d pictures; %s", root, len(pictures), counts)
    if repairs.total():
        message = "%s: %d boxes clipped to the picture, %d with no area dropped"
        log.warning(message, root, repairs["clipped"], repairs["dropped"])
