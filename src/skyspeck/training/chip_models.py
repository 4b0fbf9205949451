"""Small networks that judge a batch of chips, to and from their model files."""

import copy
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from skyspeck.core.errors import InputError
from skyspeck.runtime.models import load_model
from skyspeck.training.model_file import as_graph, write_model


def export_chip_model(
    network: nn.Module,
    example: Tensor,
    path: Path,
    kind: str,
    settings: dict[str, Any],
    free_axes: int = 1,
) -> None:
    """The graph is left unfolded, so that the same file can be trained further."""
    network = copy.deepcopy(network)
    for layer in network.modules():
        # A missing bias is exported as a computation, which keeps ONNX Runtime from fusing layers.
        if isinstance(layer, nn.Conv1d | nn.Conv2d) and layer.bias is None:
            layer.bias = nn.Parameter(torch.zeros(layer.out_channels))
    free = dict.fromkeys(range(free_axes), torch.export.Dim.DYNAMIC)
    graph = as_graph(
        network, example, input_names=["chips"], dynamic_shapes=(free,), optimize=False
    )
    write_model(graph, path, kind, settings)


def load_chip_weights(network: nn.Module, path: Path, kind: str) -> None:
    load_model(kind, path)  # Refuses any other file, with the cause.
    stored = {
        tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor))
        for tensor in onnx.load(path).graph.initializer
    }
    if missing := [name for name, _ in network.named_parameters() if name not in stored]:
        raise InputError(f"{path}: cannot be trained further, since it lacks {missing[0]}")
    network.load_state_dict(stored, strict=False)
