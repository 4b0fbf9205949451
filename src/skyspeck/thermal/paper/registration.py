"""Shifts a block's frames onto its centre frame, by phase correlation."""

import cv2
import numpy as np
from scipy import fft

from skyspeck.core.frames import Array

PEAK_WIDTH = 1.5
"""The correlation is blurred by this σ, in pixels. The finest detail is mostly the sensor's own
pattern, which never moves and so votes for no shift."""


def register(frames: Array) -> Array:
    """Where a shifted frame does not reach, the centre frame shows: no change, so no anomaly."""
    centre = frames[len(frames) // 2]
    registered = np.repeat(centre[None], len(frames), axis=0)
    for frame, (x, y), canvas in zip(frames, shifts_from_centre(frames), registered, strict=True):
        back = np.array([[1, 0, -x], [0, 1, -y]])
        cv2.warpAffine(frame, back, centre.shape[::-1], canvas, borderMode=cv2.BORDER_TRANSPARENT)
    return registered


def shifts_from_centre(frames: Array) -> Array:
    """For each frame, the x and y by which the scene lies from its place in the centre frame."""
    count, height, width = frames.shape
    taper = cv2.createHanningWindow((width, height), cv2.CV_32F)
    spectra = fft.rfft2((frames - frames.mean(axis=(1, 2), keepdims=True)) * taper)
    cross = spectra * spectra[count // 2].conj()
    frequency_squared = fft.fftfreq(height)[:, None] ** 2 + fft.rfftfreq(width) ** 2
    blur = np.exp(-2 * (np.pi * PEAK_WIDTH) ** 2 * frequency_squared).astype(np.float32)
    cross *= blur / (np.abs(cross) + 1e-12)
    return np.array([_summit_xy(surface) for surface in fft.irfft2(cross, (height, width))])


def _summit_xy(surface: Array) -> tuple[float, float]:
    row, column = np.unravel_index(surface.argmax(), surface.shape)
    return _vertex(surface[row], int(column)), _vertex(surface[:, column], int(row))


def _vertex(profile: Array, top: int) -> float:
    """The top of the parabola through three samples of a periodic profile, as a signed shift."""
    before, peak, after = profile.take([top - 1, top, top + 1], mode="wrap")
    curvature = before - 2 * peak + after
    fraction = (before - after) / (2 * curvature) if curvature else 0
    half = len(profile) // 2
    return float((top + half) % len(profile) - half + fraction)
