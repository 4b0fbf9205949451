"""All that a search of a data set turns up, in every split."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from skyspeck.core.errors import InputError
from skyspeck.datasets.labelled_image import LabelledImage
from skyspeck.datasets.labels import Fault, FaultKind
from skyspeck.datasets.sequences import LabelledSequence


@dataclass(slots=True)
class Contents:
    sequences: list[LabelledSequence] = field(default_factory=list)
    without_footage: list[LabelledSequence] = field(default_factory=list)
    """Sequences of which only the labels are there."""
    stills: list[LabelledImage] = field(default_factory=list)
    coco_categories: dict[str, dict[int, str]] = field(default_factory=dict)
    """The class of each category id, by split."""
    faults: list[Fault] = field(default_factory=list)

    @property
    def splits(self) -> set[str]:
        return {item.split for items in (self.sequences, self.stills) for item in items}

    @property
    def layout(self) -> str:
        every = self.sequences, self.without_footage, self.stills
        return " and ".join(sorted({item.layout for items in every for item in items}))

    def of(self, *splits: str) -> "Contents":
        return Contents(
            [sequence for sequence in self.sequences if sequence.split in splits],
            [sequence for sequence in self.without_footage if sequence.split in splits],
            [still for still in self.stills if still.split in splits],
            {split: names for split, names in self.coco_categories.items() if split in splits},
            [fault for fault in self.faults if fault.split in (*splits, "")],
        )

    def note(self, kind: FaultKind, split: str, message: object) -> None:
        self.faults.append(Fault(kind, split, str(message)))

    @contextmanager
    def reading(self, split: str) -> Iterator[None]:
        """A file that cannot be read ends no search: its split may not be the one that is used."""
        try:
            yield
        except InputError as error:
            self.note(FaultKind.UNREADABLE, split, error)
