"""Lets a short recipe go on after it was stopped, from a checkpoint beside the model to come."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import safetensors.torch
import torch
from torch import nn

from skyspeck.outputs.files.new_files import write_whole
from skyspeck.training.loop import TrainingLoop
from skyspeck.training.progress import OnProgress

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

    def remaining(
        self,
        optimisers: Sequence[torch.optim.Optimizer],
        steps: int,
        hours: float | None,
        on_progress: OnProgress,
    ) -> Iterator[TrainingLoop]:
        """The loop, once for each step that is left. The checkpoint is written now and then."""
        seconds, step = hours and 3600 * hours, self.first_step
        loop = TrainingLoop(
            optimisers, steps=steps, seconds=seconds, step=step, on_progress=on_progress
        )
        for _ in loop:
            yield loop
            if loop.step % STEPS_A_CHECKPOINT == 0:
                state = {name: x.contiguous() for name, x in self._network.state_dict().items()}
                state["step"] = torch.tensor(loop.step)
                write_whole(self._path, safetensors.torch.save(state))

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
