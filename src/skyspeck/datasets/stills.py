"""Joins pictures to their labels, in Pascal VOC, CVAT, COCO or YOLO layout, and to their splits."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from skyspeck.core.detections import Detections
from skyspeck.core.text import filled_lines, read_text, read_xml
from skyspeck.datasets import coco, xml_labels, yolo
from skyspeck.datasets.coco import note_label_studio
from skyspeck.datasets.contents import Contents
from skyspeck.datasets.folders import (
    SPLITS,
    Folders,
    ImageIndex,
    absolute,
    split_named,
    split_of,
    strictest,
)
from skyspeck.datasets.labelled_image import LabelledImage
from skyspeck.datasets.labels import FaultKind
from skyspeck.datasets.scenes import stated_scenes
from skyspeck.datasets.yolo import (
    YAML_SUFFIXES,
    described_splits,
    find_class_names,
    read_class_names,
)
from skyspeck.sources.names import IMAGE_SUFFIXES

XML_READERS = {"annotation": xml_labels.read_voc, "annotations": xml_labels.read_cvat}


class PictureSplits:
    def __init__(self, root: Path, files: list[Path], index: ImageIndex, found: Contents) -> None:
        self._root, self._found = root, found
        self._listed: dict[Path, str] = {}
        for path in files:
            if path.suffix.lower() in YAML_SUFFIXES:
                with found.reading(""):
                    for place, split in described_splits(path):
                        self._add(place, split)
            elif path.suffix.lower() == ".txt" and (split := split_named(path.stem)):
                with found.reading(""):
                    self._add_list(path, split, index)

    def of(self, picture: Path) -> str:
        picture = absolute(picture)
        # Only the nearest entry counts: `val: images/held` may lie inside `train: images`.
        listed = next(filter(None, map(self._listed.get, (picture, *picture.parents))), "")
        return strictest([listed, split_of(picture, self._root)])

    def _add_list(self, path: Path, split: str, index: ImageIndex) -> None:
        for _, line in filled_lines(path):
            name = line.replace("\\", "/")
            suffix = "" if Path(name).suffix.lower() in IMAGE_SUFFIXES else ".jpg"
            if picture := index.find(path.parent / (name + suffix), split):
                self._add(absolute(picture), split)

    def _add(self, place: Path, split: str) -> None:
        both = {split, self._listed.get(place, split)}
        if len(both) > 1 and "train" in both:
            self._found.note(FaultKind.IN_TWO_SPLITS, "", place)
        self._listed[place] = strictest(both)


def find_stills(root: Path, files: list[Path], folders: Folders, found: Contents) -> None:
    """`root` is the folder that holds the files, or the label file or `data.yaml` among them."""
    pictures = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    index = ImageIndex(pictures)
    splits = PictureSplits(root, files, index, found)
    for path in files:
        if path.suffix.lower() == ".xml":
            with found.reading(split := split_of(path, root)):
                document = read_xml(path)
                if read := XML_READERS.get(document.tag):
                    read(path, document, split, index, found)
        elif path.suffix.lower() == ".json":
            named = "" if path == root else split_named(path.stem)
            with found.reading(split := strictest([split_of(path, root), named])):
                text = read_text(path)
                coco.read_coco(path, text, split, index, found)
                note_label_studio(path, text, split, found)
    stills = _one_a_picture(found)
    if root.is_dir() or root.suffix.lower() in YAML_SUFFIXES:
        rest = [picture for picture in pictures if picture not in stills]
        stills |= _yolo(root, rest, index, splits, folders, found)
    scenes: dict[str, str] = {}
    with found.reading(""):
        scenes = stated_scenes(root, folders)
    found.stills = [
        replace(
            still,
            split=strictest([still.split, splits.of(picture)]),
            scene=scenes.get(picture.stem.casefold(), ""),
        )
        for picture in pictures
        if (still := stills.get(picture))
    ]


def _one_a_picture(found: Contents) -> dict[Path, LabelledImage]:
    """Keeps one set of labels for each picture, since exports often hold several layouts.

    COCO's is preferred, since it has ids.
    """
    stills: dict[Path, LabelledImage] = {}

    def rank(still: LabelledImage) -> tuple[int, bool, bool]:
        # COCO's boxes go before its keypoints.
        is_main = still.labels_path.name.casefold().startswith("instances")
        return SPLITS.index(still.split), still.layout == coco.LAYOUT, is_main

    for still in sorted(found.stills, key=rank):
        if other := stills.get(still.path):
            both = f"{still.path}: is labelled in {other.labels_path} and in {still.labels_path}"
            if (
                other.labels_path == still.labels_path
                or still.layout == other.layout == xml_labels.VOC
            ):
                found.note(FaultKind.UNREADABLE, still.split, f"{both}; keep one")
            elif other.split == "train" != still.split:
                found.note(FaultKind.IN_TWO_SPLITS, "", both)
        stills[still.path] = still
    return stills


def _yolo(
    root: Path,
    pictures: list[Path],
    index: ImageIndex,
    splits: PictureSplits,
    folders: Folders,
    found: Contents,
) -> dict[Path, LabelledImage]:
    names_for = cache(partial(find_class_names, folders=folders))
    places_for = cache(lambda folder: list(yolo.label_folders(folder, folders)))
    stated = None if root.is_dir() else read_class_names(root)
    stills, labels = {}, {}
    for picture in pictures:
        texts = (folders.find(place, f"{picture.stem}.txt") for place in places_for(picture.parent))
        if path := next(filter(None, texts), None):
            labels[picture] = path
            with found.reading(splits.of(picture)):
                stills[picture] = yolo.read_yolo(path, picture, stated or names_for(path.parent))
    labelled_folders = {picture.parent for picture in labels}
    for picture in pictures:
        if picture.parent not in labelled_folders:
            found.note(FaultKind.UNLABELLED, splits.of(picture), picture)
        elif picture not in labels:
            found.note(FaultKind.BACKGROUND, splits.of(picture), picture)
            stills[picture] = LabelledImage(picture, picture, Detections.of(), layout=yolo.LAYOUT)
    if root.is_dir():
        for path in yolo.stray_labels(set(labels.values()), index, folders):
            message = f"{path}: there is no picture named {path.stem} for these labels"
            found.note(FaultKind.MISSING_PICTURE, split_of(path, root), message)
    return stills
