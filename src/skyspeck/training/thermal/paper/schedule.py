"""The published training schedule (section 4)."""

from collections.abc import Iterator
from time import monotonic

import numpy as np
import torch

from skyspeck.core.frames import Array
from skyspeck.training.thermal.paper.chips import SYMMETRIES, Chips, transform
from skyspeck.training.thermal.paper.loss import tcr_loss
from skyspeck.training.thermal.paper.tcrnet import TCRNet

EPOCHS = 500
BATCH = 64
"""Half targets and half clutter. An epoch draws as many targets as there are."""
LEARNING_RATE = 1e-5
WEIGHT_DECAY = 0.01
DECAY = 0.65
EPOCHS_BETWEEN_DECAYS = 50


def learning_rate(epoch: float) -> float:
    return LEARNING_RATE * DECAY ** int(epoch // EPOCHS_BETWEEN_DECAYS)


def fit(
    network: TCRNet, chips: Chips, seconds: float, random: np.random.Generator
) -> Iterator[tuple[float, float]]:
    """Trains the head, yielding the epoch reached and the loss after each step.

    If the clock runs ahead of the steps it sets the epoch, which shortens the whole schedule in
    proportion.
    """
    learnable = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.RMSprop(learnable, LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    steps_an_epoch = -(-len(chips.targets) // (BATCH // 2))
    network.train()
    start, steps, epoch = monotonic(), 0, 0.0
    while epoch < EPOCHS:
        optimiser.param_groups[0]["lr"] = learning_rate(epoch)
        batch = np.concatenate([_draw(chips.targets, random), _draw(chips.clutter, random)])
        loss = tcr_loss(*network.on_chips(torch.from_numpy(batch)).chunk(2))
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        steps += 1
        epoch = max(steps / steps_an_epoch, EPOCHS * (monotonic() - start) / seconds)
        yield min(epoch, EPOCHS), loss.item()


def _draw(chips: Array, random: np.random.Generator) -> Array:
    drawn = chips[random.integers(len(chips), size=BATCH // 2), None]
    return np.concatenate([transform(chip, int(random.integers(SYMMETRIES))) for chip in drawn])
