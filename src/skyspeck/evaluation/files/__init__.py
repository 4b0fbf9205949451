"""Anyone's detections: our CSV, COCO JSON, or MOTChallenge text."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.core.text import opened_text
from skyspeck.evaluation.boxes import Boxes
from skyspeck.evaluation.files.catalogue import Catalogue
from skyspeck.evaluation.files.coco import read_coco
from skyspeck.evaluation.files.mot import is_mot, read_mot, read_mot_folder
from skyspeck.evaluation.files.row_list import RowList
from skyspeck.evaluation.files.table import read_csv
from skyspeck.evaluation.footage import Footage


def read_detections(
    path: Path,
    footage: Sequence[Footage],
    categories: Mapping[int, str] | None = None,
    drone_classes: Collection[str] = (),
) -> tuple[Boxes, list[str]]:
    """The rows, and notes on them. A row that fits no frame of the footage is an error."""
    catalogue, rows = Catalogue(footage), RowList(drone_classes)
    if path.is_dir():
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
