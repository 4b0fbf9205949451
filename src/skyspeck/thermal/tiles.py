"""A frame of any size as tiles, each with its own noise level, statistics and registration."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from statistics import median
from typing import TypeVar

import numpy as np

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array, CameraMotion
from skyspeck.core.pixels import within_bars
from skyspeck.core.tiling import Span, spans
from skyspeck.motion.history import PAST_FRAMES
from skyspeck.runtime.threads import side_by_side
from skyspeck.thermal.proposer import Chips, Proposals, Proposer

Answer = TypeVar("Answer")

MIN_SIDE = 32
LONGEST_SIDE = 1280
"""An ordinary camera's frame is one tile."""
MARGIN = 48
"""A tile sees this far into its neighbours: half of the largest target."""
SLACK = 8
"""Two tiles may place one peak a little apart. Both keep it, and their boxes are merged."""
HISTORY_BYTES = 3_400_000_000
BYTES_A_PIXEL = 8
FEWEST_PAST_FRAMES = 2
BARS_CHECKED_EVERY = 32
"""Frames. A recording may open on black, or switch to another camera."""


class TiledProposer:
    """Acts as one `Proposer`.

    A panorama gets a shorter history, to fit in memory. At the 2 Hz of such a sensor, three
    frames reach as far back as eight do at a camera's rate.
    """

    def __init__(self, threads: int = 1) -> None:
        self._threads = threads
        self._frames = 0
        self._shape: tuple[int, ...] = ()
        self._bounds = np.zeros(4)
        self._tiles: list[tuple[Proposer, Span, Span]] = []

    def update(self, grey: Array, ignored: Array | None = None) -> Proposals:
        masks = [] if ignored is None else [ignored]
        tiles, is_new = self._on_each(self._update_tile, grey, *masks)
        motion = _common([tile.motion for tile in tiles], is_new)
        if len(tiles) == 1 and not self._bounds[::2].any():
            return Proposals(motion, tiles[0].chips)
        parts = [
            _own_part(tile.chips(), rows, columns)
            for tile, (_, rows, columns) in zip(tiles, self._tiles, strict=True)
        ]
        joined = Chips(*map(np.concatenate, zip(*parts, strict=True)))
        return Proposals(motion, lambda: joined)

    def _update_tile(self, proposer: Proposer, *images: Array) -> Proposals:
        """Several tiles are threads enough, and each frees its oldest layer as it goes."""
        proposals = proposer.update(*images)
        return proposals.finished() if len(self._tiles) > 1 else proposals

    def _on_each(
        self, work: Callable[..., Answer], grey: Array, *masks: Array
    ) -> tuple[list[Answer], bool]:
        is_new = self._lay_out(grey) and self._frames > 1
        jobs = [
            (proposer, *(image[rows.seen, columns.seen] for image in (grey, *masks)))
            for proposer, rows, columns in self._tiles
        ]
        return list(
            side_by_side(lambda job: work(*job), jobs, min(self._threads, len(jobs)))
        ), is_new

    def _lay_out(self, grey: Array) -> bool:
        """Whether the tiles are new. They leave out black bars, which would pin registration."""
        self._frames += 1
        if grey.shape == self._shape and self._frames % BARS_CHECKED_EVERY:
            return False
        rows, columns = within_bars(grey)
        bounds = np.array([rows.start, rows.stop, columns.start, columns.stop])
        if grey.shape == self._shape and np.abs(bounds - self._bounds).max() <= 2:
            return False
        self._shape, self._bounds, self._tiles = grey.shape, bounds, _tiles_within(rows, columns)
        return True


def _tiles_within(rows: slice, columns: slice) -> list[tuple[Proposer, Span, Span]]:
    height, width = rows.stop - rows.start, columns.stop - columns.start
    if min(height, width) < MIN_SIDE:
        raise InputError(
            f"{width}×{height} px is too small; the thermal detector needs {MIN_SIDE} px a side"
        )
    sides = [spans(x.stop - x.start, LONGEST_SIDE, MARGIN, x.start) for x in (rows, columns)]
    pixels = math.prod(sum(span.seen.stop - span.seen.start for span in side) for side in sides)
    past = min(max(HISTORY_BYTES // (BYTES_A_PIXEL * pixels), FEWEST_PAST_FRAMES), PAST_FRAMES)
    return [(Proposer(past), down, across) for down, across in product(*sides)]


def _own_part(proposal: Chips, rows: Span, columns: Span) -> list[Array]:
    """Its chips, their centres in the frame, and their levels."""
    centre_xy = np.add(proposal.centre_xy, (columns.seen.start, rows.seen.start))
    start_xy, end_xy = np.array([columns.own, rows.own]).T
    own = ((centre_xy >= start_xy - SLACK) & (centre_xy < end_xy + SLACK)).all(1)
    return [proposal.chips[own], centre_xy[own], proposal.level[own]]


def _common(motions: Sequence[CameraMotion], is_new: bool) -> CameraMotion:
    """What most tiles say. Those of bare sky, or that did not change, have no say."""
    telling = [motion for motion in motions if any(motion[:3])]
    if is_new or 2 * sum(motion.cut for motion in telling) > len(telling):
        return CameraMotion(cut=True)
    if shifts := [motion[:2] for motion in telling if not motion.cut]:
        dx, dy = map(median, zip(*shifts, strict=True))
        return CameraMotion(dx, dy)
    return CameraMotion(repeated=all(motion.repeated for motion in motions))
