"""YOLO: a text file for each picture, and `data.yaml` with the classes and the splits."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from skyspeck.core.errors import InputError
from skyspeck.core.text import coordinate, expecting, filled_lines, read_text, whole_number
from skyspeck.datasets.folders import Folders, ImageIndex, above, absolute, split_named
from skyspeck.datasets.labelled_image import LabelledImage, TrueBox, true_boxes
from skyspeck.datasets.labels import box_around, declared_class, read_class_list

LAYOUT = "YOLO"
LARGEST_FRACTION = 1.5
"""Boxes may cross the border, but a larger value is in pixels or percent."""
FEWEST_POLYGON_VALUES = 8
BOX_LINE = re.compile(r"\d+([ \t]+[-+.e\d]+){4}")
FORM = "a class number, then centre x, centre y, width and height from 0 to 1, with spaces between"
YAML_SUFFIXES = {".yaml", ".yml"}
NAME_LISTS = {"classes.txt", "obj.names", "classes.names", "_darknet.labels"}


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
    """Where labels may be: beside the pictures, or under a `labels` in place of a folder above."""
    yield folder
    folder = absolute(folder)
    for outer in (folder, *folder.parents):
        stands_in = outer == folder or outer.name.casefold() == "images"
        inner = folder.relative_to(outer).parts
        if stands_in and (labels := folders.find(outer.parent, "labels", *inner)):
            yield labels


def stray_labels(labels: set[Path], pictures: ImageIndex, folders: Folders) -> Iterator[Path]:
    """The files beside these that hold boxes too, but have no picture."""
    for folder in sorted({path.parent for path in labels}):
        for path in folders.inside(folder).values():
            if path.suffix.lower() == ".txt" and path not in labels:
                with suppress(InputError):  # Other text files are notes or lists.
                    if BOX_LINE.match(read_text(path).lstrip()) and not pictures.find(path):
                        yield path


def _box(values: list[float]) -> list[float]:
    """Exports mix boxes with the outlines of whatever was drawn as a polygon."""
    if len(values) >= FEWEST_POLYGON_VALUES and len(values) % 2 == 0:
        return box_around(values)
    x, y, width, height = values
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def find_class_names(labels_folder: Path, folders: Folders) -> dict[int, str] | None:
    """The class names in the nearest list, up to as far above as `set/labels/train/day` needs."""
    for place in (labels_folder, *above(labels_folder, 3)):
        for name, path in folders.inside(place).items():
            if name in NAME_LISTS:
                return read_class_list(path, first=0)
            if path.suffix.lower() in YAML_SUFFIXES and (names := read_class_names(path)):
                return names
    return None


def read_class_names(description: Path) -> dict[int, str] | None:
    names = _read_yaml(description).get("names")
    if names is None:
        return None
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not (isinstance(names, dict) and all(key.isdecimal() for key in names)):
        raise InputError(f"{description}: expected `names` to be a list, or numbers with names")
    for key, name in names.items():
        if not isinstance(name, str) or name in ("", "~", "null"):
            raise InputError(f"{description}: class {key} has no name")
    return {int(key): name for key, name in names.items()}


def described_splits(description: Path) -> list[tuple[Path, str]]:
    """Each folder and each listed picture, with its split."""
    settings = _read_yaml(description)
    bases = description.parent / _with_slashes(settings.get("path", "")), description.parent
    places: dict[str, set[Path]] = {}
    for key, entries in settings.items():
        if not (split := split_named(key)) or entries in ("", "~", "null"):
            continue
        for entry in entries if isinstance(entries, list) else [entries]:
            if path := _locate(entry, bases):
                places.setdefault(split, set()).update(_listed(path, bases))
            elif split == "train":  # Roboflow lists the others even where there are none.
                raise InputError(f"{description}: lists {entry}, which is not there")
    return [
        (path, split)
        for split, paths in places.items()
        # Other trainers demand a `val`, so people name their training pictures twice.
        if split == "train" or paths != places.get("train")
        for path in sorted(paths)
    ]


def _listed(path: Path, bases: tuple[Path, ...]) -> list[Path]:
    if path.is_dir():
        return [path]
    pictures = []
    for line, entry in filled_lines(path):
        if not (picture := _locate(entry, (path.parent, *bases))):
            raise InputError(f"{path}, line {line}: lists {entry}, which is not there")
        pictures.append(picture)
    return pictures


def _locate(entry: object, bases: tuple[Path, ...]) -> Path | None:
    """Finds a listed path.

    Roboflow puts `../` before it, CVAT `data/`, and others a foreign root.
    """
    parts = Path(_with_slashes(entry)).parts
    tails = [parts[start:] for start in range(len(parts))]
    if parts[:1] == ("..",):
        tails[:2] = tails[1::-1]
    for tail in tails:
        # A bare `images` could be any split's.
        if len(tail) > 1 or len(parts) == 1 or (tail and split_named(Path(tail[0]).stem)):
            for base in bases:
                if (path := base.joinpath(*tail)).exists():
                    return absolute(path)
    return None


def _with_slashes(entry: object) -> str:
    return str(entry).strip().replace("\\", "/")


def _read_yaml(path: Path) -> dict[str, Any]:
    """Reads every value as text, or a class named `no` would become False."""
    text = read_text(path)
    if not re.search(r"\b(names|train)\W*:", text, re.IGNORECASE):
        return {}
    try:
        settings = yaml.load(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(settings, dict):
        return {}
    return {str(key).casefold(): value for key, value in settings.items()}
