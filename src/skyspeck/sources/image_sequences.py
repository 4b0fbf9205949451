"""Image files played one after another."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median_low

from skyspeck.errors import InputError
from skyspeck.frames import Frame
from skyspeck.sources.images import read_pages
from skyspeck.sources.names import frame_number
from skyspeck.sources.problems import OnProblem, raise_problem


def read_image_sequence(
    paths: Sequence[Path], *, colour: bool, fps: float, on_problem: OnProblem = raise_problem
) -> Iterator[Frame]:
    """A file that is missing from the numbering, or unreadable, leaves a jump in time."""
    index = skipped = 0
    for path, missing in zip(paths, missing_before(paths), strict=True):
        skipped += missing
        try:
            for pixels in read_pages(path, colour):
                yield Frame(pixels, index, (index + skipped) / fps, str(path))
                index += 1
        except InputError as problem:
            on_problem(problem)
            index += 1


def missing_before(paths: Sequence[Path]) -> list[int]:
    """How many frames the numbering skips before each file. It may count in steps, as 0, 5, 10."""
    steps = [
        0 if earlier is None or later is None else later - earlier
        for earlier, later in pairwise(map(frame_number, paths))
    ]
    # A hash or a temperature falls about as often as it rises, and counts no frames.
    if sum(step < 0 for step in steps) > len(steps) / 4:
        return [0] * len(paths)
    usual = median_low([step for step in steps if step > 0] or [1])
    return [0, *(max(round(step / usual) - 1, 0) for step in steps)]
