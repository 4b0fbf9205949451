"""What is known of one camera's view: where its sky is, and where things usually move."""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.classification.evidence import Observation
from skyspeck.core.frames import Array, CameraMotion, Frame
from skyspeck.core.pixels import as_grey, shrunk, square_around, within_bars

SAMPLE_SECONDS = 0.125
PAST_SECONDS = 0.24
"""Each sample is compared with one at least so much older."""
SIDE = 24
NEAR_LENGTHS, WIDE_LENGTHS = 3, 12
CHANNELS = 7
WIDE_VIEW, USUAL_TRAFFIC = 3, 6
"""The channels of the wide view, and of how often things have moved there."""
MAP_SIDE = 160
SKY_SECONDS = 2.0
"""The sky is mapped anew so often, since clouds move."""
IN_SKY, BEFORE_GROUND = 0.55, 0.1
"""The shares of sky around a target above and below which it counts as each."""
RING, RING_CELLS = np.exp(2j * np.pi * np.arange(16) / 16), 5
TRAFFIC_MEMORY_SECONDS = 30.0
TRAFFIC_LAG = 6
"""The map is read so many samples late, so that a target does not find itself on it."""
MOST_DRIFT = 2.0
"""A camera that has turned by more of the map's cells learns its scene anew."""


class SampledFrame(NamedTuple):
    grey: Array
    small: Array
    time: float
    scene: CameraMotion


