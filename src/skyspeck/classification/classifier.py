"""Gathers the evidence of what each track is, from the networks, its course and its group."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from skyspeck.classification.appearance import SHAPE_RAMP, SHAPED_PX, AppearanceModel, crop_of
from skyspeck.classification.course import Course
from skyspeck.classification.evidence import Evidence, Observation, Odds
from skyspeck.classification.groups import Groups, Member
from skyspeck.classification.history import TrackHistory
from skyspeck.classification.scene import BEFORE_GROUND, IN_SKY, Scene
from skyspeck.classification.track_network import Belief, Inputs, TrackNetwork, Weights
from skyspeck.core.detections import LABELS
from skyspeck.core.frames import Array, Frame
from skyspeck.runtime.models import kind_of_model

SETTLED_SECONDS, SETTLED_STEP_SECONDS = 2.5, 0.4
"""Once a track is so old, its evidence is brought up to date only so often."""
APPEARANCE_GAIN, REMEMBERED_CROPS = 1.6, 4
PLAIN_ODDS = 3.0
CROP_SECONDS = 0.1, 2.0
"""The wait between two crops of a track doubles each time, from the first to the second."""


class TrackState:
    """All that is kept of one track. A class is never inherited from another."""

    def __init__(self, time: float, weights: Weights, *, is_new: bool = False) -> None:
        """`is_new` says that it was first found where the camera had seen nothing."""
        self._is_new = is_new
        self.history, self.course, self.belief = TrackHistory(), Course(), Belief(weights)
        self.evidence = Evidence()
        self.born = self.weighed = self.next_crop = time
        self.labels: Counter[str] = Counter()
        self._crops, self._logits = 0.0, np.zeros(2 * len(Odds._fields))
        self._sky, self._longest_crop, self._crop_wait = math.nan, 0.0, CROP_SECONDS[0] / 2

    def add_crop(self, time: float, length: float, logits: Array, site_logits: Array) -> None:
        """Takes in the appearance model's logits, and those of a site's own layer."""
        weight = float(np.interp(length, SHAPE_RAMP, (0, 1)))
        self._crops, self._longest_crop = self._crops + weight, max(self._longest_crop, length)
        both = np.concatenate([logits[1:] - logits[0], site_logits])
        self._logits += (both - self._logits) * weight / min(self._crops, REMEMBERED_CROPS)
        self._crop_wait = min(2 * self._crop_wait, CROP_SECONDS[1])
        self.next_crop = time + self._crop_wait
        odds, site = self._logits.reshape(2, -1)
        self.evidence = self.evidence._replace(
            appearance=Odds(*(odds * APPEARANCE_GAIN * self._appearance_weight).tolist()),
            marked_as=Odds._fields[site.argmax()] if site.max() > 0 and self._crops > 0.5 else "",
        )

    @property
    def _appearance_weight(self) -> float:
        """From 0 for a speck to nearly 1: several crops of a large target say more than one."""
        best = float(np.interp(self._longest_crop, SHAPE_RAMP, (0, 1)))
        return self._crops / (self._crops + 1) * math.sqrt(best)

    def weigh(
        self, time: float, target: Observation, sky: float, outputs: tuple[Array | None, float]
    ) -> None:
        """Takes in the share of sky around it, and the track network's outputs."""
        seconds, self.weighed = time - self.weighed, time
        self._sky = (
            sky if math.isnan(self._sky) else self._sky + (sky - self._sky) * min(2 * seconds, 1)
        )
        label = max(self.labels, key=self.labels.__getitem__)
        course, is_plain = self.course, target.strength > PLAIN_ODDS
        seen = self.evidence._replace(
            seconds=time - self.born,
            length=target.length,
            is_plain=is_plain,
            has_shape=max(self._longest_crop, target.length) >= SHAPED_PX,
            own_class="" if label in LABELS else label,
            is_in_sky=self._sky > IN_SKY,
            is_before_ground=self._sky < BEFORE_GROUND,
            has_appeared=self.evidence.has_appeared
            or (self._is_new and time - self.born < 1 and is_plain),
            speed=course.speed,
            has_travelled=course.has_travelled,
            is_growing=course.is_growing,
            is_manoeuvring=course.is_manoeuvring,
            is_running_down=target.vy > 3 * abs(target.vx) + target.length
            and (self.evidence.is_running_down or target.width < 1.25 * target.height),
            is_darting=course.is_darting,
        )
        seen = self.belief.update(seen, *outputs)
        if target.is_flashing:  # A light's glare is no shape, and its flashing no wing beat.
            seen = seen._replace(has_shape=False, shape=Odds(), wing_beat=Odds())
        self.evidence = seen._replace(
            shape=self._for_a_speck(seen.shape), path=self._for_a_speck(seen.path)
        )

    def _for_a_speck(self, odds: Odds) -> Odds:
        """A silhouette or a path says far less than the appearance model, and gives way to it."""
        return Odds(*(x * (1 - 0.75 * self._appearance_weight) for x in odds))

    def as_member(self, time: float, target: Observation) -> Member:
        seen = self.evidence
        cues = seen.appearance, seen.shape, seen.wing_beat
        bird, aircraft, _ = (
            map(sum, zip(*cues, strict=True)) if any(seen.wing_beat) else [math.nan] * 3
        )
        return Member(
            self.born, time, target.x, target.y, target.length, target.vx, target.vy, bird, aircraft
        )

    def join(self, group: Odds, is_in_stream: bool) -> None:
        """Takes in its group's evidence. A young flake that slows in an eddy is still a flake."""
        is_in_stream |= self.evidence.is_in_stream and self.evidence.seconds < SETTLED_SECONDS
        group = group._replace(aircraft=max(group.aircraft, self._for_a_speck(group).aircraft))
        self.evidence = self.evidence._replace(group=group, is_in_stream=is_in_stream)


