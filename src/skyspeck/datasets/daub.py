"""DAUB: frame folders `dataN/`, with each target's centre in `data_label/dataN.txt`."""

import re
from pathlib import Path
from typing import Self

from skyspeck.core.errors import InputError
from skyspeck.core.text import coordinate, expecting, filled_lines, whole_number
from skyspeck.datasets.folders import UNLISTED, Folders, above, footage_name
from skyspeck.datasets.labelled_image import TrueBox
from skyspeck.datasets.sequences import BoxesByFrame, LabelledSequence

LABELS_FOLDER = "data_label"
PUBLISHED_SPLIT = {
    **{f"data{number}": "train" for number in (5, 8, 9, 10, 13, 14, 16, 17, 19, 22)},
    **{f"data{number}": "test" for number in (6, 11, 12, 15, 18, 20, 21)},
    **{f"data{number}": UNLISTED for number in (1, 2, 3, 4, 7)},
}
BOX_FROM_CENTRE = (-3.5, -3.5, 4.5, 4.5)
"""The 8×8 box of published work, round the middle of the labelled pixel, which counts from 0."""
FORM = "a frame, its count of targets and each one's centre, as in frame:0 1 object:1 94 125"
LINE = re.compile(r"frame: ?(\S+)(?: (\S+))?((?: object: ?\S+ \S+ \S+)*)")
TARGET = re.compile(r"object: ?(\S+) (\S+) (\S+)")


class DaubSequence(LabelledSequence):
    layout = "DAUB"
    lists_every_frame = True

    @classmethod
    def at(cls, path: Path, folders: Folders) -> Self | None:
        name = footage_name(path)
        # Unpacking can leave data5/data5/, and published code expects images/train/data5/.
        for folder in above(path, 3):
            labels = folders.find(folder, LABELS_FOLDER, f"{name}.txt")
            if labels and folders.is_footage(path):
                return cls(path, labels, name)
        return None

    @classmethod
    def without_footage(cls, labels_path: Path) -> Self | None:
        folder, name = labels_path.parent, labels_path.stem
        if folder.name.casefold() == LABELS_FOLDER and labels_path.suffix.lower() == ".txt":
            return cls(folder.parent / name, labels_path, name)
        return None

    def published_split(self) -> str:
        return PUBLISHED_SPLIT.get(self.name.casefold(), "")

    def read(self) -> BoxesByFrame:
        lines = filled_lines(self.labels_path)
        # The header is of no use: from sequence 10 on it names another sequence.
        if lines and "data" in lines[0][1].casefold():
            del lines[0]
        boxes: BoxesByFrame = {}
        for line, text in lines:
            place = f"{self.labels_path}, line {line}"
            with expecting(FORM, place, text):
                number, targets = _parse(text)
            if number in boxes:
                raise InputError(f"{place}: frame {number} is listed twice")
            boxes[number] = targets
        return boxes


def _parse(text: str) -> tuple[int, list[TrueBox]]:
    if not (found := LINE.fullmatch(" ".join(text.casefold().split()))):
        raise ValueError(text)
    targets = []
    for track, x, y in TARGET.findall(found[3]):
        centre = (coordinate(x), coordinate(y)) * 2
        xyxy = [place + step for place, step in zip(centre, BOX_FROM_CENTRE, strict=True)]
        targets.append(TrueBox(xyxy, "drone", whole_number(track)))
    if len(targets) != whole_number(found[2] or "0"):
        raise ValueError(text)
    return whole_number(found[1]), targets
