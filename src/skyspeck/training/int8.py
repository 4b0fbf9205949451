"""A graph's layers in 8-bit integers, with their ranges taken from real pictures."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from onnxruntime.quantization import QuantType, quantize_static
from onnxruntime.quantization.shape_inference import quant_pre_process

from skyspeck.core.frames import Array


class _Calibration:
    def __init__(self, name: str, inputs: Iterable[Array]) -> None:
        self._feeds = ({name: one} for one in inputs)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def in_int8(
    model: onnx.ModelProto, inputs: Iterable[Array], is_rounded: Callable[[onnx.NodeProto], bool]
) -> onnx.ModelProto:
    with TemporaryDirectory() as folder:
        exact, prepared, rounded = (Path(folder, f"{name}.onnx") for name in "abc")
        onnx.save(model, exact)
        quant_pre_process(exact, prepared, skip_symbolic_shape=True)
        layers = [node.name for node in onnx.load(prepared).graph.node if is_rounded(node)]
        logging.disable(logging.WARNING)  # It reports on the root logger, about every layer.
        try:
            quantize_static(
                prepared,
                rounded,
                _Calibration(model.graph.input[0].name, inputs),
                nodes_to_quantize=layers,
                per_channel=True,
                # Without VNNI, products of full 8-bit numbers overflow on x86.
                reduce_range=True,
                activation_type=QuantType.QUInt8,
            )
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(rounded)
