"""Where a track has been and how bright it was, for long enough to show what a slow speck is doing.

Each test of movement must hold both against the scene and on the sensor. A star moves only on the
sensor when the mast sways, and burnt-in text moves only against the scene.
"""

from collections import deque
from statistics import median
from typing import NamedTuple

import numpy as np

from skyspeck.classification.silhouette import Silhouette
from skyspeck.core.frames import Array, CameraMotion

STEP_SECONDS, STEPS = 0.25, 64
"""Each step is the median of its frames, which leaves out jitter and a wing's beat."""
SPEED_STEPS = 12
STILL_PX, STILL_SHARE = 0.8, 0.04
"""A fixed light stays within these pixels plus this share of its length."""
ASTRAY_PX, ASTRAY_SHARE, ASTRAY_STEPS = 0.2, 0.025, 8
"""An aircraft keeps to a straight and steady line within these pixels and this share of the way."""
GROWTH_STEPS, GROWTHS = (16, 24), (1.6, 1.3)
"""Over so many steps, the last third must be so much brighter than the first to count as growth."""
DARTING = 100.0
"""In lengths a second squared: 3 g for a drone of 0.3 m."""
SWERVE_SECONDS = 0.1
GONE, FADING = 0.25, 0.97
"""A light is out below `GONE` of its recent contrast, which decays by `FADING` a frame."""


class Step(NamedTuple):
    time: float
    scene_x: float
    scene_y: float
    x: float
    y: float
    brightness: float


class Course:
    def __init__(self) -> None:
        self._steps: deque[Step] = deque(maxlen=STEPS)
        self._frames: list[Step] = []
        self._sparse: deque[Step] = deque(maxlen=12)
        self.speed = self._peak = 0.0
        self.has_travelled = self.is_manoeuvring = self.is_growing = self.is_darting = False

    def add(self, time: float, seen: Silhouette, offset: CameraMotion, length: float) -> None:
        self._peak = max(seen.peak, FADING * self._peak)
        if seen.peak < GONE * self._peak:
            return  # A light that has gone out has no place, only noise.
        # A point of light brightens as it nears, and anything larger widens, which is noisier.
        brightness = seen.peak * seen.mass**0.25
        now = Step(time, seen.x - offset.dx, seen.y - offset.dy, seen.x, seen.y, brightness)
        if not self._sparse or time - self._sparse[-1].time >= SWERVE_SECONDS - 0.03:
            self._sparse.append(now)
        if self._frames and time - self._frames[0].time >= STEP_SECONDS - 0.02:
            self._steps.append(Step(*map(median, zip(*self._frames, strict=True))))
            self._frames = []
            if len(self._steps) > 1:
                self._measure(length)
        self._frames.append(now)

    def _measure(self, length: float) -> None:
        times, places, brightness = _columns(self._steps)
        recent = places[0, -SPEED_STEPS:]
        self.speed = float(
            np.abs(recent - recent[-1]).max() / (np.ptp(times[-SPEED_STEPS:]) + 1e-9)
        )
        way = np.abs(places - places[:, -1:]).max(1)
        jitter = STILL_PX + STILL_SHARE * length
        self.has_travelled |= bool(way.min() > jitter)
        if len(times) >= ASTRAY_STEPS:
            times, places = times - times.mean(), places - places.mean(1, keepdims=True)
            astray = (places - np.outer(places @ times / (times @ times + 1e-9), times)).std(1)
            # A faint speck's place jitters from step to step, where a real drift is smooth.
            roughness = np.diff(places, 2).std(1)
            bar = ASTRAY_PX + STILL_SHARE * max(length - 8, 0) + ASTRAY_SHARE * way + roughness
            self.is_manoeuvring = bool((astray > bar).all())
        if len(times) >= GROWTH_STEPS[0]:
            first, second, third = (median(part) for part in np.array_split(brightness, 3))
            growth = np.interp(len(times), GROWTH_STEPS, GROWTHS)
            is_steady = min(second / first, third / second) > growth**0.25
            self.is_growing = bool(is_steady and third > growth * first)
        if len(self._sparse) > 3:
            times, places, _ = _columns(self._sparse)
            seconds = np.diff(times) + 1e-9
            swerves = np.abs(np.diff(np.diff(places) / seconds)).min(0) / seconds[1:]
            self.is_darting = median(swerves) > DARTING * length


def _columns(steps: deque[Step]) -> tuple[Array, Array, Array]:
    """Times, places and brightness. Places are x + iy, in the scene and then on the sensor."""
    table = np.array(steps).T
    return table[0], table[1:5:2] + 1j * table[2:5:2], table[5]
