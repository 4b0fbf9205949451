"""Why a track alerts: the one place where evidence becomes a label, a certainty and a reason.

Whatever flies raises an alert, unless something shows that it is no drone. Evidence may dismiss a
track only if an inbound, hovering or slow drone could not show it. A user's own classes and a
site's marks come first. Then `decide` asks in turn:

1. Does it plainly look like a drone? Then it is `identified`, moving or not.
2. Does something show that it is a bird, an aircraft or on the ground? Then it is dismissed.
3. Is there too little to go on? Then it is `unknown`. An alert is never withdrawn for that.
4. Otherwise it is a drone: `possible`, or `identified` if its shape and flight say so.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from skyspeck.classification.evidence import Evidence
from skyspeck.core.tracks import TOO_FAR

FLIES, UNCLEAR = "flies, and nothing rules out a drone", "cannot be made out"
UNLIKE = "shows too little of a drone"
CLUTTER = 1.5
"""Log odds against a drone that is not in the sky: far more moves on the ground than flies."""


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
    """The log odds of one label against a drone, and the reason that weighs most in them."""

    label: str
    odds: float
    reason: str

    @classmethod
    def of(cls, label: str, cues: dict[str, float]) -> "Case":
        spoken = [reason for reason, odds in cues.items() if odds]
        return cls(label, sum(cues.values()), max(spoken, key=cues.__getitem__, default=""))


class Cases(NamedTuple):
    bird: Case
    aircraft: Case
    ground: Case


@dataclass(frozen=True, slots=True, kw_only=True)
class AlertRule:
    """Decides each track's verdict. Its thresholds are log odds against a drone."""

    prior: float = 0.0
    """Counts for a drone in every test that could keep an alert back. Sensitivity sets it."""
    identified_below: float = -2.5
    dismissed_above: float = 0.8
    """It is a bird or an aircraft if the odds of that are higher."""
    ground_above: float = -0.75
    creeping_speed: float = 20.0
    """In pixels a second. Distant aircraft are slower."""
    creeping_below: float = -0.3
    """A slower track raises an alert only with odds below this, or if it grows, turns or stops."""
    earliest_seconds: float = 0.6
    latest_seconds: float = 2.5
    """A track that barely clears the thresholds waits so long for more evidence."""
    patience: float = 1.5
    """By how much a track must clear the thresholds to raise an alert at the earliest."""
    hysteresis: float = 1.0
    """How far a track must cross a threshold to undo an alert. Half of it undoes a dismissal."""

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
        if is_alert and seen.seconds < self.latest_seconds / 2:
            return before
        if age < self.earliest_seconds or not seen.seconds:
            return before if is_alert else Verdict()
        if seen.marked_as:
            label = seen.marked_as if _may_be_called(seen.marked_as, seen) else "unknown"
            return Verdict(label, "", "like the false alerts that were marked here")

        cases = _cases_against(seen, is_alert)
        bird, aircraft, ground = (case.odds for case in cases)
        # A track that is unlike its group is spared a dismissal, but is not identified by that.
        flier = max(bird - min(seen.group.bird, 0), aircraft - min(seen.group.aircraft, 0))
        by_appearance = seen.appearance.ground + CLUTTER * (not seen.is_in_sky)
        if max(*seen.appearance, by_appearance, flier) < self.identified_below:
            return Verdict("drone", "identified", "looks like a drone")

        for case in sorted(cases, key=self._margin):
            leeway = self.hysteresis * (is_alert - (case.label == before.label) / 2)
            if self._margin(case) + leeway < 0 and _may_be_called(case.label, seen):
                return Verdict(case.label, "", case.reason if case.odds > 0 else UNLIKE)

        reason = before.reason if before.certainty == "possible" else FLIES
        if not is_alert:
            if doubt := self._doubt(seen, cases, age):
                return Verdict("unknown", "", doubt)
            if self._could_be_far_off(seen, cases):
                if not (reason := self._sign_of_a_drone(seen, cases)):
                    return Verdict("unknown", "", UNCLEAR if seen.has_shape else TOO_FAR)
            elif self._is_too_soon(seen, cases):
                return Verdict()

        if before.certainty == "identified" and flier <= 0:
            return before
        if max(flier, ground) < self.identified_below:
            return Verdict("drone", "identified", "rigid, with the shape of a drone")
        return Verdict("drone", "possible", reason)

    def _margin(self, case: Case) -> float:
        """By how much the case falls short of a dismissal."""
        bar = self.ground_above if case.label == "ground" else self.dismissed_above
        return bar + self.prior - case.odds

    def _doubt(self, seen: Evidence, cases: Cases, age: float) -> str:
        """Why something that is not dismissed is still probably no drone."""
        if seen.is_in_stream:
            return "one of a stream, like rain or snow"
        if seen.is_running_down and seen.has_shape and age < 2 * self.latest_seconds:
            return "runs down like a drop on the lens"
        if seen.is_darting:
            return "darts like an insect"
        if min(seen.appearance.ground, cases.ground.odds) > self.dismissed_above + self.prior:
            return "looks like nothing that flies"
        if seen.is_before_ground and not (seen.has_travelled or seen.is_growing):
            return "stays in one place"
        if seen.is_before_ground and seen.has_shape and self._margin(cases.ground) < 2 * CLUTTER:
            return UNCLEAR
        # Even ground can pass for the sky. A hovering drone looks like scenery, so it is spared.
        if seen.speed > 2 * seen.length and self._margin(cases.ground) < -2 * CLUTTER:
            return UNCLEAR
        return ""

    def _could_be_far_off(self, seen: Evidence, cases: Cases) -> bool:
        """Whether it stands or creeps as a star or a distant aircraft would."""
        if not seen.has_travelled or seen.speed >= self.creeping_speed:
            return not seen.has_travelled
        as_aircraft = cases.aircraft.odds + max(seen.path.aircraft, 0) - 2 * self.prior
        if seen.is_before_ground:  # No aircraft shows there, but thick cloud can pass for it.
            return not any(seen.path) or as_aircraft > self.dismissed_above
        as_other = max(cases.bird.odds, cases.ground.odds + 1) - 2 * self.prior
        return not seen.is_plain or max(as_aircraft, as_other) > self.creeping_below

    def _sign_of_a_drone(self, seen: Evidence, cases: Cases) -> str:
        """Names what it has done that no distant aircraft, star or fixed light does, if any."""
        if seen.is_growing:
            return "keeps growing"
        # Noise and wisps of cloud wander too, and so do birds.
        is_solid = cases.ground.odds < 0 or (seen.is_plain and seen.is_in_sky)
        if seen.has_shape:  # A box on a swaying tree top wanders as well.
            is_solid = seen.appearance.ground < self.identified_below + self.prior
        if is_solid and self._margin(cases.bird) > self.dismissed_above / 2:
            if seen.is_manoeuvring:
                return "turns, stops or drifts as a drone does"
            if seen.has_appeared and seen.has_travelled:
                return "has appeared where nothing was"
        return ""

    def _is_too_soon(self, seen: Evidence, cases: Cases) -> bool:
        """Whether to wait for more evidence. The nearer it is to a dismissal, the longer."""
        bird, aircraft, ground = map(self._margin, cases)
        margin = min(bird, aircraft if seen.has_shape else bird, ground + CLUTTER * seen.is_in_sky)
        haste = (self.latest_seconds - seen.seconds) / (self.latest_seconds - self.earliest_seconds)
        return haste > 0 and margin < self.patience * haste


