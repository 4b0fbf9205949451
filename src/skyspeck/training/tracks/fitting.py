"""Fits the track network to recorded tracks, and calibrates it on others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from skyspeck.classification.evidence import CLASSES
from skyspeck.classification.history import MOST_STEPS, PATH_MEASURES
from skyspeck.classification.scene import USUAL_TRAFFIC, WIDE_VIEW
from skyspeck.classification.silhouette import SIDE
from skyspeck.classification.track_network import CUES, FEWEST_STEPS, Weights
from skyspeck.core.frames import Array
from skyspeck.training.loop import TrainingLoop
from skyspeck.training.progress import OnProgress, unwatched
from skyspeck.training.tracks.network import SIZES, TrackNet
from skyspeck.training.tracks.recording import DRONE, GROUND, UNSURE, VIEW_LEVELS, RecordedTrack

STEPS, BATCH, LEARNING_RATE = 5000, 48, 4e-3
LENGTH_BOUNDS = 9, 14, 24
"""Each class gets the same share of each range of lengths, so that size alone says nothing."""
CLUTTERED = 0.25
"""The spread of a wide view from which it shows more than sky."""
EARLY = 12
"""Calibration uses only so many of a track's first moments, where alerts are decided."""


class Outputs(NamedTuple):
    """The network's outputs at each moment of one track."""

    cues: Array
    flying: Array


class MomentSampler:
    """Draws moments of tracks, so that each kind of example gets its share."""

    def __init__(self, tracks: Sequence[RecordedTrack], rng: Generator) -> None:
        self._tracks, self._rng = [one for one in tracks if one.kind != UNSURE], rng
        table = np.concatenate([_described(n, one) for n, one in enumerate(self._tracks)])
        self._places, (kind, steps, size, is_synthetic, is_cluttered) = table[:, :2], table.T[2:]
        self._kinds, is_flying = kind, kind != GROUND
        # A long track is no more instructive than a few short ones.
        worth = np.bincount(table[:, 0])[table[:, 0]] ** -0.5
        is_judged = is_flying & (steps >= FEWEST_STEPS)
        self._flight = _shared(worth * is_judged, size, kind, is_synthetic * (kind == DRONE))
        self._ground = _shared(
            worth * np.where(is_flying & (is_cluttered == 0), 0.15, 1), is_flying
        )

    def flights(self) -> tuple[Tensor, Tensor, Tensor]:
        """Windows of one length, with their measures and classes."""
        rng, chosen = self._rng, self._drawn(self._flight, 3 * BATCH)
        moments = [(self._tracks[n], m) for n, m in self._places[chosen]]
        length = min(int(rng.integers(FEWEST_STEPS, MOST_STEPS + 12)), MOST_STEPS)
        length = min(length, max(track.steps[m] for track, m in moments))
        kept = [n for n, (track, m) in enumerate(moments) if track.steps[m] >= length][:BATCH]
        moments = [moments[n] for n in kept]
        chips = np.array([t.rows[t.steps[m] - length : t.steps[m]] for t, m in moments], np.float32)
        measures = np.array([track.measures[m] for track, m in moments])
        kinds = torch.tensor(self._kinds[chosen[kept]])
        return _varied(torch.from_numpy(chips)), torch.from_numpy(measures), kinds

    def surroundings(self) -> tuple[Tensor, Tensor, Tensor]:
        """Views, measures, and 1 where the track flies."""
        chosen = self._drawn(self._ground, BATCH)
        moments = [(self._tracks[n], m) for n, m in self._places[chosen]]
        views = torch.from_numpy(np.array([track.views[m] for track, m in moments])) / VIEW_LEVELS
        views[::2] = views[::2].flip(3)
        views *= torch.exp(0.15 * torch.randn(BATCH, 1, 1, 1))
        views[::5, USUAL_TRAFFIC] = 0  # As on a camera that has just started, or that moves.
        measures = torch.from_numpy(np.array([track.measures[m] for track, m in moments]))
        measures += 0.1 * torch.randn_like(measures)
        return views, measures, torch.tensor(self._kinds[chosen] != GROUND).float()

    def _drawn(self, cumulative: Array, count: int) -> Array:
        drawn: Array = cumulative.searchsorted(self._rng.random(count) * cumulative[-1])
        return drawn


def fit(
    tracks: Sequence[RecordedTrack],
    seed: int,
    steps: int = STEPS,
    on_progress: OnProgress = unwatched,
) -> TrackNet:
    torch.manual_seed(seed)
    network, sampler = TrackNet(), MomentSampler(tracks, np.random.default_rng(seed))
    optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=0.1, fused=True)
    loop = TrainingLoop([optimiser], steps=steps, on_progress=on_progress)
    for _ in loop:
        loop.descend(flight=flight_loss(network, sampler), ground=ground_loss(network, sampler))
    return network.eval()


def flight_loss(network: TrackNet, sampler: MomentSampler) -> Tensor:
    """Each cue must stand on its own, or it could not be named as a reason."""
    chips, measures, kinds = sampler.flights()
    cues = network.flight(chips, measures)
    each = functional.cross_entropy(cues.transpose(1, 2), kinds[:, None].expand(-1, len(CUES)))
    return 2 * each + functional.cross_entropy(0.7 * cues.sum(1), kinds, label_smoothing=0.03)


