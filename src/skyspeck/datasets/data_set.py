"""Opens labelled data in any layout, for training and for scoring."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.datasets.contents import Contents
from skyspeck.datasets.folders import HELD_OUT, SPLITS, UNLISTED, split_named
from skyspeck.datasets.labelled_image import LabelledImage
from skyspeck.datasets.labels import FaultKind
from skyspeck.datasets.search import search
from skyspeck.datasets.sequences import LabelledSequence

PAPER_SIZES = (1.0, 10.0)
"""The thermal paper's cut of Anti-UAV410. It names no measure; ours is the box's longer side."""
Split: TypeAlias = Literal["train", "val", "test"]

NO_LABELS = (
    "holds no labelled pictures or footage: expected the layout of DAUB, Anti-UAV410, MOT, "
    "Pascal VOC, YOLO, COCO or CVAT, or NAME.mp4 or NAME/ with its labels in NAME.csv"
)

log = logging.getLogger(__name__)


def cut_sequences(
    sequences: Iterable[LabelledSequence], sizes: tuple[float, float]
) -> list[LabelledSequence]:
    cut = []
    for sequence in sequences:
        labels = sequence.labels().items()
        if kept := frozenset(number for number, truth in labels if _fits(truth, sizes)):
            cut.append(replace(sequence, kept=kept))
    return cut


def cut_stills(stills: Iterable[LabelledImage], sizes: tuple[float, float]) -> list[LabelledImage]:
    return [still for still in stills if _fits(still.truth(), sizes)]


def _fits(truth: Detections, sizes: tuple[float, float]) -> bool:
    sides = truth[truth.label == "drone"].size_wh.max(axis=1).round(2)
    return bool(len(sides) and sizes[0] <= sides.min() and sides.max() <= sizes[1])


@dataclass(frozen=True, slots=True)
class DataSet:
    path: Path
    layout: str
    """The layout's name, such as `DAUB` or `Pascal VOC`."""
    split: str
    """The split that was taken: `train`, `val` or `test`. Empty if `path` was taken whole."""
    sequences: list[LabelledSequence]
    stills: list[LabelledImage]
    coco_categories: dict[int, str] = field(default_factory=dict)
    """The class of each category id, where the labels are COCO's."""
    cautions: list[str] = field(default_factory=list)
    """The warnings that opening it logged, to be kept with a result."""
    has_held_out: bool = False
    """`path` holds a validation or a test split."""


def open_data_set(
    path: Path | str, split: Split, *, target_sizes: tuple[float, float] | None = None
) -> DataSet:
    """Opens one split of the data set at `path`. A path that is one split is taken as it is.

    `test` takes the test split or, failing one, the validation split; `val` prefers them the
    other way round, and `train` takes neither.
    `target_sizes` keeps the frames and stills whose drones' longer sides lie in that range.
    """
    if split not in get_args(Split):
        raise ValueError(f"split must be train, val or test, not {split!r}")
    path = Path(path)
    everything = search(path)
    taken = trained_splits(everything) if split == "train" else scored_splits(everything, split)
    found = everything.of(*taken)
    for fault in found.faults:
        if fault.is_fatal:
            raise InputError(fault.message)
    if not found.splits:
        raise InputError(why_empty(path, everything))
    _tell_choice(path, found.splits, everything.splits)
    cautions = list(_cautions(path, split, found))
    for caution in cautions:
        log.warning("%s", caution)

    sequences, stills = found.sequences, found.stills
    if target_sizes:
        sequences, stills = cut_sequences(sequences, target_sizes), cut_stills(stills, target_sizes)
        if not (sequences or stills):
            least, most = target_sizes
            raise InputError(f"{path}: no frame or still has only drones of {least:g}–{most:g} px")
    name = min(found.splits) if len(found.splits) == 1 else ""
    categories = {
        key: name for names in found.coco_categories.values() for key, name in names.items()
    }
    has_held_out = not everything.splits.isdisjoint(HELD_OUT)
    return DataSet(path, found.layout, name, sequences, stills, categories, cautions, has_held_out)


def scored_splits(contents: Contents, preferred: str = "test") -> tuple[str, ...]:
    """The splits to score. One whose labels cannot be read is not passed over for the next."""
    there = contents.splits | {fault.split for fault in contents.faults if fault.is_fatal}
    return next(((split,) for split in (preferred, *HELD_OUT) if split in there), SPLITS)


def trained_splits(contents: Contents) -> tuple[str, ...]:
    return (UNLISTED,) if contents.splits == {UNLISTED} else ("train", "")


def why_empty(path: Path, contents: Contents) -> str:
    for fault in contents.faults:
        if fault.kind == FaultKind.OTHER_FORMAT:
            return fault.message
    if contents.splits:
        held_out = " and ".join(sorted(contents.splits))
        return f"{path}: holds only {held_out} data, which is trained on only if you name it itself"
    missing = (
        fault.message for fault in contents.faults if fault.kind == FaultKind.MISSING_FOOTAGE
    )
    return next(missing, f"{path}: {NO_LABELS}")


def _tell_choice(path: Path, taken: set[str], there: set[str]) -> None:
    if left := sorted(name or "the rest" for name in there - taken):
        names = " and ".join(sorted(taken - {""})) or "train"
        log.info("%s: taking the %s split, and leaving out %s", path, names, " and ".join(left))


def _cautions(path: Path, split: Split, found: Contents) -> Iterator[str]:
    for kind in FaultKind:
        if messages := [fault.message for fault in found.faults if fault.kind == kind]:
            yield f"{path}: {kind}: {len(messages)}, such as {messages[0]}"
    if split != "train" and "train" in found.splits:
        yield f"{path}: has no held-out split, so its training data is scored"
    if split == "train" and split_named(path.stem) in HELD_OUT:
        yield f"{path}: is named like a held-out split, and is trained on"
    for sequence in found.sequences:
        yield from sequence.check()
