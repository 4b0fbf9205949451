"""Runs and scores the published method on the frames that it answers for: each block's centre."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array, Frame
from skyspeck.datasets.data_set import DataSet
from skyspeck.datasets.sequences import LabelledSequence
from skyspeck.evaluation import Clip
from skyspeck.experiments.results import RowScores, measure
from skyspeck.outputs.files.new_files import write_whole
from skyspeck.thermal.paper.blocks import BLOCK_LENGTH, CENTRE
from skyspeck.thermal.paper.network import Network
from skyspeck.thermal.paper.variant import Variant

BLOCKS_A_LOG_LINE = 25

log = logging.getLogger(__name__)


class ScoredBlock(NamedTuple):
    frames: Sequence[Frame]
    sequence: int
    """The sequence's place in the data set."""
    number: int
    """The centre frame's number, as the labels count."""
    truth: Detections


def measure_on_blocks(data_set: DataSet, detect: Callable[[ScoredBlock], Detections]) -> RowScores:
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


def _blocks(sequence: LabelledSequence, place: int) -> Iterator[ScoredBlock]:
    """A cut by size chooses among the centre frames. Their neighbours are needed all the same."""
    labelled = replace(sequence, kept=None).frames(colour=False)
    while len(block := list(islice(labelled, BLOCK_LENGTH))) == BLOCK_LENGTH:
        frames, truths = zip(*block, strict=True)
        number = sequence.number_of(frames[CENTRE])
        if sequence.kept is None or number in sequence.kept:
            yield ScoredBlock(frames, place, number, truths[CENTRE])


class VariantPipeline:
    """TCRNet's dense maps are nearly all of the work, so they are kept in `maps` and shared."""

    def __init__(self, network: Network, maps: Path) -> None:
        self._network, self._maps, self._computed = network, maps, 0

    def detect(self, variant: Variant, block: ScoredBlock) -> Detections:
        path = self._maps / f"{block.sequence}-{block.number}.npy"
        return variant.detect(block.frames, self._network, lambda volume: self._dense(volume, path))

    def _dense(self, volume: Array, path: Path) -> Array:
        if not path.exists():
            np.save(stored := BytesIO(), self._network.dense(volume))
            write_whole(path, stored.getvalue())
            self._computed += 1
            if self._computed % BLOCKS_A_LOG_LINE == 0:
                log.info("TCRNet has mapped %d blocks", self._computed)
        try:
            response: Array = np.load(path)
        except (ValueError, EOFError) as error:
            raise InputError(f"{path}: damaged; delete it, and it is computed again") from error
        return response
