"""Alerts and incidents as the API gives them, and as evidence holds them."""

from operator import itemgetter
from pathlib import Path
from typing import Any

from skyspeck.live.storage.alert_folder import AlertFolder
from skyspeck.live.storage.incidents import IncidentRow
from skyspeck.live.storage.store import Store, StoredAlert
from skyspeck.outputs.publishers.events import Bearing, Chapter, Event, unix_time

INTERNAL_KEYS = "is_fused", "has_unseen"


class Descriptions:
    """The keys are described in docs/api.md."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def folder(self, alert_id: str) -> AlertFolder:
        return AlertFolder.of(self._store.folder, alert_id)

    def files(self, alert_id: str) -> dict[str, Path]:
        folder = self.folder(alert_id)
        paths = folder.snapshot, folder.update, folder.close_up, folder.clip, folder.tracks
        return {path.name: path for path in paths if path.is_file()}

    def alert(self, alert: StoredAlert) -> dict[str, Any]:
        return {
            **alert.event,
            "number": alert.number,
            "incident": alert.incident,
            "updates": alert.updates,
            "end": alert.end,
            "acknowledged": alert.acknowledged,
            "mark": alert.mark,
            "verdict": alert.mark and ("drone" if alert.mark == "drone" else "not_drone"),
            "files": list(self.files(alert.event["id"])),
            "recording": bool(self.folder(alert.event["id"]).originals()),
        }

    def brief(
        self, incident: IncidentRow, alerts: list[StoredAlert] | None = None
    ) -> dict[str, Any]:
        alerts = self._store.alerts_of(incident.id) if alerts is None else alerts
        fused: Any = self._store.last_incident_event(incident.id) or {}
        told = [alert.latest for alert in reversed(alerts)]
        agreeing = (x for x in told if x.get("certainty") == incident.certainty)
        ids = [alert.event["id"] for alert in alerts]
        # After a gap the first picture may be of something else, such as a bird.
        ranked = alerts[::-1] if incident.gaps else alerts
        ranked = sorted(ranked, key=lambda x: x.latest.get("certainty") != incident.certainty)
        pictured = filter(self._has_picture, (alert.event["id"] for alert in ranked))
        names = [*(alert.event["camera"] for alert in alerts), *fused.get("cameras", ())]
        return {
            **{key: x for key, x in incident._asdict().items() if key not in INTERNAL_KEYS},
            "camera_ids": incident.camera_ids.split(),
            "held": bool(incident.held),
            "waiting": incident.is_waiting,
            "reason": next((event.get("reason") for event in agreeing), None) or None,
            "cameras": list(dict.fromkeys(names)),
            "bearings": last_bearings([alert.end or alert.latest for alert in alerts]),
            "position": fused.get("position"),
            "place": fused.get("place"),
            "alerts": ids,
            "pictured": next(pictured, None),
        }

    def whole(self, incident: IncidentRow) -> dict[str, Any]:
        alerts = self._store.alerts_of(incident.id)
        ids = self._ids_of(incident)
        points = sorted(
            {x[0]: x for each in ids for x in self._trail(each)}.values(), key=itemgetter(0)
        )
        return self.brief(incident, alerts) | {
            "alerts": [self.alert(alert) for alert in alerts],
            "trail": [point[:-1] for point in points],
            "heights": [point[-1] for point in points],
            "story": self.story(incident),
            "log": [entry._asdict() for entry in self._store.audit_of(ids)],
        }

    def story(self, incident: IncidentRow) -> list[Chapter]:
        """Joins the story's parts, of which there are several if fusion had to start afresh."""
        ends = filter(None, map(self._store.last_incident_event, self._ids_of(incident)))
        told = [chapter for end in ends for chapter in end.get("story", ())]
        return sorted(told + self._store.story_so_far(incident.id), key=itemgetter("time"))

    def _ids_of(self, incident: IncidentRow) -> list[str]:
        return [incident.id, *(x.id for x in self._store.incidents.merged_into(incident))]

    def _has_picture(self, alert_id: str) -> bool:
        return self.folder(alert_id).close_up.is_file()

    def _trail(self, incident_id: str) -> list[list[Any]]:
        """The trail, with a height after each point. After a crash it comes from the updates."""
        events = [event for _, event in self._store.events_about(incident_id)]
        if end := next((x for x in reversed(events) if x.get("trail")), None):
            heights: list[Any] = end.get("heights") or [_height(x[3], end) for x in end["trail"]]
            return [[*point, height] for point, height in zip(end["trail"], heights, strict=True)]
        keys = "latitude", "longitude", "altitude", "error", "height"
        return [
            [unix_time(event["time"]), *map(at.get, keys)]
            for event in events
            if (at := event.get("position"))
        ]


def _height(altitude: float | None, end: Event) -> float | None:
    """Release 0.2.0 stored the height of the last position alone."""
    last = end.get("position")
    if altitude is None or not last or last["altitude"] is None or "height" not in last:
        return None
    return round(altitude - last["altitude"] + last["height"], 2)


def last_bearings(sightings: list[Event]) -> list[Bearing]:
    """The last bearing of each camera that has an aim."""
    bearings = {
        x["camera"]: Bearing(camera=x["camera"], azimuth=azimuth, elevation=x["elevation"] or 0.0)
        for x in sightings
        if (azimuth := x.get("azimuth")) is not None
    }
    return list(bearings.values())
