"""The anchor-free head: class scores and a box for each cell of each level."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from skyspeck.training.visible.layers import Conv

BINS = 16
"""A side's distance from its cell is a distribution over 0 to 15 strides."""
NEAR_CELLS = 4
"""The side of the square of cells round a target's centre that may be asked for its box."""


class Targets(NamedTuple):
    """The true boxes of a batch."""

    image: Tensor
    xyxy: Tensor
    category: Tensor


class BoxCells(NamedTuple):
    """The cells for which a box was computed, one a row."""

    image: Tensor
    cell: Tensor
    """Counts through the rows of one level after another."""
    centre_xy: Tensor
    stride: Tensor
    side_logits: Tensor
    """Cells × (left, top, right, bottom) × bins."""

    def xyxy(self) -> Tensor:
        return decode_boxes(self.side_logits, self.centre_xy, self.stride[:, None])


class Predictions(NamedTuple):
    class_logits: Tensor
    """Images × cells × classes."""
    boxes: BoxCells


def decode_boxes(side_logits: Tensor, centre_xy: Tensor, stride: Tensor | int) -> Tensor:
    bins = torch.arange(BINS, dtype=side_logits.dtype, device=side_logits.device)
    distances = (side_logits.softmax(-1) * bins).sum(-1) * stride
    return torch.cat([centre_xy - distances[..., :2], centre_xy + distances[..., 2:]], -1)


class Level(nn.Module):
    """The two branches on one feature map."""

    def __init__(self, width: int, stride: int, class_width: int, classes: int) -> None:
        super().__init__()
        self.stride = stride
        self.box_features = nn.ModuleList([Conv(width, 64, 3), Conv(64, 64, 3)])
        self.sides = nn.Conv2d(64, 4 * BINS, 1)
        self.class_features = nn.Sequential(
            Conv(width, width, 3, groups=width),
            Conv(width, class_width),
            Conv(class_width, class_width, 3, groups=class_width),
            Conv(class_width, class_width),
        )
        self.classes = nn.Conv2d(class_width, classes, 1)
        with torch.no_grad():
            # Starting from rare and small targets saves the first few hundred steps.
            self.classes.get_parameter("bias").fill_(-6.0)
            self.sides.get_parameter("bias").copy_(-0.4 * torch.arange(BINS).repeat(4))

    def class_logits(self, x: Tensor) -> Tensor:
        logits: Tensor = self.classes(self.class_features(x))
        return logits

    def side_logits(self, x: Tensor) -> Tensor:
        for layer in self.box_features:
            x = layer(x)
        logits: Tensor = self.sides(x)
        return logits

    def boxes_everywhere(self, x: Tensor) -> BoxCells:
        indices = [torch.arange(x.shape[axis], device=x.device) for axis in (0, 2, 3)]
        image, row, column = torch.meshgrid(*indices, indexing="ij")
        return self._cells(self.side_logits(x), image, row, column, x.shape[3])

    def boxes_near(self, x: Tensor, targets: Targets) -> BoxCells:
        """The same boxes, only round the targets: a third of the network's work is saved."""
        height, width = x.shape[2:]
        centre = (targets.xyxy[:, :2] + targets.xyxy[:, 2:]) / (2 * self.stride)
        last = centre.new_tensor([width, height]) - NEAR_CELLS
        corner = (centre - NEAR_CELLS / 2).round().clamp(min=0).minimum(last).long()
        return self.boxes_in_squares(x, targets.image, corner, NEAR_CELLS)

    def boxes_in_squares(self, x: Tensor, image: Tensor, corner_xy: Tensor, side: int) -> BoxCells:
        """What `boxes_everywhere` gives for these squares of cells, at their cost alone."""
        height, width = x.shape[2:]
        margin = len(self.box_features)
        steps = torch.arange(-margin, side + margin, device=x.device)
        image, row, column = torch.broadcast_tensors(
            image[:, None, None],
            corner_xy[:, 1, None, None] + steps[:, None],
            corner_xy[:, 0, None, None] + steps,
        )
        inside = ((row >= 0) & (row < height) & (column >= 0) & (column < width))[:, None]
        flat = (image * height + row.clamp(0, height - 1)) * width + column.clamp(0, width - 1)
        patches = x.permute(0, 2, 3, 1).flatten(0, 2).index_select(0, flat.flatten())
        patches = patches.unflatten(0, flat.shape).permute(0, 3, 1, 2)
        for layer in self.box_features:
            assert isinstance(layer, Conv)
            unpadded = functional.conv2d(patches * inside, layer.conv.weight)
            patches, inside = layer.activation(layer.norm(unpadded)), inside[..., 1:-1, 1:-1]
        core = ..., slice(margin, -margin), slice(margin, -margin)
        return self._cells(self.sides(patches), image[core], row[core], column[core], width)

    def _cells(
        self, side_logits: Tensor, image: Tensor, row: Tensor, column: Tensor, width: int
    ) -> BoxCells:
        image, row, column = image.flatten(), row.flatten(), column.flatten()
        return BoxCells(
            image,
            row * width + column,
            (torch.stack([column, row], 1) + 0.5) * self.stride,
            torch.full_like(image, self.stride),
            side_logits.permute(0, 2, 3, 1).reshape(-1, 4, BINS).float(),
        )


class Head(nn.Module):
    def __init__(self, widths: Sequence[int], strides: Sequence[int], classes: int) -> None:
        super().__init__()
        self.levels = [
            Level(width, stride, widths[0], classes)
            for width, stride in zip(widths, strides, strict=True)
        ]
        for level in self.levels:
            self.add_module(f"stride{level.stride}", level)

    def forward(self, features: Sequence[Tensor], near: Targets | None = None) -> Predictions:
        """Scores for every cell; boxes for every cell too, or only for those `near` targets."""
        logits, boxes, first_cell = [], [], 0
        for level, x in zip(self.levels, features, strict=True):
            logits.append(level.class_logits(x).permute(0, 2, 3, 1).flatten(1, 2))
            found = level.boxes_everywhere(x) if near is None else level.boxes_near(x, near)
            boxes.append(found._replace(cell=found.cell + first_cell))
            first_cell += logits[-1].shape[1]
        joined = BoxCells(*(torch.cat(column) for column in zip(*boxes, strict=True)))
        return Predictions(torch.cat(logits, 1).float(), joined)
