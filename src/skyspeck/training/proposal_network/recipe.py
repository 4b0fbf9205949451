"""Trains the proposal network on the colour network's pictures, and exports it."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from skyspeck.core.errors import InputError
from skyspeck.training.int8 import in_int8
from skyspeck.training.model_file import traced, write_model
from skyspeck.training.progress import OnProgress, unwatched
from skyspeck.training.proposal_network.network import ProposalNet, losses
from skyspeck.training.proposal_network.sampler import TileSampler
from skyspeck.training.resuming import Checkpoint
from skyspeck.training.visible.muon import Muon
from skyspeck.training.visible.pictures import Picture

BATCH = 6
CALIBRATING_IMAGES = 48
ROUNDED = re.compile(r"/(to8/|to16/|from16/|head/head.0/|Add$|Resize$)")


def train_proposal_network(
    pictures: Sequence[Picture],
    out: Path,
    *,
    steps: int,
    hours: float | None = None,
    seed: int = 0,
    on_progress: OnProgress = unwatched,
) -> Path:
    """Writes the model to `out`. A run that was stopped goes on from the checkpoint beside it."""
    if not any(len(picture.boxes) for picture in pictures):
        raise InputError("these pictures have no boxes, so there is nothing to search for")
    torch.manual_seed(seed)
    network = ProposalNet().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    checkpoint = Checkpoint(network, out)
    sampler = TileSampler(pictures, np.random.default_rng([seed, checkpoint.first_step]))
    for loop in checkpoint.remaining(_optimisers(network), steps, hours, on_progress):
        images, boxes = map(torch.from_numpy, sampler.batch(BATCH))
        parts, found, background = losses(network(images.permute(0, 3, 1, 2).float()), boxes)
        loop.descend(**parts)
        sampler.learn(found.numpy(), background.numpy())
    export(network, sampler, out)
    checkpoint.remove()
    return out


def _optimisers(network: ProposalNet) -> list[torch.optim.Optimizer]:
    kernels = [kernel for kernel in network.parameters() if kernel.ndim == 4][:-1]
    others = [other for other in network.parameters() if all(other is not k for k in kernels)]
    return [
        Muon(kernels, lr=0.012, momentum=0.93, weight_decay=0.04),
        torch.optim.AdamW(others, lr=4e-3, weight_decay=0, fused=True),
    ]


def export(network: ProposalNet, sampler: TileSampler, path: Path) -> None:
    """Exports it in INT8, but for the first and last layers, which must be exact."""
    graph = traced(network, torch.zeros(1, 3, 66, 66), "images", {2: "height", 3: "width"})
    images = sampler.batch(CALIBRATING_IMAGES)[0].transpose(0, 3, 1, 2)[:, None].astype(np.float32)
    rounded = in_int8(graph, images, lambda node: bool(ROUNDED.match(node.name)))
    write_model(rounded, path, "searcher", {})
