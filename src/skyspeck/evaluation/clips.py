"""What a detector is judged on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.settings import DEFAULT_FPS


@dataclass(frozen=True, slots=True)
class Clip:
    """A labelled sequence, or one labelled still, which is frame 0."""

    name: str
    truth: Mapping[int, Detections]
    """By frame number. A box's `track`, where it has one, is the target's identity."""
    frames: Sequence[int] = (0,)
    """The number of every frame that is judged, empty ones too, in rising order."""
    times: Sequence[float] = ()
    """Of each of those frames, in seconds. A still has none."""
    scene: str = ""
    """Clips of one scene are resampled together. Without one, a clip stands alone."""
    crowds: Mapping[int, Detections] = field(default_factory=dict)
    """Regions of many targets, by frame number. Any number of rows in one are not counted."""

    @classmethod
    def sequence(
        cls,
        name: str,
        truth: Mapping[int, Detections],
        frames: Iterable[int],
        fps: float = DEFAULT_FPS,
    ) -> "Clip":
        numbers = sorted(frames)
        return cls(name, truth, numbers, [number / fps for number in numbers])

    @property
    def is_still(self) -> bool:
        return not len(self.times)

    @property
    def seconds(self) -> float:
        """Of footage that is judged: a gap in it does not count."""
        steps = np.diff(self.times)
        return len(self.frames) * float(np.median(steps)) if len(steps) else 0.0

    def seconds_between(self, first: int, last: int) -> float:
        start, end = np.interp([first, last], self.frames, self.times)
        return float(end - start)
