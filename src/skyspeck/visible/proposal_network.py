"""The small network that sees every pixel, and proposes places for the costlier ones."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.core.pixels import values_at
from skyspeck.core.settings import Device
from skyspeck.runtime.models import load_model
from skyspeck.visible.network import Boxes, padded
from skyspeck.visible.search import Tile, search, tiles_of

CELL = 8
STRIDE = 16
LEAST_SCORE = 0.2
"""A score only ranks. Clutter often gets 0.4, and a plain target 0.9."""
LEAST_LOGIT = np.log(LEAST_SCORE / (1 - LEAST_SCORE))
NOWHERE = Boxes(np.empty((0, 4)), np.empty((0, 1)))


class ProposalNetwork:
    """Runs as a `Network` does. It has one class, which stands for any target."""

    classes = np.array(["unknown"], object)

    def __init__(self, path: Path, device: Device | None, passes_at_once: int = 1) -> None:
        self.passes_at_once = passes_at_once
        if device == "tensorrt":  # It would build an engine for each size of tile.
            device = "cuda"
        self._session = load_model("searcher", path, threads=1, device=device).session

    def run(self, picture: Array) -> Boxes:
        """A box for each peak of its scores."""
        images = np.array([cv2.split(padded(picture, STRIDE, border=1))], np.float32)
        ((maps,),) = self._session.run(None, {"images": images})
        logits = maps[0]
        is_peak = (logits >= LEAST_LOGIT) & (logits == cv2.dilate(logits, np.ones((3, 3), "u1")))
        rows, columns = is_peak.nonzero()
        peaks = maps[:, rows, columns].T
        centre_xy = CELL * (np.column_stack([columns, rows]) + 0.5 + peaks[:, 1:3])
        half_wh = CELL / 2 * np.exp(peaks[:, 3:].clip(-2, 3))
        xyxy = np.hstack([centre_xy - half_wh, centre_xy + half_wh])
        return Boxes(xyxy, 1 / (1 + np.exp(-peaks[:, :1]))).centred_in(picture)


def search_tiles(
    proposal_network: ProposalNetwork | None,
    picture: Array,
    tiles: Sequence[Tile],
    ignored: Array | None,
) -> tuple[Sequence[Tile], Boxes]:
    """The tiles that are left to the large network, and the peaks in the others, best first.

    The thumbnail is always left, since the proposal network knows nothing that fills a picture.
    """
    if proposal_network is None or not tiles:
        return tiles, NOWHERE
    thumbnail = tiles_of((picture.shape[1], picture.shape[0]))[-1]
    peaks = search(proposal_network, picture, [tile for tile in tiles if tile != thumbnail])
    if ignored is not None:
        peaks = peaks.picked(~values_at(ignored, (peaks.xyxy[:, :2] + peaks.xyxy[:, 2:]) / 2))
    return [thumbnail] * (thumbnail in tiles), peaks.picked(np.argsort(-peaks.score))
