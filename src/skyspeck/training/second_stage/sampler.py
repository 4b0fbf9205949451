"""The second stage's chips: targets, false proposals, and things pasted onto those."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from skyspeck.core.boxes import are_apart
from skyspeck.core.frames import Array
from skyspeck.core.sampling import log_uniform
from skyspeck.training.augmentation import any_weather, vary_camera
from skyspeck.training.progress import OnProgress, reported
from skyspeck.training.proposal_network.scenes import Scenes
from skyspeck.training.visible.mining import Place
from skyspeck.training.visible.pictures import Picture, class_names
from skyspeck.visible.proposal_network import ProposalNetwork, search_tiles
from skyspeck.visible.search import tiles_of
from skyspeck.visible.second_stage import cut_chip, spans_of

Listener: TypeAlias = Callable[[float], None]

SHARES = {"real": 0.24, "pasted": 0.2, "scrap": 0.14, "clutter": 0.42}
SHORTEST_PX = {"real": 0, "scrap": 20}
"""The least length of each kind of example. A smaller scrap would look just like a target."""
ALARM_SHARE = 0.85
"""This share of the chips without a real target is at a false alarm, and the rest anywhere."""
LENGTHS_PX = 12, 72
PIXELS_AN_ALARM = 15_000
EASY_ALARM = 0.02
"""How often a rejected false alarm is shown, relative to one that fools the second stage."""
BLANK_LEVELS, BLANK_SHARE = 24, 0.08
"""Nearly blank chips are seldom kept, since they would only teach the second stage to guess."""
TRIES = 20
"""So often a place clear of the targets is sought. In close-ups there may be none."""
WEATHER_SHARE, WORST_WEATHER = 0.08, 0.5


class ChipSampler:
    def __init__(
        self,
        pictures: Sequence[Picture],
        proposal_network: ProposalNetwork,
        random: np.random.Generator,
        on_progress: OnProgress,
    ) -> None:
        self._random, self._scenes = random, Scenes(pictures, random)
        self.classes = class_names(pictures)
        self._alarms: list[tuple[Place, float]] = []
        weights = []
        for at, picture in enumerate(reported(self._scenes.pictures, "Searching", on_progress)):
            if random.random() < picture.weight:
                for xyxy, score in _false_alarms(proposal_network, picture):
                    place = Place(at, (xyxy[:2] + xyxy[2:]) / 2)
                    self._alarms.append((place, max(xyxy[2:] - xyxy[:2])))
                    weights.append(score**6)
        self._weights, self._fooled = np.array(weights), np.full(len(weights), 0.1)
        self._listeners: list[Listener | None] = []

    def batch(self, size: int) -> tuple[Array, Array]:
        """Chips, and for each 1 or 0, the box that the second stage should give, and its class."""
        self._listeners = []
        kinds = self._random.choice(list(SHARES), size, p=list(SHARES.values()))
        chances = (self._weights * (EASY_ALARM + self._fooled)).cumsum()
        chips, rows = zip(*(self._example(chances, kind) for kind in kinds), strict=True)
        return np.stack(chips), np.array(rows, np.float32)

    def learn(self, scores: Array) -> None:
        """Takes in the second stage's scores on the last batch."""
        for listener, score in zip(self._listeners, scores, strict=True):
            if listener:
                listener(score)

    def _example(self, chances: Array, kind: str, tries: int = TRIES) -> tuple[Array, Array]:
        random, scenes = self._random, self._scenes
        place, length, listener = self._place(chances, kind)
        zoom = log_uniform(random, 0.3 if random.random() < 0.2 else 0.7, 1.1)
        zoom = np.clip(zoom, min(LENGTHS_PX[0] / length, 1), LENGTHS_PX[1] / length)
        length = max(length * zoom, SHORTEST_PX.get(kind, LENGTHS_PX[0]))
        pixels, crop = scenes.crop(place, zoom, int(2.6 * length + 24), 0)
        centre_xy = place.xy * crop.scale_xy + crop.shift_xy
        xyxy, label = np.hstack([centre_xy - length / 2, centre_xy + length / 2]), ""
        if kind == "real":
            target = scenes.target_at(place)
            xyxy, label = (
                crop.boxes_xyxy[target],
                scenes.pictures[place.picture].boxes.label[target],
            )
        elif not are_apart(xyxy[None], crop.boxes_xyxy, 16)[0]:
            return self._example(chances, kind if tries else "real", tries - 1)
        elif kind != "clutter":
            rim = int(0.55 * length + 6)
            middle, others = pixels[rim:-rim, rim:-rim], crop.boxes_xyxy - rim
            if pasted := scenes.paste(middle, length, others, scrap=kind == "scrap"):
                xyxy, label, listener = pasted[0] + rim, pasted[1], None
        pixels = vary_camera(any_weather(random, WEATHER_SHARE, WORST_WEATHER)(pixels), random)
        shown = self._as_proposed(xyxy)
        chip = cut_chip(pixels, shown)
        if np.ptp(chip[..., 1]) < BLANK_LEVELS and random.random() > BLANK_SHARE:
            return self._example(chances, kind, tries)
        self._listeners.append(listener)
        row = np.hstack([1, _box(xyxy, shown), self.classes.index(label)]) if label else np.zeros(6)
        return chip, row

    def _place(self, chances: Array, kind: str) -> tuple[Place, float, Listener | None]:
        """Picks a place, with the length of what is there and who wants its score."""
        random, miner = self._random, self._scenes.miner
        if kind == "real":
            place, length = miner.target()
            target = self._scenes.target_at(place)
            return place, length, partial(miner.note_target, place.picture, target)
        if kind == "scrap" and random.random() < 0.6:  # Targets are mostly in the sky.
            (picture, xy), length = miner.target()
            beside_xy = xy + (length + 90) * random.choice([-1, 1], 2) * (1, 0.3)
            size_wh = np.array(self._scenes.pictures[picture].pixels().shape[1::-1])
            return Place(picture, beside_xy.clip(0, size_wh)), log_uniform(random, 20, 60), None
        if self._alarms and random.random() < ALARM_SHARE:
            alarm = int(np.searchsorted(chances, random.random() * chances[-1]))
            return *self._alarms[alarm], partial(self._note_alarm, alarm)
        return miner.background(0), log_uniform(random, *LENGTHS_PX), None

    def _as_proposed(self, xyxy: Array) -> Array:
        """Gives a true box the errors of the proposal network's boxes."""
        length = max(xyxy[2:] - xyxy[:2])
        centre_xy = (xyxy[:2] + xyxy[2:]) / 2 + self._random.normal(0, 0.06 * length + 0.5, 2)
        half = length / 2 * np.exp(self._random.normal(0, 0.17))
        return np.hstack([centre_xy - half, centre_xy + half])

    def _note_alarm(self, alarm: int, score: float) -> None:
        # The cap keeps a target that the labels overlook from being shown over and over.
        self._fooled[alarm] += 0.5 * (min(score, 0.5) - self._fooled[alarm])


def _false_alarms(proposal_network: ProposalNetwork, picture: Picture) -> list[tuple[Array, float]]:
    pixels = picture.pixels()
    _, peaks = search_tiles(proposal_network, pixels, tiles_of(pixels.shape[1::-1]), None)
    peaks = peaks.picked(are_apart(peaks.xyxy, picture.boxes.xyxy, 16))
    return list(zip(peaks.xyxy, peaks.score, strict=True))[: pixels[..., 0].size // PIXELS_AN_ALARM]


def _box(truth: Array, shown: Array) -> Array:
    span, size_wh = spans_of(shown), np.maximum(truth[2:] - truth[:2], 1)
    offset_xy = (truth[:2] + truth[2:] - shown[:2] - shown[2:]) / 2
    return np.hstack([offset_xy / span, np.log(size_wh / span)])
