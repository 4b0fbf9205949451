"""How far a camera sees now, as a share of its own best, from its contrast and its noise.

Only scenery is measured. Clouds have contrast too, but a sky that clears is no fog.
"""

import math
from collections import deque
from typing import Any, NamedTuple

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.core.pixels import noise_of

DAY_S = 86400
POOR_BELOW, MENDED_FROM = 0.5, 0.6
RANGE_EXPONENT = 0.75
"""A speck's signal falls with the square of its range, which alone would give 0.5. But a drone
is further off than the scenery, and so lies behind more of the fog."""
SAMPLES = 5
"""A change must last for so many samples, since a lorry or a shutter soon passes."""
FADING = 0.5 ** (1 / (14 * DAY_S))
"""The best fades by half in a fortnight, as leaves fall and snow comes."""
COOLING, COLDEST_SHARE = 0.5 ** (1 / 5400), 0.2
"""Without the sun, a thermal scene may lose half its contrast in 90 minutes, down to this share.
The air is as clear as before."""
PROOF_S, LEAST_LIKENESS = 300.0, 0.7
"""Edges that are mostly where they were so long ago, with this correlation, are scenery."""
LEARNING_RATE = 1 / 300
LEAST_DETAIL, FAINTEST_DETAIL, FEWEST_CELLS = 1.0, 0.1, 3
LEAST_NOISE = 1.0
"""In levels. Below this, compression decides what is left of a speck."""
NIGHT_LEVEL, LEAST_CHROMA = 50, 1.5
SAMPLES_A_SIDE = 64
YEAR_DAYS, AXIAL_TILT = 365.2422, math.radians(23.44)
WINTER_SOLSTICE_DAY = -10
"""The northern one, counted from the start of Unix time."""


class Clarity(NamedTuple):
    """One picture's contrast and noise, in its own levels. Lists have a value for each cell."""

    detail: list[float]
    """The strength of the edges."""
    is_fixed: list[bool]
    """Whether the edges are where they were in an earlier picture."""
    is_proof: bool
    """Whether that earlier picture is at least `PROOF_S` old."""
    noise: float
    level: float
    has_colour: bool
    size: int
    has_turned: bool

    @property
    def is_lit(self) -> bool:
        return self.has_colour and self.level >= NIGHT_LEVEL

    def detail_in(self, cells: Array) -> float:
        return float(np.dot(self.detail, cells))


