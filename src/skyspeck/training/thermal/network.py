"""The network that judges a candidate: TCRNet's small descendant.

TCRNet looks at 11×11 pixels of nine raw frames through fixed filters. This looks at differences
between frames, at the candidate's own scale, and at four times as wide a view, which is what
tells a hovering drone from a lamp. It also places and sizes the box.
"""

import torch
from torch import Tensor, nn

from skyspeck.thermal.chips import CHANNELS, DETAIL_CHANNELS


def _convolution(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


class CandidateNet(nn.Module):
    """Chips to rows of logit, offset x and y, and log width and height, in the chip's pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.detail = nn.Sequential(
            _convolution(DETAIL_CHANNELS, 32, 2),
            _convolution(32, 32, 1),
            _convolution(32, 48, 2),
            nn.Flatten(),
        )
        self.context = nn.Sequential(
            _convolution(CHANNELS - DETAIL_CHANNELS, 16, 2), _convolution(16, 32, 2), nn.Flatten()
        )
        self.head = nn.Sequential(
            nn.Linear(48 * 2 * 2 + 32 * 3 * 3, 96), nn.ReLU(), nn.Linear(96, 5)
        )

    def forward(self, chips: Tensor) -> Tensor:
        # Squeezing strong contrasts keeps faint structure visible beside a hot target.
        chips = chips / torch.sqrt(chips.abs() + 2)
        detail, context = chips[:, :DETAIL_CHANNELS], chips[:, DETAIL_CHANNELS:]
        verdict: Tensor = self.head(torch.cat([self.detail(detail), self.context(context)], 1))
        return verdict
