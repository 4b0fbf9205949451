"""The colour detector's first half in video: the places where something new may be."""

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array, CameraMotion, Frame
from skyspeck.motion.history import History
from skyspeck.motion.proposals import propose
from skyspeck.visible.following import are_apart
from skyspeck.visible.network import Boxes, joined
from skyspeck.visible.roi import run_on_rois, windows_round
from skyspeck.visible.search import SHRINK, Tile, tiles_of
from skyspeck.visible.searcher import LEAST_SCORE, NOWHERE, Searcher, search_tiles
from skyspeck.visible.specks import SpeckFinder

SPECK_STRENGTH, MIN_STRENGTH = 5.0, 8.0
SHORTEST_SIDE = 8
"""Of a place at the finest level, in the frame's pixels."""
SEARCHED_SIDE, MOST_SEARCHED = 64, 6
"""The windows in which the searcher looks at what moves."""
STRONGEST_CHANGES = 2
"""These are proposed whatever the searcher makes of them."""
MOVING_BONUS = 0.25
REST_SECONDS = 0.15
"""A change that was proposed waits so long for its next turn, so that a flag hides no drone."""
SCAN_SECONDS = 0.95
CUT_SCAN_SECONDS = 0.5
"""A new scene is searched at once, but during a fast pan every frame is one."""
UNCHANGED_LEVELS, KEPT_SECONDS = 5, 5.0


class Proposals(NamedTuple):
    motion: CameraMotion
    tiles: Sequence[Tile] = ()
    """Those that the network must search itself."""
    scanned: Boxes = NOWHERE
    """What the searcher saw in the tiles whose turn it was."""
    moving: Boxes = NOWHERE
    is_new_scene: bool = False
    specks: Detections = Detections.of()


class _Scan(NamedTuple):
    look: Array
    """The tile in grey, at a quarter of the frame's scale."""
    time: float
    peaks: Boxes

    def holds_for(self, look: Array, time: float) -> bool:
        is_fresh = 0 <= time - self.time < KEPT_SECONDS
        is_alike = look.shape == self.look.shape
        return is_fresh and is_alike and cv2.norm(look, self.look, cv2.NORM_INF) <= UNCHANGED_LEVELS


class Proposer:
    """Motion is measured at half size. Restless leaves raise the bar round them.

    Without a searcher, every tile is left to the network.
    """

    def __init__(self, searcher: Searcher | None) -> None:
        self._searcher, self._history, self._specks = searcher, History(), SpeckFinder()
        self._scan, self._resting = TileScan(), RestingPlaces()
        self._last: Array = np.empty(0)
        self._time = -math.inf
        self._scans: dict[Tile, _Scan] = {}

    def update(self, frame: Frame, ignored: Array | None = None) -> Proposals:
        grey = cv2.pyrDown(cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY))
        if grey.shape == self._last.shape and not cv2.norm(grey, self._last, cv2.NORM_INF):
            proposals = Proposals(CameraMotion(repeated=True))
        else:
            self._last, proposals = grey, self._by_motion(frame, grey, ignored)
        tiles, is_new_scene = self._scan.due(frame, proposals.motion)
        if len(tiles) == 1 and not is_new_scene:
            tiles, scanned = self._rescanned(frame, tiles[0], ignored)
        else:
            tiles, scanned = search_tiles(self._searcher, frame.pixels, tiles, ignored)
        return proposals._replace(tiles=tiles, scanned=scanned, is_new_scene=is_new_scene)

    def _rescanned(
        self, frame: Frame, tile: Tile, ignored: Array | None
    ) -> tuple[Sequence[Tile], Boxes]:
        """As `search_tiles`, but a tile that looks as it did keeps its peaks for a while."""
        left, top, right, bottom = (round(x * SHRINK**tile.shrinks / 2) for x in tile.xyxy)
        look = cv2.pyrDown(self._last[top:bottom, left:right])
        if (last := self._scans.get(tile)) and last.holds_for(look, frame.time):
            return (), last.peaks
        tiles, peaks = search_tiles(self._searcher, frame.pixels, [tile], ignored)
        if not tiles:
            self._scans[tile] = _Scan(look, frame.time, peaks)
        return tiles, peaks

    def _by_motion(self, frame: Frame, grey: Array, ignored: Array | None) -> Proposals:
        history, halved = self._history, None if ignored is None else ignored[::2, ::2]
        moved, self._time = history.push(grey, frame.time - self._time), frame.time
        changes = cache(partial(propose, history, halved, still=False, least=SPECK_STRENGTH))
        motion, specks = moved.scaled(2, 2), self._specks.find(history, moved, changes)
        self._resting.advance(frame.time, motion)
        if not history.is_due:
            return Proposals(motion, specks=specks)
        found = changes().picked(changes().strength >= MIN_STRENGTH)
        centre_xy, half = 2 * found.xy, SHORTEST_SIDE / 2 * 2.0 ** found.level[:, None]
        places = np.hstack([centre_xy - half, centre_xy + half])
        most = MOST_SEARCHED if self._searcher else STRONGEST_CHANGES
        places = places[distinct(places, self._resting.xyxy, most)]
        self._resting.add(places, frame.time + REST_SECONDS)
        return Proposals(motion, moving=self._scored(frame, places), specks=specks)

    def _scored(self, frame: Frame, places_xyxy: Array) -> Boxes:
        strongest = places_xyxy[:STRONGEST_CHANGES]
        if self._searcher is None or not len(strongest):
            return Boxes(strongest, np.ones((len(strongest), 1)))
        windows = windows_round(places_xyxy, frame.size_wh, side=SEARCHED_SIDE)
        peaks = run_on_rois(self._searcher, frame.pixels, windows, SEARCHED_SIDE)
        peaks = peaks.picked(~are_apart(peaks.xyxy, places_xyxy))
        moving = joined([peaks, Boxes(strongest, np.full((len(strongest), 1), LEAST_SCORE))])
        return Boxes(moving.xyxy, moving.scores + MOVING_BONUS)


