"""The one training loop: a limit in steps or seconds, a schedule, the descent and its log."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import TypeAlias

import torch
from torch import Tensor, nn

from skyspeck.core.errors import InputError
from skyspeck.training.progress import OnProgress, unwatched

Schedule: TypeAlias = Callable[[int, float], dict[str, float]]
"""From the step and the share done to an optimiser's settings. `lr` is a share of its own rate."""

log = logging.getLogger(__name__)


def trapezoid(step: int, done: float) -> dict[str, float]:
    """A short warm-up, a plateau, and from three eighths of the run on a straight fall."""
    return {"lr": min(1, 0.2 + 20 * done, 1.6 * (1 - done) + 0.01)}


@dataclass
class TrainingLoop:
    """Runs for `steps` or for `seconds`, whichever ends first.

        loop = TrainingLoop([optimiser], steps=1000)
        for done in loop:
            loop.descend(loss=criterion(network(inputs), targets))

    If the clock runs ahead of the steps it sets the share done, which shortens the whole schedule
    in proportion. Without `seconds` the clock changes nothing, so a seed fixes the result.
    """

    optimisers: Sequence[torch.optim.Optimizer]
    schedule: Schedule = trapezoid
    steps: int | None = None
    seconds: float | None = None
    on_progress: OnProgress = unwatched
    steps_a_row: int = 1000
    """So many steps' losses are averaged into a row of `history`, which is logged."""
    largest_gradient: float | None = None
    scaler: torch.GradScaler = field(default_factory=lambda: torch.GradScaler("cpu", enabled=False))
    agree: Callable[[float], float] = float
    """Makes the share done the same in every process of a run: else one would wait for ever."""
    step: int = 0
    started: float = field(default_factory=lambda: time.monotonic())
    history: list[dict[str, float]] = field(default_factory=list)
    _recent: list[dict[str, float]] = field(default_factory=list)

    def __iter__(self) -> Iterator[float]:
        """The share done, from 0 to 1, before each step."""
        done = self._share_done()
        while done < 1:
            settings = self.schedule(self.step, done)
            for optimiser in self.optimisers:
                for group in optimiser.param_groups:
                    group.update(settings, lr=optimiser.defaults["lr"] * settings["lr"])
            yield done
            done = self._share_done()
            self.on_progress("Training", min(done, 1))

    def descend(self, **parts: Tensor) -> None:
        """One step down the sum of the losses, which are logged under their names."""
        losses = {name: part.item() for name, part in parts.items()}
        total = torch.stack(list(parts.values())).sum()
        if not total.isfinite():
            told = ", ".join(f"{name} {value:.3g}" for name, value in losses.items())
            raise InputError(
                f"training stopped at step {self.step}: the loss is not finite ({told})"
            )
        for optimiser in self.optimisers:
            optimiser.zero_grad()
        self.scaler.scale(total).backward()
        if self.largest_gradient:
            for optimiser in self.optimisers:
                self.scaler.unscale_(optimiser)
            groups = [group for optimiser in self.optimisers for group in optimiser.param_groups]
            parameters = [parameter for group in groups for parameter in group["params"]]
            nn.utils.clip_grad_norm_(parameters, self.largest_gradient)
        for optimiser in self.optimisers:
            self.scaler.step(optimiser)
        self.scaler.update()
        self.step += 1
        self._recent.append(losses)
        if self.step % self.steps_a_row == 0:
            self.close_row()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def close_row(self) -> None:
        """Adds the losses since the last row of `history`, if there are any, as a new one."""
        if recent := self._recent:
            losses = {name: round(fmean(step[name] for step in recent), 4) for name in recent[0]}
            row = {"step": self.step, "minutes": round(self.elapsed / 60, 2)} | losses
            self.history.append(row)
            self._recent = []
            log.info(", ".join(f"{name} {value:g}" for name, value in row.items()))

    def _share_done(self) -> float:
        by_steps = self.step / self.steps if self.steps else 0
        by_time = 0 if self.seconds is None else self.elapsed / max(self.seconds, 1e-9)
        return self.agree(max(by_steps, by_time))
