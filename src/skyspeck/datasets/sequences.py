"""A video or frame folder with its true boxes, whatever layout it came in."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self, TypeAlias

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Frame
from skyspeck.core.settings import DEFAULT_FPS
from skyspeck.datasets.folders import Folders
from skyspeck.datasets.labelled_image import TrueBox, true_boxes
from skyspeck.datasets.labels import Repairs
from skyspeck.sources import read_frames
from skyspeck.sources.names import frame_number, list_images

BoxesByFrame: TypeAlias = dict[int, list[TrueBox]]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledSequence(ABC):
    """In every layout a frame's number is its file's number, or in a video its index from 0."""

    layout: ClassVar[str]
    lists_every_frame: ClassVar[bool] = False
    """The label file has an entry even for a frame that holds nothing."""

    path: Path
    """The video or the frame folder."""
    labels_path: Path
    name: str
    fps: float = DEFAULT_FPS
    """The rate at which a folder is played."""
    split: str = ""
    kept: frozenset[int] | None = None
    """After a cut by target size, the numbers of the only frames that count."""

    @classmethod
    @abstractmethod
    def at(cls, path: Path, folders: Folders) -> Self | None:
        """The sequence that this video or folder is, if it is labelled in this layout."""

    @classmethod
    @abstractmethod
    def without_footage(cls, labels_path: Path) -> Self | None:
        """If this is a label file of this layout, its sequence, where the footage should be."""

    @abstractmethod
    def read(self) -> BoxesByFrame:
        """What the label file says."""

    def published_split(self) -> str:
        return ""

    def labels(self) -> dict[int, Detections]:
        """The boxes by frame number, not yet clipped, of the frames that a folder has."""
        there = set(self.numbers())
        return {
            number: true_boxes(boxes)
            for number, boxes in self.read().items()
            if boxes and self._has(number) and (number in there or not there)
        }

    def check(self) -> list[str]:
        """Reads the labels, and says where they do not fit a folder's frames. Decodes nothing."""
        listed, numbers = self.read(), self.numbers()
        return list(self._on_mismatches(listed, set(numbers))) if numbers else []

    def number_of(self, frame: Frame) -> int:
        """The frame's number, which is its key in `labels`."""
        return _number_in_name(Path(frame.source)) if self.path.is_dir() else frame.index

    def numbers(self) -> list[int]:
        """The numbers of a folder's frames, in the order played. A video has none."""
        files: dict[int, Path] = {}
        for file in list_images(self.path) if self.path.is_dir() else []:
            if (other := files.setdefault(number := _number_in_name(file), file)) != file:
                raise InputError(f"{file}: is frame {number}, and so is {other.name}; remove one")
        return list(files)

    def frames(self, *, colour: bool = True) -> Iterator[tuple[Frame, Detections]]:
        """Every frame with its true boxes, which are clipped to the picture."""
        listed, repairs, played = self.read(), Repairs(), set[int]()
        for frame in read_frames(self.path, colour=colour, fps=self.fps):
            played.add(number := self.number_of(frame))
            if self._has(number):
                yield frame, repairs.inside(true_boxes(listed.get(number, [])), frame.size_wh)
        if repairs:
            log.warning("%s: %s", self.labels_path, repairs)
        if not self.path.is_dir():  # A video's frames are known only now.
            for caution in self._on_mismatches(listed, played):
                log.warning("%s", caution)

    def mismatches(self, listed: BoxesByFrame, played: set[int]) -> tuple[list[int], list[int]]:
        """The labelled frames that the footage lacks, and the frames that the labels lack."""
        absent = [number for number, boxes in listed.items() if boxes and number not in played]
        unlisted = played - listed.keys() if self.lists_every_frame and listed else ()
        return sorted(absent), sorted(unlisted)

    def _on_mismatches(self, listed: BoxesByFrame, played: set[int]) -> Iterator[str]:
        absent, unlisted = self.mismatches(listed, played)
        if absent:
            yield (
                f"{self.labels_path}: {len(absent)} labelled frames are not in the footage, "
                f"the first being frame {absent[0]}"
            )
        if unlisted:
            yield (
                f"{self.labels_path}: {len(unlisted)} frames are not listed and taken to hold "
                f"nothing, from frame {unlisted[0]}"
            )

    def _has(self, number: int) -> bool:
        return self.kept is None or number in self.kept

    def _is_named_by_numbers(self) -> bool:
        return self.path.is_dir() and all(file.stem.isdecimal() for file in list_images(self.path))

    def _numbering_from_one(self) -> Callable[[int], int]:
        """For a layout that counts frames from 1: the number that the footage gives each."""
        numbers = self.numbers()
        if numbers and not self._is_named_by_numbers():
            # With a camera's or a tool's own names, such as IMG_2031, only the order tells.
            count = len(numbers)
            return lambda nth: numbers[nth - 1] if nth <= count else max(numbers) + nth - count
        first = min(numbers[0], 1) if numbers else 0
        return lambda nth: nth - 1 + first


def _number_in_name(file: Path) -> int:
    if (number := frame_number(file)) is None:
        raise InputError(f"{file}: its name holds no frame number to match labels")
    return number
