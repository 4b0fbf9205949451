"""TCRNet, layer for layer as section 4 lists it but without padding, its filters and its loss."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import scipy.linalg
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
SHRINKAGE = 0.01
"""The share of the clutter's mean variance that is added in every direction."""
LEAST_ENERGY = 1e-12
"""Keeps the logarithm finite."""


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


def second_moment(chips: Array) -> Array:
    """The matrix C for which wᵀCw is a filter's mean squared response to these chips."""
    vectors = chips.reshape(len(chips), -1).astype(np.float64)
    return vectors.T @ vectors / len(chips)


def eigenfilters(targets: Array, clutter: Array, count: int) -> Array:
    """From two second moments, one filter a row: best first, each with unit clutter energy.

    They maximise the target to clutter ratio (equation 2). Erratum: they are the leading
    eigenvectors of Cy⁻¹Cx, not of Cx⁻¹Cy as printed. Departure: Cy is shrunk towards the identity,
    or the best ratios would belong to directions in which the clutter merely happens to be quiet.
    """
    size = len(clutter)
    shrunk = clutter + SHRINKAGE * np.trace(clutter) / size * np.eye(size)
    vectors: Array = scipy.linalg.eigh(targets, shrunk, subset_by_index=(size - count, size - 1))[1]
    return vectors.T[::-1].astype(np.float32)


def tcr_loss(targets: Tensor, clutter: Tensor) -> Tensor:
    """The log of the clutter's arithmetic mean energy over the targets' geometric mean energy.

    Each argument holds one response a sample, of any shape. Erratum: equation 3 prints a square
    root over N, but its text and the gradients in equations 4 and 5 mean the Nth root.
    """
    return _energies(clutter).mean().log() - _energies(targets).log().mean()


def _energies(responses: Tensor) -> Tensor:
    return responses.flatten(1).square().sum(dim=1) + LEAST_ENERGY


def stored_filters(model: Path) -> Array:
    """Filters × frames × height × width, best first: the weights of the first convolution."""
    graph = onnx.load_from_string(model.read_bytes()).graph
    first = next(node for node in graph.node if node.op_type == "Conv")
    weights = next(tensor for tensor in graph.initializer if tensor.name == first.input[1])
    return onnx.numpy_helper.to_array(weights)
