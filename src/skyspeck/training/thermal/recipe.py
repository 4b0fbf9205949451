"""The default recipe: rounds of gathering the chips that the network gets wrong, then learning."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.datasets.sequences import LabelledSequence
from skyspeck.thermal.chips import CHANNELS, SIDE
from skyspeck.training.chip_models import export_chip_model, load_chip_weights
from skyspeck.training.loop import TrainingLoop
from skyspeck.training.progress import OnProgress, reported, unwatched
from skyspeck.training.thermal.augmenter import MIN_FRAMES, Excerpt, episode, load_excerpts
from skyspeck.training.thermal.examples import Examples, gather
from skyspeck.training.thermal.network import CandidateNet

ROUNDS = 110
EPISODES_A_ROUND = 40
STEPS_A_ROUND = 100
BATCH = 192
LEARNING_RATE = 3e-3
POOL_SIZE = 250_000
FOOTAGE_BYTES = 2 * 2**30
EASY_SHARE = 0.12
"""This share of the chips that the network already gets right is kept all the same."""


def train_thermal(
    data_sets: Sequence[Sequence[LabelledSequence]],
    out: Path,
    *,
    hours: float | None = None,
    weights: Path | None = None,
    seed: int = 0,
    rounds: int = ROUNDS,
    on_progress: OnProgress = unwatched,
) -> Path:
    """Leave `out/model.onnx`. A small data set is drawn on nearly as often as a large one.

    With `hours`, the schedule is squeezed to end in time; only then does the clock matter.
    """
    started = time.monotonic()
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    network = CandidateNet()
    if weights is not None:
        load_chip_weights(network, weights, "thermal")
    optimiser = torch.optim.AdamW(
        network.parameters(), LEARNING_RATE, weight_decay=0.05, fused=True
    )
    pool = _Pool(rng)
    excerpts, chances = _load(data_sets, on_progress, rng)
    seconds = None if hours is None else max(0.95 * hours * 3600 + started - time.monotonic(), 1)
    loop = TrainingLoop(
        [optimiser], steps=rounds * STEPS_A_ROUND, seconds=seconds, on_progress=on_progress
    )
    for _ in loop:
        if loop.step % STEPS_A_ROUND == 0:
            for index in rng.choice(len(excerpts), EPISODES_A_ROUND, p=chances):
                pool.add(_hardest(gather(episode(excerpts[index], rng), rng), network, rng))
            network.train()
        chips, wanted = pool.draw()
        loop.descend(**_losses(network(chips), wanted))
    path = out / "model.onnx"
    export_chip_model(network, torch.zeros(2, CHANNELS, SIDE, SIDE), path, "thermal", {})
    return path


def _load(
    data_sets: Sequence[Sequence[LabelledSequence]],
    on_progress: OnProgress,
    rng: np.random.Generator,
) -> tuple[list[Excerpt], Array]:
    budget = FOOTAGE_BYTES // len(data_sets)
    groups = [
        load_excerpts(reported(sequences, "Reading", on_progress), budget, rng)
        for sequences in data_sets
    ]
    excerpts = [excerpt for group in groups for excerpt in group]
    if not any(any(excerpt.spots) for excerpt in excerpts):
        raise InputError(f"the data holds no run of {MIN_FRAMES} frames with a labelled target")
    chances = np.array([len(group) ** -0.7 for group in groups for _ in group])
    return excerpts, chances / chances.sum()


class _Pool:
    """The examples so far. Once it is full, new ones replace old ones at random."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._chips = torch.empty((POOL_SIZE, CHANNELS, SIDE, SIDE), dtype=torch.float16)
        self._wanted = torch.empty((POOL_SIZE, 5))
        self._count = 0

    def add(self, examples: Examples) -> None:
        slots = self._count + np.arange(len(examples.chips))
        slots = np.where(slots < POOL_SIZE, slots, self._rng.integers(POOL_SIZE, size=len(slots)))
        self._chips[slots] = torch.from_numpy(examples.chips).clamp(-60_000, 60_000).half()
        self._wanted[slots] = torch.from_numpy(examples.wanted)
        self._count = min(POOL_SIZE, self._count + len(slots))

    def draw(self) -> tuple[Tensor, Tensor]:
        """A batch, turned or mirrored at random and with its noise level misjudged a little."""
        slots = torch.randint(self._count, (BATCH,))
        chips, wanted = self._chips[slots].float(), self._wanted[slots]
        chips *= torch.exp(0.25 * torch.randn(BATCH, 1, 1, 1))
        mirror, invert, transpose = self._rng.random(3) < (0.5, 0.3, 0.25)
        if mirror:
            chips, wanted[:, 1] = chips.flip(3), -wanted[:, 1]
        if invert:
            chips, wanted[:, 2] = chips.flip(2), -wanted[:, 2]
        if transpose:
            chips, wanted = chips.transpose(2, 3), wanted[:, [0, 2, 1, 4, 3]]
        return chips.contiguous(memory_format=torch.channels_last), wanted


def _hardest(examples: Examples, network: CandidateNet, rng: np.random.Generator) -> Examples:
    with torch.inference_mode():
        score = network.eval()(torch.from_numpy(examples.chips))[:, 0].sigmoid().numpy()
    is_target = examples.wanted[:, 0]
    chance = EASY_SHARE * (1 + 2 * is_target) + 10 * np.abs(score - is_target)
    kept = rng.random(len(score)) < chance
    return Examples(examples.chips[kept], examples.wanted[kept])


def _losses(said: Tensor, wanted: Tensor) -> dict[str, Tensor]:
    is_target = wanted[:, 0]
    box_error = functional.smooth_l1_loss(said[:, 1:], wanted[:, 1:], reduction="none", beta=0.3)
    return {
        "class": functional.binary_cross_entropy_with_logits(said[:, 0], is_target),
        "box": 0.25 * (box_error.sum(1) * is_target).mean(),
    }
