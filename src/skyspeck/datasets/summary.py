"""What a data set holds and what is wrong with it, to look at before training or scoring."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.datasets.contents import Contents
from skyspeck.datasets.data_set import scored_splits, why_empty
from skyspeck.datasets.folders import HELD_OUT, SPLITS
from skyspeck.datasets.labelled_image import LabelledImage, rough_grey, upright_size
from skyspeck.datasets.labels import FaultKind, faulty_boxes
from skyspeck.datasets.scenes import fingerprint, near_copies
from skyspeck.datasets.search import search
from skyspeck.datasets.sequences import LabelledSequence
from skyspeck.sources import Source
from skyspeck.sources.names import list_images

SIZE_BANDS = {"up to 10": 10, "10–32": 32, "32–96": 96, "over 96": np.inf}
SAMPLES_OF_A_FOLDER = 8


@dataclass(slots=True)
class _SplitCounts:
    sequences: int = 0
    frames: int = 0
    stills: int = 0
    boxes: Counter[str] = field(default_factory=Counter)
    sides: list[float] = field(default_factory=list)
    fingerprints: list[tuple[Path, Array]] = field(default_factory=list)
    """Fingerprints, each with the still or sequence that it is of."""


def summarise(
    path: Path | str,
    *,
    find_copies: bool = True,
    on_progress: Callable[[float], None] = lambda done: None,
) -> dict[str, Any]:
    """The summary in plain values, fit for JSON. Without `find_copies`, no still is decoded."""
    found = search(Path(path))
    items: list[LabelledSequence | LabelledImage]
    items = [*found.sequences, *found.without_footage, *found.stills]
    if not (items or any(fault.is_fatal for fault in found.faults)):
        raise InputError(why_empty(Path(path), found))
    splits = {item.split for item in items}
    by_split = {split: _SplitCounts() for split in SPLITS if split in splits}
    find_copies = find_copies and len(splits) > 1
    for done, item in enumerate(items, 1):
        with found.reading(item.split):
            if isinstance(item, LabelledImage):
                _add_still(item, by_split[item.split], found, find_copies)
            else:
                _add_sequence(item, by_split[item.split], found, find_copies)
        on_progress(done / len(items))
    scored = scored_splits(found)
    faults = {kind: [f.message for f in found.faults if f.kind == kind] for kind in FaultKind}
    return {
        "path": str(path),
        "layout": found.layout,
        "splits": {_shown(split): _figures(totals) for split, totals in by_split.items()},
        "held_out": scored[0] if scored[0] in HELD_OUT else None,
        "readable": not any(fault.is_fatal for fault in found.faults),
        "faults": {str(kind): messages for kind, messages in faults.items() if messages},
        "near_copies": _copies(by_split) if find_copies else None,
    }


def _add_still(
    still: LabelledImage, totals: _SplitCounts, found: Contents, find_copies: bool
) -> None:
    totals.stills += 1
    size_wh = upright_size(still.path)
    boxes = still.boxes_in(size_wh)
    _count(boxes, totals)
    _check(boxes, size_wh, f"{still.labels_path}", still.split, found)
    if find_copies:
        totals.fingerprints.append((still.path, fingerprint(rough_grey(still.path))))


def _add_sequence(
    sequence: LabelledSequence, totals: _SplitCounts, found: Contents, find_copies: bool
) -> None:
    labels, split, place = sequence.labels(), sequence.split, sequence.labels_path
    if sequence in found.without_footage:
        for boxes in labels.values():
            _count(boxes, totals)
        return
    if images := list_images(sequence.path) if sequence.path.is_dir() else []:
        played, size_wh = set(sequence.numbers()), upright_size(images[0])
        greys = map(rough_grey, images[:: -(-len(images) // SAMPLES_OF_A_FOLDER)])
    else:
        video = Source(sequence.path)
        if (first := next(video.frames(colour=False), None)) is None:
            raise InputError(f"{sequence.path}: holds no frames")
        count = video.expected_frames() or sum(1 for _ in video.frames(colour=False))
        played, size_wh, greys = set(range(count)), first.size_wh, map(np.asarray, [first.pixels])
    totals.sequences += 1
    totals.frames += len(played)
    for number in sorted(played & labels.keys()):
        _count(labels[number], totals)
        _check(labels[number], size_wh, f"{place}, frame {number}", split, found)
    absent, unlisted = sequence.mismatches(sequence.read(), played)
    for kind, numbers in ((FaultKind.MISSING_FRAME, absent), (FaultKind.BACKGROUND, unlisted)):
        for number in numbers:
            found.note(kind, split, f"{place}, frame {number}")
    if find_copies:
        totals.fingerprints += [(sequence.path, fingerprint(grey)) for grey in greys]


def _count(boxes: Detections, totals: _SplitCounts) -> None:
    totals.boxes.update(boxes.label)
    totals.sides += boxes.size_wh[boxes.label == "drone"].max(axis=1).round(2).tolist()


def _check(
    boxes: Detections, size_wh: tuple[int, int], place: str, split: str, found: Contents
) -> None:
    for kind, faulty in faulty_boxes(boxes, size_wh).items():
        for index in np.flatnonzero(faulty):
            found.note(kind, split, f"{place}, box {index + 1}")


def _figures(totals: _SplitCounts) -> dict[str, Any]:
    sizes = None
    if totals.sides:
        bands = Counter(np.searchsorted(list(SIZE_BANDS.values()), totals.sides).tolist())
        least, median, most = np.percentile(totals.sides, [0, 50, 100]).round(1).tolist()
        counts = {name: bands[place] for place, name in enumerate(SIZE_BANDS)}
        sizes = {"least": least, "median": median, "most": most, "counts": counts}
    return {
        "sequences": totals.sequences,
        "frames": totals.frames,
        "stills": totals.stills,
        "boxes": dict(totals.boxes.most_common()),
        "drone_sizes": sizes,
    }


def _copies(by_split: dict[str, _SplitCounts]) -> list[dict[str, str]]:
    """Each still or sequence that has a near copy in an earlier split, with one such copy."""
    copies = []
    sampled = {
        split: totals.fingerprints for split, totals in by_split.items() if totals.fingerprints
    }
    for (earlier, others), (later, ones) in combinations(sampled.items(), 2):
        stacks = (np.stack([one for _, one in some]) for some in (ones, others))
        like = {ones[one][0]: others[other][0] for one, other in near_copies(*stacks)}
        copies += [
            {"split": later, "path": str(one), "like_split": _shown(earlier), "like": str(other)}
            for one, other in like.items()
        ]
    return copies


def _shown(split: str) -> str:
    return split or "unsplit"
