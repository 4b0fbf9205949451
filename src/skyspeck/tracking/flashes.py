"""Finds what shows only while its light flashes: three flashes evenly spaced in time and place."""

from collections import deque
from itertools import combinations

from skyspeck.tracking.hypothesis import Hypothesis

LONGEST_FLASH, LONGEST_PERIOD = 0.35, 1.8
MOST_FLASHES = 8
"""Among more flashes than this in two periods, as in snow, three would line up by chance."""
SHORTEST_STEP_PX = 4.0
"""Flashes must move this far each time, since a beacon flashes in one place."""
UNEVENNESS = 0.15, 0.4
"""By these shares the second step may differ from the first, in time and in place."""


class Flashes:
    def __init__(self) -> None:
        self._flashes: deque[tuple[float, complex]] = deque()

    def note(self, ended: Hypothesis) -> None:
        """Remembers a track as a flash if it was plain to see and gone at once."""
        if 0 <= ended.last_plain[0] - ended.born < LONGEST_FLASH:
            self._flashes.append((ended.born, ended.origin))

    def velocity_of(self, new: Hypothesis) -> complex | None:
        """Its velocity in pixels a second, as x + iy, if it is the third of regular flashes."""
        while self._flashes and new.born - self._flashes[0][0] > 2 * LONGEST_PERIOD:
            self._flashes.popleft()
        if len(self._flashes) > MOST_FLASHES:
            return None
        for (first, start), (second, middle) in combinations(self._flashes, 2):
            period, step = new.born - second, new.origin - middle
            is_regular = (
                period > LONGEST_FLASH and abs(period - (second - first)) < UNEVENNESS[0] * period
            )
            if (
                is_regular
                and abs(step) > SHORTEST_STEP_PX
                and abs(step - (middle - start)) < UNEVENNESS[1] * abs(step)
            ):
                return step / period
        return None
