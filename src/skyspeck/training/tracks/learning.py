"""Adapts the track classifier to one site's marked alerts, and tells whether that did any harm.

The detectors are left as they are, so whatever was found before is still found.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from skyspeck.classification import AlertRule
from skyspeck.classification.belief import Calibration
from skyspeck.core.errors import InputError
from skyspeck.core.settings import Sensor
from skyspeck.runtime.models import SHIPPED, load_model
from skyspeck.training.chip_models import load_chip_weights
from skyspeck.training.loop import TrainingLoop
from skyspeck.training.progress import OnProgress, reported, unwatched
from skyspeck.training.tracks.fitting import Sampler, flight_loss, ground_loss, outputs_of
from skyspeck.training.tracks.network import TrackNet
from skyspeck.training.tracks.recording import DRONE, GROUND, KIND_OF, UNSURE, RecordedTrack, record
from skyspeck.training.tracks.replay import SHORTEST_SECONDS, verdicts_of
from skyspeck.training.tracks.takes import Labelled, Take

FEWEST_MARKS, MOST_OF_A_KIND = 3, 30
HELD_BACK_EVERY = 3
TAKES, FRAMES = 24, 150
"""With synthetic drones, shared among the clips on each side."""
STEPS, LEARNING_RATE = 200, 1e-3
ANCHORS = 0.3, 3.0, 30.0
"""How hard the weights are pulled back to the shipped ones. The first that does no harm is used."""
MOST_SYNTHETIC_LOST = 0.02


class MarkedClip(NamedTuple):
    mark: str
    """One of `KIND_OF`."""
    sensor: Sensor
    footage: Callable[[], Iterable[Labelled]]
    """Its frames, with the marked track's box where there is one."""


class Score(NamedTuple):
    """On the clips that were held back."""

    false_alerts: int
    others: int
    missed: int
    drones: int
    synthetic_missed: int
    synthetic: int

    def harms(self, before: "Score") -> bool:
        allowed = before.synthetic_missed + MOST_SYNTHETIC_LOST * self.synthetic
        is_worse = self.false_alerts > before.false_alerts or self.missed > before.missed
        return is_worse or self.synthetic_missed > allowed

    def improves(self, before: "Score") -> bool:
        errors, before_errors = (one.false_alerts + one.missed for one in (self, before))
        return errors < before_errors and not self.harms(before)


class Outcome(NamedTuple):
    before: Score
    after: Score
    network: TrackNet
    calibration: Calibration


def learn(
    clips: Sequence[MarkedClip], current: Path | None, on_progress: OnProgress = unwatched
) -> Outcome:
    """`clips` come oldest first. It starts from the shipped model, and competes with `current`."""
    taught, held_back = _split(clips)
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    lessons = [one for tracks in _tracked(taught, rng, on_progress) for one in tracks]
    trial = list(_tracked(held_back, rng, on_progress))
    marked = list(zip(held_back, trial, strict=False))
    synthetic = [one for tracks in trial[len(held_back) :] for one in tracks if one.is_synthetic]
    if not (synthetic and any(one.is_synthetic for one in lessons)):
        raise InputError(
            "no simulated drone could be tracked in the marked clips; mark longer ones"
        )
    shipped, calibration = _opened(SHIPPED / "tracks.onnx")
    before = _score(*(_opened(current) if current else (shipped, calibration)), marked, synthetic)
    for anchor in ANCHORS:
        network = _adapted(shipped, lessons, anchor, rng, on_progress)
        after = _score(network, calibration, marked, synthetic)
        if not after.harms(before):
            break
    return Outcome(before, after, network, calibration)


