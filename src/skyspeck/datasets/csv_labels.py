"""Our own layout: `NAME.mp4` or the frame folder `NAME/`, with its boxes in `NAME.csv`."""

from pathlib import Path
from typing import Self

from skyspeck.core.detections import NO_TRACK
from skyspeck.core.errors import InputError
from skyspeck.core.text import corners, expecting, read_table, whole_number
from skyspeck.datasets.folders import Folders, footage_name
from skyspeck.datasets.labelled_image import TrueBox
from skyspeck.datasets.scenes import SCENE_TABLE
from skyspeck.datasets.sequences import BoxesByFrame, LabelledSequence

COLUMNS = ("frame", "x", "y", "w", "h", "class")
FORM = "a whole frame number, x, y, w and h in pixels and a class, as in 0,101.5,85,8,8,drone"


class CsvSequence(LabelledSequence):
    layout = "CSV"

    @classmethod
    def at(cls, path: Path, folders: Folders) -> Self | None:
        table = folders.find(path.parent, f"{footage_name(path)}.csv")
        if table and table.name.casefold() != SCENE_TABLE and folders.is_footage(path):
            return cls(path, table, footage_name(path))
        return None

    @classmethod
    def without_footage(cls, labels_path: Path) -> Self | None:
        if labels_path.suffix.lower() != ".csv":
            return None
        try:
            # Detections have other columns, and an empty file could be anything.
            first_row = next(read_table(labels_path, COLUMNS), None)
        except InputError:
            return None
        path = labels_path.with_suffix(".mp4")
        return cls(path, labels_path, labels_path.stem) if first_row else None

    def read(self) -> BoxesByFrame:
        boxes: BoxesByFrame = {}
        for line, row in read_table(self.labels_path, COLUMNS, optional=["track"]):
            found = ",".join(row.values()).rstrip(",")
            with expecting(FORM, f"{self.labels_path}, line {line}", found):
                xyxy = corners(row["x"], row["y"], row["w"], row["h"])
                track = whole_number(row["track"], NO_TRACK) if row["track"] else NO_TRACK
                if not (row["class"] and row["class"].isprintable()):
                    raise ValueError(row["class"])
                box = TrueBox(xyxy, row["class"], track)
                boxes.setdefault(whole_number(row["frame"]), []).append(box)
        return boxes
