"""Labelled chips, cut by the detector's own front end so that training sees what it will see."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.datasets.spots import Spot
from skyspeck.motion.history import History
from skyspeck.motion.proposals import Candidates, propose
from skyspeck.thermal.chips import CHANNELS, SIDE, cut_chips

SHARE_OF_FRAMES = 0.4
FRAME_SECONDS = 1 / 30, 1 / 30, 1 / 15, 1 / 5
"""What the front end is told, which decides the past frames that it compares with."""
FITS_CHIP, TOO_BIG_FOR_CHIP = 11, 15


class Examples(NamedTuple):
    chips: Array
    wanted: Array
    """Rows as the network gives them, with 1 or 0 in place of the logit."""


def gather(frames: Iterable[tuple[Array, list[Spot]]], rng: np.random.Generator) -> Examples:
    history, seconds = History(), rng.choice(FRAME_SECONDS)
    chips, wanted = [np.empty((0, CHANNELS, SIDE, SIDE), np.float32)], [np.empty((0, 5))]
    for pixels, spots in frames:
        history.push(pixels, seconds)
        if rng.random() < SHARE_OF_FRAMES:
            candidates = propose(history)
            rows = label_candidates(candidates, spots)
            if len(history.layers) < 3:
                rows[rows[:, 0] == 1] = np.nan  # No movement can be seen yet.
            cut = cut_chips(history, candidates)
            taught = ~np.isnan(rows[:, 0]) & ~_like_scenery(cut, rows, candidates)
            chips.append(cut[taught])
            wanted.append(rows[taught])
    return Examples(np.concatenate(chips), np.concatenate(wanted, dtype=np.float32))


def _like_scenery(chips: Array, rows: Array, candidates: Candidates) -> Array:
    """Labelled specks that stand still on rough ground, which would teach every stone to fly."""
    middle = slice(SIDE // 2 - 1, SIDE // 2 + 2)
    peak = chips[:, 0, middle, middle].max((1, 2))
    change = np.abs(chips[:, 3, middle, middle]).max((1, 2))
    roughness = np.diff(chips[:, 0, [0, 1, -2, -1]]).std((1, 2))
    speck = (rows[:, 0] == 1) & (np.exp(rows[:, 3:].max(1)) * 2**candidates.level <= 4)
    like: Array = speck & (change < 0.45 * peak) & (peak < 25 * roughness)
    return like


def label_candidates(candidates: Candidates, spots: list[Spot]) -> Array:
    """What the network should say of each candidate; NaN where either answer would do."""
    rows = np.zeros((len(candidates.xy), 5))
    scale = 2.0**candidates.level
    for spot in spots:
        size = max(spot.width, spot.height)
        offset_xy = spot[:2] - candidates.chip_centre_xy
        reach = np.hypot(*offset_xy.T) / np.maximum(2 * scale, 0.6 * size)
        if not spot.certain:
            rows[(reach < 1.5) & (rows[:, 0] == 0)] = np.nan
            continue
        # A part of a large target is clutter: a coarser candidate answers for the whole.
        near = (reach < 1.5) & (candidates.sign == spot.sign) & (size < TOO_BIG_FOR_CHIP * scale)
        hit = near & (reach <= 1) & (size <= FITS_CHIP * scale) & (size >= 0.75 * (scale - 1))
        rows[near & (rows[:, 0] == 0)] = np.nan
        rows[hit, 0] = 1
        rows[hit, 1:3] = offset_xy[hit] / scale[hit, None]
        rows[hit, 3:] = np.log(np.array([spot.width, spot.height]) / scale[hit, None])
    return rows
