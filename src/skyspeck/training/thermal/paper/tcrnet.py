"""TCRNet, layer for layer as section 4 lists it, without padding."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from skyspeck.core.frames import Array
from skyspeck.thermal.paper.blocks import BLOCK_LENGTH
from skyspeck.thermal.paper.network import KIND
from skyspeck.training.model_file import as_graph, write_model

FILTER_COUNT = 300
FILTER_SIDE = 11
HIDDEN_WIDTH = 128


class TCRNet(nn.Sequential):
    """Volumes × 9 × H × W to responses of volumes × 1 × (H - 12) × (W - 12)."""

    def __init__(self, eigenfilters: Array) -> None:
        fixed = nn.Conv2d(BLOCK_LENGTH, FILTER_COUNT, FILTER_SIDE, bias=False)
        fixed.weight = nn.Parameter(torch.tensor(eigenfilters).view_as(fixed.weight), False)
        # The paper gives no initial values, and its rate is too slow to move these two far. Batch
        # norm puts a batch's two classes near -1 and 1; a half each turns that into 0 and 1.
        output = nn.Conv2d(1, 1, 1)
        for parameter in output.parameters():
            nn.init.constant_(parameter, 0.5)
        super().__init__(
            fixed,
            nn.ReLU(),
            nn.Conv2d(FILTER_COUNT, HIDDEN_WIDTH, 3),
            nn.BatchNorm2d(HIDDEN_WIDTH),
            nn.ReLU(),
            nn.Conv2d(HIDDEN_WIDTH, 1, 1),
            nn.BatchNorm2d(1),
            output,
        )

    def on_chips(self, chips: Tensor) -> Tensor:
        """`forward` for 13×13 chips. As matrix products, it trains in half the time."""
        fixed, _, hidden, *head = self
        assert isinstance(fixed, nn.Conv2d) and isinstance(hidden, nn.Conv2d)
        windows = chips.unfold(2, FILTER_SIDE, 1).unfold(3, FILTER_SIDE, 1).movedim(1, 3)
        features = linear(windows.flatten(3), fixed.weight.flatten(1)).relu().movedim(3, 1)
        mixed = linear(features.flatten(1), hidden.weight.flatten(1), hidden.bias)
        responses: Tensor = nn.Sequential(*head)(mixed[..., None, None])
        return responses


def export(network: TCRNet, path: Path, settings: dict[str, Any]) -> None:
    """A graph that takes any number of volumes of any size: whole strips, or chips."""
    graph = as_graph(
        network,
        torch.zeros(2, BLOCK_LENGTH, 24, 32),
        input_names=["volumes"],
        output_names=["responses"],
        dynamic_shapes=({0: "count", 2: "height", 3: "width"},),
    )
    write_model(graph, path, KIND, settings)
