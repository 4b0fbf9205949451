"""How well a camera is being kept up with, and at what cost."""

import time

from skyspeck.live.cameras.messages import FrameTally
from skyspeck.live.cameras.shedding import Demand

WINDOW_S = 3.0


class StreamStatistics:
    """Totals since the start, and rates over the last few seconds."""

    def __init__(self) -> None:
        self.total = FrameTally()
        self.restart()

    @property
    def examined(self) -> int:
        return self.total.examined

    @property
    def dropped_share(self) -> float:
        return self.demand.dropped_share

    def restart(self) -> None:
        self.fps = self.lag_s = 0.0
        self.demand = Demand()
        self._since = time.monotonic(), self.total
        self._window_s = 1.0  # The first is short, so that there is soon something to show.

    def add(self, tally: FrameTally) -> None:
        self.total = self.total.plus(tally)

    def count(self, tally: FrameTally, arrived: float) -> None:
        """Takes the tally that came with a frame, and that frame's `time.monotonic`."""
        now, (start, before) = time.monotonic(), self._since
        self.add(tally)
        self.lag_s = now - arrived
        if (seconds := now - start) >= self._window_s:
            recent = self.total.minus(before)
            self.fps = recent.examined / seconds
            self.demand = Demand(
                fps=recent.received / seconds,
                decoding=recent.decoding_s / seconds,
                examining=recent.examining_s / recent.examined * recent.received / seconds,
                dropped_share=recent.dropped / (recent.examined + recent.dropped),
            )
            self._since, self._window_s = (now, self.total), WINDOW_S
