"""Image files played one after another."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Frame
from skyspeck.prepare.heat import HeatReader
from skyspeck.sources.images import read_pages
from skyspeck.sources.problems import OnProblem, raise_problem
from skyspeck.sources.series import missing_before


def read_image_sequence(
    paths: Sequence[Path], *, colour: bool, fps: float, on_problem: OnProblem = raise_problem
) -> Iterator[Frame]:
    """A file that is missing from the numbering, or unreadable, leaves a jump in time."""
    index = skipped = 0
    heat = HeatReader()
    for path, missing in zip(paths, missing_before(paths), strict=True):
        skipped += missing
        try:
            for pixels in read_pages(path, colour, heat):
                yield Frame(pixels, index, (index + skipped) / fps, str(path))
                index += 1
        except InputError as problem:
            on_problem(problem)
            index += 1
