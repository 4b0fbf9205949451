"""Short excerpts of real footage with their labels, and the command's verdict on a copy."""

import csv
import io
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import pytest

from skyspeck.sources import read_frames

HISTORY = 9
CLIPS = {
    "ground": "daub/val/data18",
    "panning": "daub/val/data15",
    "sky": "halmstad-thermal/val/IR_DRONE_011.mp4",
    "close": "halmstad-thermal/val/IR_DRONE_025.mp4",
    "cloud": "halmstad-thermal/train/IR_DRONE_130.mp4",
    "speck": "daub/train/data8",
    "colour": "halmstad-visible/val/V_DRONE_081.mp4",
}


class Excerpt(NamedTuple):
    pictures: list
    centres_xy: np.ndarray


class Verdict(NamedTuple):
    status: int
    messages: str
    rows: list

    def found_share(self, centres_xy, radius=8):
        """Of the frames that have a whole history behind them, those with a box on the drone."""
        frames = {int(row["frame"]) for row in self.rows if is_on(row, centres_xy, radius)}
        return len(frames - set(range(HISTORY))) / (len(centres_xy) - HISTORY)

    def finds(self, centres_xy, radius=8):
        """Read whole, with the drone in nine frames of ten and few boxes anywhere else."""
        astray = [row for row in self.rows if not is_on(row, centres_xy, radius)]
        is_clean = self.status == 0 and len(astray) <= len(centres_xy) / 10
        return is_clean and self.found_share(centres_xy, radius) >= 0.9

    @property
    def alerts(self):
        return {row["track"] for row in self.rows if row["track"] and row["label"] == "drone"}


def is_on(row, centres_xy, radius):
    x, y, w, h = (float(row[key]) for key in "xywh")
    return np.abs(centres_xy[int(row["frame"])] - (x + w / 2, y + h / 2)).max() <= radius


@pytest.fixture(scope="session")
def excerpt(data):
    @cache
    def cut(name, length=60):
        path = data / CLIPS[name]
        frames = islice(read_frames(path, colour=name == "colour"), length)
        labels = np.loadtxt(path.with_suffix(".csv"), delimiter=",", skiprows=1, usecols=range(5))
        assert labels[:length, 0].tolist() == [labels[0, 0] + index for index in range(length)]
        centres_xy = labels[:length, 1:3] + labels[:length, 3:] / 2
        return Excerpt([frame.pixels for frame in frames], centres_xy)

    return cut


@pytest.fixture
def detect(skyspeck_command):
    def run(*arguments):
        status, table, messages = skyspeck_command("detect", *arguments)
        return Verdict(status, messages, list(csv.DictReader(io.StringIO(table))))

    return run
