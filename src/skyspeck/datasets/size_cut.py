"""Cuts a data set down to the frames and stills whose drones are of a given size."""

from collections.abc import Iterable
from dataclasses import replace

from skyspeck.core.detections import Detections
from skyspeck.datasets.labelled_image import LabelledImage
from skyspeck.datasets.sequences import LabelledSequence

PAPER_SIZES = (1.0, 10.0)
"""The thermal paper's cut of Anti-UAV410. It names no measure; ours is the box's longer side."""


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
