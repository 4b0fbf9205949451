"""Short runs of labelled frames, held in memory to make training episodes from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.datasets.sequences import LabelledSequence
from skyspeck.datasets.spots import Spot, measure_spot, vote_sign

EXCERPT_FRAMES = 75
MIN_FRAMES = 9


@dataclass(frozen=True, slots=True, eq=False)
class Excerpt:
    frames: list[Array]
    spots: list[list[Spot]]
    """Everything that flies, whatever its class: telling them apart is the tracker's job."""


def load_excerpts(
    sequences: Iterable[LabelledSequence], byte_budget: int, rng: np.random.Generator
) -> list[Excerpt]:
    """As many as fit the budget, drawn evenly from all of the footage."""
    kept: list[Excerpt] = []
    held = 0
    every = (excerpt for sequence in sequences for excerpt in _cut(sequence))
    for seen, excerpt in enumerate(every, 1):
        if held < byte_budget:
            kept.append(excerpt)
            held += sum(frame.nbytes for frame in excerpt.frames)
        elif (slot := rng.integers(seen)) < len(kept):
            kept[slot] = excerpt
    return kept


def _cut(sequence: LabelledSequence) -> Iterator[Excerpt]:
    labelled = sequence.frames(colour=False)
    while len(run := list(islice(labelled, EXCERPT_FRAMES))) >= MIN_FRAMES:
        pairs = [(frame.pixels.copy(), truth.xyxy) for frame, truth in run]
        if len({pixels.shape for pixels, _ in pairs}) == 1:
            sign = vote_sign(pairs)
            spots = [[measure_spot(pixels, box, sign) for box in boxes] for pixels, boxes in pairs]
            yield Excerpt([pixels for pixels, _ in pairs], spots)
