"""Calls a speck a possible drone when fusion suspects it and its camera alone cannot tell."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from skyspeck.live.cameras.messages import FrameReport, TrackVerdict


class Suspects:
    """One connection's specks that the site calls drones, until the camera has its own verdict."""

    def __init__(self) -> None:
        self._reasons: dict[int, str] = {}

    @property
    def tracks(self) -> Collection[int]:
        return self._reasons.keys()

    def call(self, report: FrameReport, reasons: Mapping[int, str]) -> FrameReport:
        """The report as if the pipeline had called the tracks that have `reasons` drones."""
        if not (reasons or self._reasons):
            return report
        found, alerts, updates = report.found, [*report.alerts], [*report.updates]
        called = {verdict.track for verdict in (*alerts, *updates)}
        label, certainty, reason = found.label.copy(), found.certainty.copy(), found.reason.copy()
        for place, box in enumerate(found):
            if box.label != "unknown":
                if self._reasons.pop(box.track, None) and box.track not in called:
                    updates.append(TrackVerdict(box.track, box.label, box.certainty, box.reason))
            elif why := self._reasons.get(box.track) or reasons.get(box.track):
                label[place], certainty[place], reason[place] = "drone", "possible", why
                if box.track not in self._reasons:
                    alerts.append(TrackVerdict(box.track, "drone", "possible", why))
                self._reasons[box.track] = why
        self._reasons = {x: why for x, why in self._reasons.items() if x in report.ages}
        found = replace(found, label=label, certainty=certainty, reason=reason)
        return report._replace(found=found, alerts=alerts, updates=updates)
