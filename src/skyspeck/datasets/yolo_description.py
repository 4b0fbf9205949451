"""YOLO's `data.yaml` and lists of names: the classes, and where each split lies."""

import re
from pathlib import Path
from typing import Any

import yaml

from skyspeck.core.errors import InputError
from skyspeck.core.text import filled_lines, read_text
from skyspeck.datasets.class_names import read_class_list
from skyspeck.datasets.folders import Folders, above, absolute
from skyspeck.datasets.splits import split_named

YAML_SUFFIXES = {".yaml", ".yml"}
NAME_LISTS = {"classes.txt", "obj.names", "classes.names", "_darknet.labels"}


def find_class_names(labels_folder: Path, folders: Folders) -> dict[int, str] | None:
    """From the nearest list beside the labels, or as far above as `set/labels/train/day` needs."""
    for place in (labels_folder, *above(labels_folder, 3)):
        for name, path in folders.inside(place).items():
            if name in NAME_LISTS:
                return read_class_list(path, first=0)
            if path.suffix.lower() in YAML_SUFFIXES and (names := read_class_names(path)):
                return names
    return None


def read_class_names(description: Path) -> dict[int, str] | None:
    names = _read(description).get("names")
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
    settings = _read(description)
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
    """Roboflow puts `../` before its paths, CVAT `data/`, and others a path of another machine."""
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


def _read(path: Path) -> dict[str, Any]:
    """Every value as text, or a class named `no` would become False."""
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
