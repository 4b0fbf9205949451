"""Test-time augmentation: scores the best boxes of a still again, mirrored and at other scales.

A drone looks like one in every view. Leaves and window fittings seldom do.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from skyspeck.core.boxes import iou
from skyspeck.core.frames import Array
from skyspeck.runtime.threads import side_by_side
from skyspeck.visible.network import Boxes, Network, joined, nothing
from skyspeck.visible.roi import SIDE, WINDOWS_A_PASS, view

VIEWS = (1.0, True), (0.7, False), (1.35, False)
"""Each view's zoom, and whether it is mirrored."""
SHORTEST_TARGET = 14
WEAKEST = 0.04
SURE = 0.3
MOST_DOUBTFUL = 10
PIXELS_PER_DOUBTFUL = 200_000
"""A small picture has fewer doubtful boxes scored again, or they would outcost its search."""
SAME_TARGET = 0.4


def reconsider(network: Network, picture: Array, boxes: Boxes) -> Boxes:
    """Each box's scores become their mean over the views. `boxes` come best first."""
    score = boxes.score
    doubtful = np.clip(picture[..., 0].size // PIXELS_PER_DOUBTFUL, 1, MOST_DOUBTFUL)
    count = np.clip(doubtful, (score >= SURE).sum(), (score >= WEAKEST).sum())
    # A box that is not looked at again counts as unseen in the other views.
    xyxy, scores = boxes.xyxy.copy(), boxes.scores / (1 + len(VIEWS))
    best = Boxes(boxes.xyxy[:count], boxes.scores[:count])
    views = seen_in_views(network, picture, best.xyxy, VIEWS)
    xyxy[:count] = moved_towards(views, best.xyxy, best.score**2)
    scores[:count] = np.mean([one.scores for one in (best, *views)], 0)
    return Boxes(xyxy, scores).picked(np.argsort(-scores.max(1), kind="stable"))


def seen_in_views(
    network: Network, picture: Array, xyxy: Array, ways: Sequence[tuple[float, bool]]
) -> list[Boxes]:
    """For each zoom and mirroring, what the network makes of each of these boxes."""

    def seen(way: tuple[float, bool]) -> Boxes:
        batches = (xyxy[at : at + WINDOWS_A_PASS] for at in range(0, len(xyxy), WINDOWS_A_PASS))
        return joined(
            [nothing(network), *(_seen_in_view(network, picture, x, way) for x in batches)]
        )

    return list(side_by_side(seen, ways, network.passes_at_once))


def moved_towards(views: Sequence[Boxes], xyxy: Array, own_weights: Array) -> Array:
    """The mean of each box and its views, which count by their squared scores."""
    weights = np.array([own_weights, *(view.score**2 for view in views)])[..., None]
    mean_xyxy: Array = (weights * [xyxy, *(view.xyxy for view in views)]).sum(0) / weights.sum(0)
    return mean_xyxy


def _seen_in_view(network: Network, picture: Array, xyxy: Array, way: tuple[float, bool]) -> Boxes:
    """What one view makes of each box; its scores are 0 where the view finds nothing there."""
    zoom, mirrored = way
    length = np.maximum((xyxy[:, 2:] - xyxy[:, :2]).max(1), 1)
    least = np.minimum(SHORTEST_TARGET / length, 1.15)
    sides = np.round(SIDE / np.maximum(zoom * np.minimum(1, SIDE / 2 / length), least))
    corners_xy = np.round((xyxy[:, :2] + xyxy[:, 2:] - sides[:, None]) / 2)
    # Beyond the border a view would show a smear of the target.
    corners_xy = np.maximum(np.minimum(corners_xy, picture.shape[1::-1] - sides[:, None]), 0)
    windows = np.hstack([corners_xy, corners_xy + sides[:, None]]).astype(int)
    strip = np.hstack([view(picture, window) for window in windows])
    found = network.run(cv2.flip(strip, 1) if mirrored else strip)
    if mirrored:
        found = Boxes(found.xyxy[:, [2, 1, 0, 3]], found.scores)
        found = found.moved(np.array([strip.shape[1], 0]), np.array([-1, 1]))
    again = Boxes(xyxy.copy(), np.zeros((len(xyxy), len(network.classes))))
    for number, (corner_xy, side) in enumerate(zip(corners_xy, sides, strict=True)):
        own = found.moved(corner_xy - (number * side, 0), side / SIDE)
        own = Boxes(np.minimum(own.xyxy, picture.shape[1::-1] * 2), own.scores)
        own = own.picked(iou(xyxy[number], own.xyxy) > SAME_TARGET)
        if len(score := own.score):
            again.xyxy[number] = np.average(own.xyxy, 0, score**4)
            again.scores[number] = own.scores[score.argmax()]
    return again
