"""Parameters and operations of both papers' networks, counted on the networks themselves."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from skyspeck.thermal.paper.blocks import BLOCK_LENGTH
from skyspeck.thermal.paper.network import REACH
from skyspeck.training.thermal.paper.tcrnet import FILTER_COUNT, FILTER_SIDE, TCRNet
from skyspeck.training.visible.head import BINS
from skyspeck.training.visible.network import Network
from skyspeck.training.visible.options import Architecture
from skyspeck.visible.search import PAPER_SIDE


class Size(NamedTuple):
    parameters: int
    flops: int
    """Those of the convolutions, as published counts have it. A multiply-add is two."""


@cache
def visible_size(architecture: Architecture) -> Size:
    """Measures it for one class at 640×640, with batch norm folded and the bins included."""
    with torch.device("meta"):
        network = Network(architecture, ("drone",))
    parameters, flops = _count(network, (1, 3, PAPER_SIDE, PAPER_SIDE))
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d)]
    return Size(parameters - sum(norm.num_features for norm in norms) + BINS, flops)


def tcrnet_size(outputs_a_side: int) -> Size:
    """Measures it for a square of outputs, with the fixed filters included."""
    network = TCRNet(np.zeros((FILTER_COUNT, BLOCK_LENGTH, FILTER_SIDE, FILTER_SIDE), np.float32))
    side = outputs_a_side + 2 * REACH
    return _count(network, (1, BLOCK_LENGTH, side, side))


def _count(network: nn.Module, input_shape: tuple[int, ...]) -> Size:
    flops: list[int] = []

    def note(conv: nn.Conv2d, inputs: object, output: Tensor) -> None:
        flops.append(2 * output.shape[1:].numel() * conv.weight[0].numel())

    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            module.register_forward_hook(note)
    with torch.device("meta"), torch.no_grad():  # Shapes only: nothing is computed.
        network.eval().to("meta")(torch.zeros(input_shape))
    return Size(sum(parameter.numel() for parameter in network.parameters()), sum(flops))
