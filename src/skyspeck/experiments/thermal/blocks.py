"""Scoring on the frames for which the published method answers: the centre of each block."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Frame
from skyspeck.datasets.data_set import DataSet
from skyspeck.datasets.sequences import LabelledSequence
from skyspeck.evaluation import Clip
from skyspeck.experiments.measured import Measured, measure
from skyspeck.thermal.paper.blocks import BLOCK_LENGTH, CENTRE


class Block(NamedTuple):
    frames: Sequence[Frame]
    sequence: int
    """Its place in the data set."""
    number: int
    """Of the centre frame, as the labels count."""
    truth: Detections


def measure_on_blocks(data_set: DataSet, detect: Callable[[Block], Detections]) -> Measured:
    clips, found = [], {}
    for place, sequence in enumerate(data_set.sequences):
        truth, boxes = {}, {}
        for block in _blocks(sequence, place):
            truth[block.number], boxes[block.number] = block.truth, detect(block)
        if truth:
            clips.append(Clip.sequence(f"{place} {sequence.name}", truth, truth, sequence.fps))
            found[clips[-1].name] = boxes
    if not any("drone" in boxes.label for clip in clips for boxes in clip.truth.values()):
        raise InputError(
            f"{data_set.path}: no block of {BLOCK_LENGTH} frames has a drone in its centre frame"
        )
    return measure(clips, found)


def _blocks(sequence: LabelledSequence, place: int) -> Iterator[Block]:
    """A cut by size chooses among the centre frames. Their neighbours are needed all the same."""
    labelled = replace(sequence, kept=None).frames(colour=False)
    while len(block := list(islice(labelled, BLOCK_LENGTH))) == BLOCK_LENGTH:
        frames, truths = zip(*block, strict=True)
        number = sequence.number_of(frames[CENTRE])
        if sequence.kept is None or number in sequence.kept:
            yield Block(frames, place, number, truths[CENTRE])
