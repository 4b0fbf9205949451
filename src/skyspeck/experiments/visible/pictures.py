"""Scoring one trained row on single pictures, whether stills or frames of video."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array
from skyspeck.evaluation.footage import Footage
from skyspeck.experiments.measured import Measured, measure
from skyspeck.experiments.visible.budget import Budget
from skyspeck.sources import read_frames
from skyspeck.visible.merging import suppress
from skyspeck.visible.network import Network, named

CONFIDENCE = 0.25


def thinned(footage: Sequence[Footage], most: int) -> list[Footage]:
    """With only `most` of the pictures judged, spread evenly."""
    total = sum(len(one.clip.frames) for one in footage)
    chosen, places = set(np.linspace(0, total - 1, min(most, total)).round().tolist()), count()
    kept = []
    for one in footage:
        if frames := [number for number in one.clip.frames if next(places) in chosen]:
            truth = {number: one.clip.truth[number] for number in one.clip.truth.keys() & frames}
            kept.append(replace(one, clip=replace(one.clip, truth=truth, frames=frames, times=())))
    return kept


def pictures(footage: Footage) -> Iterator[tuple[int, Array]]:
    """Those that are judged, with their numbers."""
    judged = set(footage.clip.frames)
    for number, frame in zip(footage.played, read_frames(footage.path), strict=False):
        if number in judged:
            yield number, frame.pixels


def measure_on_pictures(network: Network, budget: Budget, footage: Sequence[Footage]) -> Measured:
    def detect(picture: Array) -> Detections:
        boxes = suppress(budget.search(network, picture))
        return named(network, boxes, (picture.shape[1], picture.shape[0]))

    found = {
        one.clip.name: {number: detect(picture) for number, picture in pictures(one)}
        for one in footage
    }
    return measure([one.clip for one in footage], found, CONFIDENCE)
