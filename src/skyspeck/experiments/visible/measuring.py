"""How a row is trained and run, and its accuracy, latency and memory on single pictures."""

import multiprocessing
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from pathlib import Path
from statistics import median

import cv2
import numpy as np
import psutil

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array
from skyspeck.core.settings import Device
from skyspeck.evaluation.footage import LabelledFootage
from skyspeck.experiments.results import RowScores, measure
from skyspeck.experiments.visible.variants import Variant
from skyspeck.sources import read_frames
from skyspeck.training.visible.options import Options
from skyspeck.visible.merging import suppress
from skyspeck.visible.network import Boxes, Network, named
from skyspeck.visible.search import PAPER_SIDE, search_as_published

SHORT_BATCH = 4
SHORT_SIDE = 1280
"""The short budget learns near native scale, so it looks closer than the paper does."""
CONFIDENCE = 0.25
WARM_UP_PASSES = 3
PASSES = 30


@dataclass(frozen=True, slots=True)
class Budget:
    steps: int | None = None
    """Steps of the default recipe. In a few hundred, the paper's has not begun to find drones."""

    def __str__(self) -> str:
        if self.steps is None:
            return f"the paper's recipe (200 epochs), run at {PAPER_SIDE} px"
        return (
            f"{self.steps} steps of the default recipe with a batch of {SHORT_BATCH}, "
            f"run at up to {SHORT_SIDE} px"
        )

    def options(self, variant: Variant, data: Path, out: Path, resume: bool) -> Options:
        return Options(
            (data,),
            out,
            recipe="paper" if self.steps is None else "default",
            steps=self.steps,
            resume=resume,
            architecture=variant.architecture,
            box_loss=variant.loss,
            batch=None if self.steps is None else SHORT_BATCH,
            seed=variant.seed,
        )

    def search(self, network: Network, picture: Array) -> Boxes:
        """One pass over the whole picture."""
        if self.steps is None:
            return search_as_published(network, picture)
        size_wh = np.array(picture.shape[1::-1])
        shrunk_wh = np.ceil(size_wh * min(SHORT_SIDE, size_wh.max()) / size_wh.max()).astype(int)
        shrunk = cv2.resize(picture, shrunk_wh.tolist(), interpolation=cv2.INTER_AREA)
        return network.run(shrunk).moved(np.zeros(2), size_wh / shrunk_wh)


def thinned(footage: Sequence[LabelledFootage], most: int) -> list[LabelledFootage]:
    """The footage with only `most` of its pictures judged, spread evenly."""
    total = sum(len(one.clip.frames) for one in footage)
    chosen, places = set(np.linspace(0, total - 1, min(most, total)).round().tolist()), count()
    kept = []
    for one in footage:
        if frames := [number for number in one.clip.frames if next(places) in chosen]:
            truth = {number: one.clip.truth[number] for number in one.clip.truth.keys() & frames}
            kept.append(replace(one, clip=replace(one.clip, truth=truth, frames=frames, times=())))
    return kept


def pictures(footage: LabelledFootage) -> Iterator[tuple[int, Array]]:
    """The pictures that are judged, with their numbers."""
    judged = set(footage.clip.frames)
    for number, frame in zip(footage.played, read_frames(footage.path), strict=False):
        if number in judged:
            yield number, frame.pixels


def measure_on_pictures(
    network: Network, budget: Budget, footage: Sequence[LabelledFootage]
) -> RowScores:
    def detect(picture: Array) -> Detections:
        boxes = suppress(budget.search(network, picture))
        return named(network, boxes, (picture.shape[1], picture.shape[0]))

    found = {
        one.clip.name: {number: detect(picture) for number, picture in pictures(one)}
        for one in footage
    }
    return measure([one.clip for one in footage], found, CONFIDENCE)


def measure_speed(
    model: Path, device: Device, footage: Sequence[LabelledFootage]
) -> dict[str, float]:
    # In this process, memory that training has freed would be reused and so not counted.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, model, device, footage).result()


def _measure(model: Path, device: Device, footage: Sequence[LabelledFootage]) -> dict[str, float]:
    square = cv2.resize(next(pictures(footage[0]))[1], (PAPER_SIDE, PAPER_SIDE))
    before = _resident_bytes()
    network = Network(model, 0, device)
    by_clock, by_processor = [], []
    for _ in range(WARM_UP_PASSES + PASSES):
        clock, processor = time.perf_counter(), time.process_time()
        network.run(square)
        by_clock.append(time.perf_counter() - clock)
        by_processor.append(time.process_time() - processor)
    return {
        "latency_ms": 1000 * median(by_clock[WARM_UP_PASSES:]),
        "processor_ms": 1000 * median(by_processor[WARM_UP_PASSES:]),
        "memory_mb": (_resident_bytes() - before) / 1e6,
        "fps": _frame_rate(network, footage),
        "file_mb": model.stat().st_size / 1e6,
    }


def _frame_rate(network: Network, footage: Sequence[LabelledFootage]) -> float:
    """Frames a second, from reading the file to suppressing the boxes."""
    done, start = 0, time.perf_counter()
    for _, picture in islice(chain.from_iterable(map(pictures, footage)), PASSES):
        boxes = search_as_published(network, picture)
        suppress(boxes.picked(boxes.scores.max(1) >= CONFIDENCE))
        done += 1
    return done / (time.perf_counter() - start)


def _resident_bytes() -> int:
    return int(psutil.Process().memory_info().rss)
