"""Calls a speck a possible drone on the site's word, where its camera alone could not tell."""

from collections.abc import Mapping
from dataclasses import replace

from skyspeck.core.tracks import Alert
from skyspeck.pipeline.camera import FrameResult


class Suspects:
    """Of one connection. The site's word holds until the camera has a verdict of its own."""

    def __init__(self) -> None:
        self._reasons: dict[int, str] = {}

    def call(self, result: FrameResult, reasons: Mapping[int, str]) -> FrameResult:
        """The result as if the pipeline had called the tracks that have `reasons` drones."""
        if not (reasons or self._reasons):
            return result
        found, alerts, updates = result.detections, [*result.alerts], [*result.updates]
        called = {verdict.track for verdict in (*alerts, *updates)}
        label, certainty, reason = found.label.copy(), found.certainty.copy(), found.reason.copy()
        for place, box in enumerate(found):
            seen = box.track, result.frame.time, box.xyxy, box.score
            if box.label != "unknown":
                if self._reasons.pop(box.track, None) and box.track not in called:
                    updates.append(Alert(*seen, box.label, box.certainty, box.reason))
            elif why := self._reasons.get(box.track) or reasons.get(box.track):
                label[place], certainty[place], reason[place] = "drone", "possible", why
                if box.track not in self._reasons:
                    alerts.append(Alert(*seen, "drone", "possible", why))
                self._reasons[box.track] = why
        self._reasons = {x.id: self._reasons[x.id] for x in result.tracks if x.id in self._reasons}
        found = replace(found, label=label, certainty=certainty, reason=reason)
        return result._replace(detections=found, alerts=tuple(alerts), updates=tuple(updates))
