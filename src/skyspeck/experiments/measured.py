"""What is kept of one row's scoring."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from skyspeck.core.detections import Detections
from skyspeck.evaluation import Clip, score
from skyspeck.evaluation.resampling import RESAMPLES

COMPARED = "ap_centre", "ap50"


class Measured(NamedTuple):
    figures: dict[str, float]
    resampled: dict[str, list[float]]
    """For the interval of a change between two rows."""
    scenes: int
    """The clips or scenes that were resampled."""


def measure(
    clips: Sequence[Clip],
    found: Mapping[str, Mapping[int, Detections]],
    min_score: float | None = None,
) -> Measured:
    scores = score(clips, found, min_score=min_score, resamples=RESAMPLES)
    resampled = {key: scores.resampled.get(key, []) for key in COMPARED}
    return Measured(scores.figures, resampled, len(scores.tally.groups))
