"""The second stage, and its loss: ResNet-18 without its last stage, started from ImageNet."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

PRETRAINED = "timm/resnet18.a1_in1k"


def imagenet_weights() -> dict[str, Tensor]:
    """Loads ResNet-18's weights from the model hub or its cache."""
    return load_file(hf_hub_download(PRETRAINED, "model.safetensors"))


class Block(nn.Module):
    """Its parts are named as in the pretrained file."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            skip = nn.Conv2d(inputs, outputs, 1, stride, bias=False)
            self.downsample.extend([skip, nn.BatchNorm2d(outputs)])

    def forward(self, x: Tensor) -> Tensor:
        inner = self.bn2(self.conv2(functional.relu(self.bn1(self.conv1(x)))))
        return functional.relu(inner + self.downsample(x))


class SecondStageNet(nn.Module):
    """Chips in 8-bit RGB to rows of a logit, the centre's offset, the log size, and class logits.

    The first stage is frozen: its edges and colours suit any scene, and ours are few.
    """

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(Block(inputs, outputs), Block(outputs, outputs))
            for inputs, outputs in ((64, 64), (64, 128), (128, 256))
        )
        self.head = nn.Sequential(
            nn.Conv2d(256, 64, 1, bias=False),
            nn.BatchNorm2d(64),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(64 * 4 * 4, 192),
            nn.ReLU(),
            nn.Linear(192, 5 + classes),
        )
        self.frozen = self.conv1, self.bn1, self.layer1
        for part in self.frozen:
            part.requires_grad_(False)

    def train(self, mode: bool = True) -> "SecondStageNet":
        super().train(mode)
        for part in self.frozen:
            part.eval()
        return self

    def forward(self, chips: Tensor) -> Tensor:
        x = functional.relu(self.bn1(self.conv1((chips.permute(0, 3, 1, 2).float() - 115) / 58)))
        x = self.layer3(self.layer2(self.layer1(functional.max_pool2d(x, 3, 2, 1))))
        outputs: Tensor = self.head(x)
        box = outputs[:, 1:5] * torch.tensor([0.1, 0.1, 0.3, 0.3]) - torch.tensor([0, 0, 0.6, 1.0])
        return torch.cat([outputs[:, :1], box, outputs[:, 5:]], 1)


def losses(outputs: Tensor, wanted: Tensor) -> dict[str, Tensor]:
    """A row of `wanted` has 1 or 0, a box, and the number of its class."""
    is_target = wanted[:, 0]
    offset = (outputs[:, 1:3] - wanted[:, 1:3]).abs() / wanted[:, 3:5].exp().clamp(min=0.2)
    box = (offset + (outputs[:, 3:5] - wanted[:, 3:5]).abs() / 2).sum(1)
    named = functional.cross_entropy(outputs[:, 5:], wanted[:, 5].long(), reduction="none")
    return {
        "class": 0.7 * (named * is_target).mean(),
        "target": functional.binary_cross_entropy_with_logits(
            outputs[:, 0], 0.99 * is_target + 0.002
        ),
        "box": 2 * (box * is_target).mean(),
    }
