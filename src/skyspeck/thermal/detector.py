"""The default thermal detector."""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np

from skyspeck.detections import Detections, Result
from skyspeck.errors import InputError
from skyspeck.frames import Array, CameraMotion, Frame
from skyspeck.models import load_model
from skyspeck.read_ahead import read_ahead
from skyspeck.thermal.boxes import to_boxes
from skyspeck.thermal.scout import Proposal, Scout

OPENING_FRAMES = 18
MIN_FRAMES = 3
GAP_SECONDS = 1.0
"""After so long without a frame, the history starts afresh."""


class ThermalDetector:
    """Finds things that fly in one camera's frames, of any depth, white-hot or black-hot.

    With `overlap`, `scan` takes frames a few ahead in a second thread: quicker for a recording.
    """

    min_score = 0.9

    def __init__(self, weights: Path | str | None = None, *, overlap: bool = False) -> None:
        # A frame's chips are too few to share out.
        self._session = load_model("thermal", weights, threads=1).session
        self._overlap = overlap
        self.reset()

    def reset(self) -> None:
        """Forget the past, before frames of another camera or recording."""
        self._scout = Scout()
        self._last = Detections.of()

    def update(self, pixels: Array) -> Detections:
        """What is worth attention in the next frame. It waits for no later frame.

        The first two frames show no movement yet, so only a target against clear sky is found.
        """
        found = self._judge(self._scout.look(pixels))
        return found[found.score >= self.min_score]

    def scan(self, frames: Iterable[Frame]) -> Iterator[Result]:
        """Every frame with all its candidates. The first nine are judged by the nine after them."""
        proposals = _proposals(iter(frames))
        if self._overlap:
            proposals = read_ahead(proposals, lambda pair: pair[0].pixels.nbytes)
        with closing(proposals):
            for frame, proposal in proposals:
                yield Result(frame, self._judge(proposal))

    def _judge(self, proposal: Proposal | None) -> Detections:
        if proposal is None:
            return replace(self._last, motion=CameraMotion(repeated=True))
        verdicts = np.empty((0, 5))
        if len(proposal.chips):
            (verdicts,) = self._session.run(None, {"chips": proposal.chips})
        xyxy, score = to_boxes(proposal.candidates, verdicts, proposal.size_wh)
        self._last = replace(Detections.of(xyxy, score), motion=proposal.motion)
        return self._last


def _proposals(frames: Iterator[Frame]) -> Generator[tuple[Frame, Proposal | None], None, None]:
    opening = list(islice(frames, OPENING_FRAMES))
    if 0 < len(opening) < MIN_FRAMES:
        raise InputError(
            "the thermal detector looks for movement and "
            f"needs {MIN_FRAMES} frames or more, but there are {len(opening)}"
        )
    early, scout = _played_backwards(opening), Scout()
    for frame, proposal in zip(opening, early, strict=False):
        motion = scout.remember(frame.pixels)
        yield frame, motion and proposal._replace(motion=motion)
    usual_seconds = math.inf
    for before, frame in pairwise(chain(opening[len(early) - 1 :], frames)):
        seconds = frame.time - before.time
        if seconds > max(GAP_SECONDS, 4 * usual_seconds):
            scout = Scout()
            scout.remember(frame.pixels)
            yield frame, scout.propose(CameraMotion(cut=True))
        else:
            yield frame, scout.look(frame.pixels)
        usual_seconds = seconds


def _played_backwards(opening: list[Frame]) -> list[Proposal]:
    """For the first half, which has no past: the second half serves as one."""
    scout, half = Scout(), len(opening) // 2
    for frame in reversed(opening[half:]):
        scout.remember(frame.pixels)
    proposals = []
    for frame in reversed(opening[:half]):
        scout.remember(frame.pixels)
        proposals.append(scout.propose(CameraMotion()))
    return proposals[::-1]
