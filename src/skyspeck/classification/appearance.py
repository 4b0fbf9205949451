"""What a target with a shape looks like: a linear layer on DINOv2's features, for both sensors."""

from base64 import b64decode
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.core.pixels import square_around
from skyspeck.runtime.models import SHIPPED, load_model

KINDS = "drone", "bird", "aircraft", "ground"
"""`ground` is all that does not fly: scenery, traffic, people, animals and drops on the lens."""
SIDE = 84
ROOM = 1.5
"""A crop spans so many times its target's length."""
SHAPED_PX = 14.0
"""Anything shorter looks like a dot, whatever it is."""
SHAPE_RAMP = 0.8 * SHAPED_PX, 1.3 * SHAPED_PX
"""The lengths from which the model counts at all, and counts fully."""


def crop_of(pixels: Array, x: float, y: float, length: float) -> Array:
    """The target with this centre and length, in 8-bit RGB and at full contrast.

    In a grey picture the target is made dark, as it is against a sky by day. So gain, offset and
    polarity change nothing, and what was learnt from photographs holds in thermal video too.
    """
    span = ROOM * length
    side = min(round(span), 2 * SIDE)  # A huge target takes every few pixels, to bound the cost.
    square = square_around(pixels, x, y, span, side, cv2.INTER_CUBIC)
    method = cv2.INTER_AREA if side > SIDE else cv2.INTER_CUBIC
    crop = cv2.resize(square.astype(np.float32), (SIDE, SIDE), interpolation=method)
    if not is_grey(square):
        grey = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)
        colour = crop - grey[..., None]
    else:
        crop = crop if crop.ndim == 2 else crop[..., 1]
        middle = crop[SIDE // 3 : -SIDE // 3, SIDE // 3 : -SIDE // 3] - np.median(crop[::4, ::4])
        grey, colour = -crop if middle.max() > -middle.min() else crop, np.zeros(3, np.float32)
    stretched: Array = 15 + (grey - grey.min()) * (220 / (np.ptp(grey) + 1e-9))
    return np.asarray((stretched[..., None] + colour).round().clip(0, 255), np.uint8)


def is_grey(pixels: Array) -> bool:
    """Whether it has no colour, like a thermal picture or a colour camera's at night."""
    return pixels.ndim == 2 or bool(np.ptp(pixels[::4, ::4], axis=2).max() < 6)


def features_version() -> str:
    """Identifies the shipped model, since a layer fitted on its features suits no other."""
    return sha256((SHIPPED / "appearance.onnx").read_bytes()).hexdigest()


class AppearanceModel:
    """The last layer is kept apart from the network, so that a site can fit another beside it."""

    def __init__(self, path: Path | str | None = None, kind: str = "appearance") -> None:
        """A model of the kind `looks` is a ResNet-18 that gives its logits itself."""
        model = load_model(kind, path, threads=1)
        self._session, self._drones = model.session, model.settings.get("drones", "")
        self._input, self._side = ("chips", 128) if kind == "looks" else ("crops", SIDE)
        self.layer = np.array(model.settings.get("layer", np.eye(len(KINDS))), np.float32)
        """Features × `KINDS`."""

    @property
    def drones(self) -> Array:
        """The features of some real drones, which no site's own layer may dismiss."""
        stored = np.frombuffer(b64decode(self._drones), "<f2")
        return stored.reshape(-1, len(self.layer)).astype(np.float32)

    def features(self, crops: Sequence[Array]) -> Array:
        """A row for each crop. Its last column is 1, for the bias."""
        feeds = ({self._input: cv2.resize(crop, (self._side,) * 2)[None]} for crop in crops)
        return np.vstack([self._session.run(None, feed)[0] for feed in feeds])
