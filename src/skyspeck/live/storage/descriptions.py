"""Alerts and incidents as the API gives them, and as evidence holds them."""

from pathlib import Path
from typing import Any

from skyspeck.live.storage.alert_folder import AlertFolder
from skyspeck.live.storage.incidents import Incident
from skyspeck.live.storage.store import Alert, Store
from skyspeck.outputs.publishers.events import Bearing, Event, unix_time

UNTOLD = "is_fused", "has_unseen"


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

    def alert(self, alert: Alert) -> dict[str, Any]:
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

    def brief(self, incident: Incident, alerts: list[Alert] | None = None) -> dict[str, Any]:
        alerts = self._store.alerts_of(incident.id) if alerts is None else alerts
        fused: Any = self._store.last_word_on(incident.id) or {}
        told = [alert.latest for alert in reversed(alerts)]
        agreeing = (x for x in told if x.get("certainty") == incident.certainty)
        # After a gap the first picture may be of something else, such as a bird.
        ids = [alert.event["id"] for alert in alerts]
        pictured = filter(self._has_picture, ids[::-1] if incident.gaps else ids)
        names = [*(alert.event["camera"] for alert in alerts), *fused.get("cameras", ())]
        return {
            **{key: x for key, x in incident._asdict().items() if key not in UNTOLD},
            "camera_ids": incident.camera_ids.split(),
            "held": bool(incident.held),
            "waiting": incident.is_waiting,
            "reason": next((event.get("reason") for event in agreeing), None) or None,
            "cameras": list(dict.fromkeys(names)),
            "bearings": last_bearings([alert.end or alert.latest for alert in alerts]),
            "position": fused.get("position"),
            "alerts": ids,
            "pictured": next(pictured, None),
        }

    def whole(self, incident: Incident) -> dict[str, Any]:
        alerts = self._store.alerts_of(incident.id)
        ids = [incident.id, *(x.id for x in self._store.incidents.merged_into(incident))]
        return self.brief(incident, alerts) | {
            "alerts": [self.alert(alert) for alert in alerts],
            "trail": sorted((x for each in ids for x in self._trail(each)), key=lambda x: x[0]),
            "log": [entry._asdict() for entry in self._store.audit_of(ids)],
        }

    def _has_picture(self, alert_id: str) -> bool:
        return self.folder(alert_id).close_up.is_file()

    def _trail(self, incident_id: str) -> list[list[Any]]:
        """An incident that a crash cut short has none, but its updates have positions."""
        events = [event for _, event in self._store.events_about(incident_id)]
        return next((x["trail"] for x in reversed(events) if x.get("trail")), None) or [
            [unix_time(event["time"]), at["latitude"], at["longitude"], at["altitude"], at["error"]]
            for event in events
            if (at := event.get("position"))
        ]


def last_bearings(sightings: list[Event]) -> list[Bearing]:
    """One for each camera that has an aim."""
    bearings = {
        x["camera"]: Bearing(camera=x["camera"], azimuth=azimuth, elevation=x["elevation"] or 0.0)
        for x in sightings
        if (azimuth := x.get("azimuth")) is not None
    }
    return list(bearings.values())
