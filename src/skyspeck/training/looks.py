"""The model that knows near birds, aircraft and cars: a frozen ResNet-18 under a linear probe.

Fine-tuning on so few pictures would make it forget what it learnt from ImageNet, so only the probe
is trained. It starts from the ImageNet classes that stand for ours.
"""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights

from skyspeck.classification.classifier import LOOKS_ROOM, LOOKS_SIDE, looks_chip
from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array
from skyspeck.core.sampling import log_uniform
from skyspeck.datasets.data_set import DataSet
from skyspeck.simulation.weather import through_jpeg
from skyspeck.training.judge.network import PRETRAINED, imagenet_weights
from skyspeck.training.loop import TrainingLoop
from skyspeck.training.model_file import as_graph, write_model
from skyspeck.training.progress import OnProgress, reported
from skyspeck.training.tracks.recording import GROUND, KINDS

IMAGENET_GROUPS = (
    [*range(7, 25), *range(80, 101), *range(127, 147)],  # Birds.
    [404, 405, 895],  # Airliner, airship and warplane.
    [*range(151, 383), 407, 436, 444, 468, 511, 555, 569, 609, 627, 654, 656, 665, 670, 675, 705,
     717, 734, 751, 779, 817, 829, 864, 867, 874, 919, 920],  # Mammals, vehicles and road signs.
)  # fmt: skip
SHORTEST_PX = 20
MOST_OF_A_SET = 800
FRAMES_APART = 25
DECAY = 0.003

log = logging.getLogger(__name__)


