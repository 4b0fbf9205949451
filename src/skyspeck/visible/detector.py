"""The colour detector, for stills and for video."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array, Frame
from skyspeck.core.pixels import as_rgb
from skyspeck.core.settings import Device, Recipe
from skyspeck.detector import Detector
from skyspeck.visible.cascade import search_in_steps
from skyspeck.visible.merging import merge, suppress
from skyspeck.visible.network import Network, companion_file, named
from skyspeck.visible.proposal_network import ProposalNetwork
from skyspeck.visible.roi import Windows
from skyspeck.visible.search import search, search_as_published, tiles_of
from skyspeck.visible.second_stage import SecondStage
from skyspeck.visible.tta import reconsider

if TYPE_CHECKING:
    from skyspeck.visible.video import Proposals

STILL_SCORE, VIDEO_SCORE = 0.5, 0.9
"""The least score that is reported. In video a score is a calibrated chance."""

log = logging.getLogger(__name__)


class VisibleDetector(Detector["Proposals | Detections"]):
    """Finds targets in RGB or grey pictures of any size.

    In video it looks where something moves, where a track is expected, and at a part of the picture
    in turn, so as to cover all of it each second. With `stills` it searches the whole of each
    picture, and with `side_by_side` several of them may be searched at once, on a core each.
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
        proposal_network, second_stage = (
            companion_file(weights, "searcher"),
            companion_file(weights, "judge"),
        )
        has_proposal_network = proposal_network.exists() and not self._as_published
        has_second_stage = has_proposal_network and second_stage.exists()
        if has_proposal_network and not stills:
            threads = 1  # A few windows are too little work to share out.
        self._network = Network(weights, threads, device, stills and side_by_side)
        tiles_at_once = 1 if side_by_side else self._network.passes_at_once
        self._proposal_network = (
            ProposalNetwork(proposal_network, device, tiles_at_once)
            if has_proposal_network
            else None
        )
        self._second_stage = (
            SecondStage(second_stage, list(self._network.classes)) if has_second_stage else None
        )
        if "drone" not in self._network.classes:
            names = ", ".join(self._network.classes)
            log.warning(
                "%s: has no class named drone, only %s, so it raises no alert", weights, names
            )
        self.frames_at_once = self._network.passes_at_once if self._stills and side_by_side else 1
        self.min_score = 0.25 if self._as_published else STILL_SCORE if stills else VIDEO_SCORE
        self.reset()

    def reset(self) -> None:
        if not self._stills:
            from skyspeck.visible.video import VideoSearch  # Stills do not wait for Numba.

            second_stage = self._second_stage or Windows(self._network)
            self._video = VideoSearch(self._proposal_network, second_stage, self._network)

    def update(self, pixels: Array) -> Detections:
        """Searches all of one picture, and gives the boxes that are worth attention."""
        found = self.search(pixels)
        return found[found.score >= min(self.min_score, STILL_SCORE)]

    def search(self, pixels: Array, ignored: Array | None = None) -> Detections:
        """Every candidate in one picture, however weak. No time is spent where `ignored`."""
        network, picture = self._network, as_rgb(pixels)
        size_wh = picture.shape[1], picture.shape[0]
        if self._as_published:
            return named(network, suppress(search_as_published(network, picture)), size_wh)
        if self._proposal_network and self._second_stage:
            boxes = search_in_steps(
                self._proposal_network, self._second_stage, network, picture, ignored
            )
            return named(network, boxes, size_wh)
        boxes = merge(search(network, picture, tiles_of(size_wh)))
        return named(network, reconsider(network, picture, boxes), size_wh)

    def propose(self, frame: Frame, ignored: Array | None) -> "Proposals | Detections":
        if self._stills:
            return self.search(frame.pixels, ignored)
        return self._video.propose(frame, ignored)

    def detect(
        self, frame: Frame, proposals: "Proposals | Detections", expected_xyxy: Array
    ) -> Detections:
        if isinstance(proposals, Detections):
            return proposals
        return self._video.detect(frame, proposals, expected_xyxy)
