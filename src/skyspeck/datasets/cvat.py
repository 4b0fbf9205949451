"""CVAT for images: one XML file for a whole task or project."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from skyspeck.core.errors import InputError
from skyspeck.core.text import coordinate, expecting
from skyspeck.datasets.contents import Contents
from skyspeck.datasets.faults import Kind
from skyspeck.datasets.image_index import ImageIndex
from skyspeck.datasets.labelled_image import LabelledImage, TrueBox, true_boxes
from skyspeck.datasets.splits import split_named, strictest

LAYOUT = "CVAT"
FOR_VIDEO = "CVAT for video is not read; export the task as MOT 1.1, with its images"


def read_cvat(path: Path, root: Element, split: str, images: ImageIndex, found: Contents) -> None:
    if root.find("track") is not None:
        found.note(Kind.OTHER_FORMAT, split, f"{path}: {FOR_VIDEO}")
    for entry in root.findall("image"):
        name, subset = entry.get("name", ""), entry.get("subset", "")
        place, own_split = f"{path}: {name}", strictest([split, split_named(subset)])
        boxes = true_boxes([_box(shape, place) for shape in entry if shape.tag != "tag"])
        with expecting("a width and a height", place, entry.attrib):
            size_wh = coordinate(entry.get("width", 0)), coordinate(entry.get("height", 0))
        if image := images.find(path.parent / "images" / subset / name):
            still = LabelledImage(image, path, boxes, size_wh, layout=LAYOUT, split=own_split)
            found.stills.append(still)
        else:
            message = f"{path}: lists the picture {name}, which is not there; export with images"
            found.note(Kind.MISSING_PICTURE, own_split, message)


def _box(shape: Element, place: str) -> TrueBox:
    """The upright box around a polygon or a turned box."""
    if shape.tag not in ("box", "polygon"):
        raise InputError(f"{place}: <{shape.tag}> is not read; draw boxes, or export as COCO 1.0")
    given = shape.attrib
    with expecting("a label, and corners in pixels", place, given):
        if shape.tag == "polygon":
            points = (map(coordinate, point.split(",")) for point in given["points"].split(";"))
            xs, ys = zip(*points, strict=True)
            return TrueBox([min(xs), min(ys), max(xs), max(ys)], given["label"])
        left, top, right, bottom = (coordinate(given[key]) for key in ("xtl", "ytl", "xbr", "ybr"))
        turn = math.radians(coordinate(given.get("rotation", 0)))
        cos, sin = abs(math.cos(turn)), abs(math.sin(turn))
        half_width, half_height = (right - left) / 2, (bottom - top) / 2
        wider = half_width * (cos - 1) + half_height * sin
        taller = half_height * (cos - 1) + half_width * sin
        return TrueBox([left - wider, top - taller, right + wider, bottom + taller], given["label"])
