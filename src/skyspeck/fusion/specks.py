"""What a site can tell of a speck that is too far for its own camera to tell.

Only a speck that moves is suspected. A lamp on a mast is near too, the rays to two stars may
cross, and no feed lists either.
"""

import math
from collections import deque

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.core.geometry import length

NEAR_M = 1500.0
NEAR_FOR_S = 2.0
UNEXPLAINED_FOR_S = 20.0
SIDEREAL_RATE = 2 * math.pi / 86164
"""The fastest that a star moves, in radians a second."""
STRETCHES = 9, 27, 45
"""Lengths in steps. Each is odd, so that its median lies on one side of a jolt to the camera."""


class SpeckHistory:
    """Follows one camera's track. Call `update` at each step at which the camera shows it."""

    def __init__(self, least_angle: float) -> None:
        """A move by less than `least_angle`, in radians, may be the camera's own error."""
        self._least_angle = least_angle
        self._samples: deque[list[float]] = deque(maxlen=3 * max(STRETCHES))
        self._near_since = self._unexplained_since = math.inf

    def update(
        self, time: float, direction: Array, range_m: float, is_unexplained: bool
    ) -> str | None:
        """Why it is a possible drone, if it is. The range is infinite where it is not known."""
        self._samples.append([time, *direction.tolist()])
        self._near_since = min(self._near_since, time) if range_m < NEAR_M else math.inf
        self._unexplained_since = min(self._unexplained_since, time) if is_unexplained else math.inf
        if time - self._near_since >= NEAR_FOR_S:
            reason = f"moving, and a second camera places it {round(range_m, -1):.0f} m away"
        elif time - self._unexplained_since >= UNEXPLAINED_FOR_S:
            reason = "moving, and no aircraft on ADS-B explains it"
        else:
            return None
        return reason if any(map(self._has_moved, STRETCHES)) else None

    def _has_moved(self, steps: int) -> bool:
        """Whether it went on the same way through three stretches, which shaking does not do."""
        if len(self._samples) < 3 * steps:
            return False
        samples = np.array(self._samples)[-3 * steps :]
        changes = np.diff(np.median(samples.reshape(3, steps, 4), axis=1), axis=0)
        seconds, moves = changes[:, 0], changes[:, 1:]
        shake = np.median(length(np.diff(samples[:, 1:], axis=0)))
        least = self._least_angle + 2 * shake + SIDEREAL_RATE * seconds
        return bool((length(moves) > least).all() and moves[0] @ moves[1] > 0)
