"""From many boxes on one target, of several cells, tiles and scales, to one."""

from collections.abc import Iterator

import numpy as np

from skyspeck.core.boxes import containment, iou
from skyspeck.core.frames import Array
from skyspeck.visible.network import Boxes

SAME_TARGET = 0.45
"""The overlap (IoU) from which the weaker box is dropped."""
CONTAINED = 0.7
"""The share of the smaller box that lies in the larger, from which the two are one target."""
VOTING = 0.6


def suppress(boxes: Boxes) -> Boxes:
    """Plain non-maximum suppression, as published."""
    return boxes.picked(np.array([best for best, _ in clusters(boxes, contained=np.inf)], int))


def merge(boxes: Boxes) -> Boxes:
    """The best box of each target, moved to the mean of those that agree with it.

    A rotor or a leg that is taken for a small drone of its own goes too.
    """
    xyxy, weight, kept = boxes.xyxy.copy(), boxes.score**2, []
    for best, voters in clusters(boxes):
        xyxy[best] = weight[voters] @ boxes.xyxy[voters] / weight[voters].sum()
        kept.append(best)
    return Boxes(xyxy, boxes.scores).picked(np.array(kept, int))


def clusters(boxes: Boxes, contained: float = CONTAINED) -> Iterator[tuple[int, Array]]:
    """Each target's best box, and the boxes that agree closely with it, itself included."""
    left = np.argsort(-boxes.score, kind="stable")
    while len(left):
        best, left = left[0], left[1:]
        own, others = boxes.xyxy[best], boxes.xyxy[left]
        overlap = iou(own, others)
        yield best, np.append(left[overlap > VOTING], best)
        left = left[(overlap <= SAME_TARGET) & (containment(own, others) <= contained)]
