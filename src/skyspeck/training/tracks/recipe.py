"""From labelled video of drones, birds and aircraft to the track classifier."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.datasets.sequences import LabelledSequence
from skyspeck.tracking.identity import CLASSES
from skyspeck.tracking.trace import FEWEST_STEPS, MOST_STEPS, ROW
from skyspeck.training.chip_models import export_chip_model
from skyspeck.training.progress import OnProgress, reported, unwatched
from skyspeck.training.tracks.flights import Flight, read_flights
from skyspeck.training.tracks.network import TrackNet
from skyspeck.training.tracks.simulated import (
    simulated_aircraft,
    simulated_multirotor,
    simulated_speck,
)
from skyspeck.training.tracks.windows import STEPS, Refilmer

WINDOWS = 24_000
EPOCHS = 18
BATCH = 48
LEARNING_RATE = 4e-3
CLASS_SHARES = {"drone": 0.36, "bird": 0.32, "aircraft": 0.32}
SIMULATED_SHARES = {simulated_speck: 0.11, simulated_multirotor: 0.12, simulated_aircraft: 0.09}


def train_tracks(
    data_sets: Sequence[Sequence[LabelledSequence]],
    out: Path,
    *,
    seed: int = 0,
    windows: int = WINDOWS,
    on_progress: OnProgress = unwatched,
) -> Path:
    """Leave `out/model.onnx`."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    groups = [
        [f for s in reported(sequences, "Reading", on_progress) for f in read_flights(s)]
        for sequences in data_sets
    ]
    examples, classes = _examples(groups, windows, rng, on_progress)
    network = _learn(examples, classes, on_progress)
    path = out / "model.onnx"
    export_chip_model(
        network, torch.zeros(2, STEPS, ROW), path, "tracks", {"classes": CLASSES}, free_axes=2
    )
    return path


def _examples(
    groups: list[list[Flight]], count: int, rng: np.random.Generator, on_progress: OnProgress
) -> tuple[Tensor, Tensor]:
    groups = [[flight for flight in group if len(flight.views) > STEPS] for group in groups]
    flights = [flight for group in groups for flight in group]
    if missing := set(CLASSES) - {flight.label for flight in flights}:
        raise InputError(
            f"the data holds no {min(missing)} that is labelled for {STEPS + 1} frames running; "
            "the classifier needs drones, birds and aircraft"
        )
    refilmer, windows, classes = Refilmer(rng), [], []
    drawn = rng.choice(len(flights), count, p=_chances(groups))
    simulators, shares = [*SIMULATED_SHARES, None], list(SIMULATED_SHARES.values())
    for index in reported(drawn.tolist(), "Refilming", on_progress):
        simulate = simulators[rng.choice(len(simulators), p=[*shares, 1 - sum(shares)])]
        flight = simulate(2 * STEPS + 2, rng) if simulate else flights[index]
        if (window := refilmer.window(flight)) is not None:
            windows.append(window.astype(np.float16))
            classes.append(CLASSES.index(flight.label))
    return torch.from_numpy(np.stack(windows)), torch.tensor(classes)


def _chances(groups: list[list[Flight]]) -> Array:
    """A data set counts by the root of its length, and within it each class has its share.

    Otherwise the mix of classes would tell which camera it was, and that would be learnt.
    """
    chances = []
    for group in groups:
        frames: Counter[str] = Counter()
        for flight in group:
            frames[flight.label] += len(flight.views)
        share = {name: frames.total() ** 0.5 * CLASS_SHARES[name] / frames[name] for name in frames}
        chances += [share[flight.label] * len(flight.views) for flight in group]
    normalised: Array = np.divide(chances, sum(chances))
    return normalised


def _learn(windows: Tensor, classes: Tensor, on_progress: OnProgress) -> TrackNet:
    network = TrackNet()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    steps = EPOCHS * len(windows) // BATCH + 10
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps)
    for _ in reported(range(steps), "Training", on_progress):
        chosen = torch.randint(len(windows), (BATCH,))
        length = int(torch.randint(FEWEST_STEPS, MOST_STEPS + 1, ()))
        first = int(torch.randint(STEPS - length + 1, ()))
        logits = network(windows[chosen, first : first + length].float())
        loss = functional.cross_entropy(logits, classes[chosen], label_smoothing=0.05)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return network
