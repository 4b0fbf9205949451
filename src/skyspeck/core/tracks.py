"""The things that a camera is following, and the alerts that they raise."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from skyspeck.core.frames import Array

TOO_FAR = "too far to tell"
"""The reason of an `unknown` track that creeps or stands in the sky as a speck."""


class Track(NamedTuple):
    """One confirmed track as it stands in one frame."""

    id: int
    """The number that its rows have in their `track` column."""
    xyxy: Array
    """Where it is in the frame, or where it should be if the frame does not show it."""
    velocity_xy: tuple[float, float] = (0.0, 0.0)
    """Pixels a second against the scene, so without the camera's own movement."""
    age: float = 0.0
    """Seconds since it was first seen."""
    unseen: float = 0.0
    """Seconds since it was last seen: 0 if this frame shows it."""
    label: str = "unknown"
    certainty: str = ""
    """`identified` or `possible` for a drone, and otherwise empty."""
    reason: str = ""
    """Why it has its label, in a few words."""


class Tracks(tuple[Track, ...]):
    """Every confirmed track that has not ended, as a tuple and as parallel arrays."""

    __slots__ = ()

    def __new__(cls, tracks: Iterable[Track] = ()) -> "Tracks":
        return super().__new__(cls, tracks)

    @property
    def id(self) -> Array:
        return np.array([track.id for track in self], np.int64)

    @property
    def xyxy(self) -> Array:
        return np.reshape([track.xyxy for track in self], (-1, 4))

    @property
    def velocity_xy(self) -> Array:
        return np.reshape([track.velocity_xy for track in self], (-1, 2))

    @property
    def label(self) -> Array:
        return np.array([track.label for track in self], object)

    @property
    def certainty(self) -> Array:
        return np.array([track.certainty for track in self], object)


class Alert(NamedTuple):
    """A track that is called a drone, or a later change of what it is called."""

    track: int
    time: float
    xyxy: Array
    score: float
    label: str
    """`drone` when it is raised. An update may say `bird`, `aircraft` or `ground`."""
    certainty: str
    reason: str
