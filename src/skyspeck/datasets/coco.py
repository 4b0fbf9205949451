"""COCO: one JSON file for a whole split."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from skyspeck.core.errors import InputError
from skyspeck.core.text import coordinate, corners, expecting, parse_json, whole_number
from skyspeck.datasets.contents import Contents
from skyspeck.datasets.folders import ImageIndex, split_named
from skyspeck.datasets.labelled_image import LabelledImage, TrueBox, true_boxes
from skyspeck.datasets.labels import Fault, FaultKind, box_around, normalise_class

BoxesByImage: TypeAlias = dict[int | str, list[TrueBox]]

LAYOUT = "COCO"
BOX_FORM = "an image_id, a category_id and a bbox of x, y, width and height"
OTHER_TASKS = {"caption", "keypoints", "segments_info"}
"""An annotation with one of these may have no box."""
LABEL_STUDIO_KEYS = '"from_name"', '"lead_time"'
FOR_STILLS = "Label Studio's JSON is not read; export the project as COCO or YOLO, with its images"
FOR_VIDEO = (
    "Label Studio's JSON for video is not read, and no other export of it is; "
    "convert it to a NAME.csv beside each video, with the columns frame,x,y,w,h,class"
)


def read_coco(path: Path, text: str, split: str, images: ImageIndex, found: Contents) -> None:
    """A JSON file that is not COCO's adds nothing."""
    document = parse_json(path, text) if '"images"' in text else None
    if not (isinstance(document, dict) and "images" in document):
        return
    if isinstance(entries := document.get("annotations"), list):
        boxless = sum(map(_is_no_box, entries))
        found.faults += [Fault(FaultKind.NO_BOX, split, f"{path}: an annotation")] * boxless
        if boxless and boxless == len(entries):  # Such a file does not say that there is no drone.
            return
    if "categories" not in document or path.name.casefold().startswith("image_info"):
        return
    names = _categories(path, document)
    boxes, crowds = _boxes(path, document, names)
    listed: set[int | str] = set()
    for place, entry in _entries(path, document, "images"):
        with expecting("an id and a file_name", place, entry):
            key, name = _identifier(entry["id"]), str(entry["file_name"]).replace("\\", "/")
            size_wh = coordinate(entry.get("width") or 0), coordinate(entry.get("height") or 0)
        if key in listed:
            raise InputError(f"{place}: another image has the id {key} too")
        listed.add(key)
        if image := images.find(path.parent / name, split_named(path.stem)):
            still = LabelledImage(image, path, true_boxes(boxes[key]), size_wh, coco_id=key)
            regions = true_boxes(crowds[key])
            found.stills.append(replace(still, layout=LAYOUT, split=split, crowds=regions))
        else:
            message = f"{path}: lists the picture {name}, which is not there"
            found.note(FaultKind.MISSING_PICTURE, split, message)
    for key in (boxes.keys() | crowds.keys()) - listed:
        raise InputError(f"{path}: image {key} has annotations, but is not among the images")
    numbered = {key: normalise_class(name) for key, name in names.items() if isinstance(key, int)}
    found.coco_categories.setdefault(split, {}).update(numbered)


def _categories(path: Path, document: dict[str, Any]) -> dict[int | str, str]:
    names: dict[int | str, str] = {}
    for place, entry in _entries(path, document, "categories"):
        with expecting("an id and a name", place, entry):
            key = _identifier(entry["id"])
            name = "" if entry["name"] is None else str(entry["name"]).strip()
        if names.setdefault(key, name) != name:
            raise InputError(f"{place}: another category has the id {key} too")
    return names


def _boxes(
    path: Path, document: dict[str, Any], names: dict[int | str, str]
) -> tuple[BoxesByImage, BoxesByImage]:
    """The boxes of single targets, and those marked `iscrowd`, by image."""
    boxes: BoxesByImage = defaultdict(list)
    crowds: BoxesByImage = defaultdict(list)
    for place, entry in _entries(path, document, "annotations"):
        if _is_no_box(entry):
            continue
        with expecting(BOX_FORM, place, entry):
            key, category = _identifier(entry["image_id"]), _identifier(entry["category_id"])
            if "segmentation" in entry and not entry.get("bbox"):
                xyxy = box_around([coordinate(n) for part in entry["segmentation"] for n in part])
            else:
                xyxy = corners(*entry["bbox"])
            is_crowd = bool(float(entry.get("iscrowd") or 0))
        if not names.get(category):
            raise InputError(f"{place}: category {category} is used, but has no name")
        (crowds if is_crowd else boxes)[key].append(TrueBox(xyxy, names[category]))
    return boxes, crowds


def _is_no_box(entry: object) -> bool:
    return isinstance(entry, dict) and not entry.get("bbox") and bool(OTHER_TASKS & entry.keys())


def _entries(path: Path, document: dict[str, Any], key: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(entries := document.get(key), list):
        raise InputError(f"{path}: expected a list named `{key}`")
    return ((f"{path}: entry {nth} of `{key}`", entry) for nth, entry in enumerate(entries, 1))


def _identifier(value: object) -> int | str:
    """An id in one form, so that 7, 7.0 and "7" are the same."""
    if not isinstance(value, int | float | str):
        raise TypeError(value)
    try:
        return whole_number(str(value))
    except ValueError:
        return str(value)


def note_label_studio(path: Path, text: str, split: str, found: Contents) -> None:
    """Notes a Label Studio export, in JSON or JSON-MIN, as a format that is not read."""
    if text.lstrip().startswith("[") and any(key in text for key in LABEL_STUDIO_KEYS):
        advice = FOR_VIDEO if '"sequence"' in text else FOR_STILLS
        found.note(FaultKind.OTHER_FORMAT, split, f"{path}: {advice}")
