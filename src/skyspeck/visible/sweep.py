"""Searches the whole of a video's picture once a second, so that what never moves is found too."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from skyspeck.core.frames import Array, CameraMotion, Frame
from skyspeck.visible.merging import suppress
from skyspeck.visible.network import Boxes, Network, joined
from skyspeck.visible.proposal_network import NOWHERE, ProposalNetwork, search_tiles
from skyspeck.visible.search import SHRINK, Tile, search, tiles_of

SWEEP_SECONDS = 0.95
CUT_SECONDS = 0.5
"""A new scene is searched at once, but during a fast pan every frame is one."""
UNCHANGED_LEVELS, UNCHANGED_SECONDS = 8, 5.0
"""A tile that changes by no more than these grey levels is skipped for up to this long."""
LEAST_SCORE, MOST_OF_A_TILE = 0.4, 3


class Sweep:
    """Spreads the tiles of a still's search over the frames of each second."""

    def __init__(self, proposal_network: ProposalNetwork | None, network: Network) -> None:
        self._proposal_network, self._network = proposal_network, network
        self._index, self._time, self._size_wh = 0, 0.0, (0, 0)
        self._swept_whole = -math.inf
        self._done = 0.0
        """How many tiles have been due so far, including a fraction of the next."""
        self._seen: dict[Tile, tuple[float, Array]] = {}

    def places(
        self, frame: Frame, motion: CameraMotion, ignored: Array | None
    ) -> tuple[Array, int]:
        """Where something may be, best first, and how many of those are worth a second look."""
        tiles = [tile for tile in self.due(frame, motion) if self._has_changed(frame, tile)]
        if not tiles:
            return NOWHERE.xyxy, 0
        most = MOST_OF_A_TILE * len(tiles)
        left, peaks = search_tiles(self._proposal_network, frame.pixels, tiles, ignored)
        large = search(self._network, frame.pixels, left)
        # The large network's scores are lower: a sure target has 0.7, and clutter under 0.1.
        scores = np.sqrt(large.score[:, None])
        scores[scores == scores.max(initial=0.1)] = 1  # What fills the view is worth a look anyway.
        boxes = joined([peaks, Boxes(large.xyxy, scores)])
        best = np.argsort(-boxes.score)[: min((boxes.score >= LEAST_SCORE).sum(), 3 * most)]
        return suppress(boxes.picked(best)).xyxy, most

    def due(self, frame: Frame, motion: CameraMotion) -> Sequence[Tile]:
        # Frames that a live camera dropped are not made up for, or it would never catch up.
        seconds = abs(frame.time - self._time) / max(frame.index - self._index, 1)
        self._index, self._time = frame.index, frame.time
        is_new_scene = motion.cut and abs(frame.time - self._swept_whole) >= CUT_SECONDS
        tiles = tiles_of(frame.size_wh)
        if is_new_scene or frame.size_wh != self._size_wh:
            self._size_wh, self._swept_whole, self._seen = frame.size_wh, frame.time, {}
            return tiles
        count, before = len(tiles), self._done
        self._done += count * min(seconds / SWEEP_SECONDS, 1)
        return [tiles[number % count] for number in range(int(before), int(self._done))]

    def _has_changed(self, frame: Frame, tile: Tile) -> bool:
        scale = SHRINK**tile.shrinks
        left, top, right, bottom = (round(x * scale) for x in tile.xyxy)
        step = round(scale)
        green = np.ascontiguousarray(frame.pixels[top:bottom:step, left:right:step, 1])
        look = cv2.pyrDown(cv2.pyrDown(green))
        time, before = self._seen.get(tile, (-math.inf, look))
        is_fresh = 0 <= frame.time - time < UNCHANGED_SECONDS
        if is_fresh and cv2.norm(look, before, cv2.NORM_INF) <= UNCHANGED_LEVELS:
            return False
        self._seen[tile] = frame.time, look
        return True
