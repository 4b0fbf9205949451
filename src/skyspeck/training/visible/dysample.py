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


class PortableDySample(nn.Module):
    """The same values, from rows gathered whole. `GridSample` alone took half of a pass."""

    def __init__(self, original: DySample) -> None:
        super().__init__()
        self.original = original

    def forward(self, x: Tensor) -> Tensor:
        channels, height, width = x.shape[1:]
        groups = self.original.groups
        offsets = functional.pixel_shuffle(self.original.offsets(x), 2) * self.original.offset_range
        dx, dy = offsets.reshape(groups, 2, 2 * height, 2 * width).permute(1, 2, 3, 0).unbind(0)
        left, right, across = _neighbours(torch.arange(2 * width)[:, None], dx, width)
        top, bottom, down = _neighbours(torch.arange(2 * height)[:, None, None], dy, height)

        table = x[0].permute(1, 2, 0).reshape(-1, channels // groups)
        left, right = (column * groups + torch.arange(groups) for column in (left, right))
        rows = []
        for row in (top * (width * groups), bottom * (width * groups)):
            first, second = (table.index_select(0, (row + at).flatten()) for at in (left, right))
            rows.append(first + across * (second - first))
        sampled = rows[0] + down * (rows[1] - rows[0])
        return sampled.reshape(1, 2 * height, 2 * width, channels).permute(0, 3, 1, 2)


def _neighbours(cell: Tensor, offset: Tensor, length: int) -> tuple[Tensor, Tensor, Tensor]:
    """The input cells on either side of each point, and the second one's share."""
    last = torch.as_tensor(length - 1).float()
    place = (cell * 0.5 - 0.25 + offset).clamp(min=0).minimum(last)
    return place.floor().int(), place.ceil().int(), (place - place.floor()).reshape(-1, 1)
