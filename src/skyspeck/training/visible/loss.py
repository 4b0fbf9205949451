"""The detector's whole loss, in float32."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from skyspeck.training.visible.assigner import assign
from skyspeck.training.visible.box_losses import BoxLoss
from skyspeck.training.visible.head import BINS, BoxCells, Predictions, Targets
from skyspeck.training.visible.options import BoxLossName

BOX_GAIN = 7.5
DISTRIBUTION_GAIN = 1.5


class Losses(NamedTuple):
    parts: dict[str, Tensor]
    found: Tensor
    """For each target, the best score among its cells."""


class DetectionLoss(nn.Module):
    def __init__(self, box_loss: BoxLossName, class_gain: float) -> None:
        super().__init__()
        self.box_loss = BoxLoss(box_loss)
        self.class_gain = class_gain

    def forward(self, predictions: Predictions, targets: Targets) -> Losses:
        row, target, quality = assign(predictions, targets)
        cells = BoxCells(*(column[row] for column in predictions.boxes))
        logits, true = predictions.class_logits, targets.xyxy[target]
        positive = cells.image, cells.cell, targets.category[target]
        wanted = torch.zeros_like(logits).index_put_(positive, quality)
        sides = torch.cat([cells.centre_xy - true[:, :2], true[:, 2:] - cells.centre_xy], 1)

        classes = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="sum")
        boxes = self.box_loss(cells.xyxy(), true) @ quality
        spread = distribution_loss(cells.side_logits, sides / cells.stride[:, None]) @ quality
        total_quality = quality.sum().clamp(min=1)
        parts = {
            "class": self.class_gain * classes / total_quality,
            "box": BOX_GAIN * boxes / total_quality,
            "distribution": DISTRIBUTION_GAIN * spread / total_quality,
        }
        scores = logits.detach()[positive].sigmoid()
        found = scores.new_zeros(len(targets.image)).scatter_reduce_(0, target, scores, "amax")
        return Losses(parts, found)


def distribution_loss(side_logits: Tensor, distances: Tensor) -> Tensor:
    """Li et al., "Generalized Focal Loss", 2020: each distance is shared by its two bins."""
    bins = torch.arange(BINS, device=distances.device)
    shares = (1 - (distances.clamp(0, BINS - 1)[..., None] - bins).abs()).clamp(min=0)
    return -(shares * side_logits.log_softmax(-1)).sum(-1).mean(-1)
