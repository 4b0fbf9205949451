"""Recognises a data set from its folder, and finds all that it holds."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.datasets.anti_uav import AntiUavSequence
from skyspeck.datasets.contents import Contents
from skyspeck.datasets.csv_labels import CsvSequence
from skyspeck.datasets.daub import DaubSequence
from skyspeck.datasets.folders import Folders, absolute, footage_name, split_named, split_of
from skyspeck.datasets.labels import FaultKind
from skyspeck.datasets.mot import MotSequence
from skyspeck.datasets.sequences import LabelledSequence
from skyspeck.datasets.stills import find_stills
from skyspeck.datasets.yolo import YAML_SUFFIXES, described_splits
from skyspeck.sources.names import IMAGE_SUFFIXES, is_image, is_video, list_folder

SEQUENCE_LAYOUTS: tuple[type[LabelledSequence], ...] = (
    CsvSequence,
    DaubSequence,
    AntiUavSequence,
    MotSequence,
)
WHOLE_SET_SUFFIXES = ".json", ".xml"


def search(root: Path) -> Contents:
    """Searches a folder, a video, a CSV, COCO or CVAT file, or a `data.yaml`.

    It may find nothing.
    """
    if not root.exists():
        raise InputError(f"{root}: no such file or folder")
    if root.name in ("", ".."):
        root = root.resolve()
    walk = _Walk(root)
    files = [file for start in _starts(root) for file in walk.loose_files(start)]
    if not root.is_dir() and not is_video(root):
        files = [root, *filter(is_image, files)]
    files = walk.without_stray_sequences(list(dict.fromkeys(files)))
    find_stills(root, files, walk.folders, walk.found)
    return walk.found


def _starts(root: Path) -> list[Path]:
    """Where to look for the footage."""
    if root.is_dir() or is_video(root):
        return [root]
    if root.suffix.lower() == ".csv":
        return [path for path in list_folder(root.parent) if footage_name(path) == root.stem]
    if root.suffix.lower() in YAML_SUFFIXES:
        return [path for path, _ in described_splits(root)]
    if root.suffix.lower() in WHOLE_SET_SUFFIXES:
        folder = absolute(root).parent
        return [folder.parent if folder.name.casefold() == "annotations" else folder]
    return []


class _Walk:
    def __init__(self, root: Path) -> None:
        self.root, self.folders, self.found = root, Folders(), Contents()
        self._claimed: dict[Path, Path] = {}
        self._wants_sequences = root.suffix.lower() not in (*WHOLE_SET_SUFFIXES, *YAML_SUFFIXES)

    def loose_files(self, path: Path, inside: tuple[Path, ...] = ()) -> Iterator[Path]:
        """Takes the labelled sequences, and yields the files that are part of none."""
        is_folder = path.is_dir()
        if self._wants_sequences and (is_folder or is_video(path)) and self._take(path):
            return
        if not is_folder:
            yield path
        elif (real := path.resolve()) not in inside:
            with self.found.reading(split_of(path / "_", self.root)):
                for inner in list_folder(path):
                    yield from self.loose_files(inner, (*inside, real))

    def without_stray_sequences(self, files: list[Path]) -> list[Path]:
        """Notes the videos that have no labels, and the labels that have no footage."""
        rest, names = [], {sequence.name.casefold() for sequence in self.found.sequences}
        for path in files:
            if path.suffix.lower() in IMAGE_SUFFIXES:
                rest.append(path)
            elif is_video(path):
                self.found.note(FaultKind.UNLABELLED, split_of(path, self.root), path)
            elif absolute(path) not in self._claimed:
                strays = (layout.without_footage(path) for layout in SEQUENCE_LAYOUTS)
                if (stray := next(filter(None, strays), None)) is None:
                    rest.append(path)
                elif stray.name.casefold() not in names:  # Anti-UAV410 has its labels twice.
                    stray = self._with_split(stray, stray.path)
                    self.found.without_footage.append(stray)
                    message = f"{path}: there is no video or frame folder such as {stray.path}"
                    self.found.note(FaultKind.MISSING_FOOTAGE, stray.split, message)
        return rest

    def _take(self, path: Path) -> bool:
        with self.found.reading(split_of(path, self.root)):
            matches = (layout.at(path, self.folders) for layout in SEQUENCE_LAYOUTS)
            if (sequence := next(filter(None, matches), None)) is None:
                return False
            labels = sequence.labels_path
            if (other := self._claimed.setdefault(absolute(labels), path)) != path:
                raise InputError(f"{labels}: could be for {other} or {path}; name or keep one")
            self.found.sequences.append(self._with_split(sequence, path))
        return True

    def _with_split(self, sequence: LabelledSequence, path: Path) -> LabelledSequence:
        """The sequence with its split.

        A published split counts only if the root is the whole set.
        """
        is_whole_set = absolute(self.root) in absolute(sequence.labels_path).parents
        if not is_whole_set or path == self.root:
            return replace(sequence, split=split_of(path, self.root))
        # A clip named `test1` is no split.
        own = split_named(sequence.name) if sequence.name.isalpha() else ""
        told = split_of(path, self.root) or sequence.published_split() or own
        return replace(sequence, split=told)
