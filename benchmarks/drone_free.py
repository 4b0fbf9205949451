"""Simulated video of real backgrounds, from which whatever flies has been removed."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from skyspeck.core.frames import Array, Frame
from skyspeck.core.pixels import as_grey
from skyspeck.datasets.data_set import open_data_set
from skyspeck.datasets.sequences import LabelledSequence
from skyspeck.motion import Pyramid, register

VIEW_WH = 640, 512
FREEZE_SECONDS = 2.0
DRIFT_PX = 12


def video_background(sequence: LabelledSequence, *, colour: bool) -> Array:
    """Labelled objects are painted out; a median over a second removes the unlabelled fliers."""
    laid, before, shift_xy = [], None, np.zeros(2)
    for frame, truth in islice(sequence.frames(colour=colour), 33):
        now = Pyramid.of(as_grey(frame.pixels))
        shift_xy -= register(before, now)[:2] if before else 0
        before = now
        if frame.index % 8 == 0:
            move = np.hstack([np.eye(2), shift_xy[:, None]])
            clean = _painted_out(frame.pixels, truth.xyxy)
            under = laid[0].copy() if laid else clean.copy()
            keep = cv2.BORDER_TRANSPARENT
            laid.append(cv2.warpAffine(clean, move, frame.size_wh, under, borderMode=keep))
    return np.median(laid, 0).astype(np.uint8)


def still_background(folder: Path, rng: np.random.Generator) -> Array:
    """A view at native scale into one of the stills."""
    images = open_data_set(folder, "test").stills
    pixels, truth = images[rng.integers(len(images))].read()
    left, top = rng.integers(np.subtract(pixels.shape[1::-1], VIEW_WH) + 1)
    return _painted_out(pixels, truth.xyxy)[top : top + VIEW_WH[1], left : left + VIEW_WH[0]]


def _painted_out(pixels: Array, boxes: Array) -> Array:
    mask = np.zeros(pixels.shape[:2], np.uint8)
    for left, top, right, bottom in boxes.astype(int).tolist():
        cv2.rectangle(mask, (left - 4, top - 4), (right + 4, bottom + 4), 255, cv2.FILLED)
    return cv2.inpaint(pixels, mask, 3, cv2.INPAINT_TELEA)


def film(
    background: Array, seconds: float, fps: float, rng: np.random.Generator
) -> Iterator[Frame]:
    """With noise, sway, drift, gain flicker, and one shutter freeze followed by a step in level."""
    height, width = background.shape[:2]
    grid_xy = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    cells = height // 32, width // 32, 2
    sway = cv2.resize(rng.normal(0, 0.5, cells).astype(np.float32), (width, height))
    sway_hz, noise = rng.uniform(0.3, 1.5), rng.uniform(1, 3)
    drift_hz, freeze_at = rng.uniform(0.005, 0.03, 2), rng.uniform(0.2, 0.8) * seconds
    level_step = rng.normal(0, 8)
    # Drawing each frame's noise anew would cost more than the detector does.
    grain = rng.normal(128, noise, (4 * height, 4 * width, *background.shape[2:]))
    grain = grain.round().astype(np.uint8)
    view = partial(cv2.remap, interpolation=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    pixels = background
    for index in range(round(seconds * fps)):
        time = index / fps
        if not 0 < time - freeze_at < FREEZE_SECONDS:
            places = cv2.scaleAdd(sway, np.sin(2 * np.pi * sway_hz * time), grid_xy)
            places = cv2.add(places, (*(DRIFT_PX * np.sin(2 * np.pi * drift_hz * time)), 0, 0))
            gain = 1 + 0.05 * np.sin(time / 3) + rng.normal(0, 0.015)
            top, left = rng.integers((3 * height, 3 * width))
            fresh = grain[top : top + height, left : left + width]
            level = 128 * -gain + level_step * (time > freeze_at)
            pixels = cv2.addWeighted(view(background, places, None), gain, fresh, 1, level)
        yield Frame(pixels, index, time)
