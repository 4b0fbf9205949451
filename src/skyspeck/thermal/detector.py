"""The default thermal detector."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from skyspeck.detections import Detections, Result
from skyspeck.errors import InputError
from skyspeck.frames import Array, CameraMotion, Frame
from skyspeck.models import load_model
from skyspeck.pixels import as_grey
from skyspeck.thermal.boxes import to_boxes
from skyspeck.thermal.candidates import propose
from skyspeck.thermal.chips import cut_chips
from skyspeck.thermal.history import History

WARM_UP_FRAMES = 9
MIN_FRAMES = 3
MIN_SIDE = 32


class ThermalDetector:
    """Finds things that fly in one camera's frames, of any depth, white-hot or black-hot."""

    min_score = 0.7

    def __init__(self, weights: Path | str | None = None) -> None:
        # A frame's chips are too few to share out, and the other core is decoding.
        self._session = load_model("thermal", weights, threads=1).session
        self.reset()

    def reset(self) -> None:
        """Forget the past, before frames of another camera or recording."""
        self._history = History()
        self._last: tuple[Array, Detections] | None = None

    def update(self, pixels: Array) -> Detections:
        """What is worth attention in the next frame. It waits for no later frame.

        The first two frames show no movement yet, so only a target against clear sky is found.
        """
        found = self._candidates(pixels)
        return found[found.score >= self.min_score]

    def scan(self, frames: Iterable[Frame]) -> Iterator[Result]:
        """Every frame with all its candidates. The opening frames serve as one another's past."""
        self.reset()
        frames = iter(frames)
        opening = list(islice(frames, WARM_UP_FRAMES))
        if 0 < len(opening) < MIN_FRAMES:
            raise InputError(
                f"{opening[0].source or 'frames'}: the thermal detector looks for movement and "
                f"needs {MIN_FRAMES} frames or more, but there are {len(opening)}"
            )
        for frame in reversed(opening[1:]):
            self._history.push(_checked(frame.pixels, frame.source))
        for frame in chain(opening, frames):
            yield Result(frame, self._candidates(frame.pixels, frame.source))

    def _candidates(self, pixels: Array, source: str = "") -> Detections:
        grey = _checked(pixels, source)
        if self._last is not None and np.array_equal(grey, self._last[0]):
            # Repeats would crowd the real past out of the history.
            return replace(self._last[1], motion=CameraMotion(repeated=True))
        motion = self._history.push(grey)
        candidates = propose(self._history)
        verdicts = np.empty((0, 5))
        if len(candidates.xy):
            (verdicts,) = self._session.run(None, {"chips": cut_chips(self._history, candidates)})
        xyxy, score = to_boxes(candidates, verdicts, (grey.shape[1], grey.shape[0]))
        found = replace(Detections.of(xyxy, score), motion=motion)
        self._last = grey.copy(), found  # A camera driver may write the next frame over this one.
        return found


def _checked(pixels: Array, source: str) -> Array:
    grey = as_grey(pixels)
    if min(grey.shape) < MIN_SIDE:
        raise InputError(
            f"{source or 'frame'}: {grey.shape[1]}×{grey.shape[0]} px is too small; "
            f"the thermal detector needs {MIN_SIDE} px a side"
        )
    return grey
