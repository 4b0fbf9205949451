"""Labelled video, cut down to each target and its close surroundings from frame to frame."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.datasets.sequences import LabelledSequence
from skyspeck.datasets.spots import measure_spot, vote_sign
from skyspeck.motion import Pyramid, register
from skyspeck.tracking.identity import CLASSES
from skyspeck.tracking.trace import FEWEST_STEPS

SURROUNDINGS = 10
REGISTERED_SIDE = 400
"""A larger frame is registered at every other pixel, as the colour detector does."""


class View(NamedTuple):
    crop: Array
    corner_xy: Array
    """Where the crop lies in the scene."""
    time: float
    xyxy: Array
    """In the crop."""


@dataclass(slots=True, eq=False)
class Flight:
    label: str
    views: list[View] = field(default_factory=list)


def read_flights(sequence: LabelledSequence) -> list[Flight]:
    """Each run of boxes on one drone, bird or aircraft, with the boxes drawn tight."""
    return [_tightened(flight) for flight in _link(sequence) if len(flight.views) > FEWEST_STEPS]


def _link(sequence: LabelledSequence) -> Iterator[Flight]:
    going: list[tuple[Flight, Array]] = []
    scene_xy, before = np.zeros(2), None
    for frame, truth in sequence.frames(colour=False):
        step = 1 + (min(frame.size_wh) > REGISTERED_SIDE)
        now = Pyramid.of(frame.pixels[::step, ::step])
        scene_xy = scene_xy + step * np.array(register(before, now)[:2] if before else (0, 0))
        before, continued = now, []
        for xyxy, label in zip(truth.xyxy, truth.label, strict=True):
            if label not in CLASSES:
                continue
            gaps = [np.abs(last - xyxy).max() if f.label == label else np.inf for f, last in going]
            near = min(gaps, default=np.inf) < 12 + (xyxy[2:] - xyxy[:2]).max()
            flight = going.pop(int(np.argmin(gaps)))[0] if near else Flight(label)
            left, top = np.maximum(xyxy[:2] - SURROUNDINGS, 0).astype(int)
            right, bottom = (xyxy[2:] + SURROUNDINGS).astype(int)
            crop, corner_xy = frame.pixels[top:bottom, left:right].copy(), np.array([left, top])
            box = xyxy - np.tile(corner_xy, 2)
            flight.views.append(View(crop, corner_xy - scene_xy, frame.time, box))
            continued.append((flight, xyxy))
        yield from (flight for flight, _ in going)
        going = continued
    yield from (flight for flight, _ in going)


def _tightened(flight: Flight) -> Flight:
    sign = vote_sign((view.crop, view.xyxy[None]) for view in flight.views[::8])
    views = []
    for view in flight.views:
        x, y, width, height, _, certain = measure_spot(view.crop, view.xyxy, sign)
        if certain:
            xyxy = np.array([x - width / 2, y - height / 2, x + width / 2, y + height / 2]) + 0.5
            views.append(view._replace(xyxy=xyxy))
    return Flight(flight.label, views)
