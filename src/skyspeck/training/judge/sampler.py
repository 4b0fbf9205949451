"""The judge's chips: targets, the searcher's false alarms, and targets pasted onto those."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.training.augmentation import any_weather, vary_camera
from skyspeck.training.progress import OnProgress, reported
from skyspeck.training.searcher.scenes import Scenes
from skyspeck.training.sprites import log_uniform
from skyspeck.training.visible.mining import Place
from skyspeck.training.visible.pictures import Picture
from skyspeck.visible.following import are_apart
from skyspeck.visible.judge import cut_chip, spans_of
from skyspeck.visible.search import tiles_of
from skyspeck.visible.searcher import Searcher, search_tiles

TARGET_SHARE, PASTE_SHARE = 0.24, 0.24
ALARM_SHARE = 0.85
"""Of the other chips. The rest show any clutter."""
LENGTHS_PX = 12, 72
PIXELS_AN_ALARM = 15_000
EASY_ALARM = 0.02
"""How often a false alarm that the judge sees through is shown, beside one that fools it."""
WEATHER_SHARE, WORST_WEATHER = 0.08, 0.5


class ChipSampler:
    def __init__(
        self,
        pictures: Sequence[Picture],
        searcher: Searcher,
        random: np.random.Generator,
        on_progress: OnProgress,
    ) -> None:
        self._random, self._scenes = random, Scenes(pictures, random)
        self._alarms: list[tuple[Place, float]] = []
        weights = []
        for at, picture in enumerate(reported(self._scenes.pictures, "Searching", on_progress)):
            if random.random() < picture.weight:
                for xyxy, score in _false_alarms(searcher, picture):
                    place = Place(at, (xyxy[:2] + xyxy[2:]) / 2)
                    self._alarms.append((place, max(xyxy[2:] - xyxy[:2])))
                    weights.append(score**4)
        self._weights, self._fooled = np.array(weights), np.full(len(weights), 0.1)
        self._listeners: list[Callable[[float], None] | None] = []

    def batch(self, size: int) -> tuple[Array, Array]:
        """Chips, and the rows that the judge should give for them."""
        self._listeners = []
        draws = self._random.random(size)
        chances = (self._weights * (EASY_ALARM + self._fooled)).cumsum()
        chips, rows = zip(*(self._example(chances, draw) for draw in draws), strict=True)
        return np.stack(chips), np.array(rows, np.float32)

    def learn(self, scores: Array) -> None:
        """From the judge's scores on the last batch."""
        for listener, score in zip(self._listeners, scores, strict=True):
            if listener:
                listener(score)

    def _example(self, chances: Array, draw: float) -> tuple[Array, Array]:
        """`draw` lies between 0 and 1, and decides what kind it is."""
        random, scenes, listener = self._random, self._scenes, None
        if is_real := draw < TARGET_SHARE and len(scenes.miner.missed) > 0:
            place, length = scenes.miner.target()
            listener = partial(scenes.miner.note_target, place.picture, scenes.target_at(place))
        elif self._alarms and random.random() < ALARM_SHARE:
            alarm = int(np.searchsorted(chances, random.random() * chances[-1]))
            place, length = self._alarms[alarm]
            listener = partial(self._note_alarm, alarm)
        else:
            place, length = scenes.miner.background(0), log_uniform(random, *LENGTHS_PX)
        zoom = log_uniform(random, 0.3 if random.random() < 0.2 else 0.7, 1.1)
        zoom = np.clip(zoom, min(LENGTHS_PX[0] / length, 1), LENGTHS_PX[1] / length)
        length = max(length * zoom, 0 if is_real else LENGTHS_PX[0])
        side = int(2.6 * length + 24)
        pixels, crop = scenes.crop(place, zoom, side, 0)
        centre_xy = place.xy * crop.scale_xy + crop.shift_xy
        xyxy = np.hstack([centre_xy - length / 2, centre_xy + length / 2])
        truth = crop.boxes_xyxy[scenes.target_at(place)] if is_real else None
        if not is_real and not are_apart(xyxy[None], crop.boxes_xyxy)[0]:
            return self._example(chances, 0)
        if draw > 1 - PASTE_SHARE:
            rim = int(0.55 * length + 6)
            truth = scenes.paste(pixels[rim:-rim, rim:-rim], length, crop.boxes_xyxy - rim)
            if truth is not None:
                truth, listener = truth + rim, None
        self._listeners.append(listener)
        pixels = vary_camera(any_weather(random, WEATHER_SHARE, WORST_WEATHER)(pixels), random)
        shown = self._as_proposed(xyxy if truth is None else truth)
        return cut_chip(pixels, shown), np.zeros(5) if truth is None else _row(truth, shown)

    def _as_proposed(self, xyxy: Array) -> Array:
        """With the errors of the searcher's boxes."""
        length = max(xyxy[2:] - xyxy[:2])
        centre_xy = (xyxy[:2] + xyxy[2:]) / 2 + self._random.normal(0, 0.06 * length + 0.5, 2)
        half = length / 2 * np.exp(self._random.normal(0, 0.17))
        return np.hstack([centre_xy - half, centre_xy + half])

    def _note_alarm(self, alarm: int, score: float) -> None:
        # The cap keeps a target that the labels overlook from being shown over and over.
        self._fooled[alarm] += 0.5 * (min(score, 0.5) - self._fooled[alarm])


def _false_alarms(searcher: Searcher, picture: Picture) -> list[tuple[Array, float]]:
    pixels = picture.pixels()
    _, peaks = search_tiles(searcher, pixels, tiles_of(pixels.shape[1::-1]), None)
    peaks = peaks.picked(are_apart(peaks.xyxy, picture.boxes.xyxy))
    return list(zip(peaks.xyxy, peaks.score, strict=True))[: pixels[..., 0].size // PIXELS_AN_ALARM]


def _row(truth: Array, shown: Array) -> Array:
    span, size_wh = spans_of(shown), np.maximum(truth[2:] - truth[:2], 1)
    offset_xy = (truth[:2] + truth[2:] - shown[:2] - shown[2:]) / 2
    return np.hstack([1, offset_xy / span, np.log(size_wh / span)])
