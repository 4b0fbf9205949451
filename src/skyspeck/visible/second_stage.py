"""The network that tells a target from clutter, on a chip of each proposed place."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from skyspeck.core.detections import Calibration
from skyspeck.core.frames import Array
from skyspeck.runtime.models import load_model
from skyspeck.visible.network import Boxes
from skyspeck.visible.search import resized

CHIP, CHIPS_A_PASS = 64, 16
ROOM, SHORTEST_SPAN = 1.7, 24
"""A chip spans `ROOM` times its place's length, and at least `SHORTEST_SPAN` pixels."""


def spans_of(xyxy: Array) -> Array:
    spans: Array = np.maximum(ROOM * (xyxy[..., 2:] - xyxy[..., :2]).max(-1), SHORTEST_SPAN)
    return spans.round()


def cut_chip(picture: Array, xyxy: Array) -> Array:
    span, centre_xy = int(spans_of(xyxy)), (xyxy[:2] + xyxy[2:] - 1) / 2
    step = max(span // (4 * CHIP), 1)  # A huge place takes every few pixels, to bound its cost.
    side_wh, centre_xy = (span // step,) * 2, (centre_xy / step).tolist()
    return resized(cv2.getRectSubPix(picture[::step, ::step], side_wh, centre_xy), (CHIP, CHIP))


class SecondStage:
    """For each chip it gives a logit, a box as its offset and log size, and its class logits."""

    def __init__(self, path: Path, classes: Sequence[str]) -> None:
        model = load_model("judge", path, threads=1)
        self._session, own = model.session, model.settings["classes"]
        self._calibration = Calibration(**model.settings.get("calibration", {"offset": -0.5}))
        self._width = 5 + len(own)
        # For a class that it was not taught, it says only whether there is any target.
        self._counts_for = np.array([[x == y or y not in own for y in classes] for x in own])

    def run(self, picture: Array, places_xyxy: Array, *, mirrored: bool = False) -> Boxes:
        """A better box for each place, and how likely it is to hold each of the classes."""
        (xyxy, shares), presence = self._classified(picture, places_xyxy, mirrored)
        return Boxes(xyxy, shares * presence[:, None])

    def chances(self, picture: Array, places_xyxy: Array) -> Boxes:
        """As `run`, but each box's best class has the chance that it holds any target.

        Doubt between a drone and an aircraft is no reason to lose the track.
        """
        boxes, presence = self._classified(picture, places_xyxy, False)
        return boxes.scored(self._calibration.chances(presence))

    def _classified(
        self, picture: Array, places_xyxy: Array, mirrored: bool
    ) -> tuple[Boxes, Array]:
        """The boxes with each class's share, and how likely each is to hold a target at all."""
        passes, across = [np.empty((0, self._width))], -1 if mirrored else 1
        for first in range(0, len(places_xyxy), CHIPS_A_PASS):
            chips = [cut_chip(picture, xyxy) for xyxy in places_xyxy[first : first + CHIPS_A_PASS]]
            passes += self._session.run(None, {"chips": np.array([x[:, ::across] for x in chips])})
        outputs = np.vstack(passes)
        spans = spans_of(places_xyxy)[:, None]
        offset_xy = spans * outputs[:, 1:3] * (across, 1)
        centre_xy = (places_xyxy[:, :2] + places_xyxy[:, 2:]) / 2 + offset_xy
        half_wh = spans / 2 * np.exp(outputs[:, 3:5].clip(-3, 0.5))
        xyxy = np.hstack([centre_xy - half_wh, centre_xy + half_wh])
        shares = np.exp(outputs[:, 5:] - outputs[:, 5:].max(1, keepdims=True))
        shares = shares @ self._counts_for / shares.sum(1, keepdims=True)
        return Boxes(xyxy, shares), 1 / (1 + np.exp(-outputs[:, 0]))
