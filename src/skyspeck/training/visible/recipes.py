"""The two ways to train: ours for small targets and small machines, and the paper's."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn
from torch.optim import Optimizer

from skyspeck.training.visible.crop_mosaic import CropMosaicSampler
from skyspeck.training.visible.layers import Conv
from skyspeck.training.visible.mosaic import MosaicSampler
from skyspeck.training.visible.muon import Muon
from skyspeck.training.visible.options import RecipeName
from skyspeck.training.visible.pictures import Picture, Sampler


class Recipe(Protocol):
    batch: int
    hours: float | None
    epochs: int | None
    class_gain: float
    boxes_near_targets: bool
    sampler: Callable[[Sequence[Picture], np.random.Generator], Sampler]

    def optimisers(self, network: nn.Module) -> list[Optimizer]: ...

    def schedule(self, step: int, progress: float) -> dict[str, float]:
        """`lr` as a share of each optimiser's own, and any other setting as it is."""


class DefaultRecipe(Recipe):
    batch = 6
    hours = 1.0
    epochs = None
    class_gain = 1.5
    boxes_near_targets = True
    sampler = CropMosaicSampler

    WARM_UP_STEPS = 50
    DECAY_FROM = 0.25

    def optimisers(self, network: nn.Module) -> list[Optimizer]:
        convs = [module.conv for module in network.modules() if isinstance(module, Conv)]
        kernels = [conv.weight for conv in convs if conv.groups < conv.in_channels]
        taken = set(kernels)
        others = [parameter for parameter in network.parameters() if parameter not in taken]
        return [
            Muon(kernels, lr=0.01, momentum=0.9, weight_decay=0.05),
            torch.optim.AdamW(others, lr=0.003, betas=(0.9, 0.99), weight_decay=0.01, fused=True),
        ]

    def schedule(self, step: int, progress: float) -> dict[str, float]:
        decay = float(np.interp(progress, [self.DECAY_FROM, 1], [1, 0.02]))
        return {"lr": min((step + 1) / self.WARM_UP_STEPS, 1) * decay}


class PaperRecipe(Recipe):
    batch = 8
    hours = None
    epochs = 200
    class_gain = 0.5
    boxes_near_targets = False
    sampler = MosaicSampler

    WARM_UP = 3 / 200

    def optimisers(self, network: nn.Module) -> list[Optimizer]:
        groups: list[dict[str, Any]] = [
            {"params": [p for p in network.parameters() if p.ndim > 1], "weight_decay": 0.0005},
            {"params": [p for p in network.parameters() if p.ndim == 1]},
        ]
        return [torch.optim.SGD(groups, lr=0.01, momentum=0.937, nesterov=True)]

    def schedule(self, step: int, progress: float) -> dict[str, float]:
        warmth = min(progress / self.WARM_UP, 1)
        return {"lr": warmth * (1 - 0.99 * progress), "momentum": 0.8 + 0.137 * warmth}


RECIPES: dict[RecipeName, Recipe] = {"default": DefaultRecipe(), "paper": PaperRecipe()}
