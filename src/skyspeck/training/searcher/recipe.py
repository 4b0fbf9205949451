"""Trains the searcher on the pictures that the colour network learns from, and exports it."""

import warnings
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
import onnx
import torch

from skyspeck.core.errors import InputError
from skyspeck.training.loop import TrainingLoop
from skyspeck.training.model_file import OPSET, write_model
from skyspeck.training.progress import OnProgress, unwatched
from skyspeck.training.resuming import Checkpoint
from skyspeck.training.searcher.network import Searcher, losses
from skyspeck.training.searcher.sampler import TileSampler
from skyspeck.training.visible.muon import Muon
from skyspeck.training.visible.pictures import Picture

BATCH = 6


def train_searcher(
    pictures: Sequence[Picture],
    out: Path,
    *,
    steps: int,
    hours: float | None = None,
    seed: int = 0,
    on_progress: OnProgress = unwatched,
) -> Path:
    """Writes the model to `out`. A run that was stopped goes on from the checkpoint beside it."""
    if not any(len(picture.boxes) for picture in pictures):
        raise InputError("these pictures have no boxes, so there is nothing to search for")
    torch.manual_seed(seed)
    network = Searcher().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    checkpoint = Checkpoint(network, out)
    sampler = TileSampler(pictures, np.random.default_rng([seed, checkpoint.first_step]))
    loop = TrainingLoop(
        _optimisers(network),
        steps=steps,
        seconds=hours and 3600 * hours,
        step=checkpoint.first_step,
        on_progress=on_progress,
    )
    for _ in loop:
        images, boxes = map(torch.from_numpy, sampler.batch(BATCH))
        parts, found, background = losses(network(images.permute(0, 3, 1, 2).float()), boxes)
        loop.descend(**parts)
        sampler.learn(found.numpy(), background.numpy())
        checkpoint.keep(loop.step)
    export(network, out)
    checkpoint.remove()
    return out


def _optimisers(network: Searcher) -> list[torch.optim.Optimizer]:
    kernels = [kernel for kernel in network.parameters() if kernel.ndim == 4][:-1]
    others = [other for other in network.parameters() if all(other is not k for k in kernels)]
    return [
        Muon(kernels, lr=0.012, momentum=0.93, weight_decay=0.04),
        torch.optim.AdamW(others, lr=4e-3, weight_decay=0, fused=True),
    ]


def export(network: Searcher, path: Path) -> None:
    traced = BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (torch.zeros(1, 3, 66, 66),),
            traced,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=["maps"],
            dynamic_axes={"images": {0: "count", 2: "height", 3: "width"}},
            opset_version=OPSET,
            dynamo=False,
        )
    write_model(stored_in_half(onnx.load_from_string(traced.getvalue())), path, "searcher", {})


def stored_in_half(model: onnx.ModelProto) -> onnx.ModelProto:
    """Half the file. The kernels are widened as it loads, so the arithmetic stays in FP32."""
    for kernel in model.graph.initializer:
        if kernel.data_type == onnx.TensorProto.FLOAT and len(kernel.dims) == 4:
            name, values = kernel.name, onnx.numpy_helper.to_array(kernel)
            kernel.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            widen = onnx.helper.make_node("Cast", [kernel.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, widen)
    return model
