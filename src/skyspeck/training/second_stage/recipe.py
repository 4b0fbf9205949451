"""Trains the second stage on a proposal network's false alarms, and exports it."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from skyspeck.core.errors import InputError
from skyspeck.training.int8 import in_int8
from skyspeck.training.model_file import traced, write_model
from skyspeck.training.progress import OnProgress, unwatched
from skyspeck.training.resuming import Checkpoint
from skyspeck.training.second_stage.network import (
    PRETRAINED,
    SecondStageNet,
    imagenet_weights,
    losses,
)
from skyspeck.training.second_stage.sampler import ChipSampler
from skyspeck.training.visible.pictures import Picture, class_names
from skyspeck.visible.proposal_network import ProposalNetwork

BATCH = 48
CALIBRATING_CHIPS = 128
ROUNDED = re.compile(r"/(conv1/|Relu|MaxPool|layer)")


def train_second_stage(
    pictures: Sequence[Picture],
    proposal_network: Path,
    out: Path,
    *,
    steps: int,
    hours: float | None = None,
    seed: int = 0,
    on_progress: OnProgress = unwatched,
) -> Path:
    """Writes the model to `out`. A run that was stopped goes on from the checkpoint beside it."""
    if not any(len(picture.boxes) for picture in pictures):
        raise InputError("these pictures have no boxes, so there is nothing to judge")
    torch.manual_seed(seed)
    network = SecondStageNet(len(class_names(pictures))).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    network.load_state_dict(imagenet_weights(), strict=False)
    checkpoint = Checkpoint(network, out)
    random = np.random.default_rng([seed, checkpoint.first_step])
    sampler = ChipSampler(pictures, ProposalNetwork(proposal_network, "cpu"), random, on_progress)
    pretrained = [*network.layer2.parameters(), *network.layer3.parameters()]
    optimisers = [
        torch.optim.AdamW(pretrained, 8e-4, weight_decay=0.02, fused=True),
        torch.optim.AdamW(network.head.parameters(), 1.5e-3, weight_decay=0.05, fused=True),
    ]
    network.train()
    for loop in checkpoint.remaining(optimisers, steps, hours, on_progress):
        chips, wanted = map(torch.from_numpy, sampler.batch(BATCH))
        outputs = network(chips)
        loop.descend(**losses(outputs, wanted))
        sampler.learn(outputs[:, 0].detach().sigmoid().numpy())
    export(network, sampler, out)
    checkpoint.remove()
    return out


def export(network: SecondStageNet, sampler: ChipSampler, path: Path) -> None:
    """Exports it in INT8, but for its head."""
    chips = sampler.batch(CALIBRATING_CHIPS)[0][:, None]
    graph = traced(network, torch.from_numpy(chips[0]), "chips", {0: "count"})
    rounded = in_int8(graph, chips, lambda node: bool(ROUNDED.match(node.name)))
    write_model(rounded, path, "judge", {"classes": sampler.classes, "pretrained": PRETRAINED})
