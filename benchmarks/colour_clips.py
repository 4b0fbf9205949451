"""Simulated colour footage of 1080p and more, since the labelled clips are all small."""

from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np
from scoring import DATA

from skyspeck import Detections, Frame, Result
from skyspeck.datasets.data_set import open_data_set

FPS = 25
GRAIN = 2.0
"""In grey levels. Without a sensor's noise, a still scene would cost nothing to decode."""


def drone_clips() -> list:
    clips = open_data_set(DATA / "halmstad-visible/val", "test").sequences
    return [clip for clip in clips if any("drone" in b.label for b in clip.labels().values())]


def inset(number: int, frames: int) -> Iterator[Result]:
    """A real drone clip, set unscaled into a scene of `dut/val`, over that scene's own drone."""
    clips, scenes = drone_clips(), open_data_set(DATA / "dut/val", "test").stills
    scene, its_drone = scenes[number * len(scenes) // len(clips)].read()
    rng = np.random.default_rng(number)
    grain = cv2.cvtColor(rng.normal(8, GRAIN, (1144, 1984)).astype(np.uint8), cv2.COLOR_GRAY2RGB)
    for frame, boxes in islice(clips[number].frames(), frames):
        size_wh = np.array(frame.size_wh)
        corner_xy = np.clip(its_drone.centre_xy[0] - size_wh / 2, 0, (1920, 1080) - size_wh)
        (left, top), (x, y) = corner_xy.astype(int), rng.integers(64, size=2)
        scene[top : top + size_wh[1], left : left + size_wh[0]] = frame.pixels
        pixels = cv2.addWeighted(scene, 1, grain[y : y + 1080, x : x + 1920], 1, -8)
        truth = Detections.of(boxes.xyxy + np.tile((left, top), 2), boxes.score, boxes.label)
        yield Result(Frame(pixels, frame.index, frame.index / FPS), truth)


def panned(frames: int) -> Iterator[Result]:
    """As from a camera that turns by 4 px a frame. It has no labels."""
    for frame, _ in inset(2, frames):
        shift = np.array([[1.0, 0, 4 * frame.index], [0, 1, 0]])
        pixels = cv2.warpAffine(frame.pixels, shift, frame.size_wh, borderMode=cv2.BORDER_REFLECT)
        yield Result(Frame(pixels, frame.index, frame.time), Detections.of())


def four_k(frames: int) -> Iterator[Result]:
    """Four scenes side by side, with a drone in each. It has no labels."""
    for results in zip(*(inset(number, frames) for number in range(4)), strict=True):
        (a, b, c, d), first = (frame.pixels for frame, _ in results), results[0].frame
        pixels = np.vstack([np.hstack([a, b]), np.hstack([c, d])])
        yield Result(Frame(pixels, first.index, first.time), Detections.of())
