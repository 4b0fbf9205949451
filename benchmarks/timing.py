"""Times contenders side by side.

Each round times every contender once, so that a machine that speeds up or slows down does so for
all of them. A ratio is the median of the rounds' ratios.
"""

import platform
from collections.abc import Callable
from time import perf_counter

import cv2
import numpy as np
import onnxruntime
from rich.console import Console
from rich.progress import track
from rich.table import Column, Table

Contenders = dict[str, Callable[[], float]]
"""Each times itself and returns seconds. The first is the peer."""

CALLS = 20


def seconds_a_call(call: Callable[[], object], calls: int = CALLS) -> float:
    """The median, after one call to warm up."""
    call()
    durations = []
    for _ in range(calls):
        start = perf_counter()
        call()
        durations.append(perf_counter() - start)
    return float(np.median(durations))


def race(title: str, contenders: Contenders, rounds: int) -> Table:
    progress = track(range(rounds), title, console=Console(stderr=True), auto_refresh=False)
    seconds = np.array([[timed() for timed in contenders.values()] for _ in progress])
    figures = "ms", "time", "speed-up", "over the rounds"
    table = Table(
        Column(no_wrap=True), *(Column(name, justify="right") for name in figures), title=title
    )
    for name, own in zip(contenders, seconds.T, strict=True):
        ratios = seconds[:, 0] / own
        ms, ratio = f"{1000 * np.median(own):.2f}", np.median(ratios)
        spread = f"{ratios.min():.3g}–{ratios.max():.3g}"
        table.add_row(name, ms, f"{1 / ratio:.3g}×", f"{ratio:.3g}×", spread)
    return table


def machine() -> str:
    cores = cv2.getNumberOfCPUs()
    return f"{platform.machine()}, cores: {cores}, ONNX Runtime {onnxruntime.__version__}"
