"""How much of a DAUB drone is left under simulated noise and compression, by its label.

    SKYSPECK_DATA=DATA python benchmarks/weather_limit.py

The labelled place is given to the best plain measure of a speck: its contrast with its surround,
less that of the same ground half a second earlier. A drone *stands out* in a frame if few other
places do better. A detector can find the rest only by following a path over many frames.
"""

from collections import deque

import cv2
import numpy as np
from scoring import DATA, print_table

from skyspeck.datasets.data_set import open_data_set
from skyspeck.motion import Pyramid, register
from skyspeck.simulation.weather import weather

LAG = 15
BEST = 1, 14, 100
"""The detector judges 14 peaks of such a frame."""


def contrast(pixels):
    levels = pixels.astype(np.float32)
    return cv2.GaussianBlur(levels, (0, 0), 0.75) - cv2.blur(levels, (9, 9))


def ranks(sequence, name):
    """Of the drone among each frame's peaks. The camera's movement comes from the clear frames."""
    effect, past = weather(name) if name != "clear" else np.asarray, deque(maxlen=LAG)
    for frame, truth in sequence.frames(colour=False):
        pyramid, now = Pyramid.of(frame.pixels), contrast(effect(frame.pixels))
        scene_xy = past[-1][1] + register(past[-1][0], pyramid)[:2] if past else np.zeros(2)
        if len(past) == LAG and len(truth):
            shift = np.column_stack([np.eye(2), scene_xy - past[0][1]])
            change = now - cv2.warpAffine(
                past[0][2], shift, frame.size_wh, now.copy(), borderMode=cv2.BORDER_TRANSPARENT
            )
            x, y = truth.centre_xy[0].astype(int)
            own = change[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3].max()
            yield 1 + ((change > own) & (change == cv2.dilate(change, np.ones((5, 5))))).sum()
        past.append((pyramid, scene_xy, now))


if __name__ == "__main__":
    sequences, rows = open_data_set(DATA / "daub/val", "test").sequences, []
    for name in "clear", "noise", "compression":
        every = np.array([rank for sequence in sequences for rank in ranks(sequence, name)])
        rows.append([name, *(f"{np.mean(every <= most):.0%}" for most in BEST)])
    print_table(["", *(f"among the best {most}" for most in BEST)], rows)
