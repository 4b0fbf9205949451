"""Anyone's detections: our CSV, COCO JSON, MOTChallenge text or YOLO text."""

import math
import re
from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from sys import intern
from typing import Any

import numpy as np

from skyspeck.core.detections import NO_TRACK
from skyspeck.core.errors import InputError
from skyspeck.core.text import (
    filled_lines,
    numbers_in,
    opened_text,
    parse_json,
    read_table,
    read_text,
    whole_number,
)
from skyspeck.datasets import yolo
from skyspeck.datasets.folders import Folders
from skyspeck.datasets.labelled_image import upright_size
from skyspeck.datasets.labels import normalise_class
from skyspeck.evaluation.boxes import ROW_DECIMALS, BoxTable
from skyspeck.evaluation.catalogue import Catalogue, RowError
from skyspeck.evaluation.footage import LabelledFootage
from skyspeck.sources import Source
from skyspeck.sources.names import is_image, list_folder

LARGEST_PX = 1e7
NO_TRACK_MARKS = {"", "-", "-1", "#n/a", "n/a", "na", "nan", "none", "null"}
MAY_BE_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}\.000")
NEEDED = "source", "x", "y", "w", "h", "score"
OPTIONAL = "frame", "label", "track", "certainty", "reason"
COCO_FORM = '{"image_id": 1, "bbox": [x, y, w, h], "score": 0.9}'
MOT_FORM = "frame,track,x,y,w,h,score"
YOLO_FORM = "class, centre x, centre y, width and height from 0 to 1, then score and track"
YOLO_LINE = re.compile(r"\d+(\.0*)?(\s+(-?[01]?(\.\d+|\b)|\S+e-\d+)){4}(\s+\S+){0,2}")


def read_detections(
    path: Path,
    footage: Sequence[LabelledFootage],
    categories: Mapping[int, str] | None = None,
    drone_classes: Collection[str] = (),
) -> tuple[BoxTable, list[str]]:
    """The rows, and notes on them. A row that fits no frame of the footage is an error."""
    catalogue, rows = Catalogue(footage), RowList(drone_classes)
    if texts := _yolo_files(path):
        read_yolo(texts, path if path.is_dir() else path.parent, catalogue, rows)
    elif path.is_dir():
        read_mot_folder(path, catalogue, rows)
    elif not (start := _start(path)):
        raise InputError(f"{path}: the file is empty; a run that found nothing leaves a header")
    elif start[0] in "[{":
        read_coco(path, catalogue, rows, categories or {})
    elif is_mot(start):
        read_mot(path, catalogue, rows, is_alone=True)
    else:
        read_csv(path, catalogue, rows)
    boxes = rows.boxes()
    if len(boxes) and abs(boxes.xywh).max() <= 1:
        raise InputError(f"{path}: every box lies between 0 and 1, but boxes are in pixels")
    return boxes, list(catalogue.namesakes.notes(path))


def _start(path: Path) -> str:
    """The first line that holds anything."""
    with opened_text(path) as file:
        return next(filter(None, (line.strip(",; \t\n") for line in file)), "")


class RowList:
    def __init__(self, drone_classes: Collection[str]) -> None:
        self._drones = {"drone", *map(normalise_class, drone_classes)}
        self._class_of = cache(lambda label: normalise_class(label.removeprefix("'")))
        self._words: list[str] = []
        self._tracks: dict[str, int] = {}
        self._whole, self._real = array("q"), array("d")

    def add(
        self,
        place: tuple[int, int],
        xywh: Sequence[float],
        score: float,
        label: str,
        track: str,
        certainty: str = "",
        reason: str = "",
    ) -> None:
        if not all(abs(number) < LARGEST_PX for number in xywh):
            raise RowError(f"x, y, w and h must be pixels, but are {list(xywh)}")
        if min(xywh[2:]) < 0:
            raise RowError(f"a box's width and height cannot be negative, as in {list(xywh)}")
        if not math.isfinite(score):
            raise RowError(f"the score must be a finite number, not {score}")
        is_possible = certainty.casefold() == "possible"
        label = self._class_of(label)
        self._whole.extend((*place, label in self._drones, is_possible, self._track_number(track)))
        self._words += label, intern(reason)
        self._real.extend((*xywh, score))

    def boxes(self) -> BoxTable:
        clip, frame, drone, possible, track = np.array(self._whole, np.int64).reshape(-1, 5).T
        real = np.array(self._real).reshape(-1, 5)
        xywh, score, is_shown = real[:, :4], real[:, 4], np.ones(len(real), bool)
        label, reason = np.array(self._words, object).reshape(-1, 2).T
        is_drone, is_possible = drone > 0, possible > 0
        return BoxTable(
            clip, frame, xywh, score, label, reason, is_drone, is_possible, track, is_shown
        )

    def _track_number(self, track: str) -> int:
        """Numbers a track of any name. A spreadsheet may have turned `3` into `3.0`."""
        if track not in self._tracks:
            whole, _, fraction = track.replace(",", ".").partition(".")
            name = track if fraction.strip("0") else whole
            number = NO_TRACK if name.casefold() in NO_TRACK_MARKS else len(self._tracks)
            self._tracks[track] = self._tracks.setdefault(name, number)
        return self._tracks[track]


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise InputError(f"{place}: {error}") from None


