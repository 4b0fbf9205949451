"""From what the user names to the pieces of footage that it stands for."""

import logging
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from skyspeck.errors import InputError
from skyspeck.frames import Frame
from skyspeck.settings import DEFAULT_FPS
from skyspeck.sources.images import count_pages
from skyspeck.sources.names import (
    UNREAD_SUFFIXES,
    is_image,
    is_video,
    list_folder,
    list_images,
    natural_order,
)
from skyspeck.sources.problems import OnProblem, raise_problem
from skyspeck.sources.source import Source
from skyspeck.sources.urls import is_url, masked

log = logging.getLogger(__name__)


def find_sources(
    locations: Iterable[Path | str], on_problem: OnProblem = raise_problem
) -> list[Source]:
    """Each video, stream and set of images, once. Folders are searched to any depth.

    Images of one folder that are named in a row, as by `frames/*.png`, are one source.
    """
    found: list[Source] = []
    for folder, group in groupby(dict.fromkeys(locations), key=_folder_of_image):
        if folder is not None:
            found += _image_sources(sorted(map(Path, group), key=natural_order))
            continue
        for location in group:
            try:
                found += _sources_at(location, on_problem)
            except InputError as problem:
                on_problem(problem)
    return list(dict.fromkeys(found))


def read_frames(
    path: Path | str, *, colour: bool = True, fps: float = DEFAULT_FPS
) -> Iterator[Frame]:
    """The frames of one video, stream, image file or folder of images. See `Source.frames`."""
    if is_url(path):
        return Source(path).frames(colour=colour, fps=fps)
    path = Path(path)
    images = list_images(path) if path.is_dir() else [path] * is_image(path)
    if path.is_dir() and not images:
        raise InputError(f"{path}: holds no images")
    return Source(path, tuple(images)).frames(colour=colour, fps=fps)


def _folder_of_image(location: Path | str) -> Path | None:
    path = Path(location)
    return path.parent if not is_url(location) and is_image(path) and path.is_file() else None


def _sources_at(location: Path | str, on_problem: OnProblem) -> list[Source]:
    if is_url(location):
        return [Source(location)]
    path = Path(location)
    if not (location and path.exists()):
        raise InputError(f"{masked(str(location))}: no such file or folder")
    if path.is_file():
        return [Source(path)]
    # `.` says nothing in a table of results.
    folder = path.resolve() if path.name in ("", "..") else path
    if found := list(_search(folder, set(), on_problem)):
        return found
    raise InputError(f"{path}: holds no videos or images")


def _search(folder: Path, visited: set[Path], on_problem: OnProblem) -> Iterator[Source]:
    visited.add(folder.resolve())
    paths = list_folder(folder)
    if unread := [path for path in paths if path.suffix.lower() in UNREAD_SUFFIXES]:
        message = "%s: files not searched, for their format: %d, such as %s; convert them first"
        log.warning(message, folder, len(unread), unread[0].name)
    yield from _image_sources([path for path in paths if is_image(path)])
    for path in paths:
        if is_video(path):
            yield Source(path)
        elif path.is_dir() and path.resolve() not in visited:
            try:
                yield from _search(path, visited, on_problem)
            except InputError as problem:
                on_problem(problem)


def _image_sources(paths: list[Path]) -> Iterator[Source]:
    """A multi-page TIFF is a sequence of its own; the other files together are one."""
    stacks = dict.fromkeys(filter(_is_multi_page, paths))
    yield from (Source(path, (path,)) for path in stacks)
    if rest := tuple(path for path in paths if path not in stacks):
        yield Source(rest[0].parent if len(rest) > 1 else rest[0], rest)


def _is_multi_page(path: Path) -> bool:
    try:
        return path.suffix.lower() in (".tif", ".tiff") and count_pages(path) > 1
    except InputError:  # Reading the frames will name the cause.
        return False
