"""The shift between two frames: a search on a thumbnail, refined on a few thousand pixels."""

from itertools import product
from math import hypot

import numpy as np

from skyspeck.core.frames import Array, CameraMotion
from skyspeck.motion.pyramid import SEARCH_SIDE, Pyramid, level_of, mirrored
from skyspeck.runtime.kernels import kernel, part

REACH = 9
"""Thumbnail pixels searched each way: about a quarter of the frame's shorter side."""
SHIFTS = np.array(sorted(product(range(-REACH, REACH + 1), repeat=2), key=lambda xy: hypot(*xy)))
LENGTH_PENALTY = 0.015
"""Along a bare horizon every shift matches, so the shortest must win."""
MIN_MATCH = 0.45
MIN_TEXTURED_SHARE = 0.03
CUT_TEXTURED_SHARE = 0.3
TILES = 8
TILE_SAMPLES = 8


def register(before: Pyramid, after: Pyramid) -> CameraMotion:
    """How far the scene moved in the picture, or that it is another scene."""
    if before.shape != after.shape:
        return CameraMotion(cut=True)
    layout = after.layout
    return CameraMotion(*_register(before.levels, before.noise, after.levels, after.noise, layout))


@kernel
def _register(
    before: Array, noise_before: float, after: Array, noise: float, layout: Array
) -> tuple[float, float, bool]:
    top = 0
    while min(layout[top, 1], layout[top, 2]) > SEARCH_SIDE:
        top += 1
    old, old_share = _texture(level_of(before, layout, top), noise_before)
    new, new_share = _texture(level_of(after, layout, top), noise)
    textured = max(old_share, new_share)
    if textured < MIN_TEXTURED_SHARE:
        return 0.0, 0.0, False  # On a bare sky the only thing to lock onto is the target.
    dx, dy, match = _search(old, new)
    if match < MIN_MATCH:
        return 0.0, 0.0, textured > CUT_TEXTURED_SHARE
    # Level 0 is left out: its fixed-pattern noise pulls every shift towards zero.
    finest = min(top, 1)
    for level in range(top, finest - 1, -1):
        old, new = level_of(before, layout, level), level_of(after, layout, level)
        dx, dy = _refine(old, new, dx, dy, noise / (1 << level))
        dx, dy = 2 * dx, 2 * dy
    return dx * (1 << finest) / 2, dy * (1 << finest) / 2, False


@part
def _texture(thumbnail: Array, noise: float) -> tuple[Array, float]:
    """Detail in units of noise, and the share of the pixels that show some.

    It is clipped, so that one hot object cannot outvote the scene.
    """
    height, width = thumbnail.shape
    detail, sums = np.empty((height, width), np.float32), np.empty(width)
    magnitude = textured = 0.0
    for y in range(height):
        for x in range(width):
            sums[x] = 0
        for v in range(y - 2, y + 3):
            row = mirrored(v, height)
            for x in range(width):
                sums[x] += thumbnail[row, x]
        for x in range(width):
            around = 0.0
            for u in range(x - 2, x + 3):
                around += sums[mirrored(u, width)]
            detail[y, x] = (thumbnail[y, x] - around / 25) / noise
            magnitude, textured = (
                magnitude + abs(detail[y, x]),
                textured + (abs(detail[y, x]) > 0.7),
            )
    limit = 1 + 3 * magnitude / detail.size
    for y in range(height):
        for x in range(width):
            detail[y, x] = min(max(detail[y, x], -limit), limit)
    return detail, textured / detail.size


@part
def _search(old: Array, new: Array) -> tuple[float, float, float]:
    """The whole-pixel shift that matches best, and that match from -1 to 1."""
    height, width = new.shape
    best = (0.0, 0.0, -1.0)
    for shift in range(len(SHIFTS)):
        dx, dy = SHIFTS[shift, 0], SHIFTS[shift, 1]
        penalty = LENGTH_PENALTY * hypot(dx, dy)
        if 1 - penalty <= best[2]:  # Not even a perfect match would win from here on.
            break
        if 3 * max(abs(dx), abs(dy)) > min(height, width):
            continue
        shared = energy = np.float32(0)
        for y in range(max(0, -dy), min(height, height - dy)):
            old_row = old[y, max(0, -dx) : min(width, width - dx)]
            new_row = new[y + dy, max(0, dx) :]
            for x in range(len(old_row)):
                shared += old_row[x] * new_row[x]
                energy += old_row[x] * old_row[x] + new_row[x] * new_row[x]
        match = 2 * shared / (energy + 0.01 * new.size) - penalty
        if match > best[2]:
            best = (float(dx), float(dy), float(match))
    return best


@part
def _refine(old: Array, new: Array, dx: float, dy: float, noise: float) -> tuple[float, float]:
    """Gauss–Newton steps. A tile counts for less the worse it fits, so movers are outvoted."""
    height, width = new.shape
    grid = min(TILES * TILE_SAMPLES, min(height, width) // TILES * TILES)
    side = grid // TILES
    columns, rows = np.empty(grid, np.int64), np.empty(grid, np.int64)
    for _ in range(3):
        whole_x, whole_y = int(np.floor(dx)), int(np.floor(dy))
        fx, fy = dx - whole_x, dy - whole_y
        left, right = max(1, -whole_x), min(width - 1, width - 1 - whole_x)
        top, bottom = max(1, -whole_y), min(height - 1, height - 1 - whole_y)
        if right <= left or bottom <= top or side == 0:
            break
        for at in range(grid):
            columns[at] = left + at * (right - left) // grid
            rows[at] = top + at * (bottom - top) // grid
        xx = yy = 25.0  # Damps the directions in which the scene has no texture.
        xy = xe = ye = 0.0
        for tile in range(TILES * TILES):
            txx = txy = tyy = txe = tye = tee = tx = ty = te = 0.0
            first_row, first_column = tile // TILES * side, tile % TILES * side
            for y in rows[first_row : first_row + side]:
                v = y + whole_y
                for x in columns[first_column : first_column + side]:
                    u = x + whole_x
                    upper = new[v, u] + fx * (new[v, u + 1] - new[v, u])
                    lower = new[v + 1, u] + fx * (new[v + 1, u + 1] - new[v + 1, u])
                    error = old[y, x] - upper - fy * (lower - upper)
                    gx = (old[y, x + 1] - old[y, x - 1]) / 2
                    gy = (old[y + 1, x] - old[y - 1, x]) / 2
                    txx, txy, tyy = txx + gx * gx, txy + gx * gy, tyy + gy * gy
                    txe, tye, tee = txe + gx * error, tye + gy * error, tee + error * error
                    tx, ty, te = tx + gx, ty + gy, te + error
            # Each tile's means are taken out, so that a change in brightness is no movement.
            count = side * side
            weight = 1 / (max(tee - te * te / count, 0.0) / count + noise * noise)
            xx += weight * (txx - tx * tx / count)
            xy += weight * (txy - tx * ty / count)
            yy += weight * (tyy - ty * ty / count)
            xe += weight * (txe - tx * te / count)
            ye += weight * (tye - ty * te / count)
        determinant = xx * yy - xy * xy
        step_x, step_y = (yy * xe - xy * ye) / determinant, (xx * ye - xy * xe) / determinant
        dx, dy = dx + min(max(step_x, -1.0), 1.0), dy + min(max(step_y, -1.0), 1.0)
        if abs(step_x) + abs(step_y) < 0.01:
            break
    return dx, dy
