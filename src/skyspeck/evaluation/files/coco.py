"""COCO results: a list of boxes, or a whole COCO document whose annotations have scores."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skyspeck.core.errors import InputError
from skyspeck.core.text import parse_json, read_text
from skyspeck.evaluation.files.catalogue import Catalogue
from skyspeck.evaluation.files.row_list import RowError, RowList

FORM = '{"image_id": 1, "bbox": [x, y, w, h], "score": 0.9}'


def read_coco(
    path: Path, catalogue: Catalogue, rows: RowList, categories: Mapping[Any, str]
) -> None:
    """A name beats an id, since every tool numbers the pictures in its own way."""
    entries, file_names, own_categories = _parts(path)
    labels = {str(key): name for key, name in (own_categories or categories).items()}
    ids = {
        str(one.coco_id): i for i, one in enumerate(catalogue.footage) if one.coco_id is not None
    }
    for number, entry in enumerate(entries, 1):
        try:
            image, xywh, score = _fields(entry)
            if name := entry.get("file_name") or file_names.get(image):
                place = catalogue.place(str(name), None)
            elif image in ids and not file_names:
                place = ids[image], 0
            elif file_names or (ids and image.isdigit()):
                raise RowError(f"no image has the id {image}")
            else:
                place = catalogue.place(image, None)
            label = labels.get(str(entry.get("category_id")), "drone")
            if place:
                rows.add(place, xywh, score, label, str(entry.get("track_id", "")))
        except RowError as error:
            raise InputError(f"{path}, box {number}: {error}") from None


def _parts(path: Path) -> tuple[list[Any], dict[str, str], dict[Any, str]]:
    document = parse_json(path, read_text(path))
    if isinstance(document, list):
        return document, {}, {}
    try:
        images = {str(one["id"]): str(one["file_name"]) for one in document.get("images", [])}
        categories = {one["id"]: str(one["name"]) for one in document.get("categories", [])}
        return list(document["annotations"]), images, categories
    except (KeyError, TypeError):
        raise InputError(
            f"{path}: expected a list of boxes such as {FORM}, or a COCO document with "
            "annotations, and images that have an id and a file_name"
        ) from None


def _fields(entry: Any) -> tuple[str, list[float], float]:
    if not isinstance(entry, dict):
        raise RowError(f"expected {FORM}")
    if missing := [key for key in ("image_id", "bbox", "score") if entry.get(key) is None]:
        raise RowError(f"{missing[0]} is missing; expected {FORM}")
    image, box, score = entry["image_id"], entry["bbox"], entry["score"]
    try:
        x, y, w, h = map(float, box if isinstance(box, list) else ())
        is_whole = isinstance(image, float) and image.is_integer()
        return str(int(image) if is_whole else image), [x, y, w, h], float(score)
    except (TypeError, ValueError, OverflowError):
        raise RowError(f"bbox must be four numbers and score one, as in {FORM}") from None
