"""The network that watches a track over time: its silhouette, its wing beat and what is around."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skyspeck.classification.appearance import features_version
from skyspeck.classification.evidence import Evidence, Observation, Odds
from skyspeck.classification.history import PATH_MEASURES, TrackHistory
from skyspeck.core.frames import Array
from skyspeck.runtime.models import load_model

CUES = "shape", "wing beat", "path"
"""Each has a head of its own."""
MEASURES = PATH_MEASURES + 6
FEWEST_STEPS, FORMAT_1_STEPS = 8, 16
MEMORY_SECONDS = 4.0
WARM_UP_SECONDS = 1.5
"""A cue counts for less until it has been watched for so long."""

log = logging.getLogger(__name__)


class Inputs(NamedTuple):
    """What the network is shown of one track."""

    chips: Array
    views: Array
    measures: Array

    @classmethod
    def of(
        cls, target: Observation, history: TrackHistory, views: Array, is_colour: bool
    ) -> "Inputs":
        own = [
            math.log(target.length / 12),
            math.log(target.width / target.height),
            math.asinh(abs(target.vx) / target.length) / 2,
            math.asinh(target.vy / target.length) / 2,
            target.strength / 4,
            is_colour,
        ]
        measures = np.concatenate([history.path_measures(), own], dtype=np.float32)
        return cls(history.window(), views, measures)


class Weights(NamedTuple):
    """The network's calibration, fitted to flights that it was not trained on."""

    cue_weights: Sequence[Sequence[float]] = ((1.0, 1.0),) * len(CUES)
    """For each cue, as evidence of a bird and of an aircraft."""
    ground_weight: float = 1.0


class RunningMean:
    """The plain mean at first, and then one that forgets."""

    def __init__(self) -> None:
        self.value: Array = np.zeros(())
        self.seconds = 0.0

    def add(self, value: Array | float, seconds: float) -> None:
        self.seconds += seconds
        share = min(seconds / min(self.seconds, MEMORY_SECONDS), 1)
        self.value = self.value + (value - self.value) * share


class Belief:
    """The network's outputs for one track, averaged over time."""

    def __init__(self, weights: Weights) -> None:
        self._weights, self._cues, self._flying = weights, RunningMean(), RunningMean()
        self._seconds = 0.0

    def update(self, seen: Evidence, cues: Array | None, flying: float) -> Evidence:
        """Takes the outputs for the time since the last ones, and puts its odds in the evidence."""
        seconds, self._seconds = min(max(seen.seconds - self._seconds, 0.01), 0.5), seen.seconds
        self._flying.add(flying, seconds)
        if cues is not None:
            self._cues.add(cues[:, 1:] - cues[:, :1], seconds)
        warmed_up = math.sqrt(min(self._cues.seconds / WARM_UP_SECONDS, 1))
        weights = warmed_up * np.array(self._weights.cue_weights)
        shape, beat, path = (weights * self._cues.value).tolist()
        on_ground = -self._weights.ground_weight * float(self._flying.value)
        return seen._replace(
            shape=Odds(*shape),
            wing_beat=Odds(*beat),
            path=Odds(aircraft=path[1]),
            surroundings=Odds(ground=on_ground),
        )


class TrackNetwork:
    def __init__(self, path: Path | str | None) -> None:
        model, self._format_1 = load_model("tracks", path, threads=1), None
        layer = model.settings.get("site_layer")
        if layer and model.settings["site_features"] != features_version():
            log.warning(
                "%s: was fitted to another appearance model; run `skyspeck learn` again", path
            )
            layer = None
        self.site_layer = None if layer is None else np.array(layer, np.float32)
        """What `skyspeck learn` has fitted on the appearance model's features, if it has."""
        if "calibration" not in model.settings:
            model, self._format_1 = load_model("tracks", threads=1), model.session
        self._session, self.weights = model.session, Weights(**model.settings["calibration"])
        if self._format_1:  # It has one head, which was never calibrated, and knows no ground.
            self.weights = self.weights._replace(cue_weights=[[0.2, 0.2]] * len(CUES))

    def run(self, inputs: Inputs) -> tuple[Array | None, float]:
        """Each cue's logits, unless it is too soon for them, and the logit of its flying."""
        batch = {name: one[None] for name, one in inputs._asdict().items()}
        (cues,), (flying,) = self._session.run(None, batch)
        if len(inputs.chips) < (FORMAT_1_STEPS if self._format_1 else FEWEST_STEPS):
            return None, flying
        if self._format_1:
            cues = self._format_1.run(None, {"chips": batch["chips"]})[0].repeat(len(CUES), 0)
        return cues, flying
