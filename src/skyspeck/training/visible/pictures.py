"""The pictures to train on, read from stills and labelled video alike, and batches of them."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from skyspeck.core.boxes import area
from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array
from skyspeck.datasets.data_set import DataSet, open_data_set
from skyspeck.datasets.labels import Repairs
from skyspeck.sources import read_image
from skyspeck.training.visible.head import Targets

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


def read_pictures(data: Sequence[DataSet | Path]) -> list[Picture]:
    """Every picture is decoded once here, so that a bad one stops the run at its start."""
    pictures: list[Picture] = []
    decoded_bytes = 0
    for one in data:
        data_set = one if isinstance(one, DataSet) else open_data_set(one, "train")
        root, first, repairs = data_set.path, len(pictures), Repairs()
        for pixels, boxes, path in _read(data_set):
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
    """Lists `drone` first, and the other classes in alphabetical order."""
    names = {str(name) for picture in pictures for name in picture.boxes.label}
    return tuple(sorted(names, key=lambda name: (name != "drone", name)))


def _read(data_set: DataSet) -> Iterator[tuple[Array, Detections, Path | None]]:
    # The targets in a crowd have no boxes, and would be learnt as background.
    stills = [still for still in data_set.stills if not len(still.crowds)]
    if crowded := len(data_set.stills) - len(stills):
        message = "%s: left out for their iscrowd regions: %d of %d stills"
        log.warning(message, data_set.path, crowded, len(data_set.stills))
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


class Batch(NamedTuple):
    images: Array
    """Images × height × width × RGB."""
    boxes: Sequence[Detections]

    def tensors(self, classes: Sequence[str], device: torch.device) -> tuple[Tensor, Targets]:
        image = [number for number, boxes in enumerate(self.boxes) for _ in range(len(boxes))]
        category = [classes.index(label) for boxes in self.boxes for label in boxes.label]
        targets = Targets(
            torch.tensor(image, dtype=torch.long, device=device),
            torch.from_numpy(np.concatenate([boxes.xyxy for boxes in self.boxes])).to(device),
            torch.tensor(category, dtype=torch.long, device=device),
        )
        return torch.from_numpy(self.images).to(device).permute(0, 3, 1, 2).float(), targets


class Sampler(Protocol):
    def batch(self, size: int, progress: float) -> Batch:
        """`progress` runs from 0 to 1 over the training."""

    def learn(self, heat: Array, found: Array) -> None:
        """Takes in the last batch's score map for each image, and best score for each target."""

    def state(self) -> dict[str, Array]:
        """What it has learnt, for a checkpoint."""

    def restore(self, state: dict[str, Array]) -> None: ...


def moved(boxes: Detections, scale_xy: Array, shift_xy: Array) -> Detections:
    """A negative scale mirrors."""
    corners = boxes.xyxy.reshape(-1, 2, 2) * scale_xy + shift_xy
    return Detections.of(np.sort(corners, 1), boxes.score, boxes.label)


def clipped(boxes: Detections, window_xyxy: Array, least_share: float) -> tuple[Detections, Array]:
    """The boxes of which enough lies in the window, cut to it, and which ones those were."""
    xyxy = np.clip(boxes.xyxy, np.tile(window_xyxy[:2], 2), np.tile(window_xyxy[2:], 2))
    cut = Detections.of(xyxy, boxes.score, boxes.label)
    kept = area(xyxy) > least_share * area(boxes.xyxy)
    return cut[kept], kept
