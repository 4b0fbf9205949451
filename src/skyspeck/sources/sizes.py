"""What the sizes of a folder's images say about the cameras that took them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.sources.images import open_image
from skyspeck.sources.series import FEWEST_IN_SEQUENCE

MOST_CAMERAS = 3
"""A payload's thermal, wide and zoom. More sizes are a collection of stills."""
SAMPLED_RUNS = 12


def split_by_size(paths: list[Path]) -> list[list[Path]]:
    """Cameras that take turns under one numbering. One change of resolution is no such thing."""
    if len(paths) < 2 * FEWEST_IN_SEQUENCE:
        return [paths]
    runs = sampled_runs(paths)
    taking_turns = sum(len(by_size(run)) > 1 for run in runs) > len(runs) / 2
    if not taking_turns or len(by_size(path for run in runs for path in run)) > MOST_CAMERAS:
        return [paths]
    groups = list(by_size(paths).values())
    if len(groups) > MOST_CAMERAS or min(map(len, groups)) < FEWEST_IN_SEQUENCE:
        return [paths]
    # An unreadable file stays in a source, whose frames will name the cause.
    others = {path for group in groups[1:] for path in group}
    return [[path for path in paths if path not in others], *groups[1:]]


def sampled_runs(paths: Sequence[Path]) -> list[Sequence[Path]]:
    """Neighbours, from first to last. Every header of a large folder would take too long."""
    last = max(len(paths) - MOST_CAMERAS, 0)
    starts = dict.fromkeys(last * run // (SAMPLED_RUNS - 1) for run in range(SAMPLED_RUNS))
    return [paths[start : start + MOST_CAMERAS] for start in starts]


def by_size(paths: Iterable[Path]) -> dict[tuple[int, int], list[Path]]:
    """From the headers alone, less the unreadable."""
    groups = defaultdict(list)
    for path in dict.fromkeys(paths):
        try:
            with open_image(path) as image:
                groups[image.size].append(path)
        except InputError:
            continue
    return groups
