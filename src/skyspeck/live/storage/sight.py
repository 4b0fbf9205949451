"""When the site was watched, and for how long each camera could see."""

import bisect
import itertools
import math
from collections import Counter, defaultdict
from typing import TypeAlias

from skyspeck.live.storage.store import Store, Uptime
from skyspeck.outputs.publishers.events import POOR_VISIBILITY, Event, unix_time

Span: TypeAlias = tuple[float, float]
CAMERA_KINDS = [f"camera_{x}" for x in ("online", "offline", "degraded", "recovered", "removed")]
SEEING_AS_FAR = {"moved", "disk_full", "storm"}
STILL_SEEING = {*SEEING_AS_FAR, POOR_VISIBILITY}
"""A camera that is degraded for one of these reasons still finds drones."""


def watched(uptime: list[Uptime]) -> list[Span]:
    """The spans in which `watch` ran, sorted and disjoint even if the clock was set back."""
    spans: list[Span] = []
    for start, end in sorted((span.start, span.end) for span in uptime):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(spans[-1][1], end)
        else:
            spans.append((start, end))
    return spans


def downtime(uptime: list[Uptime]) -> list[Span]:
    return [(stop, restart) for (_, stop), (restart, _) in itertools.pairwise(watched(uptime))]


def overlap(first: Span, second: Span) -> float:
    return max(min(first[1], second[1]) - max(first[0], second[0]), 0.0)


def camera_seconds(store: Store, period: Span) -> dict[str, Counter[str]]:
    """By camera name, the seconds watched as `seeing`, `reduced`, `blind` and `offline`."""
    runs = defaultdict[int, list[Span]](list)
    for span in store.uptime():
        runs[span.events_before].append((max(span.start, period[0]), min(span.end, period[1])))
    starts = sorted(runs)
    events_of = defaultdict[tuple[int, str], list[Event]](list)
    for number, event in sorted(x for kind in CAMERA_KINDS for x in store.events_of_kind(kind)):
        if run := bisect.bisect_left(starts, number):
            events_of[starts[run - 1], event["camera"]].append(event)
    seconds, faults = defaultdict[str, Counter[str]](Counter), defaultdict[str, set[str]](set)
    for (start, name), events in events_of.items():
        states = [*_states(events, faults[name]), (math.inf, "")]
        for (since, state), (until, _) in itertools.pairwise(states):
            if spent := round(sum(overlap((since, until), span) for span in runs[start])):
                seconds[name][state] += spent
    return seconds


def _states(events: list[Event], faults: set[str]) -> list[tuple[float, str]]:
    """One camera's states in one run of `watch`, each with the time from which it held.

    `faults` is kept up to date, since a degradation outlasts a restart.
    """
    states, is_online = [(-math.inf, "absent")], False
    for event in events:
        kind, reason = event["event"], event.get("reason", "")
        if kind == "camera_degraded":
            faults.add(reason)
        elif kind == "camera_recovered":
            faults.discard(reason)
        else:
            is_online = kind == "camera_online"
        sight = "reduced" if POOR_VISIBILITY in faults else "seeing"
        state = "offline" if not is_online else "blind" if faults - STILL_SEEING else sight
        if kind == "camera_removed":
            state = "absent"
            faults.clear()
        began = event.get("since", event["time"]) if kind == "camera_degraded" else event["time"]
        states.append((max(unix_time(began), states[-1][0]), state))
    return states
