"""The alerts that recorded tracks would have raised, by the product's own belief and rule."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from skyspeck.classification.alert_rule import AlertRule, Verdict
from skyspeck.classification.appearance import KINDS
from skyspeck.classification.track_network import FEWEST_STEPS, Belief, Weights
from skyspeck.training.tracks.fitting import Outputs
from skyspeck.training.tracks.recording import DRONE, UNSURE, RecordedTrack

Judged: TypeAlias = tuple[RecordedTrack, Outputs]

SHORTEST_SECONDS = 1.0
"""A shorter track of a drone is a fragment, from which no alert is expected."""


def verdicts_of(judged: Judged, calibration: Weights, rule: AlertRule) -> list[Verdict]:
    """A track's verdict at each of its moments."""
    (track, outputs), belief, verdicts = judged, Belief(calibration), [Verdict()]
    for moment, age in enumerate(track.ages.tolist()):
        cues = outputs.cues[moment] if track.steps[moment] >= FEWEST_STEPS else None
        seen = belief.update(track.evidence_at(moment), cues, outputs.flying[moment])
        verdicts.append(rule.decide(seen, verdicts[-1], age))
    return verdicts[1:]


def tally(
    judged: Iterable[Judged], calibration: Weights, rule: AlertRule
) -> dict[str, Counter[str]]:
    """For each kind of track: how many there were, alerted and identified, and their seconds."""
    tallies: dict[str, Counter[str]] = {}
    for one in judged:
        track = one[0]
        if track.kind == UNSURE or (track.kind == DRONE and track.ages[-1] < SHORTEST_SECONDS):
            continue
        verdicts = verdicts_of(one, calibration, rule)
        is_alert = np.array([verdict.label == "drone" for verdict in verdicts])
        name = "synthetic " * track.is_synthetic + KINDS[track.kind]
        tallies.setdefault(name, Counter()).update(
            tracks=1,
            alerted=int(is_alert.any()),
            identified=any(verdict.certainty == "identified" for verdict in verdicts),
            seconds=track.ages[-1],
            seconds_alerted=np.diff(track.ages) @ is_alert[:-1],
        )
    return tallies


def table(groups: Mapping[str, Sequence[Judged]], calibration: Weights, rule: AlertRule) -> str:
    """The share of each kind of track that alerted, as a Markdown table."""
    lines = ["| footage | tracks on | tracks | alerted | identified | time under an alert |"]
    lines.append("|---" * 6 + "|")
    for group, judged in groups.items():
        for kind, counts in sorted(tally(judged, calibration, rule).items()):
            shares = [counts[name] / counts["tracks"] for name in ("alerted", "identified")]
            shares.append(counts["seconds_alerted"] / counts["seconds"])
            cells = group, kind, counts["tracks"], *(f"{share:.0%}" for share in shares)
            lines.append("| {} | {} | {} | {} | {} | {} |".format(*cells))
    return "\n".join(lines)
