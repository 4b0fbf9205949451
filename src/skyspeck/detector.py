"""What the pipeline asks of a detector, and what every detector offers on its own."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

import numpy as np

from skyspeck.core.detections import Detections, Result
from skyspeck.core.frames import Array, Frame
from skyspeck.core.settings import Sensor
from skyspeck.prepare.preparer import Preparer

Proposals = TypeVar("Proposals")

NOWHERE = np.empty((0, 4))
HOPEFUL = 0.03
"""The score from which a candidate is worth another look."""


class Detector(ABC, Generic[Proposals]):
    """Searches one camera's frames in two steps, so that a caller may run the first one ahead."""

    sensor: Sensor
    min_score = 0.5
    """The score from which a box is worth a person's attention."""
    rescales = True
    """Whether a thermal picture that was enlarged is shrunk for it."""
    frames_at_once = 1
    """How many threads may call `propose`, each with a frame of its own."""

    @abstractmethod
    def propose(self, frame: Frame, ignored: Array | None) -> Proposals:
        """The work that needs nothing from the tracker. Nothing is reported where `ignored`."""

    @abstractmethod
    def detect(self, frame: Frame, proposals: Proposals, expected_xyxy: Array) -> Detections:
        """Every candidate, however weak. `expected_xyxy` lists the most urgent tracks first."""

    def reset(self) -> None:
        """Forget the past, before frames of another camera or recording."""

    def previewed(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """A recording's frames pass through here, for a method that needs later ones."""
        return frames

    def finish(self) -> None:
        """After a recording's last frame, raise `InputError` if it could not be searched."""

    def scan(self, frames: Iterable[Frame]) -> Iterator[Result]:
        """Every frame of one recording, with all its candidates."""
        self.reset()
        preparer = Preparer(self.sensor, rescales=self.rescales)
        expected_xyxy = NOWHERE
        for frame in self.previewed(iter(frames)):
            view = preparer.view(frame)
            found = self.detect(view.frame, self.propose(view.frame, None), expected_xyxy)
            expected_xyxy = worth_another_look(found)
            yield Result(frame, view.restore(found))
        self.finish()


def worth_another_look(found: Detections) -> Array:
    """Where no tracker predicts the targets' places, they are expected where they last were."""
    return found.xyxy[np.argsort(-found.score)[: np.count_nonzero(found.score >= HOPEFUL)]]
