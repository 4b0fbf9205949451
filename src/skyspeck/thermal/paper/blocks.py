"""Nine frames as one spatio-temporal volume."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array, Frame
from skyspeck.thermal.paper.dead_pixels import repair_dead_pixels
from skyspeck.thermal.paper.registration import register
from skyspeck.thermal.paper.stages import BORDER

BLOCK_LENGTH = 9
CENTRE = BLOCK_LENGTH // 2
LEAST_NOISE = 0.01
"""The noise assumed of video that does not change, as a share of its contrast."""


def split_into_blocks(frames: Iterable[Frame]) -> Iterator[list[Frame]]:
    """Blocks that do not overlap. The last may be short."""
    remaining = iter(frames)
    while block := list(islice(remaining, BLOCK_LENGTH)):
        yield block


def to_volume(block: Sequence[Frame]) -> Array:
    """Frames × height × width in the centre frame's pixels: repaired, registered and scaled.

    Departure: the paper names no scaling. Here the mean is 0 and the unit is the typical change
    of a pixel over the block, so that one network serves any bit depth.
    """
    _check_frames(block)
    volume = register(repair_dead_pixels(np.array([f.pixels for f in block], np.float32)))
    volume -= volume.mean()
    noise = max(np.sqrt(volume.var(axis=0).mean()), LEAST_NOISE * volume.std())
    volume /= noise or 1
    return volume


def _check_frames(block: Sequence[Frame]) -> None:
    for frame in block:
        if frame.pixels.ndim != 2:
            raise InputError(f"{frame.source}: the paper recipe takes grey frames, not colour")
        if frame.size_wh != block[0].size_wh:
            raise InputError(f"{frame.source}: the frame size changes at frame {frame.index}")
    width, height = block[0].size_wh
    if min(width, height) <= 2 * BORDER:
        raise InputError(
            f"{block[0].source}: nothing of {width}×{height} lies inside the {BORDER} px border"
        )
