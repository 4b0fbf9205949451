"""One run of training, from labelled data to `model.onnx`."""

import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from skyspeck.core.errors import InputError
from skyspeck.training.visible import ranks, storage
from skyspeck.training.visible.curves import write_curves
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
STEPS_A_ROW = 50

log = logging.getLogger(__name__)


def train(options: Options, on_step: Callable[[float], None] = lambda progress: None) -> Path:
    """Train, and give the path of the model to detect with."""
    return Trainer(options).run(on_step)


class Trainer:
    def __init__(self, options: Options) -> None:
        self.started = time.monotonic()
        self.options, self.recipe = options, RECIPES[options.recipe]
        earlier = _earlier_run(options)
        start = earlier or (storage.load(options.weights) if options.weights else None)
        torch.manual_seed(options.seed)
        # Built before the data is read, so that a wrong setting is refused at once.
        network = start.network() if start else Network(options.architecture, ("drone",))
        if start and options.architecture not in (Architecture(), network.architecture):
            raise InputError(f"{start.path}: has its own architecture; leave those switches out")

        pictures = read_pictures(options.data)
        classes = class_names(pictures)
        if not (classes or start):
            raise InputError(f"{options.data[0]}: holds no boxes, so there is nothing to learn")
        network = network.with_classes(classes) if start else Network(network.architecture, classes)

        self.identity = _identity(options, pictures)
        self.fine_tuning = earlier.settings["fine_tuning"] if earlier else bool(options.weights)
        self.learner = Learner(network, options, self.fine_tuning)
        self.batch = options.batch or self.recipe.batch
        self.hours, self.steps = options.hours, options.steps
        self.step = 0
        self.history: list[dict[str, float]] = []
        self.recent: list[dict[str, float]] = []
        stream = np.random.PCG64(options.seed)
        self.random = np.random.Generator(stream)
        self.sampler = self.recipe.sampler(pictures, self.random)
        if earlier:
            self._restore(earlier)
        if ranks.rank() > 0:
            # Its own batches come from another part of the one stream that is stored.
            stream.state = stream.jumped(ranks.rank()).state
        if self.steps is None and self.recipe.epochs:
            self.steps = -(-self.recipe.epochs * len(pictures) // (self.batch * ranks.count()))
        if self.steps is None and self.hours is None:
            self.hours = self.recipe.hours

    def run(self, on_step: Callable[[float], None]) -> Path:
        out, saved = self.options.out, time.monotonic()
        while (progress := self._progress()) < 1:
            batch = self.sampler.batch(self.batch, progress)
            lesson = self.learner.learn(batch, self.step, progress)
            self.sampler.learn(lesson.heat, lesson.found)
            self.step += 1
            self.recent.append(lesson.losses)
            if self.step % STEPS_A_ROW == 0:
                self._add_row()
            if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                self._save()
                saved = time.monotonic()
            on_step(self._progress())
        if not self.step:
            raise InputError(f"--hours {self.hours:g} was spent on reading the data: allow more")
        self._save()
        if ranks.rank() == 0:
            network = self.learner.average.cpu()
            storage.save_weights(network, out / WEIGHTS, recipe=self.options.recipe)
            export_onnx(network, out / MODEL)
        return out / MODEL

    def _seconds(self) -> float:
        return time.monotonic() - self.started

    def _progress(self) -> float:
        """The same on every rank, whatever its clock says: else one would wait for ever."""
        by_steps = self.step / self.steps if self.steps else 0
        by_time = (self._seconds() + EXPORT_SECONDS) / (self.hours * 3600) if self.hours else 0
        return ranks.largest(max(by_steps, by_time))

    def _add_row(self) -> None:
        losses = {name: round(fmean(s[name] for s in self.recent), 4) for name in self.recent[0]}
        self.history.append({"step": self.step, "minutes": round(self._seconds() / 60, 2)} | losses)
        self.recent = []
        log.info(", ".join(f"{name} {value:g}" for name, value in self.history[-1].items()))

    def _save(self) -> None:
        if ranks.rank() > 0:
            return
        if self.recent:
            self._add_row()
        mined = {name: torch.from_numpy(array) for name, array in self.sampler.state().items()}
        settings = storage.describe(self.learner.network) | self.identity
        settings |= {
            "fine_tuning": self.fine_tuning,
            "hours": self.hours,
            "steps": self.steps,
            "step": self.step,
            "seconds": self._seconds(),
            "history": self.history,
            "random": self.random.bit_generator.state,
        }
        out = self.options.out
        storage.save(out / CHECKPOINT, self.learner.state() | {"sampler": mined}, settings)
        write_curves(self.history, *(out / name for name in CURVES))

    def _restore(self, earlier: storage.Stored) -> None:
        settings = earlier.settings
        for name, value in self.identity.items():
            if settings[name] != value:
                raise InputError(
                    f"{earlier.path}: was made with {name} {settings[name]}, not {value}; "
                    "resume with the same data and settings, or start anew from it with --weights"
                )
        self.learner.restore(earlier.parts)
        self.sampler.restore({k: v.numpy() for k, v in earlier.parts.get("sampler", {}).items()})
        self.random.bit_generator.state = settings["random"]
        self.step, self.history = settings["step"], settings["history"]
        self.started -= settings["seconds"]
        if self.hours is None and self.steps is None:
            self.hours, self.steps = settings["hours"], settings["steps"]
        log.info("Going on from step %d", self.step)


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
