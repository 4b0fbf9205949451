"""Why a track alerts: the one place where evidence becomes a label, a certainty and a reason.

Whatever flies raises an alert, unless something shows that it is no drone. Evidence may dismiss a
track only if an inbound, hovering or slow drone could not show it. `decide` asks in turn:

1. Does it plainly look like a drone? Then it is `identified`, moving or not.
2. Does something show that it is a bird, an aircraft or on the ground? Then it is dismissed.
3. Is there too little to go on? Then it is `unknown`. An alert is never withdrawn for that.
4. Otherwise it is a drone: `possible`, or `identified` if its shape and flight say so.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from skyspeck.classification.evidence import Evidence
from skyspeck.core.tracks import TOO_FAR


class Verdict(NamedTuple):
    label: str = "unknown"
    certainty: str = ""
    reason: str = ""

    @property
    def is_dismissed(self) -> bool:
        return self.label in ("bird", "aircraft", "ground")

    @property
    def rank(self) -> int:
        """Alerts come first, and dismissed tracks last."""
        return self.is_dismissed - (self.label == "drone")


class Case(NamedTuple):
    """For one label: the log odds against a drone, and the reason that weighs most in them."""

    odds: float
    reason: str

    @classmethod
    def of(cls, cues: dict[str, float]) -> "Case":
        return cls(sum(cues.values()), max(cues, key=lambda reason: cues[reason] or -1e9))


@dataclass(frozen=True, slots=True, kw_only=True)
class AlertRule:
    """The bars are log odds against a drone."""

    prior: float = 0.0
    """Counts for a drone in every test that could keep an alert back. Sensitivity sets it."""
    identified_below: float = -2.5
    dismissed_above: float = 0.8
    """It is a bird or an aircraft if the odds of that are higher."""
    ground_above: float = -0.75
    creeping_speed: float = 20.0
    """In pixels a second. Distant aircraft are slower."""
    creeping_below: float = -0.3
    """What creeps needs such odds, or a sign of life, to raise an alert."""
    earliest_seconds: float = 0.6
    latest_seconds: float = 2.5
    """A track that barely clears the bars waits until then for more evidence."""
    patience: float = 1.5
    """By how much a track must clear them to raise an alert at the earliest."""
    hysteresis: float = 1.0
    """By how much a track must cross a bar to undo a verdict."""

    @classmethod
    def of(cls, sensitivity: float) -> "AlertRule":
        """From a sensitivity of 0.8, nothing that has moved is held back for creeping."""
        rule = cls(prior=3 * (sensitivity - 0.5))
        return replace(rule, creeping_speed=0) if sensitivity >= 0.8 else rule

    def decide(self, seen: Evidence, before: Verdict, age: float) -> Verdict:
        """`before` is its verdict in the frame before, and `age` the seconds since it was found."""
        is_alert = before.label == "drone"
        if seen.own_class:
            return Verdict(seen.own_class)
        # A track that is found again keeps its alert while it gathers evidence anew.
        if age < self.earliest_seconds or seen.seconds <= self.latest_seconds / 2 * is_alert:
            return before if is_alert else Verdict()
        if seen.marked_as:
            label = seen.marked_as if _may_be_called(seen.marked_as, seen) else "unknown"
            return Verdict(label, "", "like the false alerts that were marked here")

        cases = _cases_against(seen, is_alert)
        flier = max(cases["bird"].odds, cases["aircraft"].odds)
        if max(seen.looks) < self.identified_below and flier < self.identified_below:
            return Verdict("drone", "identified", "looks like a drone")

        margins = {
            label: (self.ground_above if label == "ground" else self.dismissed_above)
            + self.prior
            - case.odds
            for label, case in cases.items()
        }
        for label in sorted(margins, key=margins.__getitem__):
            if margins[label] < self.hysteresis * (
                before.is_dismissed - is_alert
            ) and _may_be_called(label, seen):
                return Verdict(label, "", cases[label].reason)

        reason = before.reason
        if not is_alert:
            reason, is_enough = self._grounds_for_alert(seen, cases, margins, age)
            if not is_enough:
                return Verdict("unknown", "", reason)
        if before.certainty == "identified" and flier <= 0:
            return before
        if flier < self.identified_below and cases["ground"].odds < self.identified_below:
            return Verdict("drone", "identified", "rigid, with the shape of a drone")
        return Verdict("drone", "possible", reason if before.certainty != "identified" else FLIES)

    def _grounds_for_alert(
        self, seen: Evidence, cases: dict[str, Case], margins: dict[str, float], age: float
    ) -> tuple[str, bool]:
        """For a track that is not dismissed: a reason, and whether it is one for an alert."""
        if seen.is_in_stream:
            return "one of a stream, like rain or snow", False
        if seen.is_running_down and seen.has_shape and age < 2 * self.latest_seconds:
            return "runs down like a drop on the lens", False
        if seen.is_darting:
            return "darts like an insect", False
        if min(seen.looks.ground, cases["ground"].odds) > self.dismissed_above + self.prior:
            return "looks like nothing that flies", False
        if seen.is_before_ground and not seen.has_travelled:
            return "stays in one place", False

        # No aircraft or star shows before the ground, but the edge of a cloud can pass for that.
        is_near = seen.is_before_ground and margins["aircraft"] > 0
        as_aircraft = cases["aircraft"].odds + max(seen.path.aircraft, 0)
        as_other = max(as_aircraft, cases["bird"].odds, cases["ground"].odds + 1) - 2 * self.prior
        is_creeping = seen.speed < self.creeping_speed and not is_near
        is_unlike_them = seen.is_plain and as_other < self.creeping_below
        if not seen.has_travelled or (is_creeping and not is_unlike_them):
            # Noise and wisps of cloud wander too, and so do birds.
            is_solid = cases["ground"].odds < 0 or (seen.is_plain and seen.is_in_sky)
            sign = _sign_of_life(
                seen, is_rigid=is_solid and margins["bird"] > self.dismissed_above / 2
            )
            return sign or ("cannot be made out" if seen.has_shape else TOO_FAR), bool(sign)

        margin = min(margins["bird"], margins["ground"] + self.patience * seen.is_in_sky)
        if seen.has_shape:
            margin = min(margin, margins["aircraft"])
        haste = (self.latest_seconds - age) / (self.latest_seconds - self.earliest_seconds)
        return ("", False) if haste > 0 and margin < self.patience * haste else (FLIES, True)


FLIES = "flies, and nothing rules out a drone"


def _cases_against(seen: Evidence, is_alert: bool) -> dict[str, Case]:
    # A drone that has stopped to hover looks like a part of the scenery, which is no evidence.
    has_stopped = is_alert and not seen.is_moving
    cues = {
        "bird": {
            "looks like a bird": seen.looks.bird,
            "shape of a bird": seen.shape.bird,
            "wing beat": seen.wing_beat.bird,
            "one of a flock": seen.company.bird,
        },
        "aircraft": {
            "looks like an aircraft": seen.looks.aircraft,
            "shape of an aircraft": seen.shape.aircraft + seen.wing_beat.aircraft,
            "one of a formation": seen.company.aircraft,
            "": min(seen.path.aircraft, 0),  # A path may speak only for a drone.
        },
        "ground": {
            "looks like a thing on the ground": seen.looks.ground,
            "belongs to the ground around it": min(seen.surroundings.ground, -1)
            if has_stopped
            else seen.surroundings.ground,
        },
    }
    return {label: Case.of(own) for label, own in cues.items()}


def _may_be_called(label: str, seen: Evidence) -> bool:
    """Nothing in the open sky is on the ground, and only a wing beat gives a speck away."""
    if label == "ground":
        return not seen.is_in_sky
    is_flapping = seen.is_moving and max(seen.wing_beat.bird, seen.company.bird) > 0
    return seen.has_shape or (label == "bird" and is_flapping)


def _sign_of_life(seen: Evidence, *, is_rigid: bool) -> str:
    """What a distant aircraft, a star or a fixed light does not do. A bird turns too."""
    if seen.is_growing:
        return "keeps growing"
    if is_rigid and seen.is_manoeuvring:
        return "turns, stops or drifts as a drone does"
    if is_rigid and seen.has_appeared and seen.has_travelled:
        return "has appeared where nothing was"
    return ""