class Scene:
    """Serves one camera. Every stage that needs to know a target's surroundings asks here."""

    def __init__(self) -> None:
        self.offset = CameraMotion()
        """How far the scene has moved from the first frame to the newest."""
        self.is_sampled = False
        """Whether the newest frame was sampled and has a past, so that `views` may be asked for."""
        self._samples: deque[SampledFrame] = deque()
        self._traffic: deque[Array] = deque(maxlen=TRAFFIC_LAG)
        self._mapped_from, self._mapped_since, self._cell = CameraMotion(), 0.0, 1
        self._sky: tuple[SampledFrame, Array] | None = None

    def update(self, frame: Frame, offset: CameraMotion, *, is_cut: bool = False) -> None:
        samples, self.offset, self.is_sampled = self._samples, offset, False
        is_resized = samples and samples[-1].grey.shape != frame.pixels.shape[:2]
        if is_resized:
            samples.clear()
        if is_resized or is_cut:
            self._traffic.clear()
            self._sky = None
        if samples and 0 <= frame.time - samples[-1].time < SAMPLE_SECONDS - 0.02:
            return
        grey = as_grey(frame.pixels)
        grey = grey.copy() if np.may_share_memory(grey, frame.pixels) else grey
        if not samples:  # Black bars must not coarsen the maps, nor a dark opening swell them.
            side = max(*grey[within_bars(grey)].shape, max(grey.shape) // 2)
            self._cell = min(max(side // MAP_SIDE, 1), *grey.shape)
        samples.append(
            SampledFrame(grey, shrunk(grey, self._cell).astype(np.float32), frame.time, offset)
        )
        while len(samples) > 2 and abs(frame.time - samples[1].time) >= PAST_SECONDS - 0.02:
            samples.popleft()
        if len(samples) > 1:
            self._map_traffic(samples[-2], samples[-1])
            self.is_sampled = True

    def sky_around(self, x: float, y: float, length: float) -> float:
        """The share of open sky on a ring that runs clear of a target."""
        now = self._samples[-1]
        if not self._sky or not self._still_holds(self._sky[0]):
            self._sky = now, self._map_sky(now)
        sky = self._sky[1]
        ring = complex(x, y) / self._cell + (0.75 * length / self._cell + RING_CELLS) * RING
        rows, columns = ring.imag.astype(int), ring.real.astype(int)
        inside = (rows >= 0) & (rows < len(sky)) & (columns >= 0) & (columns < sky.shape[1])
        shares = sky[rows[inside], columns[inside]]
        return float(np.nansum(shares) / max(np.isfinite(shares).sum(), 1))

    def has_watched(self, x: float, y: float) -> bool:
        """Whether the camera has stood still for a while, with this place well inside its view."""
        now = self._samples[-1]
        is_inside = all(
            0.1 < at / side < 0.9 for at, side in zip((y, x), now.grey.shape, strict=True)
        )
        return is_inside and bool(self._traffic) and now.time - self._mapped_since > SKY_SECONDS

    def _map_sky(self, now: SampledFrame) -> Array:
        """1 for sky, 0 for ground, and NaN for black bars, which would cut the sky off."""
        cell, sky = self._cell, np.full(now.small.shape, np.nan)
        rows, columns = (slice(-(-s.start // cell), s.stop // cell) for s in within_bars(now.grey))
        if sky[rows, columns].size:
            sky[rows, columns] = open_sky(now.small[rows, columns], now.grey.dtype.kind in "iu")
        return sky

    def _still_holds(self, then: SampledFrame) -> bool:
        now = self._samples[-1]
        drift = math.dist(now.scene[:2], then.scene[:2]) / self._cell
        return drift <= MOST_DRIFT and abs(now.time - then.time) < SKY_SECONDS

    def views(self, target: Observation) -> Array:
        """Channels × side × side, in units of the target's contrast and with its polarity.

        A near and a wide view each give the picture, its change against the scene, and its change
        when the view follows the target. What is part of a car changes little in the last.
        """
        now, past = self._samples[-1], self._samples[0]
        x, y = target.x + past.scene.dx - now.scene.dx, target.y + past.scene.dy - now.scene.dy
        seconds = now.time - past.time
        sources = [
            (now.grey, target.x, target.y),
            (past.grey, x, y),
            (past.grey, x - target.vx * seconds, y - target.vy * seconds),
        ]
        length = max(target.width, target.height, SIDE / NEAR_LENGTHS)
        near = [_shrunk(_square(*source, NEAR_LENGTHS * length)) for source in sources]
        wide = [_square(*source, WIDE_LENGTHS * length) for source in sources]
        level = float(np.median(near[0]))
        middle = near[0][SIDE // 3 : -SIDE // 3, SIDE // 3 : -SIDE // 3] - level
        contrast = float(middle.flat[np.abs(middle).argmax()]) or 1.0
        views: Array = np.stack(
            [
                near[0] - level,
                *(near[0] - before for before in near[1:]),
                _shrunk(wide[0]) - level,
                *(_shrunk(cv2.absdiff(wide[0], x)) * math.copysign(3, contrast) for x in wide[1:]),
                near[0],
            ]
        )
        views = np.arcsinh(views * np.float32(4 / contrast)) / 2
        place = target.x / self._cell, target.y / self._cell, WIDE_LENGTHS * length / self._cell
        views[USUAL_TRAFFIC] = np.sqrt(_shrunk(_square(self._traffic[0], *place)).clip(0))
        return views

    def _map_traffic(self, before: SampledFrame, now: SampledFrame) -> None:
        cell, start = self._cell, self._mapped_from
        shift = [
            [1, 0, (now.scene.dx - before.scene.dx) / cell],
            [0, 1, (now.scene.dy - before.scene.dy) / cell],
        ]
        size_wh, border = now.small.shape[::-1], cv2.BORDER_REPLICATE
        change = now.small - cv2.warpAffine(
            before.small, np.array(shift), size_wh, borderMode=border
        )
        change = np.abs(change - change.mean())
        bar = max(6 * float(change.mean()), 0.15 * float(now.small.std()))
        drift = math.hypot(now.scene.dx - start.dx, now.scene.dy - start.dy) / cell
        if not self._traffic or drift > MOST_DRIFT:
            self._traffic.clear()
            self._traffic.append(np.zeros_like(change))
            self._mapped_from, self._mapped_since = now.scene, now.time
            return
        watched = min(abs(now.time - self._mapped_since) + 1, TRAFFIC_MEMORY_SECONDS)
        rate, usual = min(abs(now.time - before.time) / watched, 1), self._traffic[-1]
        self._traffic.append(usual + np.float32(rate) * ((change > bar) - usual))


def open_sky(small: Array, has_steps: bool) -> Array:
    """The smooth areas that reach the top, or line a side as they do for a camera on its side.

    A cloud with sharp edges is left out. `has_steps` says that the grey levels were whole numbers.
    """
    even = cv2.medianBlur(small, 3)
    darkest, brightest = np.percentile(even[::2, ::2], (2, 98))
    soft = cv2.blur(even, (5, 5))
    roughness = cv2.blur(np.abs(even - soft), (3, 3))
    noise = np.median(np.abs(small - even)[::2, ::2])
    # On a bare sky, automatic gain stretches the sensor's own grain and stripes over all levels.
    is_bare = np.median(np.abs(soft - cv2.blur(even, (15, 15)))[::2, ::2]) < 0.48 * noise
    bars = 0.016 * (brightest - darkest), (2 if is_bare else 0.7) * noise, 0.7 * has_steps
    is_smooth = roughness < max(bars)
    smooth = cv2.morphologyEx(is_smooth.view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5)))
    count, areas = cv2.connectedComponents(smooth, connectivity=4)
    top, left, right = (
        np.bincount(edge.ravel(), minlength=count) / edge.size
        for edge in (areas[:3], areas[:, :3], areas[:, -3:])
    )
    is_sky = (top > 0.25) | (np.maximum(left, right) > 0.9)
    is_sky[0] = False
    return np.asarray(is_sky[np.asarray(areas, int)])


def _square(picture: Array, x: float, y: float, span: float) -> Array:
    """The square around this place. A large one takes every few pixels, to bound its cost."""
    side = min(max(round(span), SIDE), 4 * SIDE)
    return square_around(picture, x, y, span, side, cv2.INTER_LINEAR).astype(np.float32)


def _shrunk(square: Array) -> Array:
    return cv2.resize(square, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