def real(name: str, cell: str) -> float:
    try:
        return float(cell.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise RowError(f"{name} must be a plain number, not {cell!r}") from None


def whole(name: str, cell: str) -> int:
    if not MAY_BE_THOUSANDS.fullmatch(cell):
        with suppress(ValueError):
            return whole_number(cell)
    raise RowError(f"{name} must be a whole number without separators, not {cell!r}")


def read_csv(path: Path, catalogue: Catalogue, rows: RowList) -> None:
    for line, row in read_table(path, NEEDED, OPTIONAL):
        with _at(f"{path}, line {line}"):
            xywh = [real(name, row[name]) for name in "xywh"]
            score = real("score", row["score"])
            frame = whole("frame", row["frame"]) if row["frame"] else None
            if place := catalogue.place(row["source"], frame):
                rows.add(place, xywh, score, *(row[name] for name in OPTIONAL[1:]))


def read_coco(
    path: Path, catalogue: Catalogue, rows: RowList, categories: Mapping[Any, str]
) -> None:
    """Reads COCO results.

    A file name is preferred to an id, since each tool numbers differently.
    """
    entries, file_names, own_categories = _coco_parts(path)
    labels = {str(key): name for key, name in (own_categories or categories).items()}
    ids = {
        str(one.coco_id): i for i, one in enumerate(catalogue.footage) if one.coco_id is not None
    }
    for number, entry in enumerate(entries, 1):
        with _at(f"{path}, box {number}"):
            image, xywh, score = _coco_fields(entry)
            if name := entry.get("file_name") or file_names.get(image):
                place = catalogue.place(str(name), None)
            elif image in ids and not file_names:
                place = ids[image], 0
            elif file_names or (ids and image.isdigit()):
                raise RowError(f"no image has the id {image}")
            else:
                place = catalogue.place(image, None)
            label = labels.get(str(entry.get("category_id")), "drone")
            if place:
                rows.add(
                    place,
                    xywh,
                    score,
                    label,
                    *(str(entry.get(key, "")) for key in ("track_id", "certainty", "reason")),
                )


def _coco_parts(path: Path) -> tuple[list[Any], dict[str, str], dict[Any, str]]:
    document = parse_json(path, read_text(path))
    if isinstance(document, list):
        return document, {}, {}
    try:
        images = {str(one["id"]): str(one["file_name"]) for one in document.get("images", [])}
        categories = {one["id"]: str(one["name"]) for one in document.get("categories", [])}
        return list(document["annotations"]), images, categories
    except (KeyError, TypeError):
        raise InputError(
            f"{path}: expected a list of boxes such as {COCO_FORM}, or a COCO document with "
            "annotations, and images that have an id and a file_name"
        ) from None


def _coco_fields(entry: Any) -> tuple[str, list[float], float]:
    if not isinstance(entry, dict):
        raise RowError(f"expected {COCO_FORM}")
    if missing := [key for key in ("image_id", "bbox", "score") if entry.get(key) is None]:
        raise RowError(f"{missing[0]} is missing; expected {COCO_FORM}")
    image, box, score = entry["image_id"], entry["bbox"], entry["score"]
    try:
        x, y, w, h = map(float, box if isinstance(box, list) else ())
        is_whole = isinstance(image, float) and image.is_integer()
        return str(int(image) if is_whole else image), [x, y, w, h], float(score)
    except (TypeError, ValueError, OverflowError):
        raise RowError(f"bbox must be four numbers and score one, as in {COCO_FORM}") from None


def is_mot(first_line: str) -> bool:
    """Whether it is MOTChallenge text, which has no header and so starts with two numbers."""
    return bool(re.match(r'"?[0-9][0-9.eE+]*"?[\s,;]+"?-?[0-9]', first_line))


def read_mot_folder(folder: Path, catalogue: Catalogue, rows: RowList) -> None:
    """Reads `NAME.txt` or `NAME.mot.txt`, as trackers write, or the benchmark's `NAME/det/`."""
    paths = [path / "det/det.txt" if path.is_dir() else path for path in list_folder(folder)]
    paths = [path for path in paths if path.suffix.lower() == ".txt" and path.is_file()]
    if not paths:
        raise InputError(f"{folder}: holds no MOTChallenge or YOLO files, which are named NAME.txt")
    file_of: dict[int, Path] = {}
    for path in paths:
        clip = read_mot(path, catalogue, rows, is_alone=False)
        if file_of.setdefault(clip, path) != path:
            raise InputError(f"{path}: is for the same sequence as {file_of[clip]}; remove one")


def read_mot(path: Path, catalogue: Catalogue, rows: RowList, *, is_alone: bool) -> int:
    """Gives the sequence's index. One file and one sequence go together under any name."""
    clip = _sequence(path, catalogue, is_alone)
    for line_number, line in filled_lines(path):
        cells = numbers_in(line)
        with _at(f"{path}, line {line_number}"):
            if len(cells) < 6:
                raise RowError(f"expected {MOT_FORM}, but found {len(cells)} values")
            place = _nth_frame(catalogue, clip, whole("the frame", cells[0]))
            named = zip(MOT_FORM.split(",")[1:], [*cells[1:7], "1"], strict=False)
            track, x, y, w, h, score = (real(name, cell) for name, cell in named)
            # Rounding gives back the very number that counting from 0 would have written.
            xywh = round(x - 1, 9), round(y - 1, 9), w, h
            rows.add(place, xywh, score, "drone", str(track))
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


def _yolo_files(path: Path) -> list[Path]:
    """The YOLO files at any depth, if that is what they are. MOT has pixels for their fractions."""
    texts = sorted(path.rglob("*.[tT][xX][tT]")) if path.is_dir() else [path]
    texts = [t for t in texts if t.name.casefold() not in yolo.NAME_LISTS and t.name[0] != "."]
    first_line = next(filter(None, map(_start, texts)), "")
    return texts if YOLO_LINE.fullmatch(first_line) else []


def read_yolo(texts: list[Path], root: Path, catalogue: Catalogue, rows: RowList) -> None:
    """Reads a file for each picture. Without a list of names near them, class 0 is `drone`."""
    names = yolo.find_class_names(texts[0].parent, Folders()) or {0: "drone"}
    size_of, places = cache(_picture_size), {}
    for path in texts:
        with _at(str(path)):
            if place := _yolo_place(path.relative_to(root).with_suffix(""), catalogue):
                places[path] = place
    with _at(str(root)):
        lacks_scores = _sixth_column_is_the_track(places)
    for path, place in places.items():
        footage = catalogue.footage[place[0]]
        for line_number, line in filled_lines(path):
            with _at(f"{path}, line {line_number}"):
                first, *cells = line.split()
                if lacks_scores and len(cells) == 5:
                    cells.insert(4, "1")
                numbers = [real("a value", cell) for cell in cells]
                if not 4 <= len(numbers) <= 6 or max(numbers[:4]) > yolo.LARGEST_FRACTION:
                    raise RowError(f"expected {YOLO_FORM}, but found {line[:100]!r}")
                size_wh = size_of(footage.images[0] if footage.images else footage.path)
                x, y, w, h = np.multiply(numbers[:4], size_wh * 2).tolist()
                xywh = [round(side, ROW_DECIMALS) for side in (x - w / 2, y - h / 2, w, h)]
                label = names.get(whole("the class", first.partition(".")[0]), "")
                rows.add(place, xywh, [*numbers, 1][4], label, "".join(cells[5:]))


def _sixth_column_is_the_track(places: Mapping[Path, tuple[int, int]]) -> bool:
    """A tracker that saves no score writes its ids there: whole, unique in a frame, and lasting."""
    before: set[tuple[int, str]] = set()
    lasting, fresh, numbers = 0, 0, set[str]()
    for path in sorted(places, key=places.__getitem__):
        lines = [cells for _, line in filled_lines(path) if len(cells := line.split()) > 5]
        ids = {(places[path][0], cells[5]) for cells in lines}
        if len(ids) < len(lines) or not all(len(x) == 6 and x[5].isdecimal() for x in lines):
            return False
        lasting, fresh = lasting + len(ids & before), fresh + len(ids - before)
        numbers |= {number for _, number in ids}
        before = ids or before
    if lasting >= 2 * fresh > 0:
        return True
    if numbers - {"0", "1"}:
        raise RowError(
            "the sixth column holds whole numbers, which may be scores or tracks; write scores "
            "with a decimal point, or have the tracker save its score before the track"
        )
    return False


def _yolo_place(name: Path, catalogue: Catalogue) -> tuple[int, int] | None:
    """A video's frames are `NAME_1`, `NAME_2`... Any other file has its picture's name."""
    video, _, number = name.name.rpartition("_")
    clip = catalogue.sequence_named(video) if video and number.isdecimal() else None
    if clip is not None and not catalogue.footage[clip].images:
        return _nth_frame(catalogue, clip, int(number))
    return catalogue.place("/".join(part for part in name.parts if part != "labels") + ".png", None)


def _nth_frame(catalogue: Catalogue, clip: int, nth: int) -> tuple[int, int]:
    played = catalogue.footage[clip].played
    if not 1 <= nth <= len(played):
        raise RowError(f"frames count from 1 to {len(played)}, but this one is {nth}")
    return clip, played[nth - 1]


def _picture_size(path: Path) -> tuple[int, int]:
    if is_image(path):
        return upright_size(path)
    with closing(Source(path).frames(colour=False)) as frames:
        return next(frames).size_wh
