"""A frame of any size as tiles, each with its own noise level, statistics and registration."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import product
from statistics import median

import numpy as np

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array, CameraMotion
from skyspeck.core.pixels import within_bars
from skyspeck.core.tiling import Span, spans
from skyspeck.motion.history import PAST_FRAMES
from skyspeck.runtime.threads import side_by_side
from skyspeck.thermal.proposer import Chips, Proposals, Proposer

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
"""Black bars are sought anew after so many frames, since a recording may open on black."""


class TiledProposer:
    """Splits a large frame into tiles, and acts as one `Proposer` for them all.

    A panorama gets a shorter history, to fit in memory. At the 2 Hz of such a sensor, three
    frames reach as far back as eight do at a camera's rate.
    """

    def __init__(self, threads: int = 1) -> None:
        self._threads = threads
        self._frames = 0
        self._shape: tuple[int, ...] = ()
        self._bounds = np.zeros(4)
        self._tiles: list[tuple[Proposer, Span, Span]] = []

    def update(self, grey: Array, seconds: float = 0.0, ignored: Array | None = None) -> Proposals:
        """Takes a frame that came `seconds` after the one before."""
        is_new, count = self._lay_out(grey) and self._frames > 1, len(self._tiles)

        def update_tile(tile: tuple[Proposer, Span, Span]) -> Proposals:
            proposer, seen = tile[0], (tile[1].seen, tile[2].seen)
            return proposer.update(grey[seen], seconds, None if ignored is None else ignored[seen])

        tiles = list(side_by_side(update_tile, self._tiles, min(self._threads, count)))
        motion = _common([tile.motion for tile in tiles], is_new)
        if count == 1 and not self._bounds[::2].any():
            return tiles[0]._replace(motion=motion)
        is_due = any(tile.is_due for tile in tiles)
        placed = [(own, *tile[1:]) for own, tile in zip(tiles, self._tiles, strict=True)]
        return Proposals(motion, partial(_joined, placed), is_due)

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
    places = list(product(*sides))
    # Several tiles share the cores better than the two halves of the detector do.
    return [(Proposer(past, eager=len(places) > 1), down, across) for down, across in places]


def _joined(tiles: list[tuple[Proposals, Span, Span]], known: Array, is_forced: bool) -> Chips:
    """The chips of all tiles, in the frame's pixels."""
    parts = []
    for tile, rows, columns in tiles:
        corner_xy = columns.seen.start, rows.seen.start
        own = known[_are_in(known[:, :2], rows, columns)] - (*corner_xy, 0)
        chips = tile.chips(own, is_forced)
        chips = chips._replace(centre_xy=chips.centre_xy + corner_xy)
        is_own = _are_in(chips.centre_xy, rows, columns)
        parts.append([column[is_own] for column in chips])
    return Chips(*map(np.concatenate, zip(*parts, strict=True)))


def _are_in(xy: Array, rows: Span, columns: Span) -> Array:
    start_xy, end_xy = np.array([columns.own, rows.own]).T
    inside: Array = ((xy >= start_xy - SLACK) & (xy < end_xy + SLACK)).all(1)
    return inside


def _common(motions: Sequence[CameraMotion], is_new: bool) -> CameraMotion:
    """The motion that most tiles show, leaving out those of bare sky or without change."""
    telling = [motion for motion in motions if any(motion[:3])]
    if is_new or 2 * sum(motion.cut for motion in telling) > len(telling):
        return CameraMotion(cut=True)
    if shifts := [motion[:2] for motion in telling if not motion.cut]:
        dx, dy = map(median, zip(*shifts, strict=True))
        return CameraMotion(dx, dy)
    return CameraMotion(repeated=all(motion.repeated for motion in motions))
