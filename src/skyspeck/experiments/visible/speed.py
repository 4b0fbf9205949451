"""Latency, frame rate and memory of one model, measured in a process of its own."""

import multiprocessing
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import chain, islice
from pathlib import Path
from statistics import median

import cv2
import psutil

from skyspeck.core.settings import Device
from skyspeck.evaluation.footage import Footage
from skyspeck.experiments.visible.pictures import CONFIDENCE, pictures
from skyspeck.visible.merging import suppress
from skyspeck.visible.network import Network
from skyspeck.visible.search import PAPER_SIDE, search_as_published

WARM_UP_PASSES = 3
PASSES = 30


def measure_speed(model: Path, device: Device, footage: Sequence[Footage]) -> dict[str, float]:
    # Here, memory that training has freed would be reused and so not counted.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, model, device, footage).result()


def _measure(model: Path, device: Device, footage: Sequence[Footage]) -> dict[str, float]:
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


def _frame_rate(network: Network, footage: Sequence[Footage]) -> float:
    """From the file to suppressed boxes."""
    done, start = 0, time.perf_counter()
    for _, picture in islice(chain.from_iterable(map(pictures, footage)), PASSES):
        boxes = search_as_published(network, picture)
        suppress(boxes.picked(boxes.scores.max(1) >= CONFIDENCE))
        done += 1
    return done / (time.perf_counter() - start)


def _resident_bytes() -> int:
    return int(psutil.Process().memory_info().rss)
