"""The one place where beliefs become labels and alerts."""

from dataclasses import dataclass
from typing import NamedTuple

from skyspeck.classification.belief import Belief

REASONS = {
    "bird": ("shape of a bird", "wing beat", "flight of a bird", "looks like a bird"),
    "aircraft": (
        "shape of an aircraft",
        "steady size and brightness",
        "slow and steady path",
        "looks like an aircraft",
    ),
    "drone": (
        "shape of a drone",
        "rigid, with no wing beat",
        "flight of a drone",
        "looks like a drone",
    ),
}
"""For each row of a belief's evidence."""


class Verdict(NamedTuple):
    label: str = "unknown"
    certainty: str = ""
    reason: str = ""

    @property
    def is_dismissed(self) -> bool:
        return self.label in ("bird", "aircraft", "ground")


@dataclass(frozen=True, slots=True, kw_only=True)
class AlertRule:
    """Whatever flies raises an alert, unless evidence rules a drone out. Bars are log odds."""

    leaning: float = 0.0
    """Lowers both bars for dismissal. Sensitivity sets it."""
    ground_below: float = 0.75
    """A track is on the ground if its odds of flying are lower."""
    dismissed_below: float = -0.8
    """It is a bird or an aircraft if its odds of being a drone are lower."""
    identified_above: float = 2.5
    surely_flying_above: float = 3.0
    earliest_seconds: float = 0.6
    latest_seconds: float = 2.5
    """A track that barely clears the bars waits until then for more evidence."""
    patience: float = 1.5
    """By how much a track must clear them to raise an alert at the earliest."""
    withdrawal_seconds: float = 1.5
    """An alert is not withdrawn on less watching, as when its track has just been found again."""
    hysteresis: float = 1.0
    """By how much a track must cross a bar to undo a verdict."""

    def decide(self, belief: Belief | None, before: Verdict, age: float) -> Verdict:
        """`before` is its verdict in the frame before, and `age` the seconds since it was seen."""
        is_alert = before.label == "drone"
        if belief is None or not belief.flying.seconds:
            return before if is_alert else Verdict()  # Only an alert outlives a change of belief.
        if belief.own_class:
            return Verdict(belief.own_class)
        flying = belief.flying_odds + self.leaning - self.ground_below
        drone = belief.drone_odds + self.leaning - self.dismissed_below
        is_sure = belief.drone_odds >= self.identified_above
        bar = self.hysteresis * (before.is_dismissed - is_alert)
        is_fresh = belief.flying.seconds < self.withdrawal_seconds
        if age < self.earliest_seconds or (is_alert and is_fresh and min(flying, drone) < bar):
            return before
        if flying < bar:
            return Verdict("ground", "", belief.ground_reason)
        if belief.is_falling and not is_alert:
            return Verdict("unknown", "", "falls like rain or snow")
        if not (is_alert or belief.has_moved or (is_sure and belief.looks_like_a_drone)):
            label = "ground" if age >= self.latest_seconds else "unknown"
            return Verdict(label, "", "stays in one place")
        if drone < bar:
            other = int(belief.evidence.sum(0).argmax())
            label = ("bird", "aircraft")[other]
            return Verdict(label, "", REASONS[label][belief.evidence[:, other].argmax()])
        early = (self.latest_seconds - age) / (self.latest_seconds - self.earliest_seconds)
        if not is_alert and min(flying, drone) < self.patience * early:
            return before
        if before.certainty == "identified" and belief.drone_odds >= 0:
            return before
        if is_sure and belief.flying_odds >= self.surely_flying_above:
            return Verdict("drone", "identified", REASONS["drone"][belief.evidence.max(1).argmin()])
        return Verdict("drone", "possible", "flies, and nothing rules out a drone")
