"""The default thermal detector."""

import logging
import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from skyspeck.core.detections import Calibration, Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array, CameraMotion, Frame
from skyspeck.core.settings import Device
from skyspeck.detector import NOWHERE, Detector
from skyspeck.prepare.preparer import Preparer
from skyspeck.runtime.devices import usable_cores
from skyspeck.runtime.models import load_model
from skyspeck.thermal.proposer import Proposals
from skyspeck.thermal.search import ChipSearch
from skyspeck.thermal.slow_pass import Mean, SlowProposer, SlowSearch
from skyspeck.thermal.tiles import TiledProposer

MIN_FRAMES = 3
MOST_CUTS = 0.9
GAP_SECONDS = 1.0
"""After so long without a frame, the history starts afresh."""

log = logging.getLogger(__name__)


class Passes(NamedTuple):
    quick: Proposals
    slow: Mean | None


class ThermalDetector(Detector[Passes]):
    """Finds things that fly in one camera's frames, of any depth, white-hot or black-hot.

    Its boxes are labelled `unknown`: only a track shows what a speck is.
    The tiles of a large frame are shared among `threads`; 0 means one for each core.
    """

    sensor = "thermal"
    min_score = 0.9
    min_side = 8.0
    """A speck gets the 8×8 box that published work on such targets uses."""

    def __init__(
        self, weights: Path | str | None = None, *, threads: int = 0, device: Device | None = None
    ) -> None:
        # A frame's chips are too few to share out, and reach a GPU only if one is asked for.
        model = load_model("thermal", weights, threads=1, device=device or "cpu")
        self._session, self._threads = model.session, threads or usable_cores()
        self._calibration = Calibration(**model.settings.get("calibration", {}))
        self.reset()

    def reset(self) -> None:
        self._preparer, self._proposer = Preparer("thermal"), TiledProposer(self._threads)
        self._quick = ChipSearch(self._session, self.min_side)
        self._slow_proposer = SlowProposer()
        self._slow = SlowSearch(ChipSearch(self._session, self.min_side))
        self._last = Detections.of()
        self._last_time = self._usual_seconds = math.inf
        self._frames = self._cuts = self._repeats = 0
        self._source = ""

    def update(self, pixels: Array) -> Detections:
        """What is worth attention in the next frame. It waits for no later frame.

        The first two frames show no movement yet, so only a target against clear sky is found.
        """
        view = self._preparer.view(Frame(pixels))
        found = view.restore(self.detect(view.frame, self.propose(view.frame, None), NOWHERE))
        return found[found.score >= self.min_score]

    def propose(self, frame: Frame, ignored: Array | None) -> Passes:
        seconds, self._last_time = frame.time - self._last_time, frame.time
        is_gap = seconds > max(GAP_SECONDS, 4 * self._usual_seconds)
        self._usual_seconds = abs(seconds)
        if is_gap:
            self._proposer = TiledProposer(self._threads)
        quick = self._proposer.update(frame.pixels, seconds, ignored)
        if is_gap:
            quick = quick._replace(motion=CameraMotion(cut=True))
        return Passes(
            quick, self._slow_proposer.update(frame.pixels, seconds, quick.motion, ignored)
        )

    def detect(self, frame: Frame, proposals: Passes, expected_xyxy: Array) -> Detections:
        quick, slow = proposals
        motion = quick.motion
        self._frames, self._source = self._frames + 1, frame.source
        self._cuts, self._repeats = self._cuts + motion.cut, self._repeats + motion.repeated
        if quick.is_due or not motion.repeated:
            xyxy, score = self._quick.find(quick, frame.size_wh, expected_xyxy)
            self._last = Detections.of(xyxy, score, "unknown")
        found = self._slow.added_to(self._last, frame, slow, expected_xyxy)
        return replace(found, motion=motion, calibration=self._calibration)

    def finish(self) -> None:
        frames, needs = self._frames, "the thermal detector looks for movement"
        if 0 < frames < MIN_FRAMES:
            raise InputError(
                f"{needs} and needs {MIN_FRAMES} frames or more, but there are {frames}"
            )
        if self._cuts > MOST_CUTS * (frames - 1) > 0:
            raise InputError(
                f"{needs}, but {self._cuts} of {frames} frames show "
                "another scene than the one before; are several cameras' files mixed?"
            )
        # No error, since a calm scene may be coded as copies of one frame.
        if 0 < frames - self._repeats < MIN_FRAMES:
            log.warning(
                "%s: %s, but %d of %d frames repeat the one before; "
                "is the picture frozen or blank?",
                self._source or "frames",
                needs,
                self._repeats,
                frames,
            )
