"""MOTChallenge text: a file for each sequence, in which frames and pixels count from 1."""

import re
from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.core.text import filled_lines, numbers_in
from skyspeck.evaluation.files.catalogue import Catalogue
from skyspeck.evaluation.files.cells import real, whole
from skyspeck.evaluation.files.row_list import RowError, RowList
from skyspeck.sources.names import list_folder

FORM = "frame,track,x,y,w,h,score"


def is_mot(first_line: str) -> bool:
    """It has no header, so it starts with two numbers."""
    return bool(re.match(r'"?[0-9][0-9.eE+]*"?[\s,;]+"?-?[0-9]', first_line))


def read_mot_folder(folder: Path, catalogue: Catalogue, rows: RowList) -> None:
    """`NAME.txt` or `NAME.mot.txt`, as trackers write them, or the benchmark's `NAME/det/`."""
    paths = [path / "det/det.txt" if path.is_dir() else path for path in list_folder(folder)]
    paths = [path for path in paths if path.suffix.lower() == ".txt" and path.is_file()]
    if not paths:
        raise InputError(f"{folder}: holds no MOTChallenge files, which are named NAME.txt")
    file_of: dict[int, Path] = {}
    for path in paths:
        clip = read_mot(path, catalogue, rows, is_alone=False)
        if file_of.setdefault(clip, path) != path:
            raise InputError(f"{path}: is for the same sequence as {file_of[clip]}; remove one")


def read_mot(path: Path, catalogue: Catalogue, rows: RowList, *, is_alone: bool) -> int:
    """Gives the sequence's index. One file and one sequence go together under any name."""
    clip = _sequence(path, catalogue, is_alone)
    played = catalogue.footage[clip].played
    for line_number, line in filled_lines(path):
        cells = numbers_in(line)
        try:
            if len(cells) < 6:
                raise RowError(f"expected {FORM}, but found {len(cells)} values")
            frame = whole("the frame", cells[0])
            if not 1 <= frame <= len(played):
                raise RowError(f"frames count from 1 to {len(played)}, but this one is {frame}")
            named = zip(FORM.split(",")[1:], [*cells[1:7], "1"], strict=False)
            track, x, y, w, h, score = (real(name, cell) for name, cell in named)
            # Rounding gives back the very number that counting from 0 would have written.
            xywh = round(x - 1, 9), round(y - 1, 9), w, h
            rows.add((clip, played[frame - 1]), xywh, score, "drone", str(track))
        except RowError as error:
            raise InputError(f"{path}, line {line_number}: {error}") from None
    return clip


def _sequence(path: Path, catalogue: Catalogue, is_alone: bool) -> int:
    if not catalogue.sequences:
        raise InputError(f"{path}: MOTChallenge text is for sequences, but the data are stills")
    is_nested = path.stem.lower() == path.absolute().parent.name.lower() in ("det", "gt")
    name = path.absolute().parent.parent.name if is_nested else path.stem.removesuffix(".mot")
    try:
        if (clip := catalogue.sequence_named(name)) is not None:
            return clip
        if is_alone and len(catalogue.sequences) == 1:
            return catalogue.sequences[0]
        raise catalogue.unknown(name)
    except RowError as error:
        raise InputError(f"{path}: a MOT file is named after its sequence, but {error}") from None