class QuantisedConv(nn.Module):
    """A convolution with its batch norm folded in, stored in 8 bits or, if it is large, in 4."""

    levels: Tensor
    scale: Tensor
    bias: Tensor

    def __init__(self, stored: dict[str, Tensor], conv: str, norm: str, stride: int) -> None:
        super().__init__()
        mean, variance, gain, shift = (
            stored[f"{norm}.{name}"] for name in ("running_mean", "running_var", "weight", "bias")
        )
        fused = fuse_conv_bn_weights(
            stored[f"{conv}.weight"], None, mean, variance, 1e-5, gain, shift
        )
        weight, self.stride = fused[0].detach(), stride
        self.is_packed = weight.numel() > 1_000_000
        self.middle = 7.5 if self.is_packed else 127.5
        if self.is_packed:  # Each few inputs get a scale of their own.
            weight = weight.unflatten(1, (-1, 4))
        scale = weight.abs().amax((-3, -2, -1), keepdim=True).clamp(min=1e-6) / self.middle
        levels = (weight / scale + self.middle).round().clamp(0, 2 * self.middle).byte()
        if self.is_packed:
            levels = 16 * levels[: len(levels) // 2] + levels[len(levels) // 2 :]
        self.register_buffer("levels", levels)
        self.register_buffer("scale", scale.half())
        self.register_buffer("bias", fused[1].detach())

    def weight(self) -> Tensor:
        levels = self.levels.float()
        if self.is_packed:
            high = (levels / 16).floor()
            levels = torch.cat([high, levels - 16 * high])
        return ((levels - self.middle) * self.scale.float()).flatten(1, -3)

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight()
        return functional.conv2d(x, weight, self.bias, self.stride, weight.shape[-1] // 2)


class Block(nn.Module):
    def __init__(self, stored: dict[str, Tensor], name: str) -> None:
        super().__init__()
        skip = f"{name}.downsample"
        halves = f"{skip}.0.weight" in stored
        self.first = QuantisedConv(stored, f"{name}.conv1", f"{name}.bn1", 1 + halves)
        self.second = QuantisedConv(stored, f"{name}.conv2", f"{name}.bn2", 1)
        self.skip = QuantisedConv(stored, f"{skip}.0", f"{skip}.1", 2) if halves else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.second(functional.relu(self.first(x))) + self.skip(x))


class LooksNet(nn.Module):
    """Chips in 8-bit RGB to a logit for each of `KINDS`."""

    imagenet_weight: Tensor
    imagenet_bias: Tensor

    def __init__(self) -> None:
        super().__init__()
        stored = imagenet_weights()
        blocks = (Block(stored, f"layer{stage}.{n}") for stage in range(1, 5) for n in range(2))
        stem = QuantisedConv(stored, "conv1", "bn1", 2)
        self.trunk = nn.Sequential(stem, nn.ReLU(), nn.MaxPool2d(3, 2, 1), *blocks)
        self.register_buffer("imagenet_weight", stored["fc.weight"].half())
        self.register_buffer("imagenet_bias", stored["fc.bias"])
        self.probe = nn.Linear(512, len(KINDS))
        self.trust = nn.Parameter(torch.full((len(IMAGENET_GROUPS),), 0.5))
        nn.init.zeros_(self.probe.weight)

    def features(self, chips: Tensor) -> Tensor:
        mean, spread = torch.tensor([[123.7, 116.3, 103.5], [58.4, 57.1, 57.4]])
        pooled = self.trunk(((chips.float() - mean) / spread).permute(0, 3, 1, 2)).mean((2, 3))
        shares = (pooled @ self.imagenet_weight.float().T + self.imagenet_bias).softmax(1)
        groups = torch.stack([shares[:, group].sum(1) for group in IMAGENET_GROUPS], 1)
        return torch.cat([(groups + 1e-3).log() - (1.001 - groups).log(), pooled], 1)

    def verdict(self, features: Tensor) -> Tensor:
        groups, pooled = features.split([len(IMAGENET_GROUPS), 512], 1)
        logits: Tensor = self.probe(pooled) + functional.pad(self.trust * groups, (1, 0))
        return logits

    def forward(self, chips: Tensor) -> Tensor:
        return self.verdict(self.features(chips))


def train_looks(
    data_sets: Sequence[DataSet], out: Path, seed: int, on_progress: OnProgress
) -> Path:
    """Leave `out/model.onnx`. The last fifth of each kind in each data set is scored first."""
    rng, network = np.random.default_rng(seed), LooksNet()
    features: list[Tensor] = []
    kinds, held_back = [], []
    for data_set in reported(data_sets, "Looking", on_progress):
        found = list(_chips(data_set, rng))
        for kind in sorted({kind for _, kind in found}):
            chips = np.array([chip for chip, its in found if its == kind])
            chips = chips[np.sort(rng.permutation(len(chips))[:MOST_OF_A_SET])]
            with torch.no_grad():
                features += map(network.features, torch.from_numpy(chips).split(128))
            kinds += [kind] * len(chips)
            held_back += [n >= 0.8 * len(chips) for n in range(len(chips))]
    every, truth, held = torch.cat(features), torch.tensor(kinds), torch.tensor(held_back)
    _fit(network, every[~held], truth[~held])
    guesses = network.verdict(every[held]).argmax(1)
    for kind, name in enumerate(KINDS):
        counts = guesses[truth[held] == kind].bincount(minlength=len(KINDS)).tolist()
        log.info(
            "Validation: held-back %s chips were called %s",
            name,
            dict(zip(KINDS, counts, strict=True)),
        )
    _fit(network, every, truth)
    example = torch.zeros(1, LOOKS_SIDE, LOOKS_SIDE, 3, dtype=torch.uint8)
    graph = as_graph(network, example, input_names=["chips"], optimize=False)
    write_model(graph, out / "model.onnx", "looks", {"classes": KINDS, "pretrained": PRETRAINED})
    return out / "model.onnx"


def _fit(network: LooksNet, features: Tensor, kinds: Tensor) -> None:
    balance = 1 / kinds.bincount(minlength=len(KINDS)).clamp(min=1)
    loop = TrainingLoop([torch.optim.Adam(network.parameters(), 0.02)], steps=500)
    for _ in loop:
        loop.descend(
            loss=functional.cross_entropy(network.verdict(features), kinds, balance),
            decay=DECAY * network.probe.weight.square().sum(),
        )


def _chips(data_set: DataSet, rng: Generator) -> Iterator[tuple[Array, int]]:
    """Of each labelled target that is large enough, and of the ground where nothing is labelled."""
    for image in data_set.stills:
        yield from _chips_of(*image.read(), rng)
    for sequence in data_set.sequences:
        is_quiet = not any(map(len, sequence.labels().values()))
        before: deque[Array] = deque(maxlen=4)
        for frame, truth in sequence.frames():
            before.append(frame.pixels)
            if frame.index % FRAMES_APART == 3:
                boxes = _movers(frame.pixels, before[0], rng) if is_quiet else truth
                yield from _chips_of(frame.pixels, boxes, rng)


def _chips_of(pixels: Array, boxes: Detections, rng: Generator) -> Iterator[tuple[Array, int]]:
    for box in boxes:
        if box.label in KINDS and (chip := _chip(pixels, box.xyxy, rng)) is not None:
            yield chip, KINDS.index(box.label)


def _movers(pixels: Array, before: Array, rng: Generator) -> Detections:
    """Boxes of any size on what has moved, and on strong edges of the scenery."""
    change = cv2.absdiff(pixels, before)[..., 1] ** 2.0
    edges = cv2.Laplacian(pixels[..., 1], cv2.CV_32F) ** 2.0
    chances = (change / (change.sum() + 1e-9) + 0.5 * edges / edges.sum()).ravel().astype(float)
    y, x = np.unravel_index(rng.choice(chances.size, 8, p=chances / chances.sum()), change.shape)
    halves = np.exp(rng.uniform(np.log(SHORTEST_PX), np.log(70), len(x))) / 2
    xyxy = np.column_stack([x - halves, y - halves, x + halves, y + halves])
    return Detections.of(xyxy, np.ones(len(x)), KINDS[GROUND])


def _chip(pixels: Array, xyxy: Array, rng: Generator) -> Array | None:
    """As video would show it: a photograph's sharpness must not give its class away."""
    length = float((xyxy[2:] - xyxy[:2]).max()) * rng.uniform(0.8, 1.1)
    if length < SHORTEST_PX:
        return None
    x, y = (xyxy[:2] + xyxy[2:]) / 2 + rng.normal(0, 0.05 * length, 2)
    side = round(LOOKS_ROOM * min(length, log_uniform(rng, 24, 90)))
    chip = cv2.resize(looks_chip(pixels, x, y, length), (side, side), interpolation=cv2.INTER_AREA)
    chip = through_jpeg(
        np.ascontiguousarray(chip[:, :: rng.choice([-1, 1])]), int(rng.integers(40, 95))
    )
    return cv2.resize(chip, (LOOKS_SIDE, LOOKS_SIDE), interpolation=cv2.INTER_CUBIC)
