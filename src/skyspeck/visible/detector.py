"""The colour detector. Small networks, motion and the tracker say where the large one looks."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array, Frame
from skyspeck.core.pixels import as_rgb
from skyspeck.core.settings import Device, Recipe
from skyspeck.detector import Detector
from skyspeck.visible.cascade import search_in_steps
from skyspeck.visible.following import BoxFollower
from skyspeck.visible.judge import Judge
from skyspeck.visible.merging import merge, suppress
from skyspeck.visible.network import Network, companion_file, joined, named
from skyspeck.visible.roi import run_on_rois, windows_round
from skyspeck.visible.search import search, search_as_published, tiles_of
from skyspeck.visible.searcher import Searcher
from skyspeck.visible.tta import reconsider

if TYPE_CHECKING:
    from skyspeck.visible.proposer import Proposals

log = logging.getLogger(__name__)


class VisibleDetector(Detector["Proposals | Detections"]):
    """Finds targets in RGB or grey pictures of any size.

    In video the network looks where something moves or was seen, and where the searcher points,
    which covers the frame once a second. With `stills` it searches the whole of each picture, and
    with `side_by_side` several of them may be searched at once, on a core each.
    0 `threads` means every core.
    """

    sensor = "visible"

    def __init__(
        self,
        weights: Path | str | None = None,
        *,
        recipe: Recipe = "default",
        threads: int = 0,
        device: Device | None = None,
        stills: bool = False,
        side_by_side: bool = False,
    ) -> None:
        self._as_published = recipe == "paper"
        self._stills = stills or self._as_published
        searcher, judge = companion_file(weights, "searcher"), companion_file(weights, "judge")
        has_searcher = searcher.exists() and not self._as_published
        has_judge = has_searcher and judge.exists()
        if has_searcher and not stills:
            threads = 1  # A few windows are too little work to share out.
        self._network = Network(weights, threads, device, stills and side_by_side)
        tiles_at_once = 1 if side_by_side else self._network.passes_at_once
        self._searcher = Searcher(searcher, device, tiles_at_once) if has_searcher else None
        self._judge = Judge(judge, list(self._network.classes)) if has_judge else None
        if "drone" not in self._network.classes:
            names = ", ".join(self._network.classes)
            log.warning(
                "%s: has no class named drone, only %s, so it raises no alert", weights, names
            )
        self.frames_at_once = self._network.passes_at_once if self._stills and side_by_side else 1
        self.min_score = 0.25 if self._as_published else 0.5
        self.reset()

    def reset(self) -> None:
        if not self._stills:
            from skyspeck.visible import proposer, scheduler  # Stills do not wait for Numba.

            self._proposer = proposer.Proposer(self._searcher)
            self._rois = scheduler.RoiScheduler(self._judge)
            self._follower, self._last = BoxFollower(), Detections.of()

    def update(self, pixels: Array) -> Detections:
        """What is worth attention in one picture, all of which is searched."""
        found = self.search(pixels)
        return found[found.score >= self.min_score]

    def search(self, pixels: Array, ignored: Array | None = None) -> Detections:
        """Every candidate in one picture, however weak. No time is spent where `ignored`."""
        network, picture = self._network, as_rgb(pixels)
        size_wh = picture.shape[1], picture.shape[0]
        if self._as_published:
            return named(network, suppress(search_as_published(network, picture)), size_wh)
        if self._searcher and self._judge:
            boxes = search_in_steps(self._searcher, self._judge, network, picture, ignored)
            return named(network, boxes, size_wh)
        boxes = merge(search(network, picture, tiles_of(size_wh)))
        return named(network, reconsider(network, picture, boxes), size_wh)

    def propose(self, frame: Frame, ignored: Array | None) -> "Proposals | Detections":
        if self._stills:
            return self.search(frame.pixels, ignored)
        return self._proposer.update(frame, ignored)

    def detect(
        self, frame: Frame, proposals: "Proposals | Detections", expected_xyxy: Array
    ) -> Detections:
        if isinstance(proposals, Detections):
            return proposals
        from skyspeck.visible.scheduler import MOST_WINDOWS
        from skyspeck.visible.specks import with_specks

        network, follower, motion = self._network, self._follower, proposals.motion
        if not motion.repeated or proposals.tiles or len(proposals.scanned.xyxy):
            expected_xyxy = motion.apply(expected_xyxy)
            follower.advance(frame, motion)
            new = self._rois.places(frame, proposals, follower.xyxy, expected_xyxy)
            due = follower.due(max(MOST_WINDOWS - len(new), MOST_WINDOWS // 2))
            windows = windows_round(np.vstack([due, new]), frame.size_wh)
            parts = [search(network, frame.pixels, proposals.tiles)]
            parts.append(run_on_rois(network, frame.pixels, windows))
            boxes = follower.update(frame, merge(joined(parts)), expected_xyxy)
            self._last = with_specks(named(network, boxes, frame.size_wh), proposals.specks)
        return replace(self._last, motion=motion)
