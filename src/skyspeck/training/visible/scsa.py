"""Serial channel-spatial attention.

From section 3.3 of "A Lightweight Small-UAV Detection via Synergistically Enhanced YOLOv11".
"""

from torch import Tensor, nn

from skyspeck.training.visible.layers import Conv, Residual


class SCSA(nn.Module):
    """Weighs the channels, then the places, and adds a 3×3 of what is left to its input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.channel_gate = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(width, width, 1),
            nn.ReLU(),
            nn.Conv2d(width, width, 1),
            nn.Sigmoid(),
        )
        self.spatial_gate = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False),
            nn.Conv2d(width, 1, 1),
            nn.Sigmoid(),
        )
        self.refine = Conv(width, width, 3)

    def forward(self, x: Tensor) -> Tensor:
        by_channel = x * self.channel_gate(x)
        change: Tensor = self.refine(by_channel * self.spatial_gate(by_channel))
        return x + change


def scsa_bottleneck(width: int) -> nn.Module:
    """The paper's figure 4. It gives no sizes: these come within 5% of its totals."""
    return Residual(
        Conv(width, width), Conv(width, width, 3, groups=2), SCSA(width), Conv(width, width)
    )
