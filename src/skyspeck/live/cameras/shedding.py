"""What a site leaves out when its machine cannot do everything."""

import math
from collections.abc import Sequence
from typing import NamedTuple

BUSY_SHARE, USABLE_SHARE = 0.8, 0.95
"""Shares of the cores: past the first, live pictures slow down, and past the second, frames go."""
NOTICED_DROPS = 0.02
FEWEST_FPS = 5.0
"""No camera is held below this rate for the others' sake."""


class Demand(NamedTuple):
    """What one camera needed in the last few seconds. Costs are in cores."""

    fps: float = 0.0
    decoding: float = 0.0
    examining: float = 0.0
    """What it would cost to examine every frame."""
    dropped_share: float = 0.0

    @property
    def cores(self) -> float:
        return self.decoding + self.examining


class SheddingPlan(NamedTuple):
    slows_pictures: bool
    shares: list[float]
    """Of each camera's frames, the most that it may examine."""


def plan_for(demands: Sequence[Demand], cores: int) -> SheddingPlan:
    """Max-min fairness: cheap cameras keep every frame, and the rest get equal time.

    Costs are estimates, so no camera is held back until frames are being lost somewhere.
    """
    is_behind = any(x.dropped_share > NOTICED_DROPS for x in demands)
    decoding, needs = sum(x.decoding for x in demands), [x.examining for x in demands]
    level = _fair_level(needs, USABLE_SHARE * cores - decoding) if is_behind else math.inf
    shares = [
        min(max(level / x.examining, FEWEST_FPS / x.fps), 1.0) if x.examining and x.fps else 1.0
        for x in demands
    ]
    return SheddingPlan(is_behind or sum(x.cores for x in demands) > BUSY_SHARE * cores, shares)


def _fair_level(needs: list[float], supply: float) -> float:
    """The most that one camera may take, so that all together stay within the supply."""
    for served, need in enumerate(sorted(needs)):
        if need > (even := supply / (len(needs) - served)):
            return even
        supply -= need
    return math.inf
