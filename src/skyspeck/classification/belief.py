"""What is known of one track: the evidence of each cue, and the odds that they add up to."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skyspeck.core.frames import Array

CLASSES = "drone", "bird", "aircraft"
CUES = "shape", "wing beat", "path"
"""What the track network weighs, each in a head of its own."""
PATH = CUES.index("path")
AIRCRAFT_SPEEDS = 12.0, 20.0
"""In pixels a second. A distant aircraft crawls, so a steady path speaks for one only if it has
never been faster: a drone on autopilot flies as straight."""
CLEAR_SKY_ODDS = 3.0
MEMORY_SECONDS = 5.0
GROUND_MEMORY_SECONDS = 3.0
RIPE_SECONDS = 1.5
"""A cue counts for less until it has been watched for so long."""
VOTE_WEIGHT = 0.6
SHAPED_PX = 14.0
"""Anything shorter looks like a dot, whatever it is."""
LOOKS_MARGIN, MOST_LOOKS_ODDS = 1.0, 5.0
"""The pretrained network counts only by how far it leans beyond the margin: it is no veto."""


class Sighting(NamedTuple):
    """A track in one frame, as the classifier is told of it."""

    key: int
    x: float
    y: float
    width: float
    height: float
    vx: float
    """In pixels a second against the scene."""
    vy: float
    strength: float
    """The detector's log odds, lately."""
    is_confirmed: bool
    label: str
    """The class that the detector gave this box, if it gives any."""
    score: float


class Calibration(NamedTuple):
    """Fitted to flights that the network was not trained on, and stored with it."""

    cue_weights: Sequence[Sequence[float]] = ((1.0, 1.0),) * len(CUES)
    """For each cue, as evidence of a bird and of an aircraft."""
    ground_weight: float = 1.0


class RunningMean:
    """The plain mean at first, and then one that forgets."""

    def __init__(self, memory_seconds: float) -> None:
        self.value: Array = np.zeros(())
        self.seconds, self._memory = 0.0, memory_seconds

    def add(self, value: Array | float, seconds: float) -> None:
        self.seconds += seconds
        self.value = self.value + (value - self.value) * min(
            seconds / min(self.seconds, self._memory), 1
        )


class Belief:
    """Every track starts with none: a class is never inherited."""

    def __init__(self, calibration: Calibration) -> None:
        self._calibration = calibration
        self.cues = RunningMean(MEMORY_SECONDS)
        """Cues × classes, as logits."""
        self.flying = RunningMean(GROUND_MEMORY_SECONDS)
        self.looks = RunningMean(MEMORY_SECONDS)
        """The pretrained network's logits for each class, and then for the ground."""
        self.clarity = RunningMean(MEMORY_SECONDS)
        """1 against the sky, and less amid clutter, where cues may not dismiss so easily."""
        self.votes: dict[str, float] = defaultdict(float)
        self.length = self.top_speed = 0.0
        self.ground_reason = "moves on the ground"
        self.has_moved = self.is_falling = self.is_resting = self.hovers_in_clear_sky = False
        self.evidence = np.zeros((len(CUES) + 1, 2))
        """For each cue and then for its looks: the log odds of a bird and of an aircraft."""
        self.flying_odds = 0.0
        """Against its being on the ground, or a part of the scenery."""

    @property
    def drone_odds(self) -> float:
        """Against the likelier of bird and aircraft, given that it flies."""
        return -float(self.evidence.sum(0).max())

    @property
    def looks_like_a_drone(self) -> bool:
        """To the networks that see colour, when it is near enough to have a shape."""
        return self.length >= SHAPED_PX and bool(self.evidence[-1].max() < -1)

    @property
    def own_class(self) -> str:
        """What a user's own detector calls it, if that is none of our classes."""
        favourite = max(self.votes, key=self.votes.__getitem__, default="drone")
        return "" if favourite in CLASSES else favourite

    def hear(self, cues: Array | None, flying: float, seconds: float) -> None:
        """Take in the track network's outputs for the last `seconds`, and add up all evidence."""
        # What flew here and stopped looks like scenery from then on, which is no evidence.
        hovers = self.is_resting and self.has_moved and self.flying_odds > 0
        flying = max(flying, float(self.flying.value)) if hovers else flying
        self.flying.add(
            max(flying, CLEAR_SKY_ODDS) if self.hovers_in_clear_sky else flying, seconds
        )
        if cues is not None:
            self.cues.add(cues, seconds)
        total = sum(self.votes.values())
        shares = [self.votes.get(name, 0) + 0.1 * total + 1 for name in CLASSES]
        looks = np.zeros(len(CLASSES) + 1) + self.looks.value
        against = _beyond_margin(looks[1:] - looks[0])
        # A detector names a speck as surely as anything else, and then only guesses.
        trust = VOTE_WEIGHT * np.interp(self.length, (SHAPED_PX, 2 * SHAPED_PX), (0, 1))
        self.evidence[-1] = against[:2] + trust * np.log(np.divide(shares[1:], shares[0]))
        if self.cues.seconds:
            means, ripeness = self.cues.value, math.sqrt(min(self.cues.seconds / RIPE_SECONDS, 1))
            weights = ripeness * np.array(self._calibration.cue_weights)
            self.evidence[:-1] = weights * odds_against_drone(means)
            if self.clarity.seconds:
                self.evidence[:-1] *= np.where(self.evidence[:-1] > 0, self.clarity.value, 1)
            if self.evidence[PATH, 1] > 0:
                self.evidence[PATH, 1] *= np.interp(self.top_speed, AIRCRAFT_SPEEDS, (1, 0))
        on_ground = max(float(_beyond_margin(looks[-1] - looks[:-1].max())), 0)
        self.flying_odds = self._calibration.ground_weight * float(self.flying.value) - on_ground


def _beyond_margin(odds: Array) -> Array:
    beyond: Array = np.sign(odds) * np.clip(np.abs(odds) - LOOKS_MARGIN, 0, MOST_LOOKS_ODDS)
    return beyond


def odds_against_drone(cues: Array) -> Array:
    """From cues × classes of logits to each cue's log odds of a bird and of an aircraft.

    A drone can fly any path that a bird does, so a path never speaks for a bird.
    """
    odds: Array = cues[..., 1:] - cues[..., :1]
    odds[..., PATH, 0] = np.minimum(odds[..., PATH, 0], 0)
    return odds
