"""Real views with no drone in them, for simulated things to fly through."""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
from scoring import DATA

from skyspeck.core.frames import Array, Frame
from skyspeck.datasets.data_set import open_data_set

WIDEST, LONGEST = 640, 250
"""In pixels and in frames."""

Region = tuple[float, float, float, float]
"""Left, top, right and bottom, in shares of the picture."""


class View(NamedTuple):
    """A clip or a still of a `val` split."""

    data_set: str
    name: str
    sky: Region
    ground: Region | None = None
    is_moving: bool = False
    """It is played to and fro. Any other clip gives its median, which has nothing that flew."""

    @property
    def is_thermal(self) -> bool:
        return "thermal" in self.data_set

    def footage(self, frames: int, fps: float) -> Iterator[Frame]:
        order = [*pictures_of(self), *pictures_of(self)[-2:0:-1]]
        return (Frame(order[n % len(order)], n, n / fps, self.name) for n in range(frames))


@cache
def pictures_of(view: View) -> list[Array]:
    data = open_data_set(DATA / view.data_set, "val")
    if data.stills:
        (still,) = (still for still in data.stills if still.path.stem == view.name)
        pixels, truth = still.read()
        return [_shrunk(painted_out(pixels, truth.xyxy))]
    (clip,) = (clip for clip in data.sequences if clip.path.stem == view.name)
    labelled = islice(
        clip.frames(colour=not view.is_thermal), 0, LONGEST, 1 if view.is_moving else 25
    )
    pictures = [_shrunk(painted_out(frame.pixels, truth.xyxy)) for frame, truth in labelled]
    return pictures if view.is_moving else [np.median(pictures, 0).astype(np.uint8)]


def painted_out(pixels: Array, boxes_xyxy: Array, margin: int = 3) -> Array:
    holes = np.zeros(pixels.shape[:2], np.uint8)
    for box in boxes_xyxy.astype(int) + np.array([-1, -1, 1, 1]) * margin:
        cv2.rectangle(holes, box[:2].tolist(), box[2:].tolist(), 1, cv2.FILLED)
    return cv2.inpaint(pixels, holes, 3, cv2.INPAINT_NS) if holes.any() else pixels


def _shrunk(pixels: Array) -> Array:
    scale = min(WIDEST / pixels.shape[1], 1)
    size_wh = [round(scale * side / 2) * 2 for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size_wh, interpolation=cv2.INTER_AREA)


THERMAL = (
    View("halmstad-thermal", "IR_DRONE_013", (0.1, 0.08, 0.9, 0.5), (0.1, 0.8, 0.9, 0.93)),
    View("halmstad-thermal", "IR_AIRPLANE_053", (0.1, 0.08, 0.9, 0.5), (0.1, 0.74, 0.9, 0.92)),
    View("halmstad-thermal", "IR_BIRD_067", (0.1, 0.08, 0.9, 0.7)),
    View("halmstad-thermal", "IR_AIRPLANE_045", (0.1, 0.06, 0.9, 0.36), (0.1, 0.62, 0.9, 0.92)),
    View("halmstad-thermal", "IR_HELICOPTER_041", (0.1, 0.08, 0.9, 0.6)),
    View("halmstad-thermal", "IR_AIRPLANE_066", (0.1, 0.06, 0.9, 0.4), (0.1, 0.68, 0.9, 0.92)),
    View("halmstad-thermal", "IR_BIRD_072", (0.1, 0.08, 0.9, 0.55), (0.1, 0.8, 0.9, 0.94)),
)
VISIBLE = (
    View("dut", "00585", (0.08, 0.06, 0.75, 0.42), (0.1, 0.7, 0.9, 0.92)),
    View("halmstad-visible", "V_BIRD_044", (0.1, 0.08, 0.9, 0.65), (0.1, 0.88, 0.7, 0.96)),
    View("dut", "01202", (0.3, 0.08, 0.9, 0.3), (0.1, 0.65, 0.9, 0.92)),
    View("halmstad-visible", "V_DRONE_086", (0.1, 0.08, 0.9, 0.65), (0.1, 0.86, 0.9, 0.96)),
    View("dut", "01770", (0.05, 0.06, 0.6, 0.28), (0.1, 0.6, 0.9, 0.92)),
)
MOVING = (
    View("quiet-visible", "swaying-tree", (0, 0, 0, 0), (0.1, 0.15, 0.9, 0.6), is_moving=True),
    View("quiet-visible", "motorway-horizon", (0, 0, 0, 0), (0.1, 0.35, 0.9, 0.7), is_moving=True),
)
