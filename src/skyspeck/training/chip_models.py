"""Small networks that judge a batch of chips, to and from their model files."""

import copy
import logging
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from skyspeck.errors import InputError
from skyspeck.models import load_model
from skyspeck.training.model_file import OPSET, write_model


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
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            network.eval(),
            (example,),
            input_names=["chips"],
            dynamic_shapes=(dict.fromkeys(range(free_axes), torch.export.Dim.DYNAMIC),),
            opset_version=OPSET,
            dynamo=True,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    write_model(program.model_proto, path, kind, settings)


def load_chip_weights(network: nn.Module, path: Path, kind: str) -> None:
    load_model(kind, path)  # Refuses any other file, with the cause.
    stored = {
        tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor))
        for tensor in onnx.load(path).graph.initializer
    }
    if missing := [name for name, _ in network.named_parameters() if name not in stored]:
        raise InputError(f"{path}: cannot be trained further, since it lacks {missing[0]}")
    network.load_state_dict(stored, strict=False)
