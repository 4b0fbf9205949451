"""One piece of footage, whatever holds it."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array, Frame
from skyspeck.core.pixels import as_rgb
from skyspeck.core.settings import DEFAULT_FPS
from skyspeck.prepare.palettes import PaletteDecoder
from skyspeck.sources.certificates import Trust
from skyspeck.sources.images import count_pages, read_pages
from skyspeck.sources.names import is_fragment
from skyspeck.sources.series import missing_before
from skyspeck.sources.video import count_frames, read_video, shown_name

OnProblem: TypeAlias = Callable[[InputError], None]
"""A function that is told of each unreadable input. If it returns, reading goes on."""


def raise_problem(problem: InputError) -> None:
    raise problem


@dataclass(frozen=True, slots=True, repr=False)
class Source:
    location: Path | str
    """A file or folder, or a URL as text. A URL may hold a password: show `name` instead.

    Where a folder holds several cameras' images, it is the first of these.
    """
    images: tuple[Path, ...] = ()
    """The files to play, in order. A video has none."""
    videos: tuple[Path, ...] = ()
    """Files that follow on from one another, or a fragmented MP4's header and its fragments."""
    crop: str | None = None
    """The part that will be searched. Frames stay whole."""
    trust: Trust | None = None

    @property
    def name(self) -> str:
        return shown_name(self.location)

    @property
    def is_pipe(self) -> bool:
        """Whether it is a pipe, which can be read only once."""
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
        """The frames, in 8-bit RGB or, without `colour`, grey at full depth. Images come at `fps`.

        With a `crop`, false colour stays RGB, since a part's palette can be told only once the
        part is cut out. The readers do that when their `colour` is None.
        """
        form = None if self.crop and not colour else colour
        if self.images:
            yield from _image_frames(self.images, form, fps, on_problem)
            return
        is_fragmented = bool(self.videos) and is_fragment(self.videos[-1])
        fragments, files = (self.videos, ()) if is_fragmented else ((), self.videos)
        index, start, end, step = 0, 0.0, 0.0, 1 / fps
        for location in files or [self.location]:
            frames = read_video(
                location, colour=form, fps=fps, trust=self.trust, fragments=fragments
            )
            try:
                for frame in frames:
                    step, end = start + frame.time - end or step, start + frame.time
                    yield replace(frame, index=index, time=end)
                    index += 1
            except InputError as problem:
                on_problem(problem)
            start = end + step if index else 0.0

    def expected_frames(self, at_most: int | None = None) -> int | None:
        """How many frames the headers promise, if any. Up to `at_most`, they are counted."""
        if len(self.images) > 1:
            return len(self.images)
        if isinstance(self.location, Path) and not self.is_pipe:
            with suppress(InputError):  # Reading the frames will name the cause.
                if self.images:
                    return count_pages(self.images[0], at_most)
                paths = self.videos or [self.location]
                return sum(count_frames(path, at_most or 0) or 0 for path in paths) or None
        return None


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class ArraySource(Source):
    """Pictures in memory."""

    stack: Array = field(kw_only=True)

    @classmethod
    def of(cls, pixels: Array) -> "ArraySource":
        """Takes one picture, or several along the first axis."""
        if not pixels.size:
            raise InputError(f"array: holds no picture, since its shape is {pixels.shape}")
        is_stack = pixels.ndim > 3 or (pixels.ndim == 3 and pixels.shape[2] > 4)
        return cls("array", stack=pixels if is_stack else pixels[None])

    def frames(
        self, *, colour: bool = True, fps: float = DEFAULT_FPS, **_: object
    ) -> Generator[Frame, None, None]:
        for index, pixels in enumerate(self.stack):
            yield Frame(as_rgb(pixels) if colour else pixels, index, index / fps, self.name)

    def expected_frames(self, at_most: int | None = None) -> int:
        return len(self.stack)


def _image_frames(
    paths: Sequence[Path], colour: bool | None, fps: float, on_problem: OnProblem
) -> Iterator[Frame]:
    """A file that is missing from the numbering, or unreadable, leaves a jump in time."""
    index = skipped = 0
    palette = PaletteDecoder()
    for path, missing in zip(paths, missing_before(paths), strict=True):
        skipped += missing
        try:
            for pixels in read_pages(path, colour, palette):
                yield Frame(pixels, index, (index + skipped) / fps, str(path))
                index += 1
        except InputError as problem:
            on_problem(problem)
            index += 1
