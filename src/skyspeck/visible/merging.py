"""From many boxes on one target, of several cells, tiles and scales, to one."""

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.visible.network import Boxes

SAME_TARGET = 0.45
"""The overlap (IoU) from which the weaker box is dropped."""
CONTAINED = 0.7
"""The share of the smaller box that lies in the larger, from which the two are one target."""
VOTING = 0.6


def suppress(boxes: Boxes) -> Boxes:
    """Plain non-maximum suppression, as published."""
    kept = []
    left = np.argsort(-boxes.scores.max(1), kind="stable")
    while len(left):
        kept.append(left[0])
        iou, _ = overlaps(boxes.xyxy[left[0]], boxes.xyxy[left[1:]])
        left = left[1:][iou <= SAME_TARGET]
    return boxes.picked(np.array(kept, int))


def merge(boxes: Boxes) -> Boxes:
    """The best box of each target, moved to the mean of those that agree with it.

    A rotor or a leg that is taken for a small drone of its own goes too.
    """
    score = boxes.scores.max(1)
    xyxy, kept = boxes.xyxy.copy(), []
    left = np.argsort(-score, kind="stable")
    while len(left):
        best, left = left[0], left[1:]
        iou, contained = overlaps(xyxy[best], xyxy[left])
        voters = np.append(left[iou > VOTING], best)
        xyxy[best] = np.average(xyxy[voters], 0, score[voters] ** 2)
        kept.append(best)
        left = left[(iou <= SAME_TARGET) & (contained <= CONTAINED)]
    return Boxes(xyxy, boxes.scores).picked(np.array(kept, int))


def overlaps(box: Array, others: Array) -> tuple[Array, Array]:
    """The shared area over the union, and over the smaller box."""
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = np.maximum(sides, 0).prod(1)
    area, areas = (box[2:] - box[:2]).prod(), (others[:, 2:] - others[:, :2]).prod(1)
    return shared / (area + areas - shared + 1e-9), shared / (np.minimum(area, areas) + 1e-9)
