"""How well a camera is being kept up with."""

import time

from skyspeck.live.cameras.messages import Tally
from skyspeck.sources.streams.receiver import FrameCounts

WINDOW_S = 5.0


class StreamStatistics:
    """Totals since the start, and rates over the last few seconds."""

    def __init__(self) -> None:
        self.counts = FrameCounts()
        self.examined = 0
        self.restart()

    def restart(self) -> None:
        self.fps = self.lag_s = self.dropped_share = 0.0
        self._since = time.monotonic(), self.examined, self.counts.dropped
        self._window_s = 1.0  # The first is short, so that there is soon something to show.

    def add(self, tally: Tally) -> None:
        self.counts.received += tally.received
        self.counts.undecoded += tally.undecoded
        self.counts.unexamined += tally.unexamined
        self.examined += tally.examined

    def count(self, tally: Tally, arrived: float) -> None:
        """Takes the tally that came with a frame, and that frame's `time.monotonic`."""
        now = time.monotonic()
        self.add(tally)
        self.lag_s = now - arrived
        start, examined_before, dropped_before = self._since
        if now - start >= self._window_s:
            examined, dropped = (
                self.examined - examined_before,
                self.counts.dropped - dropped_before,
            )
            self.fps, self.dropped_share = examined / (now - start), dropped / (examined + dropped)
            self._since, self._window_s = (now, self.examined, self.counts.dropped), WINDOW_S
