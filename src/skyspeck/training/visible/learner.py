"""The network with everything that changes as it learns."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.training.loop import TrainingLoop
from skyspeck.training.visible import ranks
from skyspeck.training.visible.loss import DetectionLoss
from skyspeck.training.visible.network import Network
from skyspeck.training.visible.options import Options
from skyspeck.training.visible.pictures import Batch
from skyspeck.training.visible.recipes import RECIPES
from skyspeck.training.visible.storage import AVERAGE

AVERAGE_STEPS = 500
LARGEST_GRADIENT = 10.0
FINE_TUNING_RATE = 0.3
STEPS_A_ROW = 50


class StepResult(NamedTuple):
    """How one step went."""

    heat: Array
    """Images × rows × columns: the highest score at each place."""
    found: Array


class Learner:
    def __init__(self, network: Network, options: Options, fine_tuning: bool) -> None:
        self.recipe = RECIPES[options.recipe]
        self.device = _device(options.device)
        ranks.join(self.device)
        self.network = network.to(self.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.forward = ranks.shared(self.network)
        self.average = copy.deepcopy(network).eval()
        self.loss = DetectionLoss(options.box_loss, self.recipe.class_gain).to(self.device)
        self.precision = _precision(self.device)
        self.loop = TrainingLoop(
            self.recipe.optimisers(network),
            self.recipe.schedule,
            steps_a_row=STEPS_A_ROW,
            largest_gradient=LARGEST_GRADIENT,
            scaler=torch.GradScaler(self.device.type, enabled=self.precision == torch.float16),
            agree=ranks.largest,
        )
        for optimiser in self.loop.optimisers if fine_tuning else ():
            optimiser.defaults["lr"] *= FINE_TUNING_RATE

    def learn(self, batch: Batch) -> StepResult:
        images, targets = batch.tensors(self.network.classes, self.device)
        near = targets if self.recipe.boxes_near_targets and len(targets.image) else None
        with torch.autocast(self.device.type, self.precision, self.precision != torch.float32):
            predictions = self.forward(images, near)
        parts, found = self.loss(predictions, targets)
        try:
            self.loop.descend(**parts)
        except InputError as error:
            raise InputError(
                f"{error}: {self._cause()}. The last checkpoint is untouched"
            ) from None
        self._update_average()
        strides = [level.stride for level in self.network.head.levels]
        heat = _heat(predictions.class_logits.detach(), images.shape[-1], strides)
        return StepResult(heat.cpu().numpy(), found.cpu().numpy())

    def state(self) -> dict[str, dict[str, Tensor]]:
        parts = {name: module.state_dict() for name, module in self._modules().items()}
        for number, optimiser in enumerate(self.loop.optimisers):
            parts[f"optimiser{number}"] = {
                f"{parameter}.{name}": tensor
                for parameter, named in optimiser.state_dict()["state"].items()
                for name, tensor in named.items()
            }
        return parts

    def restore(self, parts: dict[str, dict[str, Tensor]]) -> None:
        for name, module in self._modules().items():
            module.load_state_dict(parts[name])
        for number, optimiser in enumerate(self.loop.optimisers):
            state: dict[int, dict[str, Tensor]] = {}
            for key, tensor in parts.get(f"optimiser{number}", {}).items():
                parameter, name = key.split(".")
                # Files hold the plain layout; a fused optimiser needs its parameter's own.
                layout = torch.channels_last if tensor.ndim == 4 else torch.contiguous_format
                state.setdefault(int(parameter), {})[name] = tensor.clone(memory_format=layout)
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})

    def _modules(self) -> dict[str, nn.Module]:
        return {"network": self.network, AVERAGE: self.average, "loss": self.loss}

    @torch.no_grad()
    def _update_average(self) -> None:
        share = max(9 / (self.loop.step + 8), 1 / AVERAGE_STEPS)
        mean, now = [[*net.parameters(), *net.buffers()] for net in (self.average, self.network)]
        for averaged, current in zip(mean, now, strict=True):
            if averaged.is_floating_point():
                averaged.lerp_(current, share)

    def _cause(self) -> str:
        broken = [name for name, p in self.network.named_parameters() if not p.isfinite().all()]
        return f"nor is {broken[0]}" if broken else f"an activation overflowed {self.precision}"


def _device(name: str | None) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: PyTorch sees no CUDA device")
    return torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))


def _precision(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def _heat(class_logits: Tensor, side: int, strides: Sequence[int]) -> Tensor:
    sides = [side // stride for stride in strides]
    levels = class_logits.amax(-1).split([cells**2 for cells in sides], 1)
    maps = [level.view(-1, 1, cells, cells) for level, cells in zip(levels, sides, strict=True)]
    return torch.cat([functional.interpolate(m, sides[0]) for m in maps], 1).amax(1).sigmoid()
