"""What a folder's images show together: their cameras, their times, and if they are a video."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from statistics import median, median_low

import cv2
import numpy as np

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.sources.images import has_pages, open_image, read_image
from skyspeck.sources.names import comparable_stem

FEWEST_IN_SEQUENCE = 9
CAMERA_OR_NUMBER = re.compile(r"((?<![a-z])(?:cam|camera|ch|channel)[-_ ]?\d{1,2}(?!\d))|\d+")
DATE_AND_TIME = re.compile(r"(20\d\d)" + r"\D?(\d\d)" * 5 + r"(\d*)\D*$")
MOST_CAMERAS = 3
"""A gimbal has a thermal, a wide and a zoom camera. More sizes mean a collection of stills."""
SAMPLED_RUNS = 12
DATE_AND_CLOCK = r"20\d\d\D?[01]\d\D?[0-3]\d\D{0,4}[0-2]\d\D?[0-5]\d(?:\D?[0-5]\d)?"
CLOCK = r"[0-2]\d[-.:][0-5]\d[-.:][0-5]\d(?!\d)"
UNIX_SECONDS = r"(?:1[2-9]|2\d)\d{8}(?=(?:\d{3})*(?!\d))"
SECOND = re.compile(rf"(?<!\d)(?:{DATE_AND_CLOCK}|{CLOCK}|{UNIX_SECONDS})")
NAMES_READ, HEADERS_READ = 200, 12
"""So many names are enough for a frame number after a date to pass 59, and show it is no clock."""
EXIF_FOLDER, TIME_TAKEN = 0x8769, 0x9003
SAMPLED_PAIRS = 5
NEXT_FRAME_LEVELS, NEW_SCENE_LEVELS = 4, 12
"""Neighbours in a video differ by less than the first, and two scenes by more than the second."""
MOST_SKIPPING_SHARE = 0.1
SAME_DETAIL = 0.6
"""The correlation from which two pictures' edges are those of one scene."""


def split_by_camera(paths: Sequence[Path]) -> list[list[Path]]:
    """Parts `1_T.jpg` from `1_W.jpg`, and `1.tif` from `1.jpg`, if there are many of each.

    Played in turn, no frame of theirs would resemble the one before.
    """
    stems = Counter(path.stem for path in paths)
    has_twins = len(stems) < 0.75 * len(paths)
    series: dict[tuple[str, str], list[Path]] = defaultdict(list)
    for path in paths:
        pattern = CAMERA_OR_NUMBER.sub(lambda found: found[1] or "#", comparable_stem(path))
        series[pattern, path.suffix.lower() * has_twins].append(path)
    long = [files for files in series.values() if len(files) >= FEWEST_IN_SEQUENCE]
    if len(long) < 2:
        return [list(paths)] if paths else []
    taken = {path for files in long for path in files}
    rest = [path for path in paths if path not in taken]
    return [*long, rest] if rest else long


def missing_before(paths: Sequence[Path]) -> list[int]:
    """How many frames the numbering skips before each file. It may count in steps, as 0, 5, 10."""
    steps = [
        0 if earlier is None or later is None else later - earlier
        for earlier, later in pairwise(map(_count, paths))
    ]
    # A hash or a temperature falls about as often as it rises, and counts no frames.
    if sum(step < 0 for step in steps) > len(steps) / 4:
        return [0] * len(paths)
    usual = median_low([step for step in steps if step > 0] or [1])
    return [0, *(max(round(step / usual) - 1, 0) for step in steps)]


def _count(path: Path) -> int | None:
    """The last number but a camera's, or a time in nanoseconds: 130000 follows on 125959."""
    stem = CAMERA_OR_NUMBER.sub(lambda found: "" if found[1] else found[0], comparable_stem(path))
    if stamp := DATE_AND_TIME.search(stem):
        *clock, fraction = stamp.groups()
        try:
            since = datetime.strptime("".join(clock), "%Y%m%d%H%M%S") - datetime.min
        except ValueError:  # Just a long number.
            pass
        else:
            return int(since.total_seconds()) * 10**9 + int(fraction[:9].ljust(9, "0"))
    numbers = re.findall(r"\d+", stem)
    return int(numbers[-1]) if numbers else None


