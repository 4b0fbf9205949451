"""Follows boxes from frame to frame by their pixels, so that the network need not judge each anew.

A box keeps its score only while it looks as it did when it was judged, and never for long.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from skyspeck.core.frames import Array, CameraMotion, Frame
from skyspeck.visible.merging import clusters
from skyspeck.visible.network import Boxes, joined

SURE, DOUBTFUL, WEAKEST = 0.3, 0.12, 0.04
"""Scores. A box below the second is followed only where a track is expected."""
MOST_FOLLOWED, MOST_DOUBTFUL = 64, 3
HOLD_SECONDS, HOLD_SHARE = 0.2, 1 / 3
"""The longest that a box goes unjudged, unless there are too many. It is at first only a share of
the time for which it has been seen, so that one lucky score confirms no track."""
PATIENCE = 3
"""So many times as long is a doubtful box held, and one whose pixels have not changed."""
MEMORY_SECONDS = 0.3
"""The network looks for so long where it has lost a sure box, but no longer than it saw that."""
IDLE_HOLD_SECONDS, IDLE_BELOW = 2.0, 0.6
"""For a box that has no track, and scores too little to make one while it stands still."""
UNCHANGED, ALIKE, RECOGNISABLE = 0.97, 0.88, 0.6
"""Correlations with the template. The last will do for a box that waits for its turn."""
TEMPLATE_PX, RIM_PX, REACH_PX = 32, 2, 10
NEAR_PX = 16


@dataclass(slots=True, eq=False)
class _Followed:
    xyxy: Array
    scores: Array
    first_seen: float
    judged: float
    velocity_xy: Array
    """In pixels a second, over the scene."""
    template: Array
    likeness: float = 1.0
    is_expected: bool = False
    is_lost: bool = False
    """The network has not found it again, so it is due in every frame."""

    @property
    def is_sure(self) -> bool:
        return bool(self.scores.max() >= SURE)

    def move(self, shift_xy: Array) -> None:
        self.xyxy = (self.xyxy.reshape(2, 2) + shift_xy).ravel()

    def is_due(self, time: float) -> bool:
        is_idle = not self.is_expected and self.scores.max() < IDLE_BELOW
        age = self.judged - self.first_seen
        hold = min(IDLE_HOLD_SECONDS, age) if is_idle else min(HOLD_SECONDS, HOLD_SHARE * age)
        if self.likeness >= UNCHANGED or not self.is_sure:
            hold *= PATIENCE
        is_changed = self.is_lost or self.likeness < ALIKE
        return is_changed or not 0 <= time - self.judged < hold - 1e-3


class BoxFollower:
    """For one camera. Each frame calls `advance`, `due` and, after the network, `update`."""

    def __init__(self) -> None:
        self._followed: list[_Followed] = []
        self._due: list[_Followed] = []
        self._time = self._seconds = 0.0

    @property
    def xyxy(self) -> Array:
        return _corners(self._followed)

    def advance(self, frame: Frame, motion: CameraMotion) -> None:
        """Moves every box into this frame."""
        self._seconds, self._time = max(frame.time - self._time, 1e-3), frame.time
        for one in self._followed:
            one.move(motion[:2] + one.velocity_xy * self._seconds)
            shift_xy, one.likeness = _match(frame.pixels, one.xyxy, one.template)
            if one.likeness >= RECOGNISABLE:
                one.move(shift_xy)
                one.velocity_xy = one.velocity_xy + shift_xy / self._seconds / 2

    def due(self, most: int) -> Array:
        """The boxes whose turn it is to be judged."""
        due = [one for one in self._followed if one.is_due(self._time)]
        self._due = sorted(due, key=lambda one: (not one.is_sure, one.judged))[:most]
        return _corners(self._due)

    def update(self, frame: Frame, judged: Boxes, expected_xyxy: Array) -> Boxes:
        """Takes what the network found, merged, and gives it with the boxes that were held."""
        held = [x for x in self._followed if x not in self._due and x.likeness >= RECOGNISABLE]
        boxes = joined([judged, *(Boxes(one.xyxy[None], one.scores[None]) for one in held)])
        kept = np.array([best for best, _ in clusters(boxes)], int)
        boxes = boxes.picked(kept)
        score, is_expected = boxes.score, ~are_apart(boxes.xyxy, expected_xyxy)
        is_wanted = (score >= SURE) | (is_expected & (score >= WEAKEST))
        is_wanted[np.flatnonzero(~is_wanted & (score >= DOUBTFUL))[:MOST_DOUBTFUL]] = True
        followed = [
            held[kept[at] - len(judged.xyxy)]
            if kept[at] >= len(judged.xyxy)
            else self._start(frame, boxes.xyxy[at], boxes.scores[at])
            for at in np.flatnonzero(is_wanted)[:MOST_FOLLOWED]
        ]
        for one, is_lost in zip(
            self._followed, are_apart(self.xyxy, _corners(followed)), strict=True
        ):
            patience = MEMORY_SECONDS if one.is_expected else one.judged - one.first_seen
            if (
                is_lost
                and one.is_sure
                and 0 <= frame.time - one.judged < min(patience, MEMORY_SECONDS)
            ):
                one.is_lost = True
                followed.append(one)
        for one, is_apart in zip(
            followed, are_apart(_corners(followed), expected_xyxy), strict=True
        ):
            one.is_expected = not is_apart
        self._followed = followed[:MOST_FOLLOWED]
        return boxes

    def _start(self, frame: Frame, xyxy: Array, scores: Array) -> _Followed:
        """It takes over the age and speed of the box that was expected there."""
        first_seen, velocity_xy = frame.time, np.zeros(2)
        gaps = _gaps(xyxy[None], self.xyxy)[0]
        if gaps.min(initial=np.inf) <= NEAR_PX:
            before = self._followed[gaps.argmin()]
            shift_xy = _centre(xyxy) - _centre(before.xyxy)
            velocity_xy = before.velocity_xy + shift_xy / self._seconds / 2
            if not before.is_lost and (before.is_sure or scores.max() < SURE):
                first_seen = before.first_seen
        template = _patch(frame.pixels, xyxy, _template_wh(xyxy))
        return _Followed(xyxy, scores, first_seen, frame.time, velocity_xy, template)


def are_apart(xyxy: Array, others_xyxy: Array) -> Array:
    """Which boxes have their centres clear of all the others."""
    if not (len(xyxy) and len(others_xyxy)):
        return np.ones(len(xyxy), bool)
    return np.asarray((_gaps(xyxy, others_xyxy) > NEAR_PX).all(1))


def _gaps(xyxy: Array, others_xyxy: Array) -> Array:
    """From each box's centre to the square round each of the others."""
    lengths = (others_xyxy[:, 2:] - others_xyxy[:, :2]).max(1)
    gaps: Array = np.abs(_centre(xyxy)[:, None] - _centre(others_xyxy)).max(2) - lengths / 2
    return gaps


