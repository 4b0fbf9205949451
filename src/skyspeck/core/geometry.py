"""From a place in the picture to a direction in the world."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from skyspeck.core.frames import Array

DISTORTION_TERMS = 14
"""OpenCV's lens model has at most this many."""
MOST_NEWTON_STEPS = 12
COMPASS = "north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west"


class Lens(NamedTuple):
    """A calibration in OpenCV's convention, made on pictures of `size_wh`."""

    size_wh: tuple[int, int]
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()

    @classmethod
    def rectilinear(cls, field_of_view: float, size_wh: tuple[int, int]) -> "Lens":
        width, height = size_wh
        focal_px = width / 2 / math.tan(math.radians(field_of_view) / 2)
        return cls(size_wh, focal_px, focal_px, (width - 1) / 2, (height - 1) / 2)

    def rays(self, xy: ArrayLike, size_wh: tuple[int, int]) -> Array:
        """Unit vectors (right, down, ahead) through points of a picture, which may be rescaled."""
        # Our pixel 0 spans 0 to 1, and OpenCV's has its centre at 0.
        pixels = np.reshape(np.asarray(xy, float), (-1, 2)) * self.size_wh / size_wh - 0.5
        rays = np.ones((len(pixels), 3))
        rays[:, :2] = (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        if any(self.distortion) and len(rays):
            rays = self._undistorted(rays)
        return unit(rays)

    def _undistorted(self, seen: Array) -> Array:
        """Undistorts by Newton's method, as `cv2.undistortPoints` is degrees out on a wide lens.

        In the corners, where a fitted polynomial may fold back, the nearest answer is kept.
        """
        terms = np.array([*self.distortion, *[0.0] * (DISTORTION_TERMS - len(self.distortion))])
        trial, best, least = seen.copy(), seen.copy(), np.full(len(seen), np.inf)
        for _ in range(MOST_NEWTON_STEPS):
            shown, slopes = cv2.projectPoints(trial, np.zeros(3), np.zeros(3), np.eye(3), terms)
            x, y = (seen[:, :2] - shown.reshape(-1, 2)).T
            a, b, c, d = slopes[:, 3:5].reshape(-1, 4).T
            miss, determinant = np.hypot(x, y), a * d - b * c
            is_better = (miss <= least + 1e-9) & (determinant > 0) & (a > 0)
            best[is_better], least[is_better] = trial[is_better], miss[is_better]
            step = np.array([d * x - b * y, a * y - c * x]) / np.maximum(determinant, 1e-3)
            # Newton's method converges quadratically, so a further step would change nothing.
            if is_better.all() and np.abs(step).max() < 1e-3:
                best[:, :2] += step.T
                break
            halfway_back = (trial + best)[:, :2] / 2
            trial[:, :2] = np.where(is_better[:, None], trial[:, :2] + step.T, halfway_back)
        return best


class Pose(NamedTuple):
    """Where a camera looks, in degrees, and through what lens."""

    heading: float
    """Degrees clockwise from true north."""
    tilt: float
    """Degrees upwards from the horizon."""
    field_of_view: float | None = None
    """Degrees from the left edge to the right, for a lens without distortion."""
    roll: float = 0.0
    """Degrees clockwise, as seen from behind the camera."""
    lens: Lens | None = None
    """A calibration, which is used in place of `field_of_view`."""

    @property
    def rotation(self) -> Array:
        """Turns the camera's (right, down, ahead) into (east, north, up)."""
        angles = np.radians([self.heading, self.tilt, self.roll])
        (sin_h, sin_t, sin_r), (cos_h, cos_t, cos_r) = np.sin(angles), np.cos(angles)
        right, ahead = (cos_h, -sin_h, 0), (sin_h * cos_t, cos_h * cos_t, sin_t)
        down = sin_h * sin_t, cos_h * sin_t, -cos_t
        rolled = np.array([[cos_r, -sin_r, 0], [sin_r, cos_r, 0], [0, 0, 1]])
        rotation: Array = np.array([right, down, ahead]).T @ rolled
        return rotation

    def lens_for(self, size_wh: tuple[int, int]) -> Lens:
        if self.lens:
            return self.lens
        if self.field_of_view is None:
            raise ValueError("a pose needs a field_of_view or a lens")
        return Lens.rectilinear(self.field_of_view, size_wh)

    def focal_px(self, size_wh: tuple[int, int]) -> float:
        """The horizontal focal length, in the pixels of a picture of this size."""
        lens = self.lens_for(size_wh)
        return lens.fx * size_wh[0] / lens.size_wh[0]

    def directions(self, xy: ArrayLike, size_wh: tuple[int, int]) -> Array:
        """Unit vectors (east, north, up) through points given in pixels."""
        directions: Array = self.lens_for(size_wh).rays(xy, size_wh) @ self.rotation.T
        return directions

    def bearing(self, x: float, y: float, size_wh: tuple[int, int]) -> tuple[float, float]:
        """The azimuth and elevation of a point given in pixels, to a hundredth of a degree."""
        return bearing_of(self.directions((x, y), size_wh)[0])


def in_square_pixels(
    xyxy: Array, size_wh: tuple[int, int], pixel_aspect: float
) -> tuple[Array, tuple[int, int]]:
    """Boxes and their picture's size, widened as a player shows them and as a `Pose` takes them."""
    width = round(size_wh[0] * pixel_aspect)
    return xyxy * np.tile([width / size_wh[0], 1], 2), (width, size_wh[1])


def bearing_of(direction: Array) -> tuple[float, float]:
    """The azimuth and elevation of (east, north, up), to a hundredth of a degree."""
    east, north, up = direction.tolist()
    azimuth = round(math.degrees(math.atan2(east, north)) % 360, 2) % 360
    return azimuth, round(math.degrees(math.atan2(up, math.hypot(east, north))), 2)


def compass_point(azimuth: float) -> str:
    return COMPASS[math.floor(azimuth / 45 + 0.5) % 8]


def dot(first: Array, second: Array) -> Array:
    """The dot products along the last axis."""
    products: Array = np.einsum("...i,...i->...", first, second)
    return products


def length(vectors: Array) -> Array:
    lengths: Array = np.sqrt(dot(vectors, vectors))
    return lengths


def unit(vectors: Array) -> Array:
    """The vectors scaled to a length of 1. A zero vector stays zero."""
    units: Array = vectors / np.maximum(length(vectors), 1e-12)[..., None]
    return units
