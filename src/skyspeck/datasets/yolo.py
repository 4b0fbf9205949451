"""YOLO: a text file for each picture, with a line for each box."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.core.text import coordinate, expecting, filled_lines, read_text, whole_number
from skyspeck.datasets.class_names import declared_class
from skyspeck.datasets.folders import Folders, absolute
from skyspeck.datasets.image_index import ImageIndex
from skyspeck.datasets.labelled_image import LabelledImage, TrueBox, true_boxes

LAYOUT = "YOLO"
LARGEST_FRACTION = 1.5
"""Boxes may cross the border, but a larger value is in pixels or percent."""
FEWEST_POLYGON_VALUES = 8
BOX_LINE = re.compile(r"\d+([ \t]+[-+.e\d]+){4}")
FORM = "a class number, then centre x, centre y, width and height from 0 to 1, with spaces between"


def read_yolo(path: Path, image: Path, names: dict[int, str] | None) -> LabelledImage:
    """Without `names`, the one class 0 is taken to be `drone`."""
    boxes = []
    for line, text in filled_lines(path):
        place, (first, *rest) = f"{path}, line {line}", text.split()
        with expecting(FORM, place, text):
            category, values = whole_number(first, -1), list(map(coordinate, rest))
            xyxy = _box(values)
        if max(map(abs, values)) > LARGEST_FRACTION:
            raise InputError(f"{place}: looks like pixels; expected {FORM}")
        name = declared_class(category, names or {0: "drone"}, place, "data.yaml or classes.txt")
        boxes.append(TrueBox(xyxy, name))
    return LabelledImage(image, path, true_boxes(boxes), in_fractions=True, layout=LAYOUT)


def label_folders(folder: Path, folders: Folders) -> Iterator[Path]:
    """Beside the pictures, or under a `labels` that stands in for a folder above them."""
    yield folder
    folder = absolute(folder)
    for above in (folder, *folder.parents):
        stands_in = above == folder or above.name.casefold() == "images"
        inner = folder.relative_to(above).parts
        if stands_in and (labels := folders.find(above.parent, "labels", *inner)):
            yield labels


def stray_labels(labels: set[Path], pictures: ImageIndex, folders: Folders) -> Iterator[Path]:
    """The files beside these that hold boxes too, but have no picture."""
    for folder in sorted({path.parent for path in labels}):
        for path in folders.inside(folder).values():
            if path.suffix.lower() == ".txt" and path not in labels:
                with suppress(InputError):  # Notes, and lists of classes or pictures.
                    if BOX_LINE.match(read_text(path).lstrip()) and not pictures.find(path):
                        yield path


def _box(values: list[float]) -> list[float]:
    """Exports mix boxes with the outlines of whatever was drawn as a polygon."""
    if len(values) >= FEWEST_POLYGON_VALUES and len(values) % 2 == 0:
        across, down = values[::2], values[1::2]
        return [min(across), min(down), max(across), max(down)]
    x, y, width, height = values
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
