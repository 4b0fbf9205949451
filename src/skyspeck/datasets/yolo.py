"""YOLO: a text file for each picture, and a list of class names."""

from pathlib import Path
from typing import Any

import yaml

from skyspeck.datasets.labelled_image import LabelledImage, read_text, true_boxes
from skyspeck.errors import InputError
from skyspeck.sources.names import list_folder

YAML_SUFFIXES = {".yaml", ".yml"}
NAME_LISTS = {"classes.txt", "obj.names", "classes.names", "_darknet.labels"}
LARGEST_FRACTION = 1.5
"""Boxes may cross the border, but a larger value is in pixels or percent."""
FORM = "a class number, then centre x, centre y, width and height from 0 to 1, with spaces between"


def read_yolo(path: Path, image: Path, names: dict[int, str] | None) -> LabelledImage:
    """Without `names`, the one class 0 is taken to be `drone`."""
    xyxy, classes = [], []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        try:
            category, x, y, width, height = values = [float(word) for word in line.split()]
        except ValueError:
            raise InputError(
                f"{path}, line {number}: expected {FORM}, but found {line.strip()[:80]!r}"
            ) from None
        if not all(abs(value) <= LARGEST_FRACTION for value in values[1:]):
            raise InputError(f"{path}, line {number}: looks like pixels; expected {FORM}")
        declared = names or {0: "drone"}
        if category not in declared:
            raise InputError(
                f"{path}, line {number}: class {category:g} is not declared; expected one of "
                f"{sorted(declared)}, or its name in data.yaml or classes.txt"
            )
        xyxy.append([x - width / 2, y - height / 2, x + width / 2, y + height / 2])
        classes.append(declared[int(category)])
    return LabelledImage(image, path, true_boxes(xyxy, classes), in_fractions=True)


def find_class_names(labels_folder: Path) -> dict[int, str] | None:
    """From the nearest list beside the labels, or as far above as `set/labels/train` needs."""
    folder = labels_folder.absolute()
    for place in (folder, *folder.parents[:2]):
        for path in list_folder(place):
            if path.name.casefold() in NAME_LISTS:
                return dict(enumerate(_filled_lines(path)))
            if path.suffix.lower() in YAML_SUFFIXES and (names := read_class_names(path)):
                return names
    return None


def read_class_names(description: Path) -> dict[int, str] | None:
    names = _read_description(description).get("names")
    if isinstance(names, list):
        names = dict(enumerate(names))
    if names is None:
        return None
    if not (isinstance(names, dict) and all(str(key).isdecimal() for key in names)):
        raise InputError(f"{description}: expected `names` to be a list, or numbers with names")
    if nameless := [key for key, name in names.items() if name in (None, "")]:
        raise InputError(f"{description}: class {nameless[0]} has no name")
    return {int(key): str(name) for key, name in names.items()}


def training_images(description: Path) -> list[Path]:
    """The folders, or listed pictures, that a `data.yaml` gives as its `train` split."""
    settings = _read_description(description)
    if not (entries := settings.get("train")):
        raise InputError(f"{description}: has no `train` entry")
    bases = description.parent / str(settings.get("path") or ""), description.parent
    paths = []
    for entry in entries if isinstance(entries, list) else [entries]:
        path = _locate(description, str(entry), bases)
        if path.is_dir():
            paths.append(path)
        else:
            paths += [_locate(path, line, (path.parent, *bases)) for line in _filled_lines(path)]
    return paths


def _filled_lines(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def _locate(listed_in: Path, entry: str, bases: tuple[Path, ...]) -> Path:
    entry = entry.replace("\\", "/")
    # Roboflow's exports say ../train/images for a folder that lies beside the file.
    for path in (base / name for name in (entry.removeprefix("../"), entry) for base in bases):
        if path.exists():
            return path
    raise InputError(f"{listed_in}: lists {entry}, which is not there")


def _read_description(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    return settings if isinstance(settings, dict) else {}
