"""A graph's layers in 8-bit integers, with their ranges taken from real pictures."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from onnxruntime.quantization import QuantType, quantize_dynamic, quantize_static
from onnxruntime.quantization.shape_inference import quant_pre_process

from skyspeck.core.frames import Array

WEIGHTS = {"per_channel": True, "reduce_range": True}
"""Without VNNI, products of full 8-bit numbers overflow on x86."""


class _Calibration:
    def __init__(self, name: str, inputs: Iterable[Array]) -> None:
        self._feeds = ({name: one} for one in inputs)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def in_int8(
    model: onnx.ModelProto, inputs: Iterable[Array], is_rounded: Callable[[onnx.NodeProto], bool]
) -> onnx.ModelProto:
    with _files(model) as (prepared, rounded):
        quantize_static(
            prepared,
            rounded,
            _Calibration(model.graph.input[0].name, inputs),
            nodes_to_quantize=[x.name for x in onnx.load(prepared).graph.node if is_rounded(x)],
            activation_type=QuantType.QUInt8,
            **WEIGHTS,
        )
        return onnx.load(rounded)


def with_int8_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Rounds only the weights, since a transformer's activations vary too widely."""
    with _files(model) as (prepared, rounded):
        quantize_dynamic(prepared, rounded, **WEIGHTS)
        return onnx.load(rounded)


@contextmanager
def _files(model: onnx.ModelProto) -> Iterator[tuple[Path, Path]]:
    """The model as the quantiser takes it, and a place for its result."""
    with TemporaryDirectory() as folder:
        exact, prepared, rounded = (Path(folder, f"{name}.onnx") for name in "abc")
        onnx.save(model, exact)
        quant_pre_process(exact, prepared, skip_symbolic_shape=True)
        logging.disable(logging.WARNING)  # It reports on the root logger, about every layer.
        try:
            yield prepared, rounded
        finally:
            logging.disable(logging.NOTSET)
