"""The shift between two frames: a search on a thumbnail, refined on a few thousand pixels."""

import cv2
import numba
import numpy as np

from skyspeck.frames import Array, CameraMotion
from skyspeck.motion.pyramid import Pyramid

REACH = 9
"""Thumbnail pixels searched each way: about a quarter of the frame's shorter side."""
MIN_MATCH = 0.45
MIN_TEXTURED_SHARE = 0.03
CUT_TEXTURED_SHARE = 0.3
TILES = 8
TILE_SAMPLES = 8


def register(before: Pyramid, after: Pyramid) -> CameraMotion:
    """How far the scene moved in the picture, or that it is another scene."""
    if before.levels[0].shape != after.levels[0].shape:
        return CameraMotion(cut=True)
    top = after.search_level
    old, new = _texture(before, top), _texture(after, top)
    textured = max(np.count_nonzero(np.abs(texture) > 0.7) for texture in (old, new)) / new.size
    if textured < MIN_TEXTURED_SHARE:
        return CameraMotion()  # On a bare sky the only thing to lock onto is the target.
    dx, dy, match = _search(old, new)
    if match < MIN_MATCH:
        return CameraMotion(cut=bool(textured > CUT_TEXTURED_SHARE))
    # Level 0 is left out: its fixed-pattern noise pulls every shift towards zero.
    finest = min(top, 1)
    for level in range(top, finest - 1, -1):
        dx, dy = _refine(before.levels[level], after.levels[level], dx, dy, after.noise / 2**level)
        dx, dy = 2 * dx, 2 * dy
    return CameraMotion(dx * 2 ** (finest - 1), dy * 2 ** (finest - 1))


def _texture(pyramid: Pyramid, level: int) -> Array:
    """Detail in units of noise, clipped so that one hot object cannot outvote the scene."""
    thumbnail = pyramid.levels[level]
    detail = (thumbnail - cv2.blur(thumbnail, (5, 5))) / np.float32(pyramid.noise)
    limit = 1 + 3 * float(np.abs(detail).mean())
    texture: Array = np.clip(detail, -limit, limit)
    return texture


@numba.njit(cache=True, nogil=True, fastmath=True)
def _search(old: Array, new: Array) -> tuple[float, float, float]:
    """The whole-pixel shift that matches best, and that match from -1 to 1."""
    height, width = new.shape
    reach = min(REACH, height // 3, width // 3)
    best = (0.0, 0.0, -1.0)
    for dy in range(-reach, reach + 1):
        for dx in range(-reach, reach + 1):
            shared = energy = np.float32(0)
            for y in range(max(0, -dy), min(height, height - dy)):
                old_row = old[y, max(0, -dx) : min(width, width - dx)]
                new_row = new[y + dy, max(0, dx) :]
                for x in range(len(old_row)):
                    shared += old_row[x] * new_row[x]
                    energy += old_row[x] * old_row[x] + new_row[x] * new_row[x]
            # Along a bare horizon every shift matches, so the shortest must win.
            match = 2 * shared / (energy + 0.01 * new.size) - 0.015 * np.hypot(dx, dy)
            if match > best[2]:
                best = (float(dx), float(dy), match)
    return best


@numba.njit(cache=True, nogil=True, fastmath=True)
def _refine(old: Array, new: Array, dx: float, dy: float, noise: float) -> tuple[float, float]:
    """Gauss–Newton steps. A tile counts for less the worse it fits, so movers are outvoted."""
    height, width = new.shape
    grid = min(TILES * TILE_SAMPLES, min(height, width) // TILES * TILES)
    side = grid // TILES
    for _ in range(3):
        whole_x, whole_y = int(np.floor(dx)), int(np.floor(dy))
        fx, fy = dx - whole_x, dy - whole_y
        left, right = max(1, -whole_x), min(width - 1, width - 1 - whole_x)
        top, bottom = max(1, -whole_y), min(height - 1, height - 1 - whole_y)
        if right <= left or bottom <= top or side == 0:
            break
        columns = left + np.arange(grid) * (right - left) // grid
        rows = top + np.arange(grid) * (bottom - top) // grid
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
