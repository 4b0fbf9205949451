"""Pascal VOC: an XML file for each picture."""

from pathlib import Path
from xml.etree.ElementTree import Element

from skyspeck.core.errors import InputError
from skyspeck.core.text import coordinate, expecting
from skyspeck.datasets.contents import Contents
from skyspeck.datasets.faults import Kind
from skyspeck.datasets.image_index import ImageIndex
from skyspeck.datasets.labelled_image import LabelledImage, TrueBox, true_boxes

LAYOUT = "Pascal VOC"
CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(
    path: Path, annotation: Element, split: str, images: ImageIndex, found: Contents
) -> None:
    # The stated name goes stale when files are renamed, but tells a picture from its mask.
    stated = path.parent / annotation.findtext("filename", "").strip().replace("\\", "/")
    own_name = path.with_name(path.stem + (stated.suffix or path.suffix))
    if not (image := images.find(own_name) or images.find(stated)):
        message = f"{path}: there is no picture named {path.stem} for these labels"
        found.note(Kind.MISSING_PICTURE, split, message)
        return
    objects = annotation.findall("object")
    if len(objects) < len(annotation.findall(".//object")):
        raise InputError(f"{path}: expected each <object> directly inside <annotation>")
    boxes = [_box(element, f"{path}: object {nth}") for nth, element in enumerate(objects, 1)]
    size_wh = None
    if annotation.findtext("size/width", "").strip():
        width, height = (_number(annotation, f"size/{side}", path) for side in ("width", "height"))
        size_wh = width, height
    still = LabelledImage(image, path, true_boxes(boxes), size_wh, layout=LAYOUT, split=split)
    found.stills.append(still)


def _box(element: Element, place: str) -> TrueBox:
    if not (name := element.findtext("name", "").strip()):
        raise InputError(f"{place} has no <name>")
    return TrueBox([_number(element, f"bndbox/{corner}", place) for corner in CORNERS], name)


def _number(element: Element, name: str, place: Path | str) -> float:
    text = element.findtext(name, "")
    with expecting(f"a number of pixels in <{name}>", str(place), text):
        return coordinate(text)
