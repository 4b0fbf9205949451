"""The detector's whole loss, in float32. Boxes are corners, in the last dimension.

Cells are given their targets by task-aligned assignment: Feng et al., "TOOD", 2021.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from skyspeck.training.visible.head import BINS, BoxCells, Predictions, Targets
from skyspeck.training.visible.options import BoxLossName

EPSILON = 1e-7
WIOU_ALPHA = 1.9
WIOU_DELTA = 2.7
WIOU_MOMENTUM = 0.01
CELLS_A_TARGET = 10
SCORE_POWER = 0.5
IOU_POWER = 6.0
TINY = 1e-30
BOX_GAIN = 7.5
DISTRIBUTION_GAIN = 1.5


def _size(xyxy: Tensor) -> Tensor:
    return xyxy[..., 2:] - xyxy[..., :2]


def overlap_and_union(found: Tensor, true: Tensor) -> tuple[Tensor, Tensor]:
    shared = found[..., 2:].minimum(true[..., 2:]) - found[..., :2].maximum(true[..., :2])
    overlap = shared[..., 0].clamp(min=0) * shared[..., 1].clamp(min=0)
    return overlap, _size(found).prod(-1) + _size(true).prod(-1) - overlap + EPSILON


def iou(found: Tensor, true: Tensor) -> Tensor:
    overlap, union = overlap_and_union(found, true)
    return overlap / union


class BoxLoss(nn.Module):
    """One loss for each pair of boxes."""

    mean_iou_loss: Tensor

    def __init__(self, name: BoxLossName) -> None:
        super().__init__()
        self.name = name
        self.register_buffer("mean_iou_loss", torch.tensor(1.0))

    def forward(self, found: Tensor, true: Tensor) -> Tensor:
        overlap, union = overlap_and_union(found, true)
        loss = 1 - overlap / union
        hull = found[..., 2:].maximum(true[..., 2:]) - found[..., :2].minimum(true[..., :2])
        diagonal = hull.square().sum(-1) + EPSILON
        offset = (found[..., :2] + found[..., 2:] - true[..., :2] - true[..., 2:]) / 2
        distance = offset.square().sum(-1)
        match self.name:
            case "giou":
                return loss + 1 - union / (hull.prod(-1) + EPSILON)
            case "diou":
                return loss + distance / diagonal
            case "ciou":
                return loss + distance / diagonal + _aspect_penalty(found, true, loss)
            case "eiou":
                sides = (_size(found) - _size(true)).square() / (hull.square() + EPSILON)
                return loss + distance / diagonal + sides.sum(-1)
            case "wiou":
                return self._focus(loss.detach()) * loss * (distance / diagonal.detach()).exp()

    def _focus(self, loss: Tensor) -> Tensor:
        """WIoU v3's gain (Tong et al., 2023): low for the best boxes and for the outliers."""
        if self.training and loss.numel():
            self.mean_iou_loss.lerp_(loss.mean(), WIOU_MOMENTUM)
        beta = loss / self.mean_iou_loss
        return beta / (WIOU_DELTA * torch.pow(WIOU_ALPHA, beta - WIOU_DELTA))


def _aspect_penalty(found: Tensor, true: Tensor, iou_loss: Tensor) -> Tensor:
    angles = [
        torch.atan2(_size(box)[..., 0], _size(box)[..., 1] + EPSILON) for box in (found, true)
    ]
    mismatch = (2 / math.pi * (angles[0] - angles[1])).square()
    return mismatch * (mismatch / (iou_loss + mismatch + EPSILON)).detach()


class Assignment(NamedTuple):
    """One entry for each cell that answers for a target."""

    row: Tensor
    """The cell's row among the predictions' boxes."""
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
