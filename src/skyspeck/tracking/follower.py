"""Holds a target that has come to rest, by its contrast and size.

Once it stops before clutter, nothing tells a detector that it is not part of that.
"""

import math
from collections.abc import Iterable

from skyspeck.classification.silhouette import silhouette_of
from skyspeck.core.frames import Array
from skyspeck.tracking.hypothesis import HELD, FrameContext, Hypothesis, Measurement

HOVER_SPEED = 1.5
"""A target is at rest below so many of its lengths a second."""
LONGEST_GAP_SECONDS = 0.5


class Follower:
    def __init__(self) -> None:
        self._usual: dict[int, tuple[float, float]] = {}
        """Each target's contrast and mass, by its key."""

    def find(
        self, pixels: Array, tracks: Iterable[Hypothesis], now: FrameContext
    ) -> dict[int, Measurement]:
        """Finds the tracks that rest where they should be, and still look the same."""
        held, usual, self._usual = {}, self._usual, {}
        for track in tracks:
            at_rest = track.has_travelled and track.filter.speed < HOVER_SPEED * track.length
            if not (at_rest and now.clock - track.sighted < LONGEST_GAP_SECONDS):
                continue
            x, y = track.place(now)
            seen = silhouette_of(pixels, x, y, track.width, track.height)
            peak, mass = usual.get(track.key, (seen.peak, seen.mass))
            alike = 0.6 < seen.peak / peak < 1.7 and 0.5 < seen.mass / mass < 2
            is_known = track.key in usual or track.odds > HELD
            if is_known and alike and math.hypot(seen.x - x, seen.y - y) < 0.25 * track.length:
                held[track.key] = Measurement(seen.x, seen.y, track.width, track.height, HELD)
            if is_known:
                rate = 0.2 if track.odds > HELD else 0.02
                peak, mass = peak + rate * (seen.peak - peak), mass + rate * (seen.mass - mass)
                self._usual[track.key] = peak, mass
        return held
