"""Simulated targets in a thermal episode, labelled only while they stand out from the scene."""

from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.frames import Array, CameraMotion
from skyspeck.core.sampling import log_uniform
from skyspeck.datasets.spots import Spot
from skyspeck.simulation.drawing import Heat, Optics, any_attitude, any_optics, behind, draw
from skyspeck.simulation.things import build


class SyntheticTarget:
    """A hot or cold thing of 1 to 60 px that flies, drifts, hovers or is followed by the camera."""

    def __init__(self, rng: Generator, first_frame: Array, noise: float) -> None:
        self._rng = rng
        size = log_uniform(rng, 1, 5) if rng.random() < 0.55 else log_uniform(rng, 5, 60)
        thing = build(str(rng.choice(["drone", "bird", "aircraft"], p=[0.8, 0.12, 0.08])), rng)
        is_out_of_focus = rng.random() < 0.2
        optics = Optics(0.3 * size) if is_out_of_focus else any_optics(rng, is_thermal=True)
        attitude, phase = any_attitude(rng, thing), rng.random()
        self._draw = partial(
            draw, thing, size=size, attitude=attitude, phase=phase, optics=optics, fit=True
        )
        self._shell = rng.uniform(0.3, 1)
        shape = self._draw((0.5, 0.5), light=Heat(self._shell, 1)).levels[..., 0]
        self._peak = float(shape.max())
        self._size_wh = cv2.boundingRect((shape > 0.3 * self._peak).astype(np.uint8))[2:]
        self._xy = rng.uniform(0, first_frame.shape[::-1])
        heading = rng.uniform(0, 2 * np.pi)
        self._followed = rng.random() < (0.33 if size < 3 else 0.15)
        self._wander = log_uniform(rng, 0.1, 0.4)
        self._still = not self._followed and rng.random() < 0.4
        speed = 0.003 if self._still else log_uniform(rng, 0.1, 6)
        self._velocity = speed * np.array([np.cos(heading), np.sin(heading)])
        self._noise = noise
        # Real scenery is never registered exactly, least of all while the camera turns.
        self._tremor, self._slip = rng.uniform(0, 0.25), rng.normal(1, 0.025)
        self._sign = rng.choice([1.0, -1.0], p=[0.75, 0.25])
        faintest = max(7 * noise, 1.5 * self._clutter(first_frame))
        self._contrast = faintest * log_uniform(rng, 1, 20)
        self._path: list[Array] = []

    def fly(self, frame: Array, motion: CameraMotion) -> Spot | None:
        """Move on and paint itself into the frame. None where it is just a part of the scene."""
        self._velocity += self._rng.normal(0, 0.06 * np.hypot(*self._velocity), 2)
        step = self._velocity
        if self._followed:
            step = motion.undo(self._rng.normal(0, self._wander, 2))
        else:
            motion = motion.scaled(self._slip, self._slip)
        self._xy = motion.apply(self._xy + step)
        self._path = [place - step for place in self._path[-24:]] + [np.zeros(2)]
        if not ((self._xy > -0.5).all() and (self._xy < np.array(frame.shape[::-1]) - 0.5).all()):
            self._paint(frame)
            return self._spot(certain=False)
        clutter, size = self._clutter(frame), max(self._size_wh)
        self._paint(frame)
        # A still speck on rough ground, or a still single pixel, cannot be told from the scene.
        moved = np.hypot(*self._path[0]) > 1.5 + 0.15 * size and self._contrast > 1.2 * clutter
        needed = 10 * clutter if size > 4 else 25 * max(clutter, self._noise)
        if self._still and self._contrast < 0.7 * needed:
            return None
        stands_out = size > 1 and self._contrast > needed
        return self._spot(certain=moved or stands_out)

    def _spot(self, *, certain: bool) -> Spot:
        (x, y), (width, height) = self._xy, self._size_wh
        return Spot(x, y, width, height, self._sign, certain)

    def _clutter(self, frame: Array) -> float:
        side = 24 + 3 * max(self._size_wh)
        around = cv2.getRectSubPix(frame, (side, side), tuple(self._xy))
        return float((around - cv2.blur(around, (side // 2,) * 2)).std())

    def _paint(self, frame: Array) -> None:
        """Paints it so hot that its peak, after blur, has the contrast that was drawn for it."""
        xy = self._xy + 0.5 + self._rng.normal(0, self._tremor, 2)
        level = float(behind(frame, xy, max(self._size_wh) / 2).mean())
        excess = self._sign * self._contrast * self._rng.uniform(0.85, 1.15) / self._peak
        self._draw(xy, light=Heat(level + self._shell * excess, level + excess)).paste(frame)