def _cases_against(seen: Evidence, is_alert: bool) -> Cases:
    # A bird that flaps also travels, but a hovering drone's lamps and rotors flicker too.
    wing_beat = seen.wing_beat.bird if seen.is_moving else min(seen.wing_beat.bird, 0)
    bird = {
        "looks like a bird": seen.appearance.bird,
        "shape of a bird": seen.shape.bird,
        "wing beat": wing_beat,
        "one of a flock": seen.group.bird,
    }
    # A drone can fly as straight as an aircraft, so its path only ever counts for a drone.
    aircraft = {
        "looks like an aircraft": seen.appearance.aircraft + min(seen.path.aircraft, 0),
        "shape of an aircraft": seen.shape.aircraft + seen.wing_beat.aircraft,
        "one of a formation": seen.group.aircraft,
    }
    # A drone that has stopped to hover looks like a part of the scenery, which is no evidence.
    around, has_stopped = seen.surroundings.ground, is_alert and not seen.is_moving
    ground = {
        "looks like a thing on the ground": seen.appearance.ground,
        "belongs to the ground around it": min(around, -1) if has_stopped else around,
    }
    return Cases(Case.of("bird", bird), Case.of("aircraft", aircraft), Case.of("ground", ground))


def _may_be_called(label: str, seen: Evidence) -> bool:
    """Nothing in the open sky is on the ground, and only a wing beat gives a speck away."""
    if label == "ground":
        return not (seen.is_in_sky or (seen.is_growing and not seen.is_before_ground))
    is_flapping = seen.is_moving and seen.wing_beat.bird + max(seen.group.bird, 0) / 2 > 0
    return seen.has_shape or (label == "bird" and is_flapping)
