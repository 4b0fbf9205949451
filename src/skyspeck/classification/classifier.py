"""Watches each track and its surroundings, and keeps a belief about what it is."""

import math
from collections import deque
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.classification.belief import CUES, SHAPED_PX, Belief, Calibration, Sighting
from skyspeck.classification.surroundings import (
    SIDE,
    USUAL_TRAFFIC,
    WIDE_CHANGE,
    WIDE_VIEW,
    Surroundings,
)
from skyspeck.classification.trace import PATH_MEASURES, Trace
from skyspeck.core.frames import Array, CameraMotion, Frame
from skyspeck.runtime.devices import Session
from skyspeck.runtime.models import load_model

FEWEST_STEPS = 8
FORMAT_1_STEPS, FORMAT_1_WEIGHT = 16, 0.2
"""A first-format model has one head, which was never calibrated, and knows no ground."""
MEASURES = PATH_MEASURES + 6
SETTLED_SECONDS, SETTLED_STEP_SECONDS = 2.5, 0.4
"""An older track is judged less often."""
LONGEST_STEP_SECONDS = 0.5
LOOKS_SIDE, LOOKS_ROOM = 128, 1.3
LOOKS_FROM_PX, LOOKS_FULLY_PX = 20.0, 44.0
LOOKS_STEP_SECONDS = 0.5
STILL_PX, STILL_SHARE = 0.8, 0.04
"""No drone hovers more steadily than these pixels plus this share of its length."""
RESTING = 0.25
"""As a measure of speed: about half of its length a second."""
HOVER_SPEED = 4.0
"""In pixels a second."""
CLEAR = 0.1
"""Of the target's contrast: the sky around it varies by less."""
CLUTTER = 0.02, 0.04
"""The texture on a target's calmest side, from which its silhouette is in part the scenery's."""
_RING = np.pad(np.pad(np.zeros((6, 6), bool), 5, constant_values=True), 4)
"""Of the wide view: from 1.5 to 4 lengths away from the target."""
FLAKES, FLAKES_SECONDS = 4, 6.0
"""So many tracks that sink within this time are snow or rain."""
DROP_SECONDS = 5.0
"""A large round blob that runs straight down may be a drop on the lens, for so long."""


class Inputs(NamedTuple):
    """What the track network is shown of one track."""

    chips: Array
    views: Array
    measures: Array


class Dossier:
    """All that is kept of one track."""

    def __init__(self, calibration: Calibration, time: float) -> None:
        self.trace, self.belief = Trace(), Belief(calibration)
        self.born = self.judged = time
        self.looked = self.sank = -math.inf


class Classifier:
    """For one camera. `weights` is a model from `skyspeck train tracks` or `skyspeck learn`."""

    def __init__(self, weights: Path | str | None = None) -> None:
        model, self._format_1 = load_model("tracks", weights, threads=1), None
        if "calibration" not in model.settings:
            model, self._format_1 = load_model("tracks", threads=1), model.session
        self._session, self._calibration = (
            model.session,
            Calibration(**model.settings["calibration"]),
        )
        if self._format_1:
            self._calibration = self._calibration._replace(
                cue_weights=[[FORMAT_1_WEIGHT] * 2] * len(CUES)
            )
        self.reset()

    def reset(self) -> None:
        self._dossiers: dict[int, Dossier] = {}
        self._surroundings = Surroundings()
        self._sinkings: deque[float] = deque(maxlen=FLAKES)

    def update(
        self, frame: Frame, scene: CameraMotion, seen: Sequence[Sighting], living: Collection[int]
    ) -> dict[int, Belief]:
        """The beliefs about the `living` tracks, by key. `scene` is from the first frame on."""
        dossiers = self._dossiers = {k: one for k, one in self._dossiers.items() if k in living}
        is_sampled, has_looked = self._surroundings.update(frame, scene), False
        for target in seen:
            if target.key not in dossiers:
                dossiers[target.key] = Dossier(self._calibration, frame.time)
            dossier = dossiers[target.key]
            dossier.trace.add(frame.pixels, frame.time, target[1:5], scene[:2])
            if target.label != "unknown":
                dossier.belief.votes[target.label] += target.score
            if not has_looked and target.is_confirmed:  # One a frame bounds a busy street's cost.
                has_looked = self._look(frame, target, dossier)
            is_settled = frame.time - dossier.born > SETTLED_SECONDS
            is_due = abs(frame.time - dossier.judged) >= SETTLED_STEP_SECONDS * is_settled
            if is_sampled and is_due and dossier.trace.count and target.is_confirmed:
                self.judge(frame, target, dossier)
        return {key: dossier.belief for key, dossier in dossiers.items()}

    def infer(self, inputs: Inputs) -> tuple[Array | None, float]:
        """Each cue's logits, unless it is too soon for them, and the logit of its flying."""
        batch = {name: one[None] for name, one in inputs._asdict().items()}
        (cues,), (flying,) = self._session.run(None, batch)
        if len(inputs.chips) < (FORMAT_1_STEPS if self._format_1 else FEWEST_STEPS):
            return None, flying
        if self._format_1:
            cues = self._format_1.run(None, {"chips": batch["chips"]})[0].repeat(len(CUES), 0)
        return cues, flying

    def judge(self, frame: Frame, target: Sighting, dossier: Dossier) -> None:
        trace, belief = dossier.trace, dossier.belief
        belief.length = max(target.width, target.height)
        own = [
            math.log(belief.length / 12),
            math.log(target.width / target.height),
            math.asinh(abs(target.vx) / belief.length) / 2,
            math.asinh(target.vy / belief.length) / 2,
            target.strength / 4,
            frame.pixels.ndim == 3,
        ]
        measures = np.concatenate([trace.path_measures(), own], dtype=np.float32)
        inputs = Inputs(trace.window(), self._surroundings.views(target), measures)
        note_plain_facts(belief, inputs.views, measures)
        seconds = min(max(frame.time - dossier.judged, 0.01), LONGEST_STEP_SECONDS)
        belief.hear(*self.infer(inputs), seconds)
        dossier.judged = frame.time
        belief.ground_reason = _ground_reason(inputs.views)
        belief.has_moved = belief.has_moved or _has_moved(trace, belief.length)
        belief.is_falling = self._is_falling(target, dossier, frame.time)

    @cached_property
    def _looks(self) -> Session:
        return load_model("looks", threads=1).session

    def _look(self, frame: Frame, target: Sighting, dossier: Dossier) -> bool:
        """Show a near target in colour to the pretrained network, ever less often."""
        belief, length = dossier.belief, max(target.width, target.height)
        wait = LOOKS_STEP_SECONDS * (1 + belief.looks.seconds)
        is_due = length > LOOKS_FROM_PX and abs(frame.time - dossier.looked) >= wait
        if not (is_due and frame.pixels.ndim == 3 and belief.flying_odds > -4):
            return False
        chip = looks_chip(frame.pixels, target.x, target.y, length)
        (logits,) = self._looks.run(None, {"chips": chip[None]})[0]
        trust = min((length - LOOKS_FROM_PX) / (LOOKS_FULLY_PX - LOOKS_FROM_PX), 1)
        belief.looks.add(trust * logits, min(wait, 2))
        dossier.looked = frame.time
        return True

    def _is_falling(self, target: Sighting, dossier: Dossier, time: float) -> bool:
        """As one of many flakes, or as a drop on the lens."""
        way = dossier.trace.path[-1][2] - dossier.trace.path[0][2]
        if way.imag < max(3, abs(way.real) / 2):
            return False
        if dossier.sank == -math.inf and way.imag > abs(way.real):
            dossier.sank = time
            self._sinkings.append(time)
        is_flake = len(self._sinkings) == FLAKES and time - self._sinkings[0] < FLAKES_SECONDS
        is_round = target.height >= SHAPED_PX and target.width <= 1.25 * target.height
        is_flake &= is_round or dossier.belief.length < SHAPED_PX
        is_drop = is_round and way.imag > 3 * abs(way.real) and time - dossier.born < DROP_SECONDS
        return is_flake or (is_drop and not dossier.belief.votes)  # Colour networks know a drop.