def _corners(followed: list[_Followed]) -> Array:
    return np.array([one.xyxy for one in followed]).reshape(-1, 4)


def _centre(xyxy: Array) -> Array:
    centre_xy: Array = (xyxy[..., :2] + xyxy[..., 2:]) / 2
    return centre_xy


def _match(pixels: Array, xyxy: Array, template: Array) -> tuple[Array, float]:
    """How far from this box the template fits best, and how well."""
    height, width = template.shape
    around = _patch(pixels, xyxy, (width + 2 * REACH_PX, height + 2 * REACH_PX))
    fits = cv2.matchTemplate(around, template, cv2.TM_CCOEFF_NORMED)
    _, best, _, (x, y) = cv2.minMaxLoc(fits)
    peak_xy = x + _vertex(fits[y, x - 1 : x + 2]), y + _vertex(fits[y - 1 : y + 2, x])
    return (np.array(peak_xy) - REACH_PX) * _shrink(xyxy), best


def _vertex(values: Array) -> float:
    """Where the parabola through three values peaks, from the middle one."""
    if len(values) < 3:
        return 0.0
    before, middle, after = values.tolist()
    return float((after - before) / max(2 * (2 * middle - before - after), 1e-6))


def _patch(pixels: Array, xyxy: Array, size_wh: tuple[int, int]) -> Array:
    """In grey, centred on the box and at its template's scale."""
    shrink = _shrink(xyxy)
    left, top = _centre(xyxy) - 0.5 - shrink * (np.array(size_wh) - 1) / 2
    to_frame = np.array([[shrink, 0, left], [0, shrink, top]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patch = cv2.warpAffine(pixels, to_frame, size_wh, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY)


def _template_wh(xyxy: Array) -> tuple[int, int]:
    width, height = (xyxy[2:] - xyxy[:2]) / _shrink(xyxy)
    return math.ceil(width) + 2 * RIM_PX, math.ceil(height) + 2 * RIM_PX


def _shrink(xyxy: Array) -> float:
    left, top, right, bottom = map(float, xyxy)
    return max(TEMPLATE_PX, right - left, bottom - top) / TEMPLATE_PX
