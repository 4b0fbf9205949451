"""Weights and checkpoints: safetensors files that say what they hold."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import safetensors
import safetensors.torch
from torch import Tensor

from skyspeck.core.errors import InputError
from skyspeck.outputs.files.new_files import write_whole
from skyspeck.runtime.models import METADATA_KEY, named_file
from skyspeck.training.visible.network import Network
from skyspeck.training.visible.options import Architecture

FORMAT_VERSION = 1
KIND = "visible"
AVERAGE = "average"
"""The part of a file that holds the weights to detect with."""


class Stored(NamedTuple):
    path: Path
    parts: dict[str, dict[str, Tensor]]
    settings: dict[str, Any]

    def network(self) -> Network:
        try:
            architecture = Architecture(**self.settings["architecture"])
            network = Network(architecture, tuple(self.settings["classes"]))
            network.load_state_dict(self.parts[AVERAGE])
        except (
            InputError,
            KeyError,
            TypeError,
            ValueError,
            ArithmeticError,
            RuntimeError,
        ) as error:
            raise InputError(f"{self.path}: its weights do not fit its own settings") from error
        return network.eval()


def describe(network: Network) -> dict[str, Any]:
    return {"architecture": asdict(network.architecture), "classes": list(network.classes)}


def save_weights(network: Network, path: Path, **settings: Any) -> None:
    """Saves the weights in FP16, which is plenty to fine-tune from."""
    state = network.state_dict()
    halved = {name: t.half() if t.is_floating_point() else t for name, t in state.items()}
    save(path, {AVERAGE: halved}, describe(network) | settings)


def save(path: Path, parts: dict[str, dict[str, Tensor]], settings: dict[str, Any]) -> None:
    tensors = {
        f"{part}/{name}": tensor.detach().cpu().contiguous()
        for part, named in parts.items()
        for name, tensor in named.items()
    }
    described = json.dumps({"format": FORMAT_VERSION, "kind": KIND, **settings})
    write_whole(path, safetensors.torch.save(tensors, {METADATA_KEY: described}))


def named(weights: str) -> Path:
    return named_file(weights, "visible.safetensors")


def load(path: Path) -> Stored:
    """Given a `model.onnx`, read the `model.safetensors` that training left beside it."""
    if path.suffix.lower() == ".onnx":
        if not path.with_suffix(".safetensors").is_file():
            raise InputError(f"{path}: ONNX will not do here; give the run's model.safetensors")
        path = path.with_suffix(".safetensors")
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    parts: dict[str, dict[str, Tensor]] = {}
    try:
        with safetensors.safe_open(path, "pt") as file:
            settings = json.loads((file.metadata() or {}).get(METADATA_KEY, "{}"))
            for key in file.keys():  # noqa: SIM118 (it is no dict)
                part, _, name = key.partition("/")
                parts.setdefault(part, {})[name] = file.get_tensor(key)
    except (safetensors.SafetensorError, OSError, ValueError) as error:
        raise InputError(f"{path}: not a safetensors file; pickles are never loaded") from error
    described = isinstance(settings, dict) and isinstance(settings.get("format"), int)
    if not described or settings.pop("kind", None) != KIND:
        raise InputError(f"{path}: not weights that `skyspeck train visible` made")
    if (version := settings.pop("format")) > FORMAT_VERSION:
        raise InputError(f"{path}: weights format {version} needs a newer release of Skyspeck")
    return Stored(path, parts, settings)
