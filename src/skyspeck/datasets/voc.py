"""Pascal VOC: an XML file for each picture."""

import math
from pathlib import Path
from xml.etree import ElementTree

from skyspeck.datasets.labelled_image import ImageIndex, LabelledImage, true_boxes
from skyspeck.errors import InputError

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(path: Path, images: ImageIndex) -> LabelledImage | None:
    """None for an XML file that is no annotation."""
    try:
        annotation = ElementTree.fromstring(path.read_bytes().strip() or "<annotation/>")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{path}: not well-formed XML: {error}") from error
    for element in annotation.iter():
        element.tag = element.tag.casefold()
    if annotation.tag != "annotation":
        return None

    # The stated name goes stale when files are renamed, but tells a picture from its mask.
    stated = path.parent / annotation.findtext("filename", "").strip().replace("\\", "/")
    image = images.find(path.with_suffix(stated.suffix or path.suffix)) or images.find(stated)
    if image is None:
        raise InputError(f"{path}: there is no picture named {path.stem} for these labels")
    objects = annotation.findall("object")
    classes = [found.findtext("name", "").strip() for found in objects]
    if not all(classes):
        raise InputError(f"{path}: object {classes.index('') + 1} has no <name>")
    xyxy = [[_number(path, found, f"bndbox/{corner}") for corner in CORNERS] for found in objects]
    size_wh = None
    if annotation.findtext("size/width", "").strip():
        size_wh = _number(path, annotation, "size/width"), _number(path, annotation, "size/height")
    return LabelledImage(image, path, true_boxes(xyxy, classes), size_wh)


def _number(path: Path, element: ElementTree.Element, name: str) -> float:
    text = element.findtext(name, "")
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{path}: expected a number of pixels in <{name}>, but found {text!r}")
    return number
