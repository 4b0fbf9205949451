"""Drone, bird or aircraft: what a track is believed to be, from its past alone."""

import math
from collections import Counter

import numpy as np

from skyspeck.core.frames import Array

CLASSES = "drone", "bird", "aircraft"
DOUBT_SECONDS = 2.0
"""What cannot be told from a drone for this long after it was confirmed is called one."""
SURE_DRONE = 2.0
SURE_OTHER = 0.0
"""Log odds of a drone. Between the two the track is in doubt."""
CAUTION = 0.5
"""Added to those odds: a missed drone costs more than a false alert, and most kinds are unseen."""
SECOND_THOUGHTS, DISMISSED = 1.5, -1.0
SETTLED_SECONDS = 10.0
FEWEST_VERDICTS = 3
VERDICT_MEMORY = 30
VOTE_WEIGHT = 2.0
AIRCRAFT_CROOKEDNESS = 0.025
"""Most aircraft in the training footage fly straighter than this, and hardly any drone."""


class Identity:
    """Joins the classifier's verdicts with the classes that a colour detector gives its boxes."""

    def __init__(self) -> None:
        self.verdicts = 0
        self.is_dismissed = False
        """It is a bird or an aircraft beyond much doubt."""
        self._logits = np.zeros(len(CLASSES))
        self._votes: Counter[str] = Counter()
        self._wandering, self._last_other = 0.0, -math.inf
        self._label = "unknown"

    def hear_path(self, crookedness: float) -> None:
        """The classifier sees too short a time to tell a wandering path from a straight one."""
        # A straight path says nothing, since a fixed-wing drone flies one too.
        self._wandering = min(4 * math.log(max(crookedness / AIRCRAFT_CROOKEDNESS, 1)), 6)

    def hear_verdict(self, logits: Array) -> None:
        self.verdicts += 1
        self._logits += (logits - self._logits) / min(self.verdicts, VERDICT_MEMORY)

    def hear_vote(self, label: str, score: float) -> None:
        self._votes[label] += score  # type: ignore[assignment]

    def label(self, seconds_confirmed: float, leaning: float, *, firm: bool = True) -> str:
        """`leaning` is added to the log odds of a drone. Only a `firm` track is one at once."""
        favourite = max(self._votes, key=self._votes.__getitem__, default="drone")
        if favourite not in CLASSES:  # A class of the user's own model.
            return favourite
        drone, bird, aircraft = (
            logit + VOTE_WEIGHT * math.log(self._votes[name] + 0.1 * self._votes.total() + 1)
            for name, logit in zip(CLASSES, self._logits.tolist(), strict=True)
        )
        aircraft -= self._wandering
        odds = drone - max(bird, aircraft) + CAUTION + leaning
        heard = self.verdicts >= FEWEST_VERDICTS
        self.is_dismissed = heard and odds <= DISMISSED
        if heard and odds <= SURE_OTHER - (self._label == "drone"):
            self._label = "bird" if bird > aircraft else "aircraft"
            self._last_other = seconds_confirmed
        elif (heard and firm and odds >= SURE_DRONE) or seconds_confirmed >= DOUBT_SECONDS:
            # A settled bird stays one until the doubt is more than a flicker.
            lately = seconds_confirmed - self._last_other < SETTLED_SECONDS
            self._label = self._label if lately and odds < SECOND_THOUGHTS else "drone"
        return self._label
