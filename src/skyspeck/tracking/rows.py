"""What the tracker says of one frame."""

import numpy as np

from skyspeck.core.detections import NO_TRACK, Detections
from skyspeck.core.frames import Array
from skyspeck.tracking.track import CONFIRMING_EVIDENCE, MISSED, Track

LONE_HANDICAP = 3.0
"""In log odds: a candidate with no past is worth less than its detector says."""
MOST_SUPPORT = 6.0


class Rows:
    """The frame's candidates, which tracks then claim and add to."""

    def __init__(self, found: Detections, odds: Array) -> None:
        self._xyxy = found.xyxy.tolist()
        self._odds = odds.tolist()
        self._labels = ["unknown"] * len(found)
        self._numbers = [NO_TRACK] * len(found)

    def add(self, track: Track, x: float, y: float) -> int:
        """A box where a track should be, though no candidate is."""
        across, down = track.width / 2, track.height / 2
        self._xyxy.append([x - across, y - down, x + across, y + down])
        self._odds.append(MISSED)
        self._labels.append("unknown")
        self._numbers.append(NO_TRACK)
        return len(self._odds) - 1

    def support(self, row: int, track: Track) -> None:
        support = min(3 * track.evidence / CONFIRMING_EVIDENCE, MOST_SUPPORT)
        self._odds[row] = 0.4 * self._odds[row] + 0.6 * track.strength + support

    def claim(self, row: int, track: Track, label: str) -> None:
        self._numbers[row], self._labels[row] = track.number, label

    def detections(self, size_wh: tuple[int, int]) -> Detections:
        xyxy = np.minimum(np.maximum(np.reshape(self._xyxy, (-1, 4)), 0), size_wh * 2)
        score = 1 / (1 + np.exp(np.subtract(LONE_HANDICAP, self._odds)))
        return Detections.of(
            xyxy,
            score,
            self._labels,
            self._numbers,
            ["identified" * (x == "drone") for x in self._labels],
        )
