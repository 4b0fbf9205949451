"""Detections as CSV, one row a box."""

import csv
from pathlib import Path
from typing import TextIO

from skyspeck.core.detections import NO_TRACK, Result
from skyspeck.core.errors import InputError
from skyspeck.datasets.folders import Folders, footage_name
from skyspeck.outputs.files.new_files import set_aside
from skyspeck.pipeline.camera import FrameResult

COLUMNS = ("source", "frame", "time", "x", "y", "w", "h", "score", "label", "track", "certainty")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


class DetectionTable:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._writer = csv.writer(file, lineterminator="\n")
        self._writer.writerow(COLUMNS)

    def write(self, result: Result | FrameResult) -> None:
        frame, found = result.frame, result.detections
        if not len(found):
            return
        # To a spreadsheet `./=1+1.mp4` is text, and to everything else it is the same file.
        source = as_text(frame.source, "./")
        place = source, frame.index, round(frame.time, 6)
        for row in found:
            x0, y0, x1, y1 = row.xyxy.tolist()
            self._writer.writerow(
                (
                    *place,
                    *(f"{number:.2f}" for number in (x0, y0, x1 - x0, y1 - y0)),
                    row.score,  # Every digit, since near 1 the last ones hold the order.
                    as_text(row.label),
                    "" if row.track == NO_TRACK else row.track,
                    row.certainty,
                )
            )
        self._file.flush()

    def append(self, path: Path) -> None:
        """Adds the rows of another table."""
        with path.open(encoding="utf-8", newline="") as other:
            other.readline()
            self._file.writelines(other)
        self._file.flush()


def create_table_file(path: Path) -> TextIO:
    """An earlier table at `path` is kept as `path.1`; any other file there is left alone."""
    if path.is_file() and path.stat().st_size:
        header = ",".join(COLUMNS[:-1]).encode()  # Tables of 0.1.0 have no certainty.
        with path.open("rb") as file:
            if file.read(len(header)) != header:
                raise InputError(f"{path}: exists and is no table of detections; name another file")
        set_aside(path)
    elif path.is_file() and (footage := _footage_labelled_by(path)):
        raise InputError(
            f"{path}: exists, and as an empty label file says that {footage.name} holds nothing; "
            "name another file"
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def _footage_labelled_by(path: Path) -> Path | None:
    """The footage for which this empty file is the label file. Any other holds nothing to lose."""
    if path.suffix.lower() != ".csv":
        return None
    folders, name = Folders(), path.stem.casefold()
    beside = folders.inside(path.parent).values()
    namesakes = (one for one in beside if footage_name(one).casefold() == name)
    return next(filter(folders.is_footage, namesakes), None)


def as_text(cell: str, prefix: str = "'") -> str:
    """A cell that no spreadsheet runs as a formula."""
    return prefix + cell if cell.lstrip(" ").startswith(FORMULA_STARTS) else cell
