"""Decides where in a frame of video the network looks: at regions of interest, and tile by tile."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array, CameraMotion, Frame
from skyspeck.motion.history import History
from skyspeck.motion.proposals import propose
from skyspeck.visible.search import Tile, tiles_of
from skyspeck.visible.specks import SpeckFinder

MIN_STRENGTH = 8.0
SHORTEST_SIDE = 8
"""Of a place at the finest level, in the frame's pixels."""
MEMORY_SECONDS = 0.3
WORTH_FOLLOWING = 0.12
SURE = 0.3
MOST_DOUBTFUL = 3
"""Of the weak boxes only so many are followed. Sure ones are followed however many they are."""
MOST_CHANGES = 2
NEAR_PX = 16
REST_SECONDS = 0.15
"""A change that was looked at waits so long for its next turn, so that a flag hides no drone."""
SWEEP_SECONDS = 0.95
CUT_SWEEP_SECONDS = 0.25
"""A new scene is searched at once, but during a fast pan every frame is one."""
NO_SPECKS = Detections.of()


class Change(NamedTuple):
    motion: CameraMotion
    places_xyxy: Array
    """Strongest first."""
    specks: Detections = NO_SPECKS


class MotionProposer:
    """Works at half size. Restless leaves raise the bar round them, so they draw no attention."""

    def __init__(self) -> None:
        self._history, self._specks = History(), SpeckFinder()
        self._last: Array = np.empty(0)

    def update(self, picture: Array, ignored: Array | None = None) -> Change:
        grey = cv2.pyrDown(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))
        if np.array_equal(grey, self._last):
            return Change(CameraMotion(repeated=True), np.empty((0, 4)))
        self._last = grey
        dx, dy, cut, *_ = self._history.push(grey)
        found = propose(self._history, None if ignored is None else ignored[::2, ::2], still=False)
        specks = self._specks.find(self._history, found, scale=2)
        found = found.picked(found.strength >= MIN_STRENGTH)
        centre_xy, half = 2 * found.xy, SHORTEST_SIDE / 2 * 2.0 ** found.level[:, None]
        places_xyxy = np.hstack([centre_xy - half, centre_xy + half])
        return Change(CameraMotion(2 * dx, 2 * dy, cut), places_xyxy, specks)


class RoiScheduler:
    def __init__(self) -> None:
        self._xyxy: Array = np.empty((0, 4))
        self._score, self._seen = np.empty(0), np.empty(0)
        self._tried: deque[tuple[float, Array]] = deque()

    def places(self, time: float, change: Change, tracked_xyxy: Array) -> Array:
        """Where things were seen lately, where tracks should be, and the strongest changes."""
        shift = np.tile(change.motion[:2], 2)
        self._xyxy += shift
        places = np.vstack([self._xyxy, tracked_xyxy + shift])
        while self._tried and not 0 <= time - self._tried[0][0] < REST_SECONDS:
            self._tried.popleft()
        known = np.vstack([places, *(xyxy for _, xyxy in self._tried)])
        fresh = change.places_xyxy[_are_apart(change.places_xyxy, known)]
        for _ in range(MOST_CHANGES):
            places = np.vstack([places, fresh[:1]])
            self._tried.append((time, fresh[:1]))
            fresh = fresh[_are_apart(fresh, fresh[:1])]
        return places

    def note(self, time: float, found: Detections) -> None:
        """A sure box that was missed in this frame is remembered for a moment."""
        found = found[found.score >= WORTH_FOLLOWING]
        missed = _are_apart(self._xyxy, found.xyxy)
        missed &= (self._score >= SURE) & (time - self._seen < MEMORY_SECONDS)
        score = np.append(found.score, self._score[missed])
        kept = np.argsort(-score)[: np.count_nonzero(score >= SURE) + MOST_DOUBTFUL]
        self._xyxy = np.vstack([found.xyxy, self._xyxy[missed]])[kept]
        self._seen = np.append(np.full(len(found), time), self._seen[missed])[kept]
        self._score = score[kept]


def _are_apart(xyxy: Array, others_xyxy: Array) -> Array:
    """Which boxes have their centres clear of all the others."""
    centres, other_centres = ((boxes[:, :2] + boxes[:, 2:]) / 2 for boxes in (xyxy, others_xyxy))
    lengths = (others_xyxy[:, 2:] - others_xyxy[:, :2]).max(1)
    apart: Array = (np.abs(centres[:, None] - other_centres).max(2) - lengths > NEAR_PX).all(1)
    return apart


class TileScan:
    def __init__(self) -> None:
        self._index, self._time, self._size_wh = 0, 0.0, (0, 0)
        self._swept_whole = -math.inf
        self._done = 0.0
        """Counts the tiles, with the part of one that is owed."""

    def due(self, frame: Frame, motion: CameraMotion) -> Sequence[Tile]:
        # Frames that a live camera dropped are not made up for, or it would never catch up.
        seconds = abs(frame.time - self._time) / max(frame.index - self._index, 1)
        self._index, self._time = frame.index, frame.time
        is_new_scene = motion.cut and abs(frame.time - self._swept_whole) >= CUT_SWEEP_SECONDS
        tiles = tiles_of(frame.size_wh)
        if is_new_scene or frame.size_wh != self._size_wh:
            self._size_wh, self._swept_whole = frame.size_wh, frame.time
            return tiles
        count, before = len(tiles), self._done
        self._done += count * min(seconds / SWEEP_SECONDS, 1)
        return [tiles[number % count] for number in range(int(before), int(self._done))]
