"""COCO: one JSON file for a whole split."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from skyspeck.datasets.labelled_image import ImageIndex, LabelledImage, read_text, true_boxes
from skyspeck.errors import InputError


def read_coco(path: Path, images: ImageIndex) -> list[LabelledImage]:
    """Nothing for a JSON file that is not COCO's."""
    try:
        document = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from error
    if not (isinstance(document, dict) and {"images", "categories"} <= document.keys()):
        return []
    try:
        return _labelled_images(path, document, images)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: expected COCO images with an id and file_name, and annotations with an "
            f"image_id, category_id and bbox of x, y, width and height ({error!r})"
        ) from error


def _labelled_images(
    path: Path, document: dict[str, Any], images: ImageIndex
) -> list[LabelledImage]:
    names = {str(category["id"]): category["name"] for category in document["categories"]}
    xyxy, classes = defaultdict(list), defaultdict(list)
    for annotation in document.get("annotations", []):
        key, category = str(annotation["image_id"]), str(annotation["category_id"])
        if names.get(category) in (None, ""):
            raise InputError(f"{path}: category {category} is used, but `categories` gives no name")
        x, y, width, height = map(float, annotation["bbox"])
        xyxy[key].append([x, y, x + width, y + height])
        classes[key].append(str(names[category]))

    labelled = []
    for entry in document["images"]:
        key, name = str(entry["id"]), str(entry["file_name"]).replace("\\", "/")
        if (image := images.find(path.parent / name)) is None:
            raise InputError(f"{path}: lists the picture {name}, which is not there")
        boxes = true_boxes(xyxy.pop(key, []), classes[key])
        size_wh = float(entry.get("width") or 0), float(entry.get("height") or 0)
        labelled.append(LabelledImage(image, path, boxes, size_wh))
    if xyxy:
        raise InputError(f"{path}: image {min(xyxy)} has annotations, but is not among the images")
    return labelled
