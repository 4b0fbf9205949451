"""A still's split, by its folders, by lists such as `ImageSets/Main/val.txt` and by `data.yaml`."""

from pathlib import Path

from skyspeck.core.text import filled_lines
from skyspeck.datasets.contents import Contents
from skyspeck.datasets.faults import Kind
from skyspeck.datasets.folders import absolute
from skyspeck.datasets.image_index import ImageIndex
from skyspeck.datasets.splits import split_named, split_of, strictest
from skyspeck.datasets.yolo_description import YAML_SUFFIXES, described_splits
from skyspeck.sources.names import IMAGE_SUFFIXES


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
            self._found.note(Kind.IN_TWO_SPLITS, "", place)
        self._listed[place] = strictest(both)
