"""Times contenders side by side.

Each round times every contender once, so that a machine that speeds up or slows down does so for
all of them. A ratio is the median of the rounds' ratios.
"""

import platform
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from time import perf_counter

import numpy as np
from rich.console import Console
from rich.progress import track
from rich.table import Column, Table

from skyspeck.runtime.devices import usable_cores

Contenders = dict[str, Callable[[], float]]
"""Each times itself and returns seconds. The first is the peer."""

CALLS = 20
START_UP_FRAMES = 25
# A child's peak starts from its parent's size, so a small process stands between.
PEAK_OF_COMMAND = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def seconds_a_call(call: Callable[[], object], calls: int = CALLS) -> float:
    """The median, after one call to warm up."""
    call()
    durations = []
    for _ in range(calls):
        start = perf_counter()
        call()
        durations.append(perf_counter() - start)
    return float(np.median(durations))


def seconds_a_frame(frames: Iterator[object], start_up: int = START_UP_FRAMES) -> float:
    """The clock starts once models and kernels are loaded."""
    for _ in islice(frames, start_up):
        pass
    start = perf_counter()
    count = sum(1 for _ in frames)
    return (perf_counter() - start) / count


def cost_of_command(*arguments: object) -> tuple[float, float]:
    """The seconds and peak megabytes of one `skyspeck` command."""
    command = [sys.executable, "-c", PEAK_OF_COMMAND, sys.executable, "-m", "skyspeck"]
    start = perf_counter()
    peak = int(subprocess.check_output([*command, *map(str, arguments)]))
    return perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024) / 1e6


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
    described = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    model = re.search(r"model name\s*: (.+)", described)
    processor = model[1] if model else platform.processor() or platform.machine()
    return f"{processor}, cores: {usable_cores()}, ONNX Runtime {version('onnxruntime')}"
