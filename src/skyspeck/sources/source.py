"""One piece of footage, whatever holds it."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array, Frame
from skyspeck.core.pixels import as_rgb
from skyspeck.core.settings import DEFAULT_FPS
from skyspeck.prepare.palettes import HeatReader
from skyspeck.sources.images import count_pages, read_pages
from skyspeck.sources.series import missing_before
from skyspeck.sources.video import count_frames, read_video, shown_name

OnProblem: TypeAlias = Callable[[InputError], None]
"""Told of each unreadable input. If it returns, reading goes on with the rest."""


def raise_problem(problem: InputError) -> None:
    raise problem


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


@dataclass(frozen=True, slots=True, repr=False)
class Source:
    location: Path | str
    """A file or folder, or a URL as text. A URL may hold a password: show `name` instead.

    Where a folder holds several cameras' images, it is the first of these.
    """
    images: tuple[Path, ...] = ()
    """The files to play, in order. A video has none."""

    @property
    def name(self) -> str:
        return shown_name(self.location)

    @property
    def is_pipe(self) -> bool:
        """It can be read only once."""
        return isinstance(self.location, Path) and self.location.is_fifo()

    def __repr__(self) -> str:
        return f"Source({self.name!r})"

    def frames(
        self,
        *,
        colour: bool = True,
        fps: float = DEFAULT_FPS,
        on_problem: OnProblem = raise_problem,
    ) -> Generator[Frame, None, None]:
        """RGB in 8 bits or, without `colour`, grey at full depth. Images come at `fps`."""
        if self.images:
            yield from read_image_sequence(
                self.images, colour=colour, fps=fps, on_problem=on_problem
            )
            return
        try:
            yield from read_video(self.location, colour=colour, fps=fps)
        except InputError as problem:
            on_problem(problem)

    def expected_frames(self, at_most: int | None = None) -> int | None:
        """How many frames the headers promise, where they do. Pages are counted to `at_most`."""
        if len(self.images) > 1:
            return len(self.images)
        if isinstance(self.location, Path) and not self.is_pipe:
            with suppress(InputError):  # Reading the frames will name the cause.
                if self.images:
                    return count_pages(self.images[0], at_most)
                return count_frames(self.location)
        return None


class ArraySource(Source):
    """Pictures in memory: one, or a stack of them along the first axis."""

    _stack: Array

    def __init__(self, pixels: Array) -> None:
        super().__init__("array")
        is_stack = pixels.ndim > 3 or (pixels.ndim == 3 and pixels.shape[2] > 4)
        object.__setattr__(self, "_stack", pixels if is_stack else pixels[None])
        if not pixels.size:
            raise InputError(f"array: holds no picture, since its shape is {pixels.shape}")

    def frames(
        self, *, colour: bool = True, fps: float = DEFAULT_FPS, **_: object
    ) -> Generator[Frame, None, None]:
        for index, pixels in enumerate(self._stack):
            yield Frame(as_rgb(pixels) if colour else pixels, index, index / fps, self.name)

    def expected_frames(self, at_most: int | None = None) -> int:
        return len(self._stack)
