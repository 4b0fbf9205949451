"""Where the evidence for a box lies: Selvaraju et al., "Grad-CAM", 2017.

Departure: each cell is weighted by its own gradient, not by the mean over the picture. That mean
suits a classifier; for one small box it lights up the sky, a roof or nothing.
"""

from typing import NamedTuple

import cv2
import torch
from torch import Tensor, nn

from skyspeck.core.frames import Array
from skyspeck.training.visible.network import Network
from skyspeck.visible.network import STRIDE


class ActivationMaps(NamedTuple):
    xyxy: Array
    score: float
    label: str
    fine: Array
    """The map at the backbone's stage of stride 8. Both maps have the picture's size."""
    deep: Array
    """The map at the backbone's last layer, of stride 32, as in the paper's figure 11."""


def grad_cam(network: Network, picture: Array) -> ActivationMaps:
    """Explains the best box of an RGB picture: the best drone, if the network has that class."""
    height, width = picture.shape[:2]
    padded = cv2.copyMakeBorder(
        picture, 0, -height % STRIDE, 0, -width % STRIDE, cv2.BORDER_REPLICATE
    )
    layers: list[Tensor] = []

    def keep(module: nn.Module, inputs: object, output: Tensor) -> None:
        layers.append(output.requires_grad_())

    # With the weights frozen, the large early layers are not kept for the backward pass.
    network.eval().requires_grad_(False)
    with network.p3.register_forward_hook(keep), network.p5.register_forward_hook(keep):
        features = network.features(torch.from_numpy(padded).permute(2, 0, 1)[None].float())
    names = ["drone"] if "drone" in network.classes else list(network.classes)
    wanted = [network.classes.index(name) for name in names]
    levels = zip(network.head.levels, features, strict=True)
    answers = [(level, x, level.class_logits(x)[0, wanted]) for level, x in levels]
    level, x, logits = max(answers, key=lambda answer: answer[2].max().item())
    category, row, column = torch.unravel_index(logits.argmax(), logits.shape)
    best = logits[category, row, column]

    def weighted(layer: Tensor, gradient: Tensor) -> Array:
        heat = (layer.detach() * gradient).relu().sum(1)[0].numpy()
        return cv2.resize(heat, padded.shape[1::-1])[:height, :width]

    fine, deep = map(weighted, layers, torch.autograd.grad(best, layers))
    box = level.boxes_in_squares(x, torch.tensor([0]), torch.stack([column, row])[None], 1)
    xyxy = box.xyxy()[0].detach().numpy()
    return ActivationMaps(xyxy, best.sigmoid().item(), names[category], fine, deep)