class Classifier:
    """Serves one camera. `weights` is a model from `train tracks`, `train looks` or `learn`."""

    def __init__(self, weights: Path | str | None = None) -> None:
        kind = kind_of_model(Path(weights)) if weights else "tracks"
        is_appearance = kind in ("appearance", "looks")
        self._network = TrackNetwork(None if is_appearance else weights)
        if is_appearance:
            self._appearance = AppearanceModel(weights, kind)
        self.reset()

    def reset(self) -> None:
        self._states: dict[int, TrackState] = {}
        self._groups = Groups()

    def update(
        self, frame: Frame, scene: Scene, seen: Sequence[Observation], living: Collection[int]
    ) -> dict[int, Evidence]:
        """The evidence on the `living` tracks, by key."""
        time = frame.time
        states = self._states = {k: one for k, one in self._states.items() if k in living}
        for target in seen:
            if target.key not in states:
                is_new = scene.has_watched(target.x, target.y) and not self._groups.has_been_near(
                    target.x, target.y
                )
                states[target.key] = TrackState(time, self._network.weights, is_new=is_new)
            state = states[target.key]
            silhouette = state.history.add(frame.pixels, time, target[1:5], scene.offset[:2])
            if silhouette:
                state.course.add(time, silhouette, scene.offset, target.length)
            state.labels[target.label] += 1
            if state.history.count > 1:
                self._groups.members[target.key] = state.as_member(time, target)
        confirmed = [(target, states[target.key]) for target in seen if target.is_confirmed]
        self._classify_a_crop(frame, confirmed)
        if scene.is_sampled:
            self._groups.update(time)
            for target, state in confirmed:
                is_settled = state.evidence.seconds > SETTLED_SECONDS or state.evidence.is_in_stream
                if (
                    state.history.count
                    and time - state.weighed >= SETTLED_STEP_SECONDS * is_settled
                ):
                    self.weigh(frame, scene, target, state)
        return {key: state.evidence for key, state in states.items()}

    def weigh(self, frame: Frame, scene: Scene, target: Observation, state: TrackState) -> Inputs:
        """Brings one track's evidence up to date, and gives what the network was shown."""
        inputs = Inputs.of(target, state.history, scene.views(target), frame.pixels.ndim == 3)
        sky = scene.sky_around(target.x, target.y, target.length)
        state.weigh(frame.time, target, sky, self._network.run(inputs))
        state.join(*self._groups.evidence_on(target.key))
        return inputs

    @cached_property
    def _appearance(self) -> AppearanceModel:
        """Loaded only when something has a shape."""
        return AppearanceModel()

    def _classify_a_crop(self, frame: Frame, tracks: list[tuple[Observation, TrackState]]) -> None:
        """Picks the track that has waited longest. One crop a frame bounds a busy street's cost."""
        shaped = [pair for pair in tracks if _is_worth_a_crop(pair[0], frame.size_wh)]
        if shaped:
            target, state = min(shaped, key=lambda pair: pair[1].next_crop)
            if state.next_crop <= frame.time:
                crop = crop_of(frame.pixels, target.x, target.y, target.length)
                (features,), site = self._appearance.features([crop]), self._network.site_layer
                logits = features @ self._appearance.layer
                state.add_crop(
                    frame.time,
                    target.length,
                    logits,
                    np.zeros(3) if site is None else features @ site,
                )


def _is_worth_a_crop(target: Observation, size_wh: tuple[int, int]) -> bool:
    """A part of a thing at the picture's edge looks like anything. A very near drone never fits."""
    width, height = size_wh
    gap = min(
        min(target.x, width - target.x) - target.width / 2,
        min(target.y, height - target.y) - target.height / 2,
    )
    is_whole = gap > 2 or target.length > min(size_wh) / 4
    return is_whole and target.length > SHAPE_RAMP[0] and not target.is_flashing
