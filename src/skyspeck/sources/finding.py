"""Finds the videos, streams and sets of images among the paths and URLs that a user names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import av

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Frame
from skyspeck.core.pixels import MAX_PIXELS
from skyspeck.core.settings import DEFAULT_FPS
from skyspeck.sources.decoding import ANY_TAGS
from skyspeck.sources.images import has_pages
from skyspeck.sources.names import (
    UNREAD_SUFFIXES,
    VIDEO_SUFFIXES,
    is_fragment,
    is_image,
    is_unread,
    is_video,
    list_folder,
    list_images,
    natural_order,
)
from skyspeck.sources.series import split_by_camera, split_by_size
from skyspeck.sources.source import OnProblem, Source, raise_problem
from skyspeck.sources.urls import is_url, masked

VIDEO_FORMATS = "asf,avi,dhav,flv,h264,hevc,matroska,mov,mpeg,mpegts,mpegvideo"
SOUND_AND_PREVIEW_SUFFIXES = {".m4a", ".m4b", ".mka", ".wma", ".lrf", ".lrv"}
"""Sound files, whose cover art looks like video, and cameras' small copies of recordings."""
SETTLED_SUFFIXES = VIDEO_SUFFIXES | UNREAD_SUFFIXES | SOUND_AND_PREVIEW_SUFFIXES
LARGEST_HEADER_BYTES = 5000
"""A smaller `.mp4` is taken for a fragmented recording's header, whatever its name."""
MOST_MISSES = 1000
"""After so many files of one suffix that are no video, the rest are taken for labels too."""
NOT_READ = "this format is not read; convert it to TIFF, PNG or video"
FEW_FILES = 100
"""Among more files than this, a PNG is not opened to see whether it is animated."""


def unlisted_videos(paths: Iterable[Path]) -> Iterator[Path]:
    """The files that hold video, although their suffix is not a video's."""
    misses: Counter[str] = Counter()
    for path in paths:
        suffix = path.suffix.lower()
        if suffix in SETTLED_SUFFIXES or misses[suffix] >= MOST_MISSES or not path.is_file():
            continue
        if _holds_video(path):
            yield path
        else:
            misses[suffix] += 1


def _holds_video(path: Path) -> bool:
    """Asks FFmpeg, unless the file starts without a NUL byte and so is text."""
    options = {"format_whitelist": VIDEO_FORMATS, "max_pixels": str(MAX_PIXELS)}
    try:
        with path.open("rb") as file:
            if b"\0" not in file.read(1024):
                return False
        with av.open(f"file:{path}", options=options, **ANY_TAGS) as container:
            return bool(container.streams.video)
    except (OSError, av.FFmpegError):
        return False


