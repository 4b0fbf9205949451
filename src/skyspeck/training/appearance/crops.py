"""Crops to learn from: real targets and clutter, and simulated targets, as video shows them."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.classification.appearance import KINDS, ROOM, SHAPED_PX, crop_of, is_grey
from skyspeck.core.boxes import intersection
from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array
from skyspeck.core.pixels import as_grey, as_rgb
from skyspeck.datasets.data_set import DataSet
from skyspeck.datasets.spots import measure_spot, vote_sign
from skyspeck.simulation.drawing import add_thing
from skyspeck.simulation.things import MULTIROTORS
from skyspeck.simulation.weather import through_jpeg
from skyspeck.visible.network import companion_file
from skyspeck.visible.proposal_network import ProposalNetwork
from skyspeck.visible.search import search, tiles_of

GROUND, BACKGROUND = KINDS.index("ground"), -1
SHORTEST_PX, LONGEST_PX = 0.75 * SHAPED_PX, 90
SIDEWAYS_SHARE = 0.1
"""This share of the crops is turned on its side, as some cameras are."""
FRAMES_APART, QUIET_FRAMES_APART = 15, 12
DRAWN = {"drone": 0.39, "bird": 0.29, "aircraft": 0.25, "insect": 0.02, "nothing": 0.05}
MULTIROTOR_SHARE = 0.6
"""This share of drawn drones is always a multirotor, since a fixed wing is like an aircraft."""
GREY_SHARE = 0.35
"""This share of colour crops is made grey, to teach shapes that no thermal footage shows."""


class Patch(NamedTuple):
    """A square of a picture, with a target in its middle."""

    pixels: Array
    length: float
    kind: int
    place: str
    """The picture or the recording that it is from."""


def real_patches(data_set: DataSet, rng: Generator) -> Iterator[Patch]:
    """Cuts a patch round each labelled target, and round clutter that would fool a detector."""
    proposal_network = ProposalNetwork(companion_file(None, "searcher"), "cpu")
    for image in data_set.stills:
        pixels, truth = image.read()
        if not len(truth) or (pixels.size > 1e6 and rng.random() < 0.3):
            truth += _clutter(proposal_network, pixels, truth, 8 if not len(truth) else 3)
        yield from _patches(pixels, truth, image.path.stem)
        yield from _backgrounds(pixels, truth, image.path.stem, rng)
    for sequence in data_set.sequences:
        is_quiet, before = not sequence.labels(), deque[Array](maxlen=4)
        for frame, truth in sequence.frames():
            before.append(pixels := frame.pixels)
            if frame.index % (QUIET_FRAMES_APART if is_quiet else FRAMES_APART) != 3:
                continue
            found = _movers(pixels, before[0], rng) if is_quiet else _tightened(pixels, truth)
            if frame.index < FRAMES_APART:
                found += _clutter(proposal_network, pixels, truth, 3)
            yield from _patches(pixels, found, sequence.name)
            yield from _backgrounds(pixels, truth, sequence.name, rng)


def simulated(background: Patch, rng: Generator) -> Patch | None:
    """A drawn thing before a real background, unless it is lost in that."""
    name = str(rng.choice(list(DRAWN), p=list(DRAWN.values())))
    length = _any_length(rng)
    side = min(round(1.5 * ROOM * length), len(background.pixels))
    top, left = rng.integers(len(background.pixels) - side + 1, size=2)
    behind = background.pixels[top : top + side, left : left + side]
    behind = as_grey(behind) if is_grey(behind) or rng.random() < GREY_SHARE else behind
    if name == "nothing":
        return Patch(behind, side / 1.5 / ROOM, GROUND, background.place)
    pixels = behind.copy()
    is_multirotor = name == "drone" and rng.random() < MULTIROTOR_SHARE
    add_thing(
        pixels,
        str(rng.choice(list(MULTIROTORS))) if is_multirotor else name,
        (side / 2, side / 2),
        side / 1.5 / ROOM,
        rng,
    )
    contrast = np.abs(pixels.astype(np.float32) - behind).max()
    kind = KINDS.index(name) if name in KINDS else GROUND
    is_seen = contrast > 2 * behind.std((0, 1)).max() + 12
    return Patch(pixels, side / 1.5 / ROOM, kind, background.place) if is_seen else None


def filmed(patch: Patch, rng: Generator) -> Array:
    """Crops a patch as if from further off and loosely boxed, so that quality tells nothing."""
    length = min(patch.length, _any_length(rng))
    side = round(len(patch.pixels) * length / patch.length)
    pixels = cv2.resize(patch.pixels, (side, side), interpolation=cv2.INTER_AREA)
    pixels = cv2.GaussianBlur(pixels[:, :: rng.choice([-1, 1])], (0, 0), rng.uniform(0.1, 0.7))
    if rng.random() < SIDEWAYS_SHARE:
        pixels = np.rot90(pixels, rng.choice([1, 3])).copy()
    if is_grey(pixels) or rng.random() < GREY_SHARE:
        pixels = as_grey(pixels)
    else:  # Nor may the colour of the sky give the class away.
        pixels = cv2.multiply(pixels, (*np.exp(rng.normal(0, 0.1, 3)), 1))
    if pixels.dtype == np.uint8:
        grainy = rng.uniform(0.4, 1) * pixels + rng.normal(20, 4 * rng.random() ** 2, pixels.shape)
        pixels = through_jpeg(grainy.clip(0, 255).astype(np.uint8), int(rng.integers(45, 100)))
    x, y = side / 2 + rng.normal(0, 0.06 * length, 2)
    return crop_of(pixels, x, y, length * np.exp(rng.normal(0, 0.15)))


def _any_length(rng: Generator) -> float:
    return float(SHORTEST_PX * (LONGEST_PX / SHORTEST_PX) ** (rng.random() ** 0.8))


def _patches(pixels: Array, boxes: Detections, place: str) -> Iterator[Patch]:
    for (x, y), size_wh, label in zip(boxes.centre_xy, boxes.size_wh, boxes.label, strict=True):
        length = float(size_wh.max())
        if label in KINDS and length >= SHORTEST_PX:
            reach = round(0.75 * ROOM * length)
            rows, columns = (np.arange(-reach, reach) + round(at) for at in (y, x))
            square = pixels.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
            scale = min(LONGEST_PX / length, 1)
            square = cv2.resize(square, None, None, scale, scale, cv2.INTER_AREA)
            yield Patch(square, length * scale, KINDS.index(label), place)


def _backgrounds(pixels: Array, truth: Detections, place: str, rng: Generator) -> Iterator[Patch]:
    """A square at random, unless it has a target in it."""
    side = min(round(1.5 * ROOM * LONGEST_PX), min(pixels.shape[:2]) // 2)
    top, left = rng.integers(np.subtract(pixels.shape[:2], side) + 1)
    window = np.array([left, top, left + side, top + side])
    if side >= 4 * SHORTEST_PX and not intersection(window, truth.xyxy).any():
        yield Patch(pixels[top : top + side, left : left + side].copy(), side, BACKGROUND, place)


def _tightened(pixels: Array, truth: Detections) -> Detections:
    """Draws the labels' boxes in, since they are often loose and a detector's are not."""
    grey = as_grey(pixels)
    spots = [measure_spot(grey, box, vote_sign([(grey, box[None])])) for box in truth.xyxy]
    centre_xy, size_wh = np.reshape([spot[:4] for spot in spots], (-1, 2, 2)).transpose(1, 0, 2)
    half_wh = np.maximum(size_wh + 2, 0.3 * truth.size_wh) / 2
    xyxy = np.hstack([centre_xy - half_wh, centre_xy + half_wh]) + 0.5
    found = Detections.of(xyxy, truth.score, truth.label)
    return found[np.flatnonzero([spot.certain for spot in spots])]


def _clutter(
    proposal_network: ProposalNetwork, pixels: Array, truth: Detections, most: int
) -> Detections:
    """The proposal network's best places that lie clear of every target."""
    boxes = search(proposal_network, as_rgb(pixels), tiles_of((pixels.shape[1], pixels.shape[0])))
    found = Detections.of(boxes.xyxy, boxes.score, KINDS[GROUND])
    gaps = np.abs(found.centre_xy[:, None] - truth.centre_xy).max(2)
    is_clear = (gaps > found.size_wh.max(1)[:, None] + truth.size_wh.max(1)).all(1)
    usable = np.flatnonzero(is_clear & (found.size_wh.max(1) >= SHORTEST_PX))
    best: Array = usable[np.argsort(-found.score[usable])[:most]]
    return found[best]


def _movers(pixels: Array, before: Array, rng: Generator) -> Detections:
    """A few of the things that have moved, such as cars, people and animals."""
    change = cv2.absdiff(as_grey(pixels), as_grey(before)).astype(np.float32)
    moved = (cv2.blur(change, (3, 3)) > 5 * change.mean()).astype(np.uint8)
    whole = cv2.morphologyEx(moved, cv2.MORPH_CLOSE, np.ones((5, 5)))
    xywh = cv2.connectedComponentsWithStats(whole)[2][1:, :4]
    xywh = rng.permutation(xywh[xywh[:, 2:].max(1) >= SHORTEST_PX])[:6]
    xyxy = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])
    return Detections.of(xyxy, np.ones(len(xyxy)), KINDS[GROUND])
