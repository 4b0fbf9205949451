"""Anti-UAV: a box a frame, in a JSON file in the sequence's folder or in `annos/SPLIT/NAME.txt`."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Self

from skyspeck.core.errors import InputError
from skyspeck.core.text import (
    corners,
    expecting,
    filled_lines,
    numbers_in,
    parse_json,
    read_text,
)
from skyspeck.datasets.folders import Folders, above, absolute, footage_name, split_named
from skyspeck.datasets.labelled_image import TrueBox
from skyspeck.datasets.sequences import BoxesByFrame, LabelledSequence

JSON_NAMES = {"ir": "ir_label.json", "infrared": "infrared.json"}
"""The label file by the thermal video's name, in releases that have a colour video beside it."""
TEXT_FOLDER = "annos"
FPS = 25.0
THE_TARGET = 1
ABSENT = [0.0] * 4
FORM = "x, y, w and h in pixels, as in 119,287,16,15, or 0,0,0,0 for no target"


class AntiUavSequence(LabelledSequence):
    layout = "Anti-UAV410"
    lists_every_frame = True

    @classmethod
    def at(cls, path: Path, folders: Folders) -> Self | None:
        name = footage_name(path)
        own = JSON_NAMES.get(name.casefold())
        if own and (labels := folders.find(path.parent, own)):
            name = absolute(path).parent.name
        else:
            inside = (folders.find(path, one) for one in JSON_NAMES.values())
            texts = (folders.find(folder, f"{name}.txt") for folder in _text_folders(path, folders))
            labels = next(filter(None, chain(inside, texts)), None)
        return cls(path, labels, name, FPS) if labels and folders.is_footage(path) else None

    @classmethod
    def without_footage(cls, labels_path: Path) -> Self | None:
        folder = labels_path.parent
        if labels_path.name.casefold() in JSON_NAMES.values():
            return cls(folder, labels_path, folder.name, FPS)
        if folder.parent.name.casefold() == TEXT_FOLDER and labels_path.suffix.lower() == ".txt":
            path = folder.parent.parent / folder.name / labels_path.stem
            return cls(path, labels_path, path.name, FPS)
        return None

    def published_split(self) -> str:
        is_text = self.labels_path.suffix.lower() == ".txt"
        return split_named(self.labels_path.parent.name) if is_text else ""

    def read(self) -> BoxesByFrame:
        is_text = self.labels_path.suffix.lower() == ".txt"
        boxes = (_from_text if is_text else _from_json)(self.labels_path)
        number = self._numbering_from_one()
        return {
            number(nth): [] if xyxy == ABSENT else [TrueBox(xyxy, "drone", THE_TARGET)]
            for nth, xyxy in enumerate(boxes, 1)
        }


def _text_folders(path: Path, folders: Folders) -> Iterator[Path]:
    """The folders of text labels. The one that is named like the footage's own comes first."""
    for folder in above(path, 3):
        if annos := folders.find(folder, TEXT_FOLDER):
            splits = filter(Path.is_dir, folders.inside(annos).values())
            yield from sorted(splits, key=lambda split: split.name != path.parent.name)


def _from_text(path: Path) -> Iterator[list[float]]:
    for line, text in filled_lines(path):
        with expecting(FORM, f"{path}, line {line}", text):
            xyxy = corners(*numbers_in(text))
        yield xyxy


def _from_json(path: Path) -> Iterator[list[float]]:
    document = parse_json(path, read_text(path).strip() or '{"gt_rect": []}')
    if not (isinstance(document, dict) and isinstance(boxes := document.get("gt_rect"), list)):
        raise InputError(f"{path}: expected `gt_rect`, a list with a box for each frame")
    exists = document.get("exist", [1] * len(boxes))
    if not isinstance(exists, list) or len(exists) != len(boxes):
        raise InputError(f"{path}: expected `exist` to list {len(boxes)} frames, as `gt_rect` does")
    for nth, (box, present) in enumerate(zip(boxes, exists, strict=True), 1):
        if present not in (0, 1):
            raise InputError(f"{path}, frame {nth}: `exist` is 0 or 1, not {present!r}")
        with expecting(FORM, f"{path}, frame {nth}", box):
            xyxy = corners(*box) if present and box else ABSENT
        yield xyxy
