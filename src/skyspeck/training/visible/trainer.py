"""One run of training, from labelled data to `model.onnx`."""

import csv
import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from pydantic import BaseModel, ValidationError

from skyspeck.core.errors import InputError
from skyspeck.training.progress import OnProgress, unwatched
from skyspeck.training.validation import open_for_training, report_scores
from skyspeck.training.visible import ranks, storage
from skyspeck.training.visible.export import export_onnx
from skyspeck.training.visible.learner import Learner
from skyspeck.training.visible.network import Network
from skyspeck.training.visible.options import Architecture, Options
from skyspeck.training.visible.pictures import Picture, class_names, read_pictures
from skyspeck.training.visible.recipes import RECIPES

CHECKPOINT, WEIGHTS, MODEL = "checkpoint.safetensors", "model.safetensors", "model.onnx"
CURVES = "curves.csv", "curves.png"
CHECKPOINT_SECONDS = 120
EXPORT_SECONDS = 15

log = logging.getLogger(__name__)


class RunState(BaseModel, extra="forbid"):
    """What a checkpoint holds besides tensors."""

    architecture: dict[str, Any]
    classes: list[str]
    recipe: str
    box_loss: str
    pictures: int
    boxes: int
    fine_tuning: bool
    validates: bool = False
    hours: float | None
    steps: int | None
    step: int
    seconds: float
    history: list[dict[str, int | float]]
    random: dict[str, Any]


def train(options: Options, on_progress: OnProgress = unwatched) -> Path:
    """Train, and give the path of the model to detect with."""
    return Trainer(options).run(on_progress)


class Trainer:
    def __init__(self, options: Options) -> None:
        started = time.monotonic()
        self.options, recipe = options, RECIPES[options.recipe]
        earlier = _earlier_run(options)
        state = _state_of(earlier) if earlier else None
        start = earlier or (storage.load(options.weights) if options.weights else None)
        torch.manual_seed(options.seed)
        # Built before the data is read, so that a wrong setting is refused at once.
        network = start.network() if start else Network(options.architecture, ("drone",))
        if start and options.architecture not in (Architecture(), network.architecture):
            raise InputError(f"{start.path}: has its own architecture; leave those switches out")

        self.validates = state.validates if state else options.validate
        self.data = [open_for_training(root, validate=self.validates) for root in options.data]
        pictures = read_pictures([one.train for one in self.data])
        classes = class_names(pictures)
        if not (classes or start):
            raise InputError(f"{options.data[0]}: holds no boxes, so there is nothing to learn")
        network = network.with_classes(classes) if start else Network(network.architecture, classes)

        self.identity = _identity(options, pictures)
        self.fine_tuning = state.fine_tuning if state else bool(options.weights)
        self.learner = Learner(network, options, self.fine_tuning)
        self.batch = options.batch or recipe.batch
        self.loop = loop = self.learner.loop
        self.hours, loop.steps, loop.started = options.hours, options.steps, started
        stream = np.random.PCG64(options.seed)
        self.random = np.random.Generator(stream)
        self.sampler = recipe.sampler(pictures, self.random)
        if earlier and state:
            self._restore(earlier, state)
        if ranks.rank() > 0:
            # Its own batches come from another part of the one stream that is stored.
            stream.state = stream.jumped(ranks.rank()).state
        if loop.steps is None and recipe.epochs:
            loop.steps = -(-recipe.epochs * len(pictures) // (self.batch * ranks.count()))
        if loop.steps is None and self.hours is None:
            self.hours = recipe.hours
        loop.seconds = self.hours and self.hours * 3600 - EXPORT_SECONDS

    def run(self, on_progress: OnProgress) -> Path:
        out, saved = self.options.out, self.loop.elapsed
        self.loop.on_progress = on_progress
        for done in self.loop:
            self.sampler.learn(*self.learner.learn(self.sampler.batch(self.batch, done)))
            if self.loop.elapsed - saved >= CHECKPOINT_SECONDS:
                self._save()
                saved = self.loop.elapsed
        if not self.loop.step:
            raise InputError(f"--hours {self.hours:g} was spent on reading the data: allow more")
        self._save()
        if ranks.rank() == 0:
            network = self.learner.average.cpu()
            storage.save_weights(network, out / WEIGHTS, recipe=self.options.recipe)
            export_onnx(network, out / MODEL)
            report_scores(self.data, out / MODEL, "visible", self.options.recipe)
        return out / MODEL

    def _save(self) -> None:
        if ranks.rank() > 0:
            return
        loop, out = self.loop, self.options.out
        loop.close_row()
        state = RunState(
            **storage.describe(self.learner.network),
            **self.identity,
            fine_tuning=self.fine_tuning,
            validates=self.validates,
            hours=self.hours,
            steps=loop.steps,
            step=loop.step,
            seconds=loop.elapsed,
            history=loop.history,
            random=dict(self.random.bit_generator.state),
        )
        mined = {name: torch.from_numpy(array) for name, array in self.sampler.state().items()}
        storage.save(out / CHECKPOINT, self.learner.state() | {"sampler": mined}, dict(state))
        write_curves(loop.history, *(out / name for name in CURVES))

    def _restore(self, earlier: storage.Stored, state: RunState) -> None:
        for name, value in self.identity.items():
            if getattr(state, name) != value:
                raise InputError(
                    f"{earlier.path}: was made with {name} {getattr(state, name)}, not {value}; "
                    "resume with the same data and settings, or start anew from it with --weights"
                )
        self.learner.restore(earlier.parts)
        self.sampler.restore({k: v.numpy() for k, v in earlier.parts.get("sampler", {}).items()})
        self.random.bit_generator.state = state.random
        self.loop.step, self.loop.history = state.step, state.history
        self.loop.started -= state.seconds
        if self.hours is None and self.loop.steps is None:
            self.hours, self.loop.steps = state.hours, state.steps
        log.info("Going on from step %d", state.step)


def _state_of(checkpoint: storage.Stored) -> RunState:
    try:
        return RunState.model_validate(checkpoint.settings)
    except ValidationError as error:
        part = error.errors()[0]["loc"][0]
        raise InputError(f"{checkpoint.path}: no whole checkpoint; see its {part}") from None


def _earlier_run(options: Options) -> storage.Stored | None:
    out = options.out
    if options.resume:
        if not (out / CHECKPOINT).is_file():
            raise InputError(f"{out}: holds no {CHECKPOINT} to resume from")
        return storage.load(out / CHECKPOINT)
    for name in (CHECKPOINT, WEIGHTS, MODEL, *CURVES):
        if (out / name).exists():
            raise InputError(f"{out / name}: already exists; choose another --out, or --resume")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}") from error
    return None


def _identity(options: Options, pictures: Sequence[Picture]) -> dict[str, Any]:
    """What must not change between the parts of one run."""
    return {
        "recipe": options.recipe,
        "box_loss": options.box_loss,
        "pictures": len(pictures),
        "boxes": sum(len(picture.boxes) for picture in pictures),
    }


def write_curves(history: Sequence[dict[str, float]], table: Path, plot: Path) -> None:
    """Each row has `step` and `minutes`; every other column gets a panel."""
    with table.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(history[0]))
        writer.writeheader()
        writer.writerows(history)
    names = [name for name in history[0] if name not in ("step", "minutes")]
    figure = Figure(figsize=(3.2 * len(names), 3), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names)), names, strict=True):
        axes.plot([row["step"] for row in history], [row[name] for row in history], ".-")
        axes.set(title=name, xlabel="step", yscale="log")
    figure.savefig(plot)
