"""Losses on a box's overlap with the truth. Boxes are corners, in the last dimension."""

import math

import torch
from torch import Tensor, nn

from skyspeck.training.visible.options import BoxLossName

EPSILON = 1e-7
WIOU_ALPHA = 1.9
WIOU_DELTA = 2.7
WIOU_MOMENTUM = 0.01


def size(xyxy: Tensor) -> Tensor:
    return xyxy[..., 2:] - xyxy[..., :2]


def overlap_and_union(found: Tensor, true: Tensor) -> tuple[Tensor, Tensor]:
    shared = found[..., 2:].minimum(true[..., 2:]) - found[..., :2].maximum(true[..., :2])
    overlap = shared[..., 0].clamp(min=0) * shared[..., 1].clamp(min=0)
    return overlap, size(found).prod(-1) + size(true).prod(-1) - overlap + EPSILON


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
                sides = (size(found) - size(true)).square() / (hull.square() + EPSILON)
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
    angles = [torch.atan2(size(box)[..., 0], size(box)[..., 1] + EPSILON) for box in (found, true)]
    mismatch = (2 / math.pi * (angles[0] - angles[1])).square()
    return mismatch * (mismatch / (iou_loss + mismatch + EPSILON)).detach()
