"""One pass of the exported network."""

from pathlib import Path
from threading import Semaphore
from typing import Literal, NamedTuple, Protocol

import cv2
import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array
from skyspeck.core.settings import Device
from skyspeck.runtime.devices import usable_cores
from skyspeck.runtime.models import SHIPPED, load_model

STRIDE = 32
"""The network takes pictures whose sides are multiples of this."""
MIN_CANDIDATE = 0.002
MOST_PASSES_AT_ONCE = 8


class Boxes(NamedTuple):
    xyxy: Array
    scores: Array
    """Boxes × classes."""

    @property
    def score(self) -> Array:
        """The score of each box's best class."""
        best: Array = self.scores.max(1)
        return best

    def picked(self, chosen: Array) -> "Boxes":
        return Boxes(self.xyxy[chosen], self.scores[chosen])

    def scored(self, score: Array) -> "Boxes":
        """With this score for each box's best class, and the others in proportion."""
        return Boxes(self.xyxy, self.scores * (score / (self.score + 1e-12))[:, None])

    def moved(self, shift_xy: Array, scale_xy: Array | float = 1.0) -> "Boxes":
        corners = self.xyxy.reshape(-1, 2, 2) * scale_xy + shift_xy
        return Boxes(corners.reshape(-1, 4), self.scores)

    def centred_in(self, picture: Array) -> "Boxes":
        """Drops the boxes whose centres lie on the padding."""
        centre_xy = (self.xyxy[:, :2] + self.xyxy[:, 2:]) / 2
        return self.picked((centre_xy < picture.shape[1::-1]).all(1))

    def uncut(self, window_xyxy: Array, size_wh: tuple[int, int]) -> "Boxes":
        """Drops the boxes that a side of the window cuts, unless the picture ends there too."""
        room = (self.xyxy - window_xyxy) * (1, 1, -1, -1)
        at_border = (window_xyxy - (0, 0, *size_wh)) * (1, 1, -1, -1) <= 0
        return self.picked(((room > 0) | at_border).all(1))


def joined(parts: list[Boxes]) -> Boxes:
    return Boxes(*map(np.concatenate, zip(*parts, strict=True)))


def padded(picture: Array, stride: int, border: int = 0) -> Array:
    """Pads the sides to multiples of the stride, and then adds a border all round."""
    below, right = (border + -side % stride for side in picture.shape[:2])
    return cv2.copyMakeBorder(picture, border, below, border, right, cv2.BORDER_REPLICATE)


def companion_file(weights: Path | str | None, kind: Literal["searcher", "judge"]) -> Path:
    """Where a colour model's own proposal network or second stage lies, if it has one.

    A model never borrows another model's, which would miss whatever only this one was taught.
    """
    return Path(weights or SHIPPED / "visible.onnx").with_suffix(f".{kind}.onnx")


class Finder(Protocol):
    """The large network or the proposal network."""

    classes: Array
    passes_at_once: int

    def run(self, picture: Array) -> Boxes: ...


class Network:
    """The YOLO. A pass shares cores poorly, so with `many_passes` each gets a core of its own."""

    def __init__(
        self,
        weights: Path | str | None,
        threads: int,
        device: Device | None,
        many_passes: bool = False,
    ) -> None:
        threads = threads or usable_cores()
        many_passes &= device != "openvino"  # Its passes take turns.
        self.passes_at_once = min(threads, MOST_PASSES_AT_ONCE if many_passes else 2)
        self._turns = Semaphore(self.passes_at_once)
        threads //= self.passes_at_once if many_passes else 1
        model = load_model("visible", weights, threads=threads, device=device)
        self._session = model.session
        self.classes = np.array(model.settings["classes"], object)

    def run(self, picture: Array) -> Boxes:
        """Finds the boxes in an RGB picture of any size, at its own scale."""
        with self._turns:
            found = Boxes(*self._session.run(None, {"picture": padded(picture, STRIDE)}))
        return found.picked(found.score >= MIN_CANDIDATE).centred_in(picture)


def nothing(network: Finder) -> Boxes:
    return Boxes(np.empty((0, 4)), np.empty((0, len(network.classes))))


def named(network: Network, boxes: Boxes, size_wh: tuple[int, int]) -> Detections:
    """Labels each box with its best class, and clips it to a picture of this size."""
    labels = network.classes[boxes.scores.argmax(1)]
    return Detections.of(np.clip(boxes.xyxy, 0, size_wh * 2), boxes.score, labels)
