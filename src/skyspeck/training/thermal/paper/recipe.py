"""From labelled sequences to a model file, by the published recipe and schedule (section 4)."""

import logging
import time
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.datasets.sequences import LabelledSequence
from skyspeck.thermal.paper.blocks import BLOCK_LENGTH
from skyspeck.training.loop import TrainingLoop
from skyspeck.training.progress import OnProgress, unwatched
from skyspeck.training.thermal.paper.chips import (
    SYMMETRIES,
    Chips,
    mine_chips,
    sliding_blocks,
    transform,
)
from skyspeck.training.thermal.paper.tcrnet import (
    FILTER_COUNT,
    TCRNet,
    eigenfilters,
    export,
    second_moment,
    tcr_loss,
)

EPOCHS = 500
BATCH = 64
"""Half targets and half clutter. An epoch draws as many targets as there are."""
LEARNING_RATE = 1e-5
WEIGHT_DECAY = 0.01
DECAY = 0.65
EPOCHS_BETWEEN_DECAYS = 50
DEFAULT_HOURS = 0.45
MOST_BLOCKS = 2000
"""Longer footage is thinned evenly to this many blocks, whose chips take 250 MB."""
MINING_SHARE = 1 / 3
EXPORT_SECONDS = 20
LEAST_FITTING_SECONDS = 1

log = logging.getLogger(__name__)


def step_decay(step: int, done: float) -> dict[str, float]:
    return {"lr": DECAY ** int(EPOCHS * done // EPOCHS_BETWEEN_DECAYS)}


def fit(
    network: TCRNet,
    chips: Chips,
    seconds: float,
    random: np.random.Generator,
    on_progress: OnProgress = unwatched,
) -> None:
    """Trains the layers after the fixed filters."""
    learnable = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.RMSprop(learnable, LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    steps = EPOCHS * -(-len(chips.targets) // (BATCH // 2))
    loop = TrainingLoop([optimiser], step_decay, steps, seconds, on_progress)
    network.train()
    for _ in loop:
        batch = np.concatenate([_draw(chips.targets, random), _draw(chips.clutter, random)])
        loop.descend(loss=tcr_loss(*network.on_chips(torch.from_numpy(batch)).chunk(2)))


def _draw(chips: Array, random: np.random.Generator) -> Array:
    drawn = chips[random.integers(len(chips), size=BATCH // 2), None]
    return np.concatenate([transform(chip, int(random.integers(SYMMETRIES))) for chip in drawn])


def train_paper(
    sequences: list[LabelledSequence],
    out: Path,
    *,
    hours: float | None = None,
    seed: int = 0,
    on_progress: OnProgress = unwatched,
) -> Path:
    """Leaves `out/model.onnx`. The seed fixes the result unless `hours` cuts the work short."""
    seconds = 3600 * (DEFAULT_HOURS if hours is None else hours)
    deadline = time.monotonic() + seconds - EXPORT_SECONDS
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    chips = _collect_chips(sequences, seconds * MINING_SHARE, random, on_progress)
    targets, clutter = map(_filter_moment, chips)
    network = TCRNet(eigenfilters(targets, clutter, FILTER_COUNT))
    seconds_left = max(deadline - time.monotonic(), LEAST_FITTING_SECONDS)
    log.info("%d target chips and %d of clutter", len(chips.targets), len(chips.clutter))
    fit(network, chips, seconds_left, random, on_progress)
    path = out / "model.onnx"
    export(network, path, {"seed": seed, "sequences": [sequence.name for sequence in sequences]})
    return path


def _collect_chips(
    sequences: list[LabelledSequence],
    seconds: float,
    random: np.random.Generator,
    on_progress: OnProgress,
) -> Chips:
    """Cuts chips from the blocks centred on a drone. Each sequence gets its share of time."""
    counts = [
        sum("drone" in truth.label for truth in sequence.labels().values())
        for sequence in sequences
    ]
    stride = sum(counts) // MOST_BLOCKS + 1
    mined: list[Chips] = []
    start, done = time.monotonic(), 0
    for sequence, count in zip(sequences, counts, strict=True):
        if not count:
            continue
        done += count
        blocks = sliding_blocks(sequence.frames(colour=False))
        for block in islice((b for b in blocks if "drone" in b.truth.label), 0, None, stride):
            mined.append(mine_chips(block, random))
            on_progress("Mining chips", len(mined) * stride / sum(counts))
            if time.monotonic() - start > seconds * done / sum(counts):
                break
    if not (any(len(c.targets) for c in mined) and any(len(c.clutter) for c in mined)):
        names = ", ".join(str(sequence.path) for sequence in sequences[:3])
        raise InputError(
            f"{names}: no run of {BLOCK_LENGTH} frames holds both a labelled drone and clutter"
        )
    return Chips(*map(np.concatenate, zip(*mined, strict=True)))


def _filter_moment(chips: Array) -> Array:
    """The second moment of the chips' 11×11 middles, averaged over their symmetries."""
    middles = chips[..., 1:-1, 1:-1]
    moment = second_moment(middles)
    places = np.arange(len(moment)).reshape(1, *middles.shape[1:])
    orders = [transform(places, symmetry).ravel() for symmetry in range(SYMMETRIES)]
    return sum((moment[np.ix_(order, order)] for order in orders), np.zeros(())) / SYMMETRIES
