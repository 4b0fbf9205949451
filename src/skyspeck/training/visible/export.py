"""Writes the network as the ONNX model that `skyspeck.visible` runs."""

import copy
from pathlib import Path

import torch
from onnxruntime.transformers.float16 import convert_float_to_float16
from torch import Tensor, nn
from torch.nn import functional

from skyspeck.training.model_file import to_onnx, write_model
from skyspeck.training.visible.head import Level
from skyspeck.training.visible.network import Network
from skyspeck.training.visible.storage import KIND, describe
from skyspeck.visible.network import STRIDE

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
        self.eval()

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        features = self.network.features(picture.permute(2, 0, 1)[None].float())
        found = list(map(_best_boxes, self.network.head.levels, features))
        return torch.cat([xyxy for xyxy, _ in found]), torch.cat([scores for _, scores in found])


def _best_boxes(level: Level, x: Tensor) -> tuple[Tensor, Tensor]:
    height, width = x.shape[2:]
    logits = level.class_logits(x)
    best = logits.amax(1, keepdim=True)
    rank = best + PEAK_BONUS * (best == functional.max_pool2d(best, 3, 1, 1))
    count = torch.sym_min(BOXES_A_LEVEL, 1 + height * width // CELLS_A_BOX)
    cell = rank.flatten().topk(count).indices
    row = cell // width
    corner_xy = torch.stack([cell - row * width, row], 1)
    boxes = level.boxes_in_squares(x, torch.zeros_like(cell), corner_xy, 1)
    return boxes.xyxy(), logits[0].flatten(1).index_select(1, cell).T.sigmoid()


def export_onnx(network: Network, path: Path, *, half: bool = False) -> None:
    """For pictures whose sides are any multiples of 32."""
    sides = {axis: STRIDE * torch.export.Dim(name, min=1) for axis, name in enumerate("hw")}
    graph = to_onnx(
        Deployed(network),
        torch.zeros(8 * STRIDE, 10 * STRIDE, 3, dtype=torch.uint8),
        dynamic_shapes=(sides,),
        input_names=["picture"],
        output_names=["xyxy", "scores"],
    )
    if half:
        graph = convert_float_to_float16(graph, keep_io_types=True)
    write_model(graph, path, KIND, describe(network))
