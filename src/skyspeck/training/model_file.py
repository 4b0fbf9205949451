"""Writes the model files that `skyspeck.runtime.models` opens."""

import json
import logging
import warnings
from io import BytesIO
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from skyspeck.outputs.files.new_files import write_whole
from skyspeck.runtime.models import FORMAT_VERSION, METADATA_KEY

OPSET = 18


def as_graph(network: nn.Module, example: Tensor, **options: Any) -> onnx.ModelProto:
    """The options are those of `torch.onnx.export`."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            network.eval(), (example,), opset_version=OPSET, dynamo=True, verbose=False, **options
        )
    assert program is not None
    return program.model_proto


def traced(network: nn.Module, example: Tensor, name: str, free: dict[int, str]) -> onnx.ModelProto:
    """Exports with one input, whose `free` axes take any length. Layers keep their names."""
    stored = BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (example,),
            stored,  # type: ignore[arg-type]
            input_names=[name],
            dynamic_axes={name: free},
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(stored.getvalue())


def write_model(graph: onnx.ModelProto, path: Path, kind: str, settings: dict[str, Any]) -> None:
    """Store the graph with its kind and settings."""
    for node in graph.graph.node:
        # The exporter notes each node's source lines, with the trainer's own folders.
        del node.metadata_props[:]
        node.doc_string = ""
    described = {"format": FORMAT_VERSION, "kind": kind, **settings}
    onnx.helper.set_model_props(graph, {METADATA_KEY: json.dumps(described)})
    write_whole(path, graph.SerializeToString())
