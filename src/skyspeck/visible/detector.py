"""The colour detector."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from skyspeck.detections import Detections, Result
from skyspeck.frames import Array, CameraMotion, Frame
from skyspeck.pixels import as_rgb
from skyspeck.settings import Recipe
from skyspeck.visible.attention import Attention
from skyspeck.visible.changes import Changes
from skyspeck.visible.glances import SIDE, glance, windows_round
from skyspeck.visible.merging import merge, suppress
from skyspeck.visible.network import Boxes, Network
from skyspeck.visible.search import search, search_as_published
from skyspeck.visible.second_look import reconsider

log = logging.getLogger(__name__)


class VisibleDetector:
    """Finds targets in RGB or grey pictures of any size. 0 threads means every core."""

    def __init__(
        self, weights: Path | str | None = None, *, recipe: Recipe = "default", threads: int = 0
    ) -> None:
        self._network = Network(weights, threads)
        if "drone" not in self._network.classes:
            names = ", ".join(self._network.classes)
            log.warning(
                "%s: has no class named drone, only %s, so it raises no alert", weights, names
            )
        self._as_published = recipe == "paper"
        self.min_score = 0.25 if self._as_published else 0.5

    def update(self, pixels: Array) -> Detections:
        """What is worth attention in one picture, all of which is searched."""
        found = self.search(pixels)
        return found[found.score >= self.min_score]

    def search(self, pixels: Array) -> Detections:
        """Every candidate in one picture, however weak."""
        picture = as_rgb(pixels)
        if self._as_published:
            return self._named(suppress(search_as_published(self._network, picture)), picture)
        boxes = merge(search(self._network, picture))
        return self._named(reconsider(self._network, picture, boxes), picture)

    def scan(self, frames: Iterable[Frame]) -> Iterator[Result]:
        """Every frame of one video with its candidates.

        The whole frame is searched once a second. In between, the network looks where it saw
        something and where the picture changes.
        """
        changes, attention = Changes(), Attention()
        last, found = np.empty(0), Detections.of()
        for frame in frames:
            picture = as_rgb(frame.pixels)
            if self._as_published or min(frame.size_wh) < SIDE:
                yield Result(frame, self.search(picture))
                continue
            if np.array_equal(picture, last):
                found = replace(found, motion=CameraMotion(repeated=True))
            else:
                found = self._look(picture, frame, changes, attention, not last.size)
            last = picture.copy()  # A camera driver may write the next frame over this one.
            yield Result(frame, found)

    def _look(
        self, picture: Array, frame: Frame, changes: Changes, attention: Attention, is_first: bool
    ) -> Detections:
        motion, changed = changes.update(picture)
        if attention.wants_sweep(frame, motion):
            boxes = merge(search(self._network, picture))
            if is_first:  # It may be a still. Later, the frames to come are the second look.
                boxes = reconsider(self._network, picture, boxes)
        else:
            windows = windows_round(np.vstack([attention.places(motion), changed]), frame.size_wh)
            boxes = merge(glance(self._network, picture, windows))
        found = self._named(boxes, picture)
        attention.note(frame.time, found)
        return replace(found, motion=motion)

    def _named(self, boxes: Boxes, picture: Array) -> Detections:
        xyxy = np.clip(boxes.xyxy, 0, picture.shape[1::-1] * 2)
        labels = self._network.classes[boxes.scores.argmax(1)]
        return Detections.of(xyxy, boxes.scores.max(1), labels)
