"""What the accuracy benchmarks share: the footage, and the independent scorer beside it."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from skyspeck.core.detections import Result
from skyspeck.core.frames import Frame
from skyspeck.outputs.files.table import DetectionTable

DATA = Path(os.environ.get("SKYSPECK_DATA", "../shared/data"))
SENSITIVITIES = 0.0, 0.25, 0.5, 0.75, 1.0


def score(split: Path | str, results: Iterable[Result], *options: str) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        with path.open("w", encoding="utf-8", newline="") as file:
            table = DetectionTable(file)
            for result in results:
                table.write(result)
        return score_file(split, path, *options)


def score_file(split: Path | str, rows: Path, *options: str) -> dict[str, float]:
    command = [sys.executable, DATA.parent / "score.py", DATA / split, rows, *options]
    return json.loads(subprocess.check_output(command))


def without_pixels(frame: Frame) -> Frame:
    return replace(frame, pixels=np.empty((0, 0)))


def print_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """In Markdown, as the docs hold it."""
    header = list(header)
    for cells in chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    print()