class ClarityMeter:
    """Measures one camera's pictures. It runs in the worker, where the pixels are."""

    def __init__(self) -> None:
        self._earlier: deque[tuple[float, Array, Array]] = deque(maxlen=2)

    def measure(
        self, pixels: Array, time: float, edges: Array, detail: Array, has_turned: bool
    ) -> Clarity:
        """`edges` is the picture through a band-pass filter, and `detail` its strength by cell."""
        if has_turned or (self._earlier and self._earlier[0][1].shape != edges.shape):
            self._earlier.clear()
        if not self._earlier or time - self._earlier[-1][0] >= PROOF_S:
            self._earlier.append((time, edges, detail))
        then, old_edges, old_detail = self._earlier[0]
        shared = cv2.resize(edges * old_edges, detail.shape, interpolation=cv2.INTER_AREA)
        step = max(min(pixels.shape[:2]) // SAMPLES_A_SIDE, 2)
        sample = pixels[::step, ::step].astype(np.float32)
        tints = np.atleast_3d(cv2.resize(sample, detail.shape, interpolation=cv2.INTER_AREA))
        is_alike = shared > LEAST_LIKENESS * np.maximum(detail, FAINTEST_DETAIL) * old_detail
        return Clarity(
            detail.ravel().tolist(),
            (is_alike & (old_detail > LEAST_DETAIL)).ravel().tolist(),
            bool(time - then >= PROOF_S),
            max(noise_of(pixels, step), LEAST_NOISE),
            float(sample.mean()),
            bool(np.ptp(tints, axis=2).max() > LEAST_CHROMA),
            pixels.size,
            has_turned,
        )


class Visibility:
    """It serves one camera, takes a `Clarity` each second, and outlasts connections."""

    def __init__(self, memory: list[Any] | None = None, is_poor: bool = False) -> None:
        self.share: float | None = None
        """The present range as a share of the best, or None while that is unknown."""
        self.is_poor, self.is_night = is_poor, False
        self._recent: deque[Clarity] = deque(maxlen=SAMPLES)
        best, fixed_share, warmth = memory or (None, 0.0, 1.0)
        self._warmth: float = warmth
        """The share of its best contrast that a thermal scene would now have in clear air."""
        self._best, self._fixed_share = Clarity(*best) if best else None, np.array(fixed_share)

    def memory(self) -> list[Any]:
        """What it has learnt, as JSON can hold it."""
        return [self._best, self._fixed_share.tolist(), self._warmth]

    @property
    def _is_scenery(self) -> Array:
        return self._fixed_share > 0.5

    def update(self, now: Clarity, needs_light: bool, *, is_day: bool = False) -> None:
        """`needs_light` is false for a thermal camera. `is_day` says that the sun is surely up."""
        if self._is_new_view(now, needs_light):
            self._best, self._fixed_share, self.is_poor = None, np.array(0.0), False
            self._recent.clear()
        self._recent.append(now)
        if now.is_proof and not (self.is_night or self.is_poor):
            news = np.subtract(now.is_fixed, self._fixed_share)
            self._fixed_share = self._fixed_share + LEARNING_RATE * news
        cells = self._is_scenery if self._is_scenery.any() else np.array(now.is_fixed)
        if len(self._recent) < SAMPLES or cells.sum() < FEWEST_CELLS:
            self.share = self.share if self.is_poor else None
            return

        def merit(one: Clarity) -> tuple[bool, float]:
            """A lit picture outranks any dark one, whose lamps would pass for sharp detail."""
            return needs_light and one.is_lit, one.detail_in(cells) / one.noise

        worst, *_, now = sorted(self._recent, key=merit)
        best = max(self._best or worst, worst, key=merit)
        self._best = best._replace(detail=[FADING * x for x in best.detail])
        contrast = now.detail_in(cells) / (best.detail_in(cells) + 1e-9)
        # Less noise earns nothing, since fog also hides fine texture that passes for noise.
        signal = min(contrast * min(best.noise / now.noise, 1), 1)
        if not needs_light:
            signal /= self._follow_warmth(signal)
        self.share = signal**RANGE_EXPONENT
        is_low = self.share < (MENDED_FROM if self.is_poor else POOR_BELOW)
        # Failing light takes as much of the level as of the edges. Fog, glare and dirt do not.
        is_veiled = (contrast * best.level / max(now.level, 1)) ** RANGE_EXPONENT < MENDED_FROM
        is_dark = now.level < NIGHT_LEVEL or now.has_colour < best.has_colour
        self.is_night = needs_light and not is_day and (is_dark or (is_low and not is_veiled))
        # Darkness says nothing about fog, so the state stays as it was.
        if not (self.is_night and is_low):
            self.is_poor = is_low

    def _follow_warmth(self, signal: float) -> float:
        """A loss that is slow enough is put down to cooling, as is one that was not watched."""
        if not self.is_poor:
            self._warmth *= 0 if self.share is None else COOLING
        self._warmth = max(self._warmth, signal, COLDEST_SHARE)
        return self._warmth

    def _is_new_view(self, now: Clarity, needs_light: bool) -> bool:
        """A camera may also be turned while nobody watches. Fog brings no new scenery."""
        if not self._best:
            return False
        # In fog, too little is left of the picture to tell how it moves.
        if now.size != self._best.size or (now.has_turned and not self.is_poor):
            return True
        new = (~self._is_scenery & now.is_fixed).sum()
        is_sure = now.is_proof and self._is_scenery.any() and (now.is_lit or not needs_light)
        return bool(is_sure and new >= FEWEST_CELLS and new > sum(now.is_fixed) / 2)


def sun_elevation(latitude: float, longitude: float, unix_time: float) -> float:
    """In degrees, to within five: the equation of time is left out."""
    days = unix_time / DAY_S
    declination = AXIAL_TILT * -math.cos(math.tau * (days - WINTER_SOLSTICE_DAY) / YEAR_DAYS)
    hour_angle = math.tau * (days - 0.5) + math.radians(longitude)
    north = math.radians(latitude)
    sine = math.sin(north) * math.sin(declination)
    sine += math.cos(north) * math.cos(declination) * math.cos(hour_angle)
    return math.degrees(math.asin(np.clip(sine, -1, 1)))