def find_sources(
    locations: Iterable[Path | str],
    on_problem: OnProblem = raise_problem,
    *,
    consecutive: bool = False,
) -> list[Source]:
    """Each video, stream and set of images, once. Folders are searched to any depth.

    Images of one folder that are named in a row, as by `frames/*.png`, are one source. So are
    the fragments of an MP4 and, if they are `consecutive`, the videos of one folder.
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
    return _with_videos_joined(list(dict.fromkeys(found)), consecutive)


def read_frames(
    path: Path | str, *, colour: bool = True, fps: float = DEFAULT_FPS
) -> Iterator[Frame]:
    """The frames of one video, stream, image file or folder of images. See `Source.frames`."""
    if is_url(path):
        return Source(path).frames(colour=colour, fps=fps)
    path = Path(path)
    images = list_images(path) if path.is_dir() else [path] * is_image(path)
    if path.is_dir() and not images:
        if fragmented := next(_fragmented(list_folder(path)), None):
            return fragmented.frames(colour=colour, fps=fps)
        raise InputError(f"{path}: holds no images")
    return Source(path, tuple(images)).frames(colour=colour, fps=fps)


def _with_videos_joined(sources: list[Source], consecutive: bool) -> list[Source]:
    """Joins the files of one recording into a source, which takes the place of the first."""
    folders = defaultdict(list)
    for source in sources:
        if isinstance(source.location, Path) and not (source.images or source.is_pipe):
            folders[source.location.parent].append(source.location)
    whole: dict[Path | str, Source] = {}
    for paths in folders.values():
        paths.sort(key=natural_order)
        whole |= {path: source for source in _fragmented(paths) for path in source.videos}
        rest = tuple(path for path in paths if path not in whole and not is_fragment(path))
        if consecutive and len(rest) > 1:
            whole |= dict.fromkeys(rest, Source(rest[0], videos=rest))
    joined = (whole.get(source.location, source) for source in sources)
    return list({id(source): source for source in joined}.values())


def _fragmented(paths: list[Path]) -> Iterator[Source]:
    """Each `init.mp4` with its `.m4s` files. `init-stream1.m4s` takes only `chunk-stream1-*`."""
    headers = [path for path in paths if "init" in path.stem.lower() and is_video(path)]
    if not headers and any(map(is_fragment, paths)):
        files = (path for path in paths if path.suffix.lower() == ".mp4" and path.is_file())
        headers = [path for path in files if path.stat().st_size < LARGEST_HEADER_BYTES]
    for header in headers:
        words = set(re.split(r"[-_.]", header.stem.lower().replace("init", ""))) - {""}
        fragments = [
            path
            for path in paths
            if is_fragment(path)
            and path not in headers
            and (len(headers) == 1 or words <= set(re.split(r"[-_.]", path.stem.lower())[:-1]))
        ]
        if fragments:
            yield Source(
                header.parent if len(headers) == 1 else header, videos=(header, *fragments)
            )


def _folder_of_image(location: Path | str) -> Path | None:
    path = Path(location)
    return path.parent if not is_url(location) and is_image(path) and path.is_file() else None


def _sources_at(location: Path | str, on_problem: OnProblem) -> list[Source]:
    if is_url(location):
        return [Source(location)]
    path = Path(location)
    if not (location and path.exists()):
        raise InputError(f"{masked(str(location))}: no such file or folder")
    if is_unread(path):
        raise InputError(f"{path}: {NOT_READ}")
    if not path.is_dir():
        return [Source(path)]
    # `.` says nothing in a table of results.
    folder = path.resolve() if path.name in ("", "..") else path
    problems: list[InputError] = []
    found = list(_search(folder, set(), problems.append))
    if not (found or problems):
        raise InputError(f"{path}: holds no videos or images")
    for problem in problems:
        on_problem(problem)
    return found


def _search(folder: Path, visited: set[Path], on_problem: OnProblem) -> Iterator[Source]:
    visited.add(folder.resolve())
    images: list[Path] = []
    others: list[Path] = []
    for path in list_folder(folder):
        (images if is_image(path) else others).append(path)
    videos = {*filter(is_video, others), *unlisted_videos(others)}
    # Cameras save a JPEG beside a raw file, and people a converted copy.
    readable = {path.stem for path in (*images, *videos)}
    if unread := [path for path in others if is_unread(path) and path.stem not in readable]:
        more = f" and {len(unread) - 1:,} more" * (len(unread) > 1)
        on_problem(InputError(f"{unread[0]}{more}: {NOT_READ}"))
    yield from _image_sources(images)
    for path in others:
        if path in videos:
            yield Source(path)
        elif path.is_dir() and path.resolve() not in visited:
            try:
                yield from _search(path, visited, on_problem)
            except InputError as problem:
                on_problem(problem)


def _image_sources(paths: list[Path]) -> Iterator[Source]:
    """A file of many pages is a sequence of its own; the others are one for each camera."""
    is_few = len(paths) <= FEW_FILES
    suspects = (path for path in paths if is_few or path.suffix.lower() in (".tif", ".tiff"))
    stacks = dict.fromkeys(path for path in suspects if has_pages(path, 2))
    yield from (Source(path, (path,)) for path in stacks)
    named = split_by_camera([path for path in paths if path not in stacks])
    series = [files for alike in named for files in split_by_size(alike)]
    for files in series:
        is_whole_folder = len(series) == 1 and len(files) > 1
        yield Source(files[0].parent if is_whole_folder else files[0], tuple(files))
