"""From the network's verdicts on candidates to one box for each target."""

import math

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.runtime.kernels import brief_kernel, part
from skyspeck.thermal.proposer import Chips

MARGIN = 2.0


def to_boxes(
    proposal: Chips, verdicts: Array, size_wh: tuple[int, int], min_side: float
) -> tuple[Array, Array]:
    """Corners and scores, best first."""
    order = np.argsort(-verdicts[:, 0], kind="stable")
    return _boxes(order, verdicts, proposal.centre_xy, proposal.level, size_wh, min_side)


@brief_kernel
def _boxes(
    order: Array,
    verdicts: Array,
    chips_xy: Array,
    level: Array,
    size_wh: tuple[int, int],
    min_side: float,
) -> tuple[Array, Array]:
    count = len(order)
    centre_xy, extent_wh, score = np.empty((count, 2)), np.empty((count, 2)), np.empty(count)
    for rank in range(count):
        at = order[rank]
        score[rank] = 1 / (1 + math.exp(-_clip(verdicts[at, 0], -30, 30)))
        for axis in range(2):
            offset = _clip(verdicts[at, 1 + axis], -7, 7) * (1 << level[at])
            centre_xy[rank, axis] = _clip(chips_xy[at, axis] + 0.5 + offset, 0, size_wh[axis])
            extent = math.exp(_clip(verdicts[at, 3 + axis], -2, 3))
            extent_wh[rank, axis] = extent * (1 << level[at])
    xyxy, kept, is_merged = np.empty((count, 4)), 0, np.zeros(count, np.bool_)
    for best in range(count):
        if is_merged[best]:
            continue
        _merge(best, centre_xy, extent_wh, score, is_merged)
        for axis in range(2):
            half = max(extent_wh[best, axis] + MARGIN, min_side) / 2
            xyxy[kept, axis] = max(centre_xy[best, axis] - half, 0)
            xyxy[kept, 2 + axis] = min(centre_xy[best, axis] + half, size_wh[axis])
        score[kept], kept = score[best], kept + 1
    return xyxy[:kept], score[:kept]


@part
def _merge(best: int, centre_xy: Array, extent_wh: Array, score: Array, is_merged: Array) -> None:
    """Moves a candidate to the weighted mean of the weaker ones on its target, and marks those."""
    x, y = centre_xy[best, 0], centre_xy[best, 1]
    width, height, total = extent_wh[best, 0], extent_wh[best, 1], score[best]
    for other in range(best + 1, len(score)):
        believed = score[other] > 0.2 * score[best]
        reach_x = 2.5 + max(width, extent_wh[other, 0] * believed) / 2
        reach_y = 2.5 + max(height, extent_wh[other, 1] * believed) / 2
        near = abs(centre_xy[other, 0] - x) < reach_x and abs(centre_xy[other, 1] - y) < reach_y
        if near and not is_merged[other]:
            is_merged[other], total = True, total + score[other]
            share = score[other] / total
            for axis in range(2):
                centre_xy[best, axis] += share * (centre_xy[other, axis] - centre_xy[best, axis])
                extent_wh[best, axis] += share * (extent_wh[other, axis] - extent_wh[best, axis])


@part
def _clip(value: float, low: float, high: float) -> float:
    return min(max(float(value), low), high)
