"""Reads the eigenfilters back from a model file."""

from pathlib import Path

import onnx

from skyspeck.core.frames import Array


def stored_filters(model: Path) -> Array:
    """Filters × frames × height × width, best first: the weights of the first convolution."""
    graph = onnx.load_from_string(model.read_bytes()).graph
    first = next(node for node in graph.node if node.op_type == "Conv")
    weights = next(tensor for tensor in graph.initializer if tensor.name == first.input[1])
    return onnx.numpy_helper.to_array(weights)
