"""What a file's name says: its kind, its order and its frame number."""

import re
from pathlib import Path

from skyspeck.errors import InputError

IMAGE_SUFFIXES = {
    *(".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff"),
    *(".bmp", ".pgm", ".ppm", ".webp"),
}
VIDEO_SUFFIXES = {
    *(".3gp", ".asf", ".avi", ".flv", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".mxf", ".ogv"),
    *(".webm", ".wmv", ".dav", ".m2ts", ".mpeg", ".mpg", ".mts", ".ts"),
    *(".264", ".265", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg", ".y4m"),
}
UNREAD_SUFFIXES = {".avif", ".csq", ".dng", ".heic", ".heif", ".ravi", ".seq"}
"""Footage from phones and radiometric cameras, which must not pass for searched."""
SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
ANNOTATED = ".skyspeck"
"""Comes before the suffix of each annotated copy, so that a later search passes it over."""


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.is_dir()


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def list_folder(folder: Path) -> list[Path]:
    """In natural order (2 before 10), without what operating systems, or we, leave behind."""
    try:
        paths = list(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error
    return sorted((path for path in paths if not _is_stray(path)), key=natural_order)


def list_images(folder: Path) -> list[Path]:
    return [path for path in list_folder(folder) if is_image(path)]


def frame_number(path: Path) -> int | None:
    """The last number in the name."""
    numbers = re.findall(r"\d+", path.stem)
    return int(numbers[-1]) if numbers else None


def natural_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], path.name


def _is_stray(path: Path) -> bool:
    return path.name.startswith(".") or path.name in SYSTEM_FOLDERS or path.stem.endswith(ANNOTATED)
