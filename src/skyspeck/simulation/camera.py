"""A simulated camera: where it sees a place, and what its electronics do to the picture."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, tee
from typing import Any

import av
import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from skyspeck.core.detections import Result
from skyspeck.core.frames import Array
from skyspeck.core.geometry import Lens, Pose
from skyspeck.core.pixels import REPRODUCIBLE_X264, as_rgb
from skyspeck.simulation.drawing import Optics

VISIBLE_CONTRAST = 0.02
"""What haze leaves of a thing at the distance that meteorologists call the visibility."""
NORMAL = np.random.default_rng(0).standard_normal(1 << 16, np.float32)
"""Picking noise from this table is several times quicker than drawing it anew."""


@dataclass(frozen=True, slots=True)
class Camera:
    pose: Pose
    size_wh: tuple[int, int]
    place: tuple[float, float, float] = (0, 0, 0)
    """Where it stands, in metres east, north and up."""
    optics: Optics = Optics()  # noqa: RUF009
    aperture: float = 0.004
    """The aperture in metres. The lens is focused far away, so what is near is blurred."""
    exposure: float = 0.005
    """The time for which the shutter is open, in seconds."""
    visibility: float = 20_000.0
    """The meteorological visibility, in metres."""

    @property
    def lens(self) -> Lens:
        return self.pose.lens_for(self.size_wh)

    @property
    def focal_px(self) -> float:
        return self.pose.focal_px(self.size_wh)

    def project(self, places: Array) -> Array:
        """Rows of x and y in pixels. What is behind the camera falls far outside the picture."""
        rays, lens = (np.reshape(places, (-1, 3)) - self.place) @ self.pose.rotation, self.lens
        rays[rays[:, 2] < 1e-3] = 1e3, 1e3, 1
        seen = rays[:, :2] / rays[:, 2:]
        # Far outside the picture a fitted polynomial folds back into it.
        if any(lens.distortion) and np.abs(seen * (lens.fx, lens.fy)).max() < lens.size_wh[0]:
            terms, nothing = np.array(lens.distortion), np.zeros(3)
            seen = cv2.projectPoints(rays, nothing, nothing, np.eye(3), terms)[0].reshape(-1, 2)
        xy: Array = seen * (lens.fx, lens.fy) + (lens.cx + 0.5, lens.cy + 0.5)
        return xy * self.size_wh / lens.size_wh

    def place_at(self, xy: ArrayLike, metres: float) -> Array:
        """The place that is seen at this point of the picture, so many metres away."""
        place: Array = self.place + metres * self.pose.directions(xy, self.size_wh)[0]
        return place

    def range_at(self, span: float, size: float) -> float:
        """The range at which a span of so many metres is `size` pixels long."""
        return span * self.focal_px / size

    def optics_at(self, metres: float) -> Optics:
        defocus = self.focal_px * self.aperture / metres / 4
        return self.optics._replace(blur=math.hypot(self.optics.blur, defocus))

    def clearness_at(self, metres: float) -> float:
        """The share of contrast that haze leaves at this range, by Koschmieder's law."""
        return float(VISIBLE_CONTRAST ** (metres / self.visibility))


@dataclass(frozen=True, slots=True, kw_only=True)
class Imager:
    """All that happens to a picture behind the lens. Left alone, it changes nothing."""

    shake: float = 0.0
    """The camera's shake, in pixels a frame."""
    noise: float = 0.0
    """The noise's standard deviation, in levels."""
    sharpening: float = 0.0
    halo_px: float = 2.0
    gain: float = 1.0
    """The contrast's gain, about the middle level of 8 bits."""
    flicker: float = 0.0
    """How much the gain varies from frame to frame."""
    crf: int = 0
    """H.264's rate factor, or 0 for no compression."""

    def expose(self, levels: Array, depth: np.dtype[Any], rng: Generator) -> Array:
        """Adds noise, sharpening and gain to a picture of floats, and converts it to this type."""
        if self.noise:
            picks = rng.integers(0, len(NORMAL), levels.shape[:2], np.uint16)
            grain = NORMAL.take(picks) * np.float32(self.noise)
            levels = levels + (cv2.merge([grain] * 3) if levels.ndim == 3 else grain)
        if self.sharpening:
            soft = cv2.GaussianBlur(levels, (0, 0), self.halo_px)
            levels = levels + (levels - soft) * self.sharpening
        gain = self.gain * (1 + self.flicker * rng.standard_normal())
        kind = {"uint8": cv2.CV_8U, "uint16": cv2.CV_16U}.get(depth.name, cv2.CV_32F)
        return cv2.addWeighted(levels, gain, levels, 0, 128 * (1 - self.gain), dtype=kind)

    def record(self, scene: Iterable[tuple[Array, Result]], rng: Generator) -> Iterator[Result]:
        """Records a scene, given as each picture's floats with its frame and its true boxes."""
        results = self._exposed(scene, rng)
        if not self.crf:
            return results
        ahead, behind = tee(results)
        pictures = through_h264((frame.pixels for frame, _ in ahead), self.crf)
        pairs = zip(pictures, behind, strict=False)
        return (Result(replace(frame, pixels=pixels), truth) for pixels, (frame, truth) in pairs)

    def _exposed(self, scene: Iterable[tuple[Array, Result]], rng: Generator) -> Iterator[Result]:
        shift_xy = np.zeros(2)
        for levels, (frame, truth) in scene:
            if self.shake:
                shift_xy = 0.8 * shift_xy + rng.normal(0, self.shake, 2)
                shift = np.column_stack([np.eye(2), shift_xy])
                levels = cv2.warpAffine(levels, shift, frame.size_wh, borderMode=cv2.BORDER_REFLECT)
                truth = replace(truth, xyxy=truth.xyxy + np.tile(shift_xy, 2))
            pixels = self.expose(levels, frame.pixels.dtype, rng)
            yield Result(replace(frame, pixels=pixels), truth)


def through_h264(pictures: Iterator[Array], crf: int) -> Iterator[Array]:
    """Encodes and decodes 8-bit pictures.

    Deeper ones pass unchanged, as no camera compresses them.
    """
    first = next(pictures, None)
    if first is None or first.dtype != np.uint8:
        yield from chain([] if first is None else [first], pictures)
        return
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.options = {"crf": str(crf), "preset": "veryfast", **REPRODUCIBLE_X264}
    encoder.thread_count = decoder.thread_count = 1
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, 30)
    encoder.height, encoder.width = first.shape[:2]

    def packets() -> Iterator[Any]:
        for index, pixels in enumerate(chain([first], pictures)):
            planes: Array = cv2.cvtColor(as_rgb(pixels), cv2.COLOR_RGB2YUV_I420)
            picture = av.VideoFrame.from_ndarray(planes, format="yuv420p")
            picture.pts = index
            yield from encoder.encode(picture)
        yield from (*encoder.encode(None), None)

    back = cv2.COLOR_YUV2RGB_I420 if first.ndim == 3 else cv2.COLOR_YUV2GRAY_I420
    for packet in packets():
        yield from (cv2.cvtColor(one.to_ndarray(), back) for one in decoder.decode(packet))
