"""MOTChallenge: `NAME/img1/` with its boxes and identities in `NAME/gt/gt.txt`."""

import configparser
from pathlib import Path
from typing import Self

from skyspeck.core.detections import NO_TRACK
from skyspeck.core.errors import InputError
from skyspeck.core.settings import DEFAULT_FPS
from skyspeck.core.text import (
    corners,
    expecting,
    filled_lines,
    numbers_in,
    read_text,
    whole_number,
)
from skyspeck.datasets.folders import Folders, absolute
from skyspeck.datasets.labelled_image import TrueBox
from skyspeck.datasets.labels import declared_class, read_class_list
from skyspeck.datasets.sequences import BoxesByFrame, LabelledSequence

FRAMES_FOLDER = "img1"
FORM = "a frame from 1, an identity, then x, y, w and h in pixels, as in 1,3,794,247,12,8,1,1,1"
FEWEST_VALUES, MOST_VALUES = 6, 10
"""In a line of ten values, the last three are a place in the world, and there is no class."""


class MotSequence(LabelledSequence):
    layout = "MOT"

    @classmethod
    def at(cls, path: Path, folders: Folders) -> Self | None:
        if not (labels := folders.find(path, "gt", "gt.txt")):
            return None
        description = folders.find(path, "seqinfo.ini")
        name, fps = _read_description(description) if description else (FRAMES_FOLDER, DEFAULT_FPS)
        frames = folders.find(path, name)
        return (
            cls(frames, labels, path.name, fps) if frames and folders.is_footage(frames) else None
        )

    @classmethod
    def without_footage(cls, labels_path: Path) -> Self | None:
        if (labels_path.parent.name.casefold(), labels_path.name.casefold()) != ("gt", "gt.txt"):
            return None
        folder = absolute(labels_path).parents[1]
        return cls(folder / FRAMES_FOLDER, labels_path, folder.name)

    def read(self) -> BoxesByFrame:
        folders, folder = Folders(), self.labels_path.parent
        listed = folders.find(folder, "labels.txt")
        names = read_class_list(listed, first=1) if listed else {1: "drone"}
        # The challenge counts from 1. CVAT, which writes no seqinfo.ini, counts pixels from 0 and
        # names each file by its frame, which may be 0 too.
        origin = 0 if listed and not folders.find(folder.parent, "seqinfo.ini") else 1
        number = int if origin == 0 and self._is_named_by_numbers() else self._numbering_from_one()
        boxes: BoxesByFrame = {}
        for line, text in filled_lines(self.labels_path):
            place = f"{self.labels_path}, line {line}"
            values = numbers_in(text)
            with expecting(FORM, place, text):
                if not FEWEST_VALUES <= len(values) <= MOST_VALUES:
                    raise ValueError(text)
                nth, track = whole_number(values[0], origin), whole_number(values[1], NO_TRACK)
                xyxy = [edge - origin for edge in corners(*values[2:6])]
                ignored = len(values) > 6 and float(values[6]) == 0
                category = whole_number(values[7], -1) if len(values) in (8, 9) else -1
            if not ignored:
                name = declared_class(abs(category), names, place, "gt/labels.txt")
                boxes.setdefault(number(nth), []).append(TrueBox(xyxy, name, track))
        return boxes


def _read_description(path: Path) -> tuple[str, float]:
    """The frames' folder and their rate."""
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=(";", "#"))
    try:
        parser.read_string("\n".join(map(str.strip, read_text(path).split("\n"))), path.name)
    except configparser.Error as error:
        raise InputError(f"{path}: not a valid INI file: {' '.join(str(error).split())}") from error
    settings = {key: text.strip('"') for part in parser.values() for key, text in part.items()}
    rate = settings.get("framerate") or DEFAULT_FPS
    with expecting("frameRate in frames a second", str(path), rate):
        if not 0 < (fps := float(rate)) < 1e6:
            raise ValueError(rate)
    return settings.get("imdir") or FRAMES_FOLDER, fps
