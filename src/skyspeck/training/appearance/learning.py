"""Learns a site's own false alerts from its marks, and tells whether that would do any harm.

It fits one linear layer on the appearance model's features, for each kind of mark against drones.
Those drones are the marked ones, real ones that ship with the model, and simulated ones that are
drawn into the marked clips, so that it can learn neither the scene nor the camera.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import scipy
from numpy.random import Generator

from skyspeck.classification.appearance import (
    KINDS,
    SHAPE_RAMP,
    AppearanceModel,
    crop_of,
    features_version,
)
from skyspeck.classification.track_network import TrackNetwork
from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array, Frame
from skyspeck.core.settings import Sensor
from skyspeck.prepare.preparer import Preparer
from skyspeck.runtime.models import NEWER_FORMATS, SHIPPED, load_model
from skyspeck.simulation.drawing import add_thing
from skyspeck.training.model_file import write_model
from skyspeck.training.progress import OnProgress, reported, unwatched

FEWEST_MARKS, MOST_OF_A_KIND, HELD_BACK_EVERY = 3, 30, 3
CROPS, FRAMES_APART = 16, 6
DRAWN_A_LOOK = 2
DECAY = 0.02
MOST_DRONES_LOST = 0.01
"""A layer may dismiss this share of single crops of drones. A track's mean errs less."""


class MarkedClip(NamedTuple):
    mark: str
    """One of `KINDS`, or `nothing`."""
    sensor: Sensor
    footage: Callable[[], Iterable[tuple[Frame, Detections]]]
    """Its frames, with the marked track's box where there is one."""


class ClipFeatures(NamedTuple):
    """The crops of one marked clip, as rows of features."""

    kind: int
    marked: Array
    drawn: Array


class Score(NamedTuple):
    """How a layer does on the clips that were held back."""

    false_alerts: int
    others: int
    missed: int
    drones: int
    synthetic_missed: int
    synthetic: int

    def harms(self, before: "Score") -> bool:
        allowed = before.synthetic_missed + 2 * MOST_DRONES_LOST * self.synthetic
        is_worse = self.false_alerts > before.false_alerts or self.missed > before.missed
        return is_worse or self.synthetic_missed > allowed

    def improves(self, before: "Score") -> bool:
        errors, before_errors = (one.false_alerts + one.missed for one in (self, before))
        return errors < before_errors and not self.harms(before)


class Outcome(NamedTuple):
    before: Score
    after: Score
    layer: Array
    """Features × the kinds other than drone. A logit above 0 dismisses."""
    specks: int
    """The marks that were left out, since their targets have no shape."""


def learn(
    clips: Sequence[MarkedClip], current: Path | None, on_progress: OnProgress = unwatched
) -> Outcome:
    """`clips` come oldest first. The result competes with the `current` model."""
    model, rng, newest = AppearanceModel(), np.random.default_rng(0), defaultdict(list)
    for clip in clips:
        newest[clip.mark].append(clip)
    kept = [clip for alike in newest.values() for clip in alike[-MOST_OF_A_KIND:]]
    seen = [_features_of(clip, model, rng) for clip in reported(kept, "Looking", on_progress)]
    shaped = [features for features in seen if features]
    taught, held_back = _split(shaped, len(seen))
    layer, in_use = _fitted(taught, model.drones), TrackNetwork(current).site_layer
    before = _score(0 * layer if in_use is None else in_use, held_back)
    return Outcome(before, _score(layer, held_back), layer, len(seen) - len(shaped))


def install(layer: Array, path: Path) -> None:
    """Stores the layer. A track network that is there stays, with what it has learnt."""
    source = path if path.exists() else SHIPPED / "tracks.onnx"
    settings = load_model("tracks", source).settings
    settings |= {"format": NEWER_FORMATS["tracks"], "site_layer": layer.round(5).tolist()}
    settings["site_features"] = features_version()
    write_model(onnx.load(source), path, "tracks", settings)


