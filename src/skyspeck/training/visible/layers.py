"""YOLO11's building blocks, written from the architecture's description."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Conv(nn.Sequential):
    """Convolution, batch norm and SiLU."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        *,
        stride: int = 1,
        groups: int = 1,
        linear: bool = False,
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(
            inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False
        )
        self.norm = nn.BatchNorm2d(outputs, eps=1e-3, momentum=0.03)
        self.activation = nn.Identity() if linear else nn.SiLU()


class Residual(nn.Sequential):
    """Layers whose result is added to their input."""

    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = super().forward(x)  # type: ignore[no-untyped-call]
        return x + change


def bottleneck(width: int, *, narrow: bool = True) -> nn.Module:
    hidden = width // 2 if narrow else width
    return Residual(Conv(width, hidden, 3), Conv(hidden, width, 3))


class C3k(nn.Module):
    """Two branches of half the width, one through two bottlenecks."""

    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.deep = nn.Sequential(
            Conv(width, half), bottleneck(half, narrow=False), bottleneck(half, narrow=False)
        )
        self.shallow = Conv(width, half)
        self.join = Conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        joined: Tensor = self.join(torch.cat([self.deep(x), self.shallow(x)], 1))
        return joined


class C3k2(nn.Module):
    """Splits in two halves of the hidden width, and joins them with the unit's view of one."""

    def __init__(self, inputs: int, outputs: int, hidden: int, unit: nn.Module) -> None:
        super().__init__()
        self.split = Conv(inputs, 2 * hidden)
        self.unit = unit
        self.join = Conv(3 * hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        kept, worked = self.split(x).chunk(2, 1)
        joined: Tensor = self.join(torch.cat([kept, worked, self.unit(worked)], 1))
        return joined


class SPPF(nn.Module):
    """Context from three 5×5 max-pools in a chain."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow = Conv(width, width // 2)
        self.join = Conv(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        pooled = [self.narrow(x)]
        for _ in range(3):
            pooled.append(functional.max_pool2d(pooled[-1], 5, 1, 2))
        joined: Tensor = self.join(torch.cat(pooled, 1))
        return joined


class SelfAttention(nn.Module):
    """Every cell looks at every other; a depthwise 3×3 on the values tells position."""

    KEY_WIDTH = 32
    VALUE_WIDTH = 64

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // self.VALUE_WIDTH
        self.widths = [self.KEY_WIDTH, self.KEY_WIDTH, self.VALUE_WIDTH]
        self.embed = Conv(width, self.heads * sum(self.widths), linear=True)
        self.position = Conv(width, width, 3, groups=width, linear=True)
        self.project = Conv(width, width, linear=True)

    def forward(self, x: Tensor) -> Tensor:
        embedded = self.embed(x).reshape(x.shape[0], self.heads, sum(self.widths), -1)
        query, key, value = embedded.split(self.widths, 2)
        weights = (query.transpose(2, 3) @ key * self.KEY_WIDTH**-0.5).softmax(-1)
        attended = (value @ weights.transpose(2, 3)).reshape(x.shape)
        projected: Tensor = self.project(attended + self.position(value.reshape(x.shape)))
        return projected


class C2PSA(nn.Module):
    """Half of the channels go through a transformer block."""

    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.split = Conv(width, width)
        self.attend = Residual(SelfAttention(half))
        self.feed_forward = Residual(Conv(half, width), Conv(width, half, linear=True))
        self.join = Conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        kept, worked = self.split(x).chunk(2, 1)
        joined: Tensor = self.join(torch.cat([kept, self.feed_forward(self.attend(worked))], 1))
        return joined
