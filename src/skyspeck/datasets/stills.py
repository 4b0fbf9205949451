"""Finds the labelled stills in a data set, in Pascal VOC, COCO or YOLO layout."""

import logging
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from skyspeck.datasets import yolo
from skyspeck.datasets.coco import read_coco
from skyspeck.datasets.labelled_image import ImageIndex, LabelledImage, read_text
from skyspeck.datasets.voc import read_voc
from skyspeck.detections import Detections
from skyspeck.errors import InputError
from skyspeck.sources.names import is_image, list_folder

HELD_OUT = re.compile(r"(.*[_.-])?(val|valid|validation|test)(-dev)?\d*", re.IGNORECASE)

log = logging.getLogger(__name__)


def find_labelled_images(root: Path | str) -> list[LabelledImage]:
    """From a folder, a COCO file or a YOLO `data.yaml`. There may be none.

    Splits named like `val` or `test` are left out, with a warning, unless `root` is that split.
    """
    root = Path(root)
    if not root.exists():
        raise InputError(f"{root}: no such file or folder")
    if root.is_dir():
        return _in_folder(root)
    if root.suffix.lower() == ".json":
        return read_coco(root, _coco_images(root))
    if root.suffix.lower() in yolo.YAML_SUFFIXES:
        paths = [file for path in yolo.training_images(root) for file in _files(path)]
        return _yolo(list(filter(is_image, paths)), yolo.read_class_names(root))
    return []


def _in_folder(root: Path) -> list[LabelledImage]:
    files = list(_files(root))
    pictures = list(filter(is_image, files))
    if not pictures:
        return []
    index, found = ImageIndex(pictures), []
    for path in files:
        if path.suffix.lower() == ".xml" and (labelled := read_voc(path, index)):
            found.append(labelled)
        elif path.suffix.lower() == ".json" and not _is_held_out(path, path.stem):
            found += read_coco(path, index)
    # Exports often hold the same labels in several layouts.
    by_picture = {labelled.path: labelled for labelled in found}
    rest = [picture for picture in pictures if picture not in by_picture]
    by_picture |= {labelled.path: labelled for labelled in _yolo(rest)}

    unlabelled = [picture for picture in pictures if picture not in by_picture]
    if by_picture and unlabelled:
        message = "%s: pictures left out for want of labels: %d, such as %s"
        log.warning(message, root, len(unlabelled), unlabelled[0])
    held_out = _listed_as_held_out(files)
    return [labelled for path, labelled in by_picture.items() if path.stem not in held_out]


def _yolo(pictures: list[Path], names: dict[int, str] | None = None) -> list[LabelledImage]:
    texts_in, names_for = cache(_text_files), cache(yolo.find_class_names)
    found, without = [], []
    for picture in pictures:
        folders = _label_folders(picture.absolute().parent)
        texts = (texts_in(folder).get(picture.stem.casefold()) for folder in folders)
        if path := next(filter(None, texts), None):
            found.append(yolo.read_yolo(path, picture, names or names_for(path.parent)))
        else:
            without.append(picture)
    labelled_folders = {labelled.path.parent for labelled in found}
    if backgrounds := [picture for picture in without if picture.parent in labelled_folders]:
        message = "Pictures with no label file, taken to hold nothing: %d, such as %s"
        log.warning(message, len(backgrounds), backgrounds[0])
    return found + [LabelledImage(path, path, Detections.of()) for path in backgrounds]


def _label_folders(folder: Path) -> Iterator[Path]:
    """Beside the pictures, or under a `labels` that stands in for a folder above them."""
    yield folder
    for above in (folder, *folder.parents):
        if above == folder or above.name.casefold() == "images":
            for spelling in ("labels", "Labels"):
                yield above.parent / spelling / folder.relative_to(above)


def _text_files(folder: Path) -> dict[str, Path]:
    paths = list_folder(folder) if folder.is_dir() else []
    return {path.stem.casefold(): path for path in paths if path.suffix.lower() == ".txt"}


def _coco_images(annotations: Path) -> ImageIndex:
    folder = annotations.absolute().parent
    if folder.name.casefold() == "annotations":
        folder = folder.parent
    return ImageIndex(filter(is_image, _files(folder, every_split=True)))


def _listed_as_held_out(files: list[Path]) -> set[str]:
    """Pascal VOC keeps its splits as lists of names."""
    lists = [path for path in files if "imagesets" in map(str.casefold, path.parts)]
    held_out = [path for path in lists if _is_held_out(path, path.stem)]
    return {name for path in held_out for name in read_text(path).split()}


def _files(
    path: Path, *, every_split: bool = False, above: tuple[Path, ...] = ()
) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in above:
        for inner in list_folder(path):
            if every_split or not (inner.is_dir() and _is_held_out(inner, inner.name)):
                yield from _files(inner, every_split=every_split, above=(*above, real))


def _is_held_out(path: Path, name: str) -> bool:
    if held_out := bool(HELD_OUT.fullmatch(name)):
        log.warning("%s: left out as a held-out split", path)
    return held_out
