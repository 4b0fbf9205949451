"""Task-aligned assignment: Feng et al., "TOOD", 2021."""

from typing import NamedTuple

import torch
from torch import Tensor

from skyspeck.training.visible.box_losses import iou
from skyspeck.training.visible.head import Predictions, Targets

CELLS_A_TARGET = 10
SCORE_POWER = 0.5
IOU_POWER = 6.0
TINY = 1e-30


class Assignment(NamedTuple):
    """One entry for each cell that answers for a target."""

    row: Tensor
    """In the predictions' boxes."""
    target: Tensor
    quality: Tensor
    """The score to learn: the target's best IoU, less for its less aligned cells."""


@torch.no_grad()
def assign(predictions: Predictions, targets: Targets) -> Assignment:
    cells = predictions.boxes
    if not len(targets.image):
        return Assignment(targets.image, targets.image, targets.xyxy[:, 0])
    usable = (targets.image[:, None] == cells.image) & _first_occurrences(predictions)
    candidate = usable & _inside_or_nearest(cells.centre_xy, targets.xyxy, usable)

    overlap = iou(cells.xyxy(), targets.xyxy[:, None]) * candidate
    score = predictions.class_logits[cells.image, cells.cell].sigmoid().T[targets.category]
    alignment = (score**SCORE_POWER * overlap**IOU_POWER + TINY) * candidate
    best = alignment.topk(min(CELLS_A_TARGET, alignment.shape[1])).indices
    chosen = torch.zeros_like(candidate).scatter_(1, best, True) & candidate

    row = chosen.any(0).nonzero()[:, 0]
    chosen, overlap, alignment = chosen[:, row], overlap[:, row], alignment[:, row]
    target = torch.where(chosen, overlap, -1).argmax(0)
    owned = target == torch.arange(len(chosen), device=target.device)[:, None]
    best_overlap, best_alignment = (overlap * owned).amax(1), (alignment * owned).amax(1)
    share = (alignment * owned).sum(0) / best_alignment[target]
    return Assignment(row, target, share * best_overlap[target])


def _first_occurrences(predictions: Predictions) -> Tensor:
    """Cells near two targets are computed twice, but must count once."""
    cells = predictions.boxes
    key, order = (cells.image * predictions.class_logits.shape[1] + cells.cell).sort(stable=True)
    first = torch.ones_like(key, dtype=torch.bool)
    first[order[1:]] = key[1:] != key[:-1]
    return first


def _inside_or_nearest(centre_xy: Tensor, xyxy: Tensor, usable: Tensor) -> Tensor:
    """A box smaller than a cell may hold no centre, and would otherwise never be learnt."""
    offset = (centre_xy - (xyxy[:, None, :2] + xyxy[:, None, 2:]) / 2).abs()
    inside = (offset < (xyxy[:, None, 2:] - xyxy[:, None, :2]) / 2).all(-1)
    nearest = torch.where(usable, offset.square().sum(-1), torch.inf).argmin(1, keepdim=True)
    return inside.scatter_(1, nearest, True)
