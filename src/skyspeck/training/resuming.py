"""Lets a short recipe go on after it was stopped, from a checkpoint beside the model to come."""

from pathlib import Path

import safetensors.torch
import torch
from torch import nn

from skyspeck.outputs.files.new_files import write_whole

STEPS_A_CHECKPOINT = 500


class Checkpoint:
    """The weights and the step. If there is one already, the network is set from it."""

    def __init__(self, network: nn.Module, model: Path) -> None:
        self._network, self._path = network, model.with_suffix(".checkpoint.safetensors")
        self.first_step = 0
        if self._path.exists():
            stored = safetensors.torch.load_file(self._path)
            self.first_step = int(stored.pop("step"))
            network.load_state_dict(stored)

    def keep(self, step: int) -> None:
        """Called after every step, it writes now and then."""
        if step % STEPS_A_CHECKPOINT == 0:
            state = {name: value.contiguous() for name, value in self._network.state_dict().items()}
            write_whole(self._path, safetensors.torch.save(state | {"step": torch.tensor(step)}))

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
