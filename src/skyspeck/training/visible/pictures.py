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

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array
from skyspeck.datasets.data_set import open_data_set
from skyspeck.datasets.faults import Repairs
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
        first, repairs = len(pictures), Repairs()
        for pixels, boxes, path in _read(root):
            decoded_bytes += pixels.nbytes
            load: Callable[[], Array]
            if decoded_bytes <= DECODED_BYTES:
                load = partial(np.asarray, pixels)
            else:
                load = partial(read_image, path) if path else _compressed(pixels)
            weight = 1.0 if path else FRAME_WEIGHT
            inside = repairs.inside(boxes, (pixels.shape[1], pixels.shape[0]))
            pictures.append(Picture(load, inside, weight, str(root)))
        _summarise(root, pictures[first:], repairs)
    return pictures


def class_names(pictures: Sequence[Picture]) -> tuple[str, ...]:
    """In alphabetical order, after `drone`."""
    names = {str(name) for picture in pictures for name in picture.boxes.label}
    return tuple(sorted(names, key=lambda name: (name != "drone", name)))


def _read(root: Path) -> Iterator[tuple[Array, Detections, Path | None]]:
    data_set = open_data_set(root, "train")
    # The targets in a crowd have no boxes, and would be learnt as background.
    stills = [still for still in data_set.stills if not len(still.crowds)]
    if crowded := len(data_set.stills) - len(stills):
        message = "%s: left out for their iscrowd regions: %d of %d stills"
        log.warning(message, root, crowded, len(data_set.stills))
    for image in stills:
        yield *image.read(), image.path
    for sequence in data_set.sequences:
        for frame, boxes in sequence.frames(colour=True):
            if frame.index % FRAME_STEP == 0:
                yield frame.pixels, boxes, None


def _compressed(pixels: Array) -> Callable[[], Array]:
    stored = BytesIO()
    Image.fromarray(pixels).save(stored, "JPEG", quality=95)
    return lambda: np.asarray(Image.open(stored))


def _summarise(root: Path, pictures: Sequence[Picture], repairs: Repairs) -> None:
    classes = Counter(name for picture in pictures for name in picture.boxes.label)
    counts = ", ".join(f"{count} {name}" for name, count in classes.most_common()) or "no boxes"
    log.info("%s: %d pictures; %s", root, len(pictures), counts)
    if repairs:
        log.warning("%s: %s", root, repairs)
