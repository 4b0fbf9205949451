"""The colour detector. In video, motion and the tracker say where its network looks."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array, Frame
from skyspeck.core.pixels import as_rgb
from skyspeck.core.settings import Device, Recipe
from skyspeck.detector import Detector
from skyspeck.visible.merging import merge, suppress
from skyspeck.visible.network import Network, joined, named
from skyspeck.visible.roi import SIDE, run_on_rois, windows_round
from skyspeck.visible.search import search, search_as_published, tiles_of
from skyspeck.visible.tta import reconsider

if TYPE_CHECKING:
    from skyspeck.visible.scheduler import Change

log = logging.getLogger(__name__)


class VisibleDetector(Detector["Change | Detections"]):
    """Finds targets in RGB or grey pictures of any size.

    In video the network looks where something moves or was seen, and at every part of the frame
    once a second. With `stills` it searches the whole of each picture, and with `side_by_side`
    several of them may be searched at once, on a core each. 0 `threads` means every core.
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
        self._network = Network(weights, threads, device, stills and side_by_side)
        if "drone" not in self._network.classes:
            names = ", ".join(self._network.classes)
            log.warning(
                "%s: has no class named drone, only %s, so it raises no alert", weights, names
            )
        self._as_published = recipe == "paper"
        self._stills = stills or self._as_published
        self.frames_at_once = self._network.passes_at_once if self._stills and side_by_side else 1
        self.min_score = 0.25 if self._as_published else 0.5
        self.reset()

    def reset(self) -> None:
        if not self._stills:
            from skyspeck.visible import scheduler  # Stills do not wait for Numba.

            self._motion, self._rois = scheduler.MotionProposer(), scheduler.RoiScheduler()
            self._tile_scan, self._last = scheduler.TileScan(), Detections.of()

    def update(self, pixels: Array) -> Detections:
        """What is worth attention in one picture, all of which is searched."""
        found = self.search(pixels)
        return found[found.score >= self.min_score]

    def search(self, pixels: Array) -> Detections:
        """Every candidate in one picture, however weak."""
        network, picture = self._network, as_rgb(pixels)
        size_wh = picture.shape[1], picture.shape[0]
        if self._as_published:
            return named(network, suppress(search_as_published(network, picture)), size_wh)
        boxes = merge(search(network, picture, tiles_of(size_wh)))
        return named(network, reconsider(network, picture, boxes), size_wh)

    def propose(self, frame: Frame, ignored: Array | None) -> "Change | Detections":
        if self._stills:
            return self.search(frame.pixels)
        return self._motion.update(frame.pixels, ignored)

    def detect(
        self, frame: Frame, proposals: "Change | Detections", expected_xyxy: Array
    ) -> Detections:
        if isinstance(proposals, Detections):
            return proposals
        from skyspeck.visible.specks import with_specks

        network, every_tile = self._network, tiles_of(frame.size_wh)
        tiles = self._tile_scan.due(frame, proposals.motion)
        if min(frame.size_wh) < SIDE:  # Smaller than one window.
            tiles = every_tile
        if tiles or not proposals.motion.repeated:
            parts = [search(network, frame.pixels, tiles)]
            if len(tiles) < len(every_tile):
                places = self._rois.places(frame.time, proposals, expected_xyxy)
                windows = windows_round(places, frame.size_wh)
                parts.append(run_on_rois(network, frame.pixels, windows))
            self._last = named(network, merge(joined(parts)), frame.size_wh)
            self._rois.note(frame.time, self._last)
            self._last = with_specks(self._last, proposals.specks)
        return replace(self._last, motion=proposals.motion)
