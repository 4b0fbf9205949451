"""Things that fly, and where they truly are."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from skyspeck.core.detections import Detections

Point: TypeAlias = tuple[float, float]
Flight: TypeAlias = Callable[[float], Point]
"""From seconds to the centre, in the pixels of the first frame."""


@dataclass(frozen=True, slots=True)
class Target:
    flight: Flight
    size: float = 3.0
    """Across, in pixels."""
    contrast: float = 45.0
    """In a thermal scene, its peak over the background in 8-bit levels; negative if cold."""


def straight(start_xy: Point, velocity_xy: Point = (0, 0)) -> Flight:
    """At a steady velocity in pixels a second, or hovering."""
    return lambda time: (start_xy[0] + velocity_xy[0] * time, start_xy[1] + velocity_xy[1] * time)


def weaving(start_xy: Point, velocity_xy: Point, swing: float = 12, period: float = 5) -> Flight:
    """Like `straight`, while rising and falling by `swing` pixels every `period` seconds."""

    def flight(time: float) -> Point:
        x, y = straight(start_xy, velocity_xy)(time)
        return x, y + swing * math.sin(math.tau * time / period)

    return flight


def true_boxes(
    targets: Sequence[Target],
    time: float,
    size_wh: tuple[int, int],
    *,
    camera_xy: Point = (0, 0),
    flatness: float = 1.0,
) -> Detections:
    """The targets whose centres are in view. `track` is the place in `targets`, from 1."""
    centres = np.reshape([target.flight(time) for target in targets], (-1, 2)) - camera_xy
    halves = np.outer([target.size / 2 for target in targets], (1, flatness))
    corners = np.hstack([centres - halves, centres + halves])
    boxes = Detections.of(corners, np.ones(len(targets)), track=np.arange(len(targets)) + 1)
    return boxes[np.flatnonzero(((centres >= 0) & (centres < size_wh)).all(axis=1))]
