"""Turns solids into triangles, and triangles into pixels."""

import math
from functools import cache

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.runtime.kernels import brief_kernel
from skyspeck.simulation.solids import ACROSS, BOXINESS, CENTRE, IS_JOINED, UP


def surface(sections: Array, view: Array, sides: int) -> tuple[Array, Array]:
    """The points round each section, and the normals there, which face the camera."""
    circle = _circle(sides)
    outline = circle / np.abs(circle).max(1, keepdims=True) ** sections[:, BOXINESS, None, None]
    axes = (sections[:, ACROSS.start : UP.stop].reshape(-1, 3) @ view.T).reshape(-1, 2, 3)
    points = (sections[:, CENTRE] @ view.T)[:, None] + outline @ axes
    rows, is_joined = np.arange(len(sections)), sections[:, IS_JOINED].astype(int)
    before, after = rows - is_joined, rows + np.append(is_joined[1:], 0)
    # A closed end has no size, and borrows its neighbour's axes.
    tangents = np.stack([-circle[:, 1], circle[:, 0]], 1) @ (
        axes + (axes[before] + axes[after]) / 64
    )
    normals = np.cross(tangents, points[after] - points[before])
    lengths = np.sqrt(np.einsum("ijk,ijk->ij", normals, normals)) + 1e-12
    return points, normals / -np.copysign(lengths, normals[..., 2])[..., None]


@brief_kernel
def fill(canvas: Array, points: Array, shades: Array, opacity: Array, is_joined: Array) -> None:
    """Gouraud shading with a depth buffer. What can be seen through must come last."""
    height, width, sides = canvas.shape[0], canvas.shape[1], points.shape[1]
    nearest = np.full((height, width), np.float32(1e30))
    for row in range(len(points)):
        for triangle in range(2 * sides * is_joined[row]):
            side, following = triangle // 2, (triangle // 2 + 1) % sides
            third, corner = (row, side) if triangle % 2 else (row - 1, following)
            ax, ay = points[row - 1, side, 0], points[row - 1, side, 1]
            bx, by = points[row, following, 0], points[row, following, 1]
            cx, cy = points[third, corner, 0], points[third, corner, 1]
            area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
            if abs(area) < 1e-6:
                continue
            left, right = int(min(ax, bx, cx) + 0.5), int(max(ax, bx, cx) + 0.5)
            top, bottom = int(min(ay, by, cy) + 0.5), int(max(ay, by, cy) + 0.5)
            for y in range(max(top, 0), min(bottom, height)):
                for x in range(max(left, 0), min(right, width)):
                    b = ((x + 0.5 - ax) * (cy - ay) - (cx - ax) * (y + 0.5 - ay)) / area
                    c = ((bx - ax) * (y + 0.5 - ay) - (x + 0.5 - ax) * (by - ay)) / area
                    a = 1 - b - c
                    if min(a, b, c) < 0:
                        continue
                    depth = a * points[row - 1, side, 2] + b * points[row, following, 2]
                    depth += c * points[third, corner, 2]
                    if depth >= nearest[y, x]:
                        continue
                    if opacity[row] == 1:
                        nearest[y, x] = depth
                    for band in range(3):
                        level = a * shades[row - 1, side, band] + b * shades[row, following, band]
                        level += c * shades[third, corner, band]
                        canvas[y, x, band] += opacity[row] * (level - canvas[y, x, band])
                    canvas[y, x, 3] += opacity[row] * (1 - canvas[y, x, 3])


@cache
def _circle(sides: int) -> Array:
    angles = np.arange(sides) * math.tau / sides
    return np.stack([np.cos(angles), np.sin(angles)], 1).astype(np.float32)
