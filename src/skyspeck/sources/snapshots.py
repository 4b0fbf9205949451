"""Whether images were taken too far apart for anything that flies to be followed through them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.sources.images import open_image

DATE_AND_CLOCK = r"20\d\d\D?[01]\d\D?[0-3]\d\D{0,4}[0-2]\d\D?[0-5]\d(?:\D?[0-5]\d)?"
CLOCK = r"[0-2]\d[-.:][0-5]\d[-.:][0-5]\d(?!\d)"
UNIX_SECONDS = r"(?:1[2-9]|2\d)\d{8}(?=(?:\d{3})*(?!\d))"
SECOND = re.compile(rf"(?<!\d)(?:{DATE_AND_CLOCK}|{CLOCK}|{UNIX_SECONDS})")
NAMES_READ, HEADERS_READ = 200, 12
"""Enough names for a frame number after a date to pass 59, and so show that it is no clock."""
EXIF_FOLDER, TIME_TAKEN = 0x8769, 0x9003


def are_snapshots(images: Sequence[Path]) -> bool:
    """Nearly each is of another second, by its name or by its EXIF."""
    named = ["".join(SECOND.findall(path.stem)) for path in images[:NAMES_READ]]
    return _differ(named) or _differ([_time_taken(path) for path in images[:HEADERS_READ]])


def _differ(times: list[str]) -> bool:
    return len(set(times)) > max(0.9 * len(times), 2)


def _time_taken(path: Path) -> str:
    with suppress(InputError), open_image(path) as image:  # Reading the frames names the cause.
        if "exif" in image.info:  # Otherwise Pillow would decode a PNG to look for it.
            return str(image.getexif().get_ifd(EXIF_FOLDER).get(TIME_TAKEN, ""))
    return ""