def looks_chip(rgb: Array, x: float, y: float, length: float) -> Array:
    """A target with a little room around it, as the pretrained network takes it."""
    side = round(LOOKS_ROOM * length)
    method = cv2.INTER_AREA if side > LOOKS_SIDE else cv2.INTER_CUBIC
    square = cv2.getRectSubPix(rgb, (side, side), (x - 0.5, y - 0.5))
    return cv2.resize(square, (LOOKS_SIDE, LOOKS_SIDE), interpolation=method)


def note_plain_facts(belief: Belief, views: Array, measures: Array) -> None:
    """What can be read from the network's inputs without a network."""
    seconds, speed = 2 * measures[0], 10 * math.exp(2 * measures[4])
    belief.top_speed = max(belief.top_speed, speed * (seconds > 0.5))
    belief.is_resting = np.abs(measures[PATH_MEASURES + 2 : PATH_MEASURES + 4]).max() < RESTING
    wide = np.sinh(2 * views[WIDE_VIEW]) / 4
    around = (wide + wide[::-1, ::-1])[_RING] / 2  # Opposite sides cancel the sky's gradient.
    is_clear = np.abs(around - around.mean()).max() < CLEAR
    sides = wide[:9, 4:-4], wide[-9:, 4:-4], wide[4:-4, :9], wide[4:-4, -9:]
    texture = min(np.abs(np.diff(side)).mean() for side in sides)
    belief.clarity.add(float(np.interp(texture, CLUTTER, (1, 0.25))), 0.25)
    belief.hovers_in_clear_sky = is_clear and belief.top_speed < HOVER_SPEED


def _has_moved(trace: Trace, length: float) -> bool:
    """Both in the scene and on the sensor, unlike a lamp, a star or burnt-in text.

    Medians of a third of its path each leave out jitter, and a lamp's blinking.
    """
    places = np.array([entry[1:] for entry in trace.path])
    parts = np.array_split(np.stack([places.real, places.imag]), min(3, len(places)), axis=1)
    spread = np.ptp([np.median(part, axis=1) for part in parts], axis=0)
    return bool(np.hypot(*spread).min() > STILL_PX + STILL_SHARE * length)


def _ground_reason(views: Array) -> str:
    around = np.s_[SIDE // 4 : -SIDE // 4, SIDE // 4 : -SIDE // 4]
    if (views[WIDE_CHANGE][around] > 0.5).mean() > 0.25:
        return "part of a larger moving thing"
    if (views[USUAL_TRAFFIC][around] > 0.2).mean() > 0.3:
        return "where things usually move"
    return "belongs to the scenery around it"
