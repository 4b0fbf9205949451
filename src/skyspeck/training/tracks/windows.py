"""A second or two of a flight, as another camera might have filmed it before another background."""

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.frames import Array
from skyspeck.thermal.boxes import MARGIN, MIN_SIDE
from skyspeck.tracking.trace import MOST_STEPS, SHORTEST_STEP_SECONDS, Trace
from skyspeck.training.tracks.flights import Flight, View

STEPS = MOST_STEPS + 8
GRAIN_SIDE = 256


class Refilmer:
    def __init__(self, rng: Generator) -> None:
        self._rng = rng
        self._grain = rng.standard_normal((GRAIN_SIDE, GRAIN_SIDE), np.float32)
        clutter = cv2.GaussianBlur(self._grain, (0, 0), 2)
        self._clutter = clutter / clutter.std()

    def window(self, flight: Flight) -> Array | None:
        """None where the flight is too short for the frame rate that was drawn."""
        rng = self._rng
        views = _every(
            flight.views, SHORTEST_STEP_SECONDS * rng.choice([1, 2, 3], p=[0.75, 0.17, 0.08])
        )
        if len(views) <= STEPS:
            return None
        views = views[rng.integers(len(views) - STEPS) :][: STEPS + 1]
        zoom = _zoom_xy(rng)
        mirror = rng.choice([-1, 1])
        blur, sharpening = (
            rng.uniform(0.3, 1.5),
            rng.choice([0, -1, 1, 2.5], p=[0.7, 0.1, 0.1, 0.1]),
        )
        contrast = float(np.ptp(views[0].crop))
        noise, clutter = contrast * rng.uniform(0, 0.06, 2) * (rng.random(2) < 0.25)
        # On a bare sky the camera's own turning and shaking cannot be taken out.
        pan_xy = rng.normal(0, 30, 2) * (rng.random() < 0.2)
        shake = rng.uniform(0, 0.6) * (rng.random() < 0.15)
        looseness = np.exp(rng.normal(0, 0.12, 2))
        trace, clutter_at = Trace(STEPS), rng.integers(GRAIN_SIDE, size=2)
        for view in views:
            crop: Array = view.crop[:, ::mirror].astype(np.float32)
            centre_xy = (view.xyxy[:2] + view.xyxy[2:]) / 2 + rng.normal(0, 0.3, 2)
            corner_xy = view.corner_xy
            if mirror < 0:
                centre_xy[0] = crop.shape[1] - centre_xy[0]
                corner_xy = corner_xy * (-1, 1) - (crop.shape[1], 0)
            method = cv2.INTER_AREA if zoom.max() < 1 else cv2.INTER_LINEAR
            crop = cv2.resize(crop, None, fx=zoom[0], fy=zoom[1], interpolation=method)
            if sharpening:
                crop += (crop - cv2.GaussianBlur(crop, (0, 0), blur)) * sharpening
            if noise:
                crop += noise * _patch(self._grain, rng.integers(GRAIN_SIDE, size=2), crop.shape)
            if clutter:
                crop += clutter * _patch(self._clutter, clutter_at + corner_xy[::-1], crop.shape)
            size_wh = (view.xyxy[2:] - view.xyxy[:2]) * zoom * looseness + MARGIN
            xywh = *(centre_xy * zoom).tolist(), *np.maximum(size_wh, MIN_SIDE).tolist()
            x, y = (pan_xy * view.time + rng.normal(0, shake, 2) - corner_xy * zoom).tolist()
            trace.add(crop, view.time, xywh, (x, y))
        return trace.window()


def _zoom_xy(rng: Generator) -> Array:
    """Recorders enlarge a sensor's picture, and stretch it to fill a wide screen."""
    zoom = 1.0 if rng.random() < 0.45 else np.exp(rng.uniform(-0.4, 0.75))
    stretch = rng.uniform(1.1, 1.5) if rng.random() < 0.25 else 1.0
    zoom_xy: Array = zoom * stretch ** (rng.random() - np.array([0, 1]))
    return zoom_xy


def _every(views: list[View], seconds: float) -> list[View]:
    kept = views[:1]
    for view in views[1:]:
        if view.time - kept[-1].time >= seconds:
            kept.append(view)
    return kept


def _patch(texture: Array, corner: Array, shape: tuple[int, ...]) -> Array:
    rows, columns = (int(start) + np.arange(n) for start, n in zip(corner, shape, strict=True))
    return texture.take(rows, 0, mode="wrap").take(columns, 1, mode="wrap")
