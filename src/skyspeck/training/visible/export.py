"""Writes the network as the ONNX model that `skyspeck.visible` runs."""

import copy
import warnings
from io import BytesIO
from pathlib import Path

import onnx
import torch
from onnxruntime.transformers.float16 import convert_float_to_float16
from torch import Tensor, nn
from torch.nn import functional

from skyspeck.training.model_file import OPSET, write_model
from skyspeck.training.visible.dysample import DySample, PortableDySample
from skyspeck.training.visible.head import Level
from skyspeck.training.visible.network import Merge, Network
from skyspeck.training.visible.storage import KIND, describe

BOXES_A_LEVEL = 100
CELLS_A_BOX = 16
"""A small picture gets fewer boxes, or they would cost more than the rest of the network."""
PEAK_BONUS = 2.0
"""In logits: a faint target's best cell goes before the lesser cells of a strong one."""


class Deployed(nn.Module):
    """A picture of height × width × RGB bytes to corners and class scores, one box a row.

    The box branch is two fifths of the network's work, so it runs at the best cells only.
    """

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        for merge in self.network.children():
            if isinstance(merge, Merge) and isinstance(merge.resize, DySample):
                merge.resize = PortableDySample(merge.resize)
        self.eval()

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        features = self.network.features(picture.permute(2, 0, 1)[None].float())
        found = list(map(_best_boxes, self.network.head.levels, features))
        return torch.cat([xyxy for xyxy, _ in found]), torch.cat([scores for _, scores in found])


def _best_boxes(level: Level, x: Tensor) -> tuple[Tensor, Tensor]:
    width = x.shape[3]
    logits = level.class_logits(x)
    best = logits.amax(1, keepdim=True)
    rank = best + PEAK_BONUS * (best == functional.max_pool2d(best, 3, 1, 1))
    count = (1 + torch.ones_like(rank).sum() / CELLS_A_BOX).clamp(max=BOXES_A_LEVEL).long()
    cell = rank.flatten().topk(count).indices  # type: ignore[arg-type]
    row = cell // width
    corner_xy = torch.stack([cell - row * width, row], 1)
    boxes = level.boxes_in_squares(x, torch.zeros_like(cell), corner_xy, 1)
    return boxes.xyxy(), logits[0].flatten(1).index_select(1, cell).T.sigmoid()


def export_onnx(network: Network, path: Path, *, half: bool = False) -> None:
    """Exports a graph for pictures whose sides are any multiples of 32."""
    traced = BytesIO()
    # Tracing takes seconds where `torch.export` takes a minute over this network's free sides.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Deployed(network),
            (torch.zeros(256, 320, 3, dtype=torch.uint8),),
            traced,  # type: ignore[arg-type]
            input_names=["picture"],
            output_names=["xyxy", "scores"],
            dynamic_axes={"picture": {0: "height", 1: "width"}},
            opset_version=OPSET,
            dynamo=False,
        )
        graph = onnx.load_from_string(traced.getvalue())
        if half:
            graph = convert_float_to_float16(graph, keep_io_types=True)
    write_model(graph, path, KIND, describe(network))
