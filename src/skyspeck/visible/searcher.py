"""The small network that looks at every pixel, and tells the large one where to look."""

from pathlib import Path

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.core.settings import Device
from skyspeck.runtime.models import SHIPPED, load_model
from skyspeck.visible.network import Boxes, padded

CELL = 8
STRIDE = 16
LEAST_LOGIT = -3.5


def searcher_file(weights: Path | str | None) -> Path:
    """Where a colour model's own searcher lies, if it has one.

    A model is never given another's: it would lose whatever that searcher was not taught.
    """
    return Path(weights or SHIPPED / "visible.onnx").with_suffix(".searcher.onnx")


class Searcher:
    """Runs as a `Network` does. Its one class is anything that the network knows."""

    classes = np.array(["unknown"], object)

    def __init__(self, path: Path, device: Device | None, passes_at_once: int = 1) -> None:
        self._session = load_model("searcher", path, threads=1, device=device).session
        self.passes_at_once = passes_at_once

    def run(self, picture: Array) -> Boxes:
        """A box for each peak of its scores."""
        images = np.array([cv2.split(padded(picture, STRIDE, border=1))], np.float32)
        ((maps,),) = self._session.run(None, {"images": images})
        logits = maps[0]
        is_peak = (logits >= LEAST_LOGIT) & (logits == cv2.dilate(logits, np.ones((3, 3), "u1")))
        rows, columns = is_peak.nonzero()
        peaks = maps[:, rows, columns].T
        centre_xy = CELL * (np.column_stack([columns, rows]) + 0.5 + peaks[:, 1:3])
        half_wh = CELL / 2 * np.exp(peaks[:, 3:].clip(-2, 3))
        xyxy = np.hstack([centre_xy - half_wh, centre_xy + half_wh])
        return Boxes(xyxy, 1 / (1 + np.exp(-peaks[:, :1]))).centred_in(picture)
