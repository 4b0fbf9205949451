"""The strongest local maxima of a map."""

import cv2
import numpy as np

from skyspeck.frames import Array

SUPPRESSION_RADIUS = 5
"""The paper clears "a small window" around each peak; this one reaches as far as a hit does."""


def find_peaks(heat: Array, count: int) -> tuple[Array, Array]:
    """The x and y, and the height, of up to `count` peaks above 0, highest first."""
    remaining = np.where(heat == cv2.dilate(heat, np.ones((3, 3), np.uint8)), heat, 0)
    points = []
    for _ in range(count):
        y, x = divmod(int(remaining.argmax()), heat.shape[1])
        if remaining[y, x] <= 0:
            break
        points.append((x, y))
        top, left = max(y - SUPPRESSION_RADIUS, 0), max(x - SUPPRESSION_RADIUS, 0)
        remaining[top : y + SUPPRESSION_RADIUS + 1, left : x + SUPPRESSION_RADIUS + 1] = 0
    points_xy = np.array(points, int).reshape(-1, 2)
    return points_xy, heat[points_xy[:, 1], points_xy[:, 0]]
