"""Some data sets draw their boxes far wider than the target, which would spoil the tight ones."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array
from skyspeck.training.visible.pictures import Picture
from skyspeck.training.visible.silhouettes import find_silhouette

LOOSE_RATIO = 1.7
"""A set whose boxes are typically this much longer than their targets is loose."""
FEWEST_MEASURED = 20

log = logging.getLogger(__name__)


def tighten_loose_sets(pictures: Sequence[Picture]) -> tuple[list[Picture], set[str]]:
    """The same pictures with each loose set's boxes drawn in, and the names of those sets."""
    extents = {picture: _extents(picture) for picture in pictures}
    margins = {}
    for source in dict.fromkeys(picture.source for picture in pictures):
        members = [picture for picture in pictures if picture.source == source]
        drawn = np.concatenate([picture.boxes.size_wh for picture in members])
        extent = np.concatenate([extents[picture] for picture in members])
        measured = np.isfinite(extent[:, 0])
        drawn, real = drawn[measured], (extent[:, 2:] - extent[:, :2])[measured]
        if len(real) < FEWEST_MEASURED:
            continue
        if (ratio := np.median(drawn.max(1) / real.max(1))) > LOOSE_RATIO:
            log.info("%s: boxes are %.1f times their targets' size; tightened", source, ratio)
            margins[source] = np.median(drawn - real, 0) / 2
    tightened = [
        _tightened(picture, extents[picture], margins[picture.source])
        if picture.source in margins
        else picture
        for picture in pictures
    ]
    return tightened, set(margins)


def _extents(picture: Picture) -> Array:
    """Not a number where a target has no plain background to be measured against."""
    pixels, extents = picture.pixels(), np.full((len(picture.boxes), 4), np.nan)
    for row, xyxy in enumerate(picture.boxes.xyxy):
        if silhouette := find_silhouette(pixels, xyxy):
            extents[row] = silhouette.extent_xyxy
    return extents


def _tightened(picture: Picture, extents: Array, usual_margin_xy: Array) -> Picture:
    boxes = picture.boxes
    margin = np.minimum(usual_margin_xy, boxes.size_wh / 4)
    guessed = boxes.xyxy + np.hstack([margin, -margin])
    xyxy = np.where(np.isfinite(extents), extents + np.array([-1.5, -1.5, 1.5, 1.5]), guessed)
    return replace(picture, boxes=Detections.of(xyxy, boxes.score, boxes.label))
