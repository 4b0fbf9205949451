"""DySample in the operators that ONNX Runtime is quick at."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from skyspeck.training.visible.dysample import DySample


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
