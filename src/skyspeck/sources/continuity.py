"""Whether a source's pictures follow one another, as a video's do."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.sources.images import read_image
from skyspeck.sources.series import FEWEST_IN_SEQUENCE, missing_before
from skyspeck.sources.snapshots import are_snapshots
from skyspeck.sources.source import Source

SAMPLED_PAIRS = 5
NEW_SCENE_LEVELS = 12
SAME_DETAIL = 0.6
"""The correlation from which two pictures' edges are those of one scene."""


def is_sequence(source: Source) -> bool:
    """True of video. Images must be many, in quick and even steps, and each much like the next."""
    images = source.images
    if len(images) < 2:
        return not images or source.expected_frames(FEWEST_IN_SEQUENCE) == FEWEST_IN_SEQUENCE
    if len(images) < FEWEST_IN_SEQUENCE or np.mean(np.sign(missing_before(images))) > 0.1:
        return False
    if are_snapshots(images):
        return False
    changes = _sampled_changes(images)
    cuts = sum(change > NEW_SCENE_LEVELS for change in changes)
    return bool(changes) and median(changes) < 4 and cuts < 2


def show_different_scenes(images: Sequence[Path]) -> bool:
    return median(_sampled_changes(images) or [0]) > NEW_SCENE_LEVELS


def _sampled_changes(images: Sequence[Path]) -> list[float]:
    changes = []
    for place in np.linspace(0, len(images) - 2, SAMPLED_PAIRS).astype(int):
        try:
            changes.append(_change(*(read_image(path) for path in images[place : place + 2])))
        except InputError:  # Reading the frames will name the cause.
            continue
    return changes


def _change(first: Array, second: Array) -> float:
    """The mean difference in 8-bit levels, at a scale too coarse to show a slow pan."""
    if first.shape != second.shape:
        return np.inf
    first, second = (
        cv2.resize(rgb, (32, 32), interpolation=cv2.INTER_AREA).astype(np.float32)
        for rgb in (first, second)
    )
    # Automatic gain is no change of scene. Any two plain skies would match without it, though.
    if _share_detail(first, second):
        second = (second - second.mean()) * first.std() / second.std() + first.mean()
    return float(np.abs(first - second).mean())


def _share_detail(first: Array, second: Array) -> bool:
    one, other = (rgb - cv2.blur(rgb, (5, 5)) for rgb in (first, second))
    return bool((one * other).sum() > SAME_DETAIL * np.linalg.norm(one) * np.linalg.norm(other))
