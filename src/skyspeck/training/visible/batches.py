"""What the trainer is fed."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array
from skyspeck.training.visible.head import Targets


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
        """Hear how the last batch went: each image's score map, and each target's best score."""

    def state(self) -> dict[str, Array]:
        """What it has learnt, for a checkpoint."""

    def restore(self, state: dict[str, Array]) -> None: ...


def joined(parts: Sequence[Detections]) -> Detections:
    return Detections.of(
        np.concatenate([part.xyxy for part in parts]),
        np.concatenate([part.score for part in parts]),
        np.concatenate([part.label for part in parts]),
    )


def moved(boxes: Detections, scale_xy: Array, shift_xy: Array) -> Detections:
    """A negative scale mirrors."""
    corners = boxes.xyxy.reshape(-1, 2, 2) * scale_xy + shift_xy
    return Detections.of(np.sort(corners, 1), boxes.score, boxes.label)


def clipped(boxes: Detections, window_xyxy: Array, least_share: float) -> tuple[Detections, Array]:
    """The boxes of which enough lies in the window, cut to it, and which ones those were."""
    xyxy = np.clip(boxes.xyxy, np.tile(window_xyxy[:2], 2), np.tile(window_xyxy[2:], 2))
    cut = Detections.of(xyxy, boxes.score, boxes.label)
    kept = cut.size_wh.prod(1) > least_share * boxes.size_wh.prod(1)
    return cut[kept], kept
