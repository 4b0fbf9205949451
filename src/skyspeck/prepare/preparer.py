"""Gives a detector the sensor's own picture, and maps what it finds back to the recording's."""

import logging
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array, Frame
from skyspeck.core.pixels import (
    WIDE_ASPECT,
    as_grey,
    as_rgb,
    is_enlarged,
    shrunk,
    window_of,
    within_bars,
)
from skyspeck.core.settings import Sensor
from skyspeck.core.tracks import Tracks
from skyspeck.prepare.palettes import PaletteDecoder

SHRUNK_SIDE = 360
"""The height of a 640×512 sensor's picture, cropped to 16:9."""
SENSOR_ASPECT = 4 / 3
CHECKED_EVERY = 32
"""The scale is checked after so many frames, as a recording may open on black or switch camera."""

log = logging.getLogger(__name__)


class PreparedFrame(NamedTuple):
    """A frame as it is searched."""

    frame: Frame
    scale_xy: tuple[float, float] = (1.0, 1.0)
    """How many of the recording's pixels each of this frame's stands for."""
    window: tuple[slice, slice] | None = None
    """The recording's rows and columns, if it is cropped."""

    def mask(self, mask: Array | None) -> Array | None:
        """A mask of the recording's frame, as one of this frame."""
        if mask is None or self._is_whole:
            return mask
        part, nearest = mask[self.window or ...].view(np.uint8), cv2.INTER_NEAREST_EXACT
        return cv2.resize(part, self.frame.size_wh, interpolation=nearest) > 0

    def restore(self, found: Detections) -> Detections:
        """The detections in the recording's pixels."""
        if self._is_whole:
            return found
        motion = found.motion and found.motion.scaled(*self.scale_xy)
        return replace(found, xyxy=self._placed(found.xyxy), motion=motion)

    def restore_tracks(self, tracks: Tracks) -> Tracks:
        if self._is_whole:
            return tracks
        across, down = self.scale_xy
        return Tracks(
            track._replace(
                xyxy=self._placed(track.xyxy),
                velocity_xy=(track.velocity_xy[0] * across, track.velocity_xy[1] * down),
            )
            for track in tracks
        )

    @property
    def _is_whole(self) -> bool:
        return self.scale_xy == (1, 1) and self.window is None

    def _placed(self, xyxy: Array) -> Array:
        corner = (self.window[1].start, self.window[0].start) if self.window else (0, 0)
        placed: Array = (xyxy * (self.scale_xy * 2) + corner * 2).astype(xyxy.dtype)
        return placed


class Preparer:
    """Prepares one camera's frames. Thermal video loses its palette, enlargement and stretch.

    Enlarged, targets outgrow the detector's scales, and noise is too smooth to measure.
    """

    def __init__(self, sensor: Sensor, *, rescales: bool = True, crop: str | None = None) -> None:
        self._crop = crop
        self._sensor, self._rescales, self._palette = sensor, rescales, PaletteDecoder()
        self._shape: tuple[int, ...] = ()
        self._frames, self._scale, self._stretch = 0, 1, 1.0

    def view(self, frame: Frame) -> PreparedFrame:
        if window := window_of(self._crop, frame.pixels) if self._crop else None:
            frame = replace(frame, pixels=frame.pixels[window])
        if self._sensor == "visible":
            return PreparedFrame(replace(frame, pixels=as_rgb(frame.pixels)), window=window)
        grey = as_grey(frame.pixels)
        if frame.pixels.shape[2:] >= (3,) and frame.pixels.dtype == np.uint8:
            grey = self._palette.levels(as_rgb(frame.pixels), grey)
        if self._rescales:
            self._check_scale(grey)
        pixels, across = shrunk(grey, self._scale), float(self._scale)
        if self._stretch != 1:
            height, width = pixels.shape
            pixels = cv2.resize(pixels, (round(width / self._stretch), height))
            across *= width / pixels.shape[1]
        return PreparedFrame(replace(frame, pixels=pixels), (across, self._scale), window)

    def _check_scale(self, grey: Array) -> None:
        if grey.shape != self._shape:
            self._shape, self._frames, self._scale = grey.shape, 0, 1
        if self._frames % CHECKED_EVERY == 0:
            # A change of scale costs the history, so a borderline picture keeps its own.
            shrinks = is_enlarged(grey, leeway=2 if self._scale > 1 else 1)
            scale = max(min(grey.shape) // SHRUNK_SIDE, 1) if shrinks else 1
            if scale > self._scale:
                log.info("The picture looks enlarged, so it is searched at 1/%d its size.", scale)
            self._scale = scale
            self._stretch = _stretch_of(grey) if self._scale > 1 else 1.0
        self._frames += 1


def _stretch_of(grey: Array) -> float:
    """How much it was widened, since no thermal sensor is as wide as a screen.

    A picture that was cropped to that shape is taken for stretched too.
    """
    height, width = grey[within_bars(grey)].shape
    return grey.shape[1] / len(grey) / SENSOR_ASPECT if width / height > WIDE_ASPECT else 1.0