def ground_loss(network: TrackNet, sampler: MomentSampler) -> Tensor:
    views, measures, flies = sampler.surroundings()
    flying = network.ground(views, measures)
    return functional.binary_cross_entropy_with_logits(flying, 0.98 * flies + 0.01)


@torch.no_grad()
def outputs_of(network: TrackNet, track: RecordedTrack) -> Outputs:
    measures, cues = (
        torch.from_numpy(track.measures),
        torch.zeros(len(track.steps), len(CUES), len(CLASSES)),
    )
    lengths = np.minimum(track.steps, MOST_STEPS)
    for length in np.unique(lengths[lengths >= FEWEST_STEPS]):
        alike = np.flatnonzero(lengths == length)
        chips = np.array([track.rows[end - length : end] for end in track.steps[alike]], np.float32)
        cues[alike] = network.flight(torch.from_numpy(chips), measures[alike])
    flying = network.ground(torch.from_numpy(track.views) / VIEW_LEVELS, measures)
    return Outputs(cues.numpy(), flying.numpy())


def calibrate(judged: Sequence[tuple[RecordedTrack, Outputs]]) -> Weights:
    """The weights that fit best, given the outputs of networks that never saw these tracks.

    Real and synthetic drones count alike, since the real ones are of too few kinds to stand alone.
    """
    known = [(track, out) for track, out in judged if track.kind != UNSURE]
    early = [(track.kind != GROUND, out.flying[:EARLY].mean()) for track, out in known]
    flies, flying = torch.tensor(np.array(early, np.float32)).T
    known = [x for x in known if x[0].kind != GROUND and x[0].steps[-1] >= FEWEST_STEPS]
    means = [out.cues[track.steps >= FEWEST_STEPS][:EARLY].mean(0) for track, out in known]
    odds = torch.from_numpy(np.array(means)[..., 1:] - np.array(means)[..., :1])
    odds[:, CUES.index("path"), 0] = 0  # A drone can fly any path that a bird does.
    kinds, is_synthetic = np.array([(track.kind, track.is_synthetic) for track, _ in known]).T
    shares = _shared(np.ones(len(kinds)), 0 * kinds, kinds, is_synthetic * (kinds == DRONE))
    worth = torch.from_numpy(np.diff(shares, prepend=0) / shares[-1]).float()
    weights, ground_weight = (
        torch.ones(len(CUES), 2, requires_grad=True),
        torch.ones(1, requires_grad=True),
    )
    loop = TrainingLoop([torch.optim.Adam([weights, ground_weight], 0.05)], steps=200)
    for _ in loop:
        logits = functional.pad((odds * weights).sum(1), (1, 0))
        loop.descend(
            flight=worth
            @ functional.cross_entropy(logits, torch.from_numpy(kinds), reduction="none"),
            ground=functional.binary_cross_entropy_with_logits(flying * ground_weight, flies),
        )
    cue_weights = weights.detach().double().clamp(0, 1.5).round(decimals=3).tolist()
    return Weights(cue_weights, round(min(ground_weight.item(), 1.5), 3))


def _described(number: int, track: RecordedTrack) -> Array:
    """Describes each moment at which the track was on its usual subject."""
    moments = np.flatnonzero(track.truths == track.kind)
    size = np.digitize(12 * np.exp(track.measures[moments, PATH_MEASURES]), LENGTH_BOUNDS)
    is_cluttered = track.views[moments, WIDE_VIEW].std((1, 2)) > CLUTTERED * VIEW_LEVELS
    columns = number, moments, track.kind, track.steps[moments], size, track.is_synthetic
    return np.column_stack(np.broadcast_arrays(*columns, is_cluttered))


def _shared(worth: Array, *levels: Array) -> Array:
    """Cumulative chances. Each group of the first level keeps its worth, if there are others,
    and the groups of each further level share their parent's equally."""
    groups = [
        np.unique(levels[: n + 1], axis=1, return_inverse=True)[1] for n in range(len(levels))
    ]
    for depth in reversed(range(len(levels) > 1, len(levels))):
        totals = np.bincount(groups[depth], worth)[groups[depth]]
        evened = worth / (totals + 1e-9)
        if depth:
            parent = groups[depth - 1]
            evened *= (np.bincount(parent, worth) / (np.bincount(parent, evened) + 1e-9))[parent]
        worth = evened
    return np.cumsum(worth)


def _varied(chips: Tensor) -> Tensor:
    """Mirrors silhouettes at random, and varies their contrast and sharpness."""
    count, steps = chips.shape[:2]
    silhouettes = chips[..., : SIDE**2].reshape(count, steps, SIDE, SIDE)
    mirror = torch.randint(2, (count,)) * 2.0 - 1
    turn, zoom = 0.12 * torch.randn(count), torch.exp(0.1 * torch.randn(2, count))
    rows = [mirror * zoom[0], turn, 0 * turn, -mirror * turn, zoom[1], 0 * turn]
    grid = functional.affine_grid(torch.stack(rows, 1).view(-1, 2, 3), [*silhouettes.shape], False)
    moved = functional.grid_sample(silhouettes, grid, align_corners=False)
    moved = moved.clamp(min=1e-6) ** torch.exp(0.2 * torch.randn(count, 1, 1, 1))
    features = chips[..., SIDE**2 :].clone()
    features[..., SIZES : SIZES + 6 : 2] *= mirror[:, None, None]
    features[..., :SIZES] += 0.1 * torch.randn(count, 1, SIZES)
    return torch.cat([moved.flatten(2), features], 2)
