"""Training chips: the labelled drones, and TRX's false alarms as clutter.

Departures, because the footage at hand is an eighth of the paper's: blocks overlap, and chips are
turned, mirrored and played backwards. A chip is 13 px wide, not 11, which is all that the
network's centre output sees; the paper pads the difference with zeros.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array, Frame
from skyspeck.thermal.paper.blocks import BLOCK_LENGTH, CENTRE, to_volume
from skyspeck.thermal.paper.network import REACH, cut_chips
from skyspeck.thermal.paper.stages import BORDER, find_peaks, scale_inside_border
from skyspeck.thermal.trx import global_trx

HIT_RADIUS = 5
PEAKS_MINED = 10
SYMMETRIES = 16


class LabelledBlock(NamedTuple):
    frames: list[Frame]
    truth: Detections
    """The true boxes of the centre frame."""


class Chips(NamedTuple):
    """Each is count × 9 × 13 × 13."""

    targets: Array
    clutter: Array


def sliding_blocks(frames: Iterable[tuple[Frame, Detections]]) -> Iterator[LabelledBlock]:
    """Every run of nine frames that spans no gap in time."""
    recent: deque[tuple[Frame, Detections]] = deque(maxlen=BLOCK_LENGTH)
    for labelled in frames:
        recent.append(labelled)
        steps = np.diff([frame.time for frame, _ in recent])
        if len(recent) == BLOCK_LENGTH and steps.max() <= 1.5 * np.median(steps):
            yield LabelledBlock([frame for frame, _ in recent], recent[CENTRE][1])


def mine_chips(block: LabelledBlock, random: np.random.Generator) -> Chips:
    """A false alarm gives its own chip and one from close by.

    The paper asks for silence over the whole of a clutter chip; the second is a sample of that.
    """
    volume = to_volume(block.frames)
    drones = block.truth[block.truth.label == "drone"].centre_xy.astype(int)
    has_room = (drones >= REACH) & (drones < np.subtract(block.frames[0].size_wh, REACH))
    alarms, _ = find_peaks(scale_inside_border(global_trx(volume)), PEAKS_MINED)
    nudges = random.integers(REACH - BORDER, BORDER - REACH, alarms.shape, endpoint=True)
    suspects = np.concatenate([alarms, alarms + nudges])
    return Chips(
        cut_chips(volume, drones[has_room.all(axis=1)]),
        cut_chips(volume, suspects[_misses(suspects, block.truth)]),
    )


def _misses(points_xy: Array, truth: Detections) -> Array:
    distances = np.linalg.norm(points_xy[:, None] + 0.5 - truth.centre_xy, axis=2)
    radii = np.maximum(HIT_RADIUS, truth.size_wh.max(axis=1) / 2)
    return np.asarray((distances > radii).all(axis=1))


def transform(chips: Array, symmetry: int) -> Array:
    """One of the `SYMMETRIES` ways to reverse time, rows or columns and to swap the last two."""
    flipped = np.flip(chips, tuple(axis for axis in (1, 2, 3) if symmetry >> axis & 1))
    return flipped.swapaxes(2, 3) if symmetry & 1 else flipped
