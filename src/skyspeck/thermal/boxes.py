"""From the network's verdicts on candidates to one box for each target."""

import numba
import numpy as np

from skyspeck.frames import Array
from skyspeck.thermal.candidates import Candidates

MIN_SIDE = 8.0
"""A speck gets the 8×8 box that published work on such targets uses."""
MARGIN = 2.0


def to_boxes(
    candidates: Candidates, verdicts: Array, size_wh: tuple[int, int]
) -> tuple[Array, Array]:
    """Corners and scores, best first."""
    order = np.argsort(-verdicts[:, 0], kind="stable")
    verdicts, scale = verdicts[order].astype(np.float64), 2.0 ** candidates.level[order, None]
    score = 1 / (1 + np.exp(-np.clip(verdicts[:, 0], -30, 30)))
    centre_xy = candidates.chip_centre_xy[order] + 0.5 + np.clip(verdicts[:, 1:3], -7, 7) * scale
    centre_xy = np.clip(centre_xy, 0, size_wh)
    extent_wh = np.exp(np.clip(verdicts[:, 3:], -2, 3)) * scale
    kept = _merge(centre_xy, extent_wh, score)
    half_wh = np.maximum(extent_wh[kept] + MARGIN, MIN_SIDE) / 2
    xyxy = np.hstack([centre_xy[kept] - half_wh, centre_xy[kept] + half_wh])
    return np.clip(xyxy, 0, size_wh * 2), score[kept]


@numba.njit(cache=True, nogil=True)
def _merge(centre_xy: Array, extent_wh: Array, score: Array) -> Array:
    """Keep the best of the candidates on one target, moved to their weighted mean."""
    kept = np.ones(len(score), np.bool_)
    for best in range(len(score)):
        if not kept[best]:
            continue
        x, y = centre_xy[best]
        width, height = extent_wh[best]
        total = score[best]
        for other in range(best + 1, len(score)):
            share = score[other] / (total + score[other])
            believed = score[other] > 0.2 * score[best]
            reach_x = 2.5 + max(width, extent_wh[other, 0] * believed) / 2
            reach_y = 2.5 + max(height, extent_wh[other, 1] * believed) / 2
            near = abs(centre_xy[other, 0] - x) < reach_x and abs(centre_xy[other, 1] - y) < reach_y
            if kept[other] and near:
                kept[other], total = False, total + score[other]
                for axis in range(2):
                    centre_xy[best, axis] += share * (
                        centre_xy[other, axis] - centre_xy[best, axis]
                    )
                    extent_wh[best, axis] += share * (
                        extent_wh[other, axis] - extent_wh[best, axis]
                    )
    return kept