def _split(clips: Sequence[MarkedClip]) -> tuple[list[MarkedClip], list[MarkedClip]]:
    """The newest third of each kind is held back, since neighbours in time are near copies."""
    by_mark: dict[str, list[MarkedClip]] = defaultdict(list)
    for clip in clips:
        by_mark[clip.mark].append(clip)
    if max(map(len, by_mark.values()), default=0) < FEWEST_MARKS:
        raise InputError(
            f"learning needs {FEWEST_MARKS} alerts with clips that have the same mark, so that one "
            f"can be held back, but there are {len(clips)} in all; mark more in the console"
        )
    taught, held_back = [], []
    for alike in (group[-MOST_OF_A_KIND:] for group in by_mark.values()):
        # A lone drone is worth more as a check than as a lesson.
        count = max(len(alike) // HELD_BACK_EVERY, alike[0].mark == "drone")
        taught += alike[: len(alike) - count]
        held_back += alike[len(alike) - count :]
    return taught, held_back


def _tracked(
    clips: list[MarkedClip], rng: np.random.Generator, on_progress: OnProgress
) -> Iterator[list[RecordedTrack]]:
    """Of each clip as it is, and then of other takes. Only marked and synthetic tracks are kept."""
    takes = [(clip, Take(sensor=clip.sensor, frames=10 * FRAMES)) for clip in clips]
    for _, clip in product(range(max(TAKES // len(clips), 1)), clips[-TAKES:]):
        drawn = Take.drawn(rng, clip.sensor, FRAMES, FRAMES)
        takes.append((clip, replace(drawn, scale_xy=(1, 1), crf=0, every=1, synthetic=3)))
    for clip, take in reported(takes, "Tracking", on_progress):
        yield record(take.film(clip.footage()), clip.sensor, unlabelled=UNSURE)


def _adapted(
    shipped: TrackNet,
    tracks: list[RecordedTrack],
    anchor: float,
    rng: np.random.Generator,
    on_progress: OnProgress,
) -> TrackNet:
    """A part learns only if the site has shown it something that is no drone.

    Any new doubt that a drone flies costs extra, so the site's clutter is learnt and not its scene.
    """
    network, sampler = deepcopy(shipped), Sampler(tracks, rng)  # Its batch norms stay as they are.
    kinds = {track.kind for track in tracks} - {DRONE, UNSURE}
    losses = [ground_loss] * (GROUND in kinds) + [flight_loss] * (kinds != {GROUND})
    pairs = list(zip(network.parameters(), shipped.parameters(), strict=True))
    optimiser = torch.optim.Adam(network.parameters(), LEARNING_RATE)
    loop = TrainingLoop([optimiser], steps=STEPS, on_progress=on_progress)
    for _ in loop:
        drift = torch.stack([(new - old.detach()).square().sum() for new, old in pairs]).sum()
        parts = {loss.__name__: loss(network, sampler) for loss in losses}
        views, measures, flies = sampler.surroundings()
        doubt = shipped.ground(views, measures).detach() - network.ground(views, measures)
        loop.descend(anchor=anchor * drift, doubt=(doubt.relu() * flies).mean(), **parts)
    return network


def _score(
    network: TrackNet,
    calibration: Calibration,
    marked: list[tuple[MarkedClip, list[RecordedTrack]]],
    synthetic: list[RecordedTrack],
) -> Score:
    def alerts(track: RecordedTrack) -> bool:
        verdicts = verdicts_of((track, outputs_of(network, track)), calibration, AlertRule())
        return any(verdict.label == "drone" for verdict in verdicts)

    counts = Counter(
        (clip.mark == "drone", any(alerts(x) for x in tracks if KIND_OF[clip.mark] in x.truths))
        for clip, tracks in marked
    )
    flown = [alerts(track) for track in synthetic if track.ages[-1] >= SHORTEST_SECONDS]
    others, drones = (counts[kind, True] + counts[kind, False] for kind in (False, True))
    return Score(
        counts[False, True], others, counts[True, False], drones, flown.count(False), len(flown)
    )


def _opened(path: Path) -> tuple[TrackNet, Calibration]:
    network = TrackNet().eval()
    load_chip_weights(network, path, "tracks")
    return network, Calibration(**load_model("tracks", path).settings["calibration"])
