"""Our CSV, also after a trip through a spreadsheet."""

from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.datasets.tables import read_table
from skyspeck.evaluation.files.catalogue import Catalogue
from skyspeck.evaluation.files.cells import real, whole
from skyspeck.evaluation.files.row_list import RowError, RowList

NEEDED = "source", "x", "y", "w", "h", "score"
OPTIONAL = "frame", "label", "track"


def read_csv(path: Path, catalogue: Catalogue, rows: RowList) -> None:
    for line, row in read_table(path, NEEDED, OPTIONAL):
        try:
            xywh = [real(name, row[name]) for name in "xywh"]
            score = real("score", row["score"])
            frame = whole("frame", row["frame"]) if row["frame"] else None
            if place := catalogue.place(row["source"], frame):
                rows.add(place, xywh, score, row["label"], row["track"])
        except RowError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
