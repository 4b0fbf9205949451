"""The proposal network, and its loss. It marks the centre of whatever flies, and names no class."""

import torch
from torch import Tensor, nn
from torch.nn import functional

STRIDE = 8
WIDTHS = 24, 48, 64
"""The numbers of channels at strides 4, 8 and 16."""
HEAD_WIDTH = 32
LENGTHS_PX = 3, 64
"""Targets of other lengths add nothing to the loss, since they belong to another scale."""


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    """Plain convolutions and ReLU are what every back end runs nearest to its peak."""
    layer = nn.Conv2d(inputs, outputs, size, stride, (size - stride + 1) // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs, momentum=0.02), nn.ReLU(inplace=True))


class Residual(nn.Module):
    """The sum comes before the ReLU, so that all three steps fuse into the convolution."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer = conv(width, width)[:2]

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x + self.layer(x), inplace=True)


class ProposalNet(nn.Module):
    """Takes images × 3 × height × width RGB from 0 to 255, with sides in multiples of 16.

    Gives five maps of 8 px cells: a logit, the centre's offset in cells, and the logarithm of the
    width and height in cells.
    """

    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse = WIDTHS
        self.stem = conv(3, fine, 6, 4)
        # Padded with zeros, raw pixels would show a black frame round every picture.
        self.stem[0] = nn.Conv2d(3, fine, 6, 4, bias=False)
        self.to8 = nn.Sequential(Residual(fine), conv(fine, middle, 3, 2), Residual(middle))
        self.to16 = nn.Sequential(conv(middle, coarse, 3, 2), Residual(coarse), Residual(coarse))
        self.from16 = conv(coarse, middle, 1)
        self.head = nn.Sequential(conv(middle, HEAD_WIDTH), nn.Conv2d(HEAD_WIDTH, 5, 1))
        with torch.no_grad():
            self.head[1].get_parameter("bias").copy_(torch.tensor([-5, 0, 0, 1, 0.5]))

    def forward(self, bordered: Tensor) -> Tensor:
        """The images come with a border of 1 px on every side."""
        near = self.to8(self.stem(bordered / 64 - 2))
        context = functional.interpolate(self.from16(self.to16(near)), scale_factor=2)
        maps: Tensor = self.head(near + context)
        return maps


def losses(maps: Tensor, boxes: Tensor) -> tuple[dict[str, Tensor], Tensor, Tensor]:
    """The parts of the loss, the best score on each box, and the scores of the background.

    `boxes` is images × boxes × (centre x, centre y, width, height), padded with zeros. A box
    of negative size is not taught, and not held against the network.
    """
    rows, columns = (STRIDE * (torch.arange(count) + 0.5) for count in maps.shape[2:])
    cells_xy = torch.stack(torch.meshgrid(columns, rows, indexing="xy"))
    offsets = boxes[..., :2, None, None] - cells_xy
    size_wh = boxes[..., 2:, None, None]
    length = size_wh.amax(2)
    is_taught = (length >= LENGTHS_PX[0]) & (length <= LENGTHS_PX[1])
    reach = (length / 5).clamp(0.7 * STRIDE, STRIDE)
    at_centre = is_taught & (offsets.abs().amax(2) <= reach)
    on_target = (length != 0) & (offsets.abs() <= size_wh.abs() / 2 + 0.75 * STRIDE).all(2)

    logits, positive, background = maps[:, 0], at_centre.any(1), ~on_target.any(1)
    score = logits.sigmoid()
    missed = -functional.logsigmoid(logits) * (1 - score) ** 1.5
    false = -functional.logsigmoid(-logits) * score**2
    image, box, row, column = at_centre.nonzero(as_tuple=True)
    truth = torch.cat([offsets[image, box, :, row, column], boxes[image, box, 2:]], 1) / STRIDE
    truth[:, 2:] = truth[:, 2:].clamp(min=0.25).log()
    count = max(len(truth), 1)
    parts = {
        "centre": (missed[positive].sum() + false[background].sum()) / count,
        "box": 0.3 * (maps[image, 1:, row, column] - truth).abs().sum() / count,
    }
    score = score.detach()
    return parts, (score[:, None] * at_centre).amax((2, 3)), score * background
