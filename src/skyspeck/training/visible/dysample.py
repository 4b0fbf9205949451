"""Upsampling at learnt points: Liu et al., "Learning to Upsample by Learning to Sample", 2023."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from skyspeck.core.errors import InputError


class DySample(nn.Module):
    """Doubles height and width. With zero offsets it is bilinear upsampling.

    Each of the `groups` of channels has its own offsets, which `offset_range` scales.
    """

    def __init__(self, width: int, groups: int = 4, offset_range: float = 0.25) -> None:
        super().__init__()
        if groups < 1 or width % groups:
            raise InputError(
                f"{groups} DySample groups do not divide {width} channels: use 1, 2, 4, 8 or 16"
            )
        self.groups = groups
        self.offset_range = offset_range
        self.offsets = nn.Conv2d(width, groups * 2 * 4, 1)
        nn.init.normal_(self.offsets.weight, std=0.001)
        nn.init.zeros_(self.offsets.get_parameter("bias"))

    def forward(self, x: Tensor) -> Tensor:
        batch, channels, height, width = x.shape
        offsets = functional.pixel_shuffle(self.offsets(x), 2).float() * self.offset_range
        dx, dy = offsets.reshape(-1, 2, 2 * height, 2 * width).unbind(1)
        columns = torch.arange(2 * width, device=x.device) + 0.5
        rows = torch.arange(2 * height, device=x.device)[:, None] + 0.5
        grid = torch.stack([(columns + 2 * dx) / width - 1, (rows + 2 * dy) / height - 1], -1)
        grouped = x.reshape(batch * self.groups, -1, height, width)
        sampled = functional.grid_sample(grouped, grid, padding_mode="border", align_corners=False)
        joined = sampled.reshape(batch, channels, 2 * height, 2 * width)
        # Sampling drops the channels-last layout, without which the next layers are slower.
        return joined.contiguous(memory_format=torch.channels_last)