def split_by_size(paths: list[Path]) -> list[list[Path]]:
    """Parts cameras that take turns under one numbering. One change of resolution parts nothing."""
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
    """Short runs of neighbours from all through the list, since all headers would take too long."""
    last = max(len(paths) - MOST_CAMERAS, 0)
    starts = dict.fromkeys(last * run // (SAMPLED_RUNS - 1) for run in range(SAMPLED_RUNS))
    return [paths[start : start + MOST_CAMERAS] for start in starts]


def by_size(paths: Iterable[Path]) -> dict[tuple[int, int], list[Path]]:
    """The readable images by their size, which is taken from their headers."""
    groups = defaultdict(list)
    for path in dict.fromkeys(paths):
        try:
            with open_image(path) as image:
                groups[image.size].append(path)
        except InputError:
            continue
    return groups


def are_snapshots(images: Sequence[Path]) -> bool:
    """Whether nearly every image was taken in a different second, by its name or by its EXIF."""
    named = ["".join(SECOND.findall(path.stem)) for path in images[:NAMES_READ]]
    return _differ(named) or _differ([_time_taken(path) for path in images[:HEADERS_READ]])


def _differ(times: list[str]) -> bool:
    return len(set(times)) > max(0.9 * len(times), 2)


def _time_taken(path: Path) -> str:
    with suppress(InputError), open_image(path) as image:  # Reading the frames names the cause.
        if "exif" in image.info:  # Otherwise Pillow would decode a PNG to look for it.
            return str(image.getexif().get_ifd(EXIF_FOLDER).get(TIME_TAKEN, ""))
    return ""


def is_sequence(images: Sequence[Path]) -> bool:
    """Whether images are many, evenly numbered and alike.

    A video, which has none, is a sequence.
    """
    if len(images) < 2:
        return not images or has_pages(images[0], FEWEST_IN_SEQUENCE)
    if len(images) < FEWEST_IN_SEQUENCE:
        return False
    if np.mean(np.sign(missing_before(images))) > MOST_SKIPPING_SHARE or are_snapshots(images):
        return False
    changes = _sampled_changes(images)
    cuts = sum(change > NEW_SCENE_LEVELS for change in changes)
    return bool(changes) and median(changes) < NEXT_FRAME_LEVELS and cuts < 2


def show_different_scenes(images: Sequence[Path]) -> bool:
    return median(_sampled_changes(images) or [0]) > NEW_SCENE_LEVELS


def _sampled_changes(images: Sequence[Path]) -> list[float]:
    changes = []
    for place in np.linspace(0, len(images) - 2, SAMPLED_PAIRS).astype(int):
        try:
            changes.append(_change(*(read_image(path) for path in images[place : place + 2])))
        except InputError:  # Reading the frames will name the cause.
            continue
    return changes


def _change(first: Array, second: Array) -> float:
    """The mean difference in 8-bit levels, at a scale too coarse to show a slow pan."""
    if first.shape != second.shape:
        return np.inf
    first, second = (
        cv2.resize(rgb, (32, 32), interpolation=cv2.INTER_AREA).astype(np.float32)
        for rgb in (first, second)
    )
    # Automatic gain is no change of scene. Any two plain skies would match without it, though.
    if _share_detail(first, second):
        second = (second - second.mean()) * first.std() / second.std() + first.mean()
    return float(np.abs(first - second).mean())


def _share_detail(first: Array, second: Array) -> bool:
    one, other = (rgb - cv2.blur(rgb, (5, 5)) for rgb in (first, second))
    return bool((one * other).sum() > SAME_DETAIL * np.linalg.norm(one) * np.linalg.norm(other))
