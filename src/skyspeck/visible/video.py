"""The colour detector in video. Motion, a sweep and the tracker name places for one second stage.

The thermal detector runs on the picture's brightness, and finds whatever small thing moves, even
a speck. The second stage knows targets by appearance, so it holds one hovering before clutter.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.classification.appearance import AppearanceModel, crop_of
from skyspeck.core.boxes import are_apart
from skyspeck.core.detections import Calibration, Detections
from skyspeck.core.frames import Array, CameraMotion, Frame
from skyspeck.core.pixels import shrunk
from skyspeck.detector import HOPEFUL
from skyspeck.thermal.detector import Passes, ThermalDetector
from skyspeck.thermal.tiles import MIN_SIDE
from skyspeck.visible.merging import merge
from skyspeck.visible.network import Boxes, Network, named
from skyspeck.visible.proposal_network import ProposalNetwork
from skyspeck.visible.roi import Windows
from skyspeck.visible.second_stage import SecondStage
from skyspeck.visible.sweep import Sweep

MOST_EXPECTED, MOST_MOVING = 8, 1
"""The most places of each kind that the second stage sees in one frame."""
HELD_SCORE = 0.9
"""A track whose motion scores so much needs no second stage to hold it."""
ALWAYS_SCORED, SPECK_PX = 3, 10
"""So many of the most urgent tracks get it all the same, unless they are specks."""
MOTION_CALIBRATION = Calibration(offset=-1.0)
"""Far more clutter moves in a colour picture than in a thermal one."""
LARGE_PX, SURE_SCORE = 64, 0.97
APPEARANCE_MARGIN = 2.0
"""In log odds. With less, a box on mere scenery is kept, drifts about, and seems to fly."""
SAME_PX = 4


class MotionDetector(ThermalDetector):
    min_side = 5.0
    """Half the usual, since it searches the picture at half size."""


class Proposals(NamedTuple):
    half: Frame
    """The picture's brightness at half size."""
    moving: Passes | None
    swept_xyxy: Array
    most_swept: int


class VideoSearch:
    """Searches one camera's frames."""

    def __init__(
        self,
        proposal_network: ProposalNetwork | None,
        second_stage: SecondStage | Windows,
        network: Network,
    ) -> None:
        self._second_stage, self._network = second_stage, network
        self._motion, self._sweep = MotionDetector(threads=1), Sweep(proposal_network, network)
        self._last = Detections.of()

    def propose(self, frame: Frame, ignored: Array | None) -> Proposals:
        half, moving = frame, None
        if min(frame.size_wh) >= 2 * MIN_SIDE:
            half = replace(frame, pixels=shrunk(cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY), 2))
            moving = self._motion.propose(half, None if ignored is None else ignored[1::2, 1::2])
        motion = moving.quick.motion if moving else CameraMotion()
        return Proposals(half, moving, *self._sweep.places(frame, motion, ignored))

    def detect(self, frame: Frame, proposals: Proposals, expected_xyxy: Array) -> Detections:
        """Gives every candidate, scored as a chance whichever network found it."""
        half, passes, swept_xyxy, most_swept = proposals
        moving = self._motion.detect(half, passes, expected_xyxy / 2) if passes else Detections.of()
        motion = (moving.motion or CameraMotion()).scaled(2, 2)
        if most_swept or len(expected_xyxy) or not motion.repeated:
            moving = replace(
                moving, xyxy=2 * moving.xyxy, score=MOTION_CALIBRATION.chances(moving.score)
            )
            places = _places(motion.apply(expected_xyxy), moving, swept_xyxy, most_swept)
            boxes = self._with_large(frame, self._second_stage.chances(frame.pixels, places))
            self._last = _joined(named(self._network, merge(boxes), frame.size_wh), moving)
        return replace(self._last, motion=motion, calibration=Calibration())

    def _with_large(self, frame: Frame, boxes: Boxes) -> Boxes:
        """Asks the appearance model about the largest doubtful box: it knows near drones better."""
        lengths = (boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]).max(1, initial=0) * (
            boxes.score < SURE_SCORE
        )
        if lengths.max(initial=0) >= max(LARGE_PX, min(frame.size_wh) / 4):
            at = lengths.argmax()
            x, y = (boxes.xyxy[at, :2] + boxes.xyxy[at, 2:]) / 2
            (features,) = self._appearance.features([crop_of(frame.pixels, x, y, lengths[at])])
            drone, *others = features @ self._appearance.layer
            chance = 1 / (1 + np.exp(2 * (max(others) + APPEARANCE_MARGIN - drone)))
            boxes.scores[at] = np.maximum(
                boxes.scores[at], chance * (self._network.classes == "drone")
            )
        return boxes

    @cached_property
    def _appearance(self) -> AppearanceModel:
        return AppearanceModel()


def _places(expected_xyxy: Array, moving: Detections, swept_xyxy: Array, most_swept: int) -> Array:
    """The second stage costs the most, so it passes over specks and crowds that motion holds."""
    is_lost = are_apart(expected_xyxy, moving.xyxy[moving.score >= HELD_SCORE])
    is_shaped = expected_xyxy[:, 2] - expected_xyxy[:, 0] > SPECK_PX
    is_urgent = is_shaped & (np.arange(len(is_lost)) < ALWAYS_SCORED)
    wanted = expected_xyxy[is_lost | is_urgent]
    # The newest tracks come last, and lamps that are tracked must not keep them all waiting.
    places = [wanted if len(wanted) <= MOST_EXPECTED else wanted[np.r_[: MOST_EXPECTED - 2, -2:0]]]
    for new_xyxy, most in (
        (moving.xyxy[moving.score >= HOPEFUL], MOST_MOVING),
        (swept_xyxy, most_swept),
    ):
        places.append(
            new_xyxy[are_apart(new_xyxy, np.vstack([expected_xyxy[~is_lost], *places]))][:most]
        )
    return np.vstack(places)


def _joined(known: Detections, moving: Detections) -> Detections:
    """One box for each target, with its better score. The second stage draws the better box."""
    if not (len(known) and len(moving)):
        return known + moving
    apart: Array = np.abs(moving.centre_xy[:, None] - known.centre_xy)
    within = (apart <= known.size_wh / 2 + SAME_PX).all(2)
    is_believed = known.score >= 0.5
    is_outdone = (within & (moving.score[:, None] > known.score)).any(0) & ~is_believed
    score = np.maximum(known.score, (moving.score[:, None] * within).max(0))
    is_new = ~np.asarray((within & ~is_outdone).any(1))
    return replace(known, score=score)[~is_outdone] + moving[is_new]