def _features_of(clip: MarkedClip, model: AppearanceModel, rng: Generator) -> ClipFeatures | None:
    preparer, marked, drawn = Preparer(clip.sensor), [], []
    boxed = ((frame, truth[0].xyxy) for frame, truth in clip.footage() if len(truth))
    for frame, xyxy in islice(boxed, 0, CROPS * FRAMES_APART, FRAMES_APART):
        view = preparer.view(frame)
        pixels, corners = view.frame.pixels, xyxy.reshape(2, 2) / view.scale_xy
        centre_xy, length = corners.mean(0), float(np.ptp(corners, axis=0).max())
        if length > SHAPE_RAMP[0]:
            marked.append(crop_of(pixels, centre_xy[0], centre_xy[1], length))
            drawn += [_drone_beside(pixels, centre_xy, length, rng) for _ in range(DRAWN_A_LOOK)]
    kind = KINDS.index("ground" if clip.mark == "nothing" else clip.mark)
    return ClipFeatures(kind, model.features(marked), model.features(drawn)) if marked else None


def _drone_beside(pixels: Array, centre_xy: Array, length: float, rng: Generator) -> Array:
    """Crops a simulated drone of about the marked target's size, on the same background."""
    turn = rng.uniform(0, 2 * np.pi)
    xy = centre_xy + rng.uniform(1.3, 2.5) * length * np.array([np.cos(turn), np.sin(turn)])
    x, y = np.clip(xy, length / 2, np.subtract(pixels.shape[1::-1], length / 2)).tolist()
    painted, size = pixels.copy(), max(length * rng.uniform(0.7, 1.3), SHAPE_RAMP[0])
    add_thing(painted, "drone", (x, y), size, rng)
    return crop_of(painted, x, y, size)


def _split(clips: list[ClipFeatures], marks: int) -> tuple[list[ClipFeatures], list[ClipFeatures]]:
    """The newest third of each kind is held back, since neighbours in time are near copies."""
    by_kind = [[one for one in clips if one.kind == kind] for kind in range(len(KINDS))]
    if max(map(len, by_kind[1:])) < FEWEST_MARKS:
        raise InputError(
            f"learning needs {FEWEST_MARKS} alerts with clips that have the same mark other than "
            f"drone, and a target of over {SHAPE_RAMP[0]:.0f} px. There are {marks} marks in all, "
            f"{len(clips)} of them on such targets; mark more in the console"
        )
    taught, held_back = [], []
    for kind, alike in enumerate(by_kind):
        # A single marked drone is held back to check with, and not trained on.
        first = max(len(alike) - max(len(alike) // HELD_BACK_EVERY, kind == 0), 0)
        taught += alike[:first]
        held_back += alike[first:]
    return taught, held_back


def _fitted(clips: list[ClipFeatures], shipped_drones: Array) -> Array:
    own = [one.marked for one in clips if one.kind == 0]
    drones = np.vstack([shipped_drones, *own, *(one.drawn for one in clips)])
    layer = np.zeros((drones.shape[1], len(KINDS) - 1))
    for kind in {one.kind for one in clips} - {0}:
        others = np.vstack([one.marked for one in clips if one.kind == kind])
        weights = _logistic_regression(others, drones)
        # The bar is set by drones that the fit has not seen.
        halves = drones[::2], drones[1::2]
        unseen = [x @ _logistic_regression(others, y) for x, y in (halves, halves[::-1])]
        bar = np.quantile(np.concatenate(unseen), 1 - MOST_DRONES_LOST)
        weights[-1] -= max(bar, *((features @ weights).mean() + 1 for features in own), -1)
        layer[:, kind - 1] = weights
    return layer


def _logistic_regression(positive: Array, negative: Array) -> Array:
    """Fits the weights with both sides counting alike, however many each has."""
    rows = np.vstack([positive, -negative]).astype(float)
    worth = np.repeat([1 / len(positive), 1 / len(negative)], [len(positive), len(negative)])

    def loss(weights: Array) -> tuple[float, Array]:
        margins = rows @ weights
        slope = DECAY * weights - (worth * scipy.special.expit(-margins)) @ rows
        return worth @ np.logaddexp(0, -margins) + DECAY / 2 * weights @ weights, slope

    return np.asarray(scipy.optimize.minimize(loss, 0 * rows[0], jac=True, method="L-BFGS-B").x)


def _score(layer: Array, clips: list[ClipFeatures]) -> Score:
    """Every marked target raised an alert, so it still does unless the layer dismisses it."""
    is_drone = np.array([one.kind == 0 for one in clips])
    is_dismissed = np.array([(one.marked @ layer).mean(0).max() > 0 for one in clips])
    lost = (np.vstack([one.drawn for one in clips]) @ layer).max(1) > 0
    counts = ~is_dismissed[~is_drone], is_dismissed[is_drone], lost
    return Score(*(number for x in counts for number in (int(x.sum()), len(x))))