def distinct(xyxy: Array, known_xyxy: Array, most: int) -> Array:
    """The places of the first few boxes that are apart from the known ones and from each other."""
    chosen: list[int] = []
    left = np.flatnonzero(are_apart(xyxy, known_xyxy))
    while len(left) and len(chosen) < most:
        chosen.append(left[0])
        left = left[are_apart(xyxy[left], xyxy[left[:1]])]
    return np.array(chosen, int)


class RestingPlaces:
    """Places of the scene that have had their turn, each until a time of its own."""

    def __init__(self) -> None:
        self.xyxy: Array = np.empty((0, 4))
        self._until, self._time = np.empty(0), -math.inf

    def advance(self, time: float, motion: CameraMotion) -> None:
        kept = (self._until > time) & (time >= self._time and not motion.cut)
        self.xyxy, self._until, self._time = motion.apply(self.xyxy[kept]), self._until[kept], time

    def add(self, xyxy: Array, until: float) -> None:
        self.xyxy = np.vstack([self.xyxy, xyxy])
        self._until = np.append(self._until, [until] * len(xyxy))


class TileScan:
    """Spreads the tiles of a whole search over the frames of each second."""

    def __init__(self) -> None:
        self._index, self._time, self._size_wh = 0, 0.0, (0, 0)
        self._scanned_whole = -math.inf
        self._done = 0.0
        """Counts the tiles, with the part of one that is owed."""

    def due(self, frame: Frame, motion: CameraMotion) -> tuple[Sequence[Tile], bool]:
        """This frame's tiles, and whether they are all those of a new scene."""
        # Frames that a live camera dropped are not made up for, or it would never catch up.
        seconds = abs(frame.time - self._time) / max(frame.index - self._index, 1)
        self._index, self._time = frame.index, frame.time
        is_new_scene = motion.cut and abs(frame.time - self._scanned_whole) >= CUT_SCAN_SECONDS
        tiles = tiles_of(frame.size_wh)
        if is_new_scene or frame.size_wh != self._size_wh:
            self._size_wh, self._scanned_whole = frame.size_wh, frame.time
            return tiles, True
        count, before = len(tiles), self._done
        self._done += count * min(seconds / SCAN_SECONDS, 1)
        return [tiles[number % count] for number in range(int(before), int(self._done))], False
