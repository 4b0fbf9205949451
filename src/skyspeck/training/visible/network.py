"""YOLO11n, and the changes of "A Lightweight Small-UAV Detection via Synergistically Enhanced
YOLOv11"."""

from functools import partial

import torch
from torch import Tensor, nn

from skyspeck.training.visible.dysample import DySample
from skyspeck.training.visible.head import Head, Predictions, Targets
from skyspeck.training.visible.layers import C2PSA, SPPF, C3k, C3k2, Conv, bottleneck
from skyspeck.training.visible.options import Architecture
from skyspeck.training.visible.scsa import SCSA, scsa_bottleneck


def plain_block(architecture: Architecture, inputs: int, outputs: int, hidden: int) -> C3k2:
    unit = scsa_bottleneck(hidden) if architecture.scsa_blocks else bottleneck(hidden)
    return C3k2(inputs, outputs, hidden, unit)


def deep_block(inputs: int, outputs: int) -> C3k2:
    return C3k2(inputs, outputs, outputs // 2, C3k(outputs // 2))


def downsample(inputs: int, outputs: int) -> Conv:
    return Conv(inputs, outputs, 3, stride=2)


def upsampler(architecture: Architecture, width: int) -> nn.Module:
    if architecture.dysample:
        return DySample(width, architecture.dysample_groups, architecture.dysample_range)
    return nn.Upsample(scale_factor=2)


class Merge(nn.Module):
    """Brings one level to the size of its neighbour, and mixes the two."""

    def __init__(self, resize: nn.Module, mix: nn.Module) -> None:
        super().__init__()
        self.resize = resize
        self.mix = mix

    def forward(self, x: Tensor, neighbour: Tensor) -> Tensor:
        mixed: Tensor = self.mix(torch.cat([self.resize(x), neighbour], 1))
        return mixed


class Network(nn.Module):
    """Takes images × 3 × height × width RGB from 0 to 255, with sides in multiples of 32."""

    def __init__(self, architecture: Architecture, classes: tuple[str, ...]) -> None:
        super().__init__()
        self.architecture = architecture
        self.classes = classes
        block, upsample = partial(plain_block, architecture), partial(upsampler, architecture)

        self.p2 = nn.Sequential(downsample(3, 16), downsample(16, 32), block(32, 64, 16))
        self.p3 = nn.Sequential(downsample(64, 64), block(64, 128, 32))
        self.p4 = nn.Sequential(downsample(128, 128), deep_block(128, 128))
        self.p5 = nn.Sequential(downsample(128, 256), deep_block(256, 256), SPPF(256), C2PSA(256))

        self.top_down4 = Merge(upsample(256), block(256 + 128, 128, 64))
        self.top_down3 = Merge(upsample(128), block(128 + 128, 64, 32))
        if architecture.p2_head:
            self.top_down2 = Merge(upsample(64), block(64 + 64, 32, 16))
            self.bottom_up3 = Merge(downsample(32, 32), block(32 + 64, 64, 32))
            self.bottom_up4 = Merge(downsample(64, 64), deep_block(64 + 128, 128))
            widths, strides = (32, 64, 128), (4, 8, 16)
        else:
            self.bottom_up4 = Merge(downsample(64, 64), block(64 + 128, 128, 64))
            self.bottom_up5 = Merge(downsample(128, 128), deep_block(128 + 256, 256))
            widths, strides = (64, 128, 256), (8, 16, 32)

        self.before_head = SCSA(widths[0]) if architecture.scsa_head else nn.Identity()
        self.head = Head(widths, strides, len(classes))

    def features(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """What the three heads see, finest first."""
        p2 = self.p2((images - 128) / 64)
        p3 = self.p3(p2)
        p4 = self.p4(p3)
        p5 = self.p5(p4)
        p4 = self.top_down4(p5, p4)
        p3 = self.top_down3(p4, p3)
        if self.architecture.p2_head:
            p2 = self.top_down2(p3, p2)
            p3 = self.bottom_up3(p2, p3)
            return self.before_head(p2), p3, self.bottom_up4(p3, p4)
        p4 = self.bottom_up4(p3, p4)
        return self.before_head(p3), p4, self.bottom_up5(p4, p5)

    def forward(self, images: Tensor, near: Targets | None = None) -> Predictions:
        predictions: Predictions = self.head(self.features(images), near)
        return predictions

    def with_classes(self, wanted: tuple[str, ...]) -> "Network":
        """A copy that has outputs for these classes too, after those that it knows."""
        added = tuple(name for name in wanted if name not in self.classes)
        wider = Network(self.architecture, self.classes + added)
        fresh = wider.state_dict()
        for name, learnt in self.state_dict().items():
            fresh[name][tuple(map(slice, learnt.shape))] = learnt
        return wider
