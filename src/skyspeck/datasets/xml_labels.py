"""Pascal VOC, with an XML file for each picture, and CVAT for images, with one for a task."""

import math
import re
from pathlib import Path
from xml.etree.ElementTree import Element

from skyspeck.core.errors import InputError
from skyspeck.core.text import coordinate, corners, expecting
from skyspeck.datasets.contents import Contents
from skyspeck.datasets.folders import ImageIndex, split_named, strictest
from skyspeck.datasets.labelled_image import LabelledImage, TrueBox, true_boxes
from skyspeck.datasets.labels import FaultKind, box_around

VOC = "Pascal VOC"
CORNERS = ("xmin", "ymin", "xmax", "ymax")
CVAT = "CVAT"
OUTLINES = "box", "polygon", "ellipse", "mask"
FOR_VIDEO = "CVAT for video is not read; export the task as MOT 1.1, with its images"


def read_voc(
    path: Path, annotation: Element, split: str, images: ImageIndex, found: Contents
) -> None:
    # The stated name goes stale when files are renamed, but tells a picture from its mask.
    stated = path.parent / annotation.findtext("filename", "").strip().replace("\\", "/")
    own_name = path.with_name(path.stem + (stated.suffix or path.suffix))
    if not (image := images.find(own_name) or images.find(stated)):
        message = f"{path}: there is no picture named {path.stem} for these labels"
        found.note(FaultKind.MISSING_PICTURE, split, message)
        return
    objects = annotation.findall("object")
    if len(objects) < len(annotation.findall(".//object")):
        raise InputError(f"{path}: expected each <object> directly inside <annotation>")
    boxes = [_voc_box(element, f"{path}: object {nth}") for nth, element in enumerate(objects, 1)]
    size_wh = None
    if annotation.findtext("size/width", "").strip():
        width, height = (_number(annotation, f"size/{side}", path) for side in ("width", "height"))
        size_wh = width, height
    still = LabelledImage(image, path, true_boxes(boxes), size_wh, layout=VOC, split=split)
    found.stills.append(still)


def _voc_box(element: Element, place: str) -> TrueBox:
    if not (name := element.findtext("name", "").strip()):
        raise InputError(f"{place} has no <name>")
    return TrueBox([_number(element, f"bndbox/{corner}", place) for corner in CORNERS], name)


def _number(element: Element, name: str, place: Path | str) -> float:
    text = element.findtext(name, "")
    with expecting(f"a number of pixels in <{name}>", str(place), text):
        return coordinate(text)


def read_cvat(path: Path, root: Element, split: str, images: ImageIndex, found: Contents) -> None:
    if root.find("track") is not None:
        found.note(FaultKind.OTHER_FORMAT, split, f"{path}: {FOR_VIDEO}")
    for entry in root.findall("image"):
        name, subset = entry.get("name", ""), entry.get("subset", "")
        place, own_split = f"{path}: {name}", strictest([split, split_named(subset)])
        boxes = true_boxes([_cvat_box(shape, place) for shape in entry if shape.tag in OUTLINES])
        for shape in entry:
            if shape.tag not in (*OUTLINES, "tag"):
                found.note(FaultKind.NO_BOX, own_split, f"{place}: <{shape.tag}>")
        with expecting("a width and a height", place, entry.attrib):
            size_wh = coordinate(entry.get("width", 0)), coordinate(entry.get("height", 0))
        if image := images.find(path.parent / "images" / subset / name):
            still = LabelledImage(image, path, boxes, size_wh, layout=CVAT, split=own_split)
            found.stills.append(still)
        else:
            message = f"{path}: lists the picture {name}, which is not there; export with images"
            found.note(FaultKind.MISSING_PICTURE, own_split, message)


def _cvat_box(shape: Element, place: str) -> TrueBox:
    """The upright box around an outline or a turned box."""
    given = shape.attrib
    with expecting("a label, and corners in pixels", place, given):
        if shape.tag == "polygon":
            points = re.split("[,;]", given["points"])
            return TrueBox(box_around(list(map(coordinate, points))), given["label"])
        if shape.tag == "mask":
            xywh = (given[key] for key in ("left", "top", "width", "height"))
            return TrueBox(corners(*xywh), given["label"])
        if shape.tag == "ellipse":
            x, y, across, down = (coordinate(given[key]) for key in ("cx", "cy", "rx", "ry"))
            left, top, right, bottom = x - across, y - down, x + across, y + down
        else:
            left, top, right, bottom = (coordinate(given[k]) for k in ("xtl", "ytl", "xbr", "ybr"))
        turn = math.radians(coordinate(given.get("rotation", 0)))
        cos, sin = abs(math.cos(turn)), abs(math.sin(turn))
        half_width, half_height = (right - left) / 2, (bottom - top) / 2
        wider = half_width * (cos - 1) + half_height * sin
        taller = half_height * (cos - 1) + half_width * sin
        return TrueBox([left - wider, top - taller, right + wider, bottom + taller], given["label"])
