"""What a file's name says: its kind, its order and its frame number."""

import re
from pathlib import Path

from skyspeck.core.errors import InputError

IMAGE_SUFFIXES = {
    *(".jfif", ".jpe", ".jpeg", ".jpg", ".mpo", ".apng", ".png", ".tif", ".tiff"),
    *(".avif", ".bmp", ".j2k", ".jp2", ".pgm", ".pnm", ".ppm", ".webp"),
}
VIDEO_SUFFIXES = {
    *(".3gp", ".asf", ".avi", ".flv", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".mxf", ".ogv"),
    *(".webm", ".wmv", ".dav", ".m2ts", ".mpeg", ".mpg", ".mts", ".ts"),
    *(".3g2", ".dv", ".f4v", ".ivf", ".m2t", ".m2v", ".m4s", ".mj2", ".nut", ".vob"),
    *(".264", ".265", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg", ".y4m"),
}
UNREAD_SUFFIXES = {
    *(".heic", ".heif", ".jxl", ".exr", ".fits", ".raw", ".yuv"),
    *(".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2", ".braw", ".cine", ".r3d"),
    *(".ats", ".csq", ".fff", ".irb", ".is2", ".ptw", ".ravi", ".seq", ".ser", ".sfmov"),
}
"""Footage from phones and from raw and radiometric cameras, which must not pass for searched."""
SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
UNIX_TIME = re.compile(r"(?<!\d)([12]\d{9})\.(\d{1,9})(?!\d)")
ANNOTATED = ".skyspeck"
"""This comes before the suffix of each annotated copy, so that a later search passes it over."""


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.is_dir()


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def is_fragment(path: Path) -> bool:
    return path.suffix.lower() == ".m4s"


def list_folder(folder: Path) -> list[Path]:
    """A folder's entries in natural order (2 before 10), without system files or our own copies."""
    try:
        paths = list(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error
    return sorted((path for path in paths if not _is_stray(path)), key=natural_order)


def list_images(folder: Path) -> list[Path]:
    return [path for path in list_folder(folder) if is_image(path)]


def is_unread(path: Path) -> bool:
    return path.suffix.lower() in UNREAD_SUFFIXES and not path.is_dir()


def frame_number(path: Path) -> int | None:
    """The last number in the name."""
    numbers = re.findall(r"\d+", path.stem)
    return int(numbers[-1]) if numbers else None


def natural_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", comparable_stem(path))
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], path.name


def comparable_stem(path: Path) -> str:
    """The stem in lower case, with any Unix time in nanoseconds, so that .733 comes before .8."""
    return UNIX_TIME.sub(lambda time: time[1] + time[2].ljust(9, "0"), path.stem.casefold())


def _is_stray(path: Path) -> bool:
    return path.name.startswith(".") or path.name in SYSTEM_FOLDERS or path.stem.endswith(ANNOTATED)
