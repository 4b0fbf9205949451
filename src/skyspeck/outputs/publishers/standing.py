"""Which earlier events still hold."""

from collections.abc import Iterable

from skyspeck.outputs.publishers.events import Event, alert_id_of


class Standing:
    """Follows events in their order. One that is repeated does no harm."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.alerts: dict[str, Event] = {}
        """The latest event of each alert whose track has not ended, by the alert's id."""
        self.incidents: dict[str, Event] = {}
        """The same for incidents."""
        self._cameras: dict[str, dict[str | None, Event]] = {}
        """Each camera's degradations by reason, and under None whether it is online."""
        for event in events:
            self.follow(event)

    def follow(self, event: Event) -> None:
        camera = event["camera_id"]
        match event["event"]:
            case "alert" | "alert_update":
                self.alerts[alert_id_of(event)] = event
            case "track_end":
                self.alerts.pop(event["alert"], None)
            case "incident_start" | "incident_update":
                self.incidents[event["incident"]] = event
            case "incident_end":
                self.incidents.pop(event["incident"], None)
            case "camera_online" | "camera_offline":
                self._cameras.setdefault(camera, {})[None] = event
            case "camera_degraded":
                self._cameras.setdefault(camera, {})[event["reason"]] = event
            case "camera_recovered":
                self._cameras.get(camera, {}).pop(event["reason"], None)
            case "camera_removed":
                self._cameras.pop(camera, None)

    def events(self) -> list[Event]:
        """Enough to make the same `Standing` again."""
        of_cameras = (event for told in self._cameras.values() for event in told.values())
        return [*of_cameras, *self.alerts.values(), *self.incidents.values()]

    @property
    def cameras(self) -> list[str]:
        return list(self._cameras)

    def is_online(self, camera: str) -> bool:
        connection = self._cameras.get(camera, {}).get(None)
        return connection is not None and connection["event"] == "camera_online"

    def degradations(self, camera: str) -> dict[str, str]:
        """Each reason, and since when."""
        told = self._cameras.get(camera, {})
        return {reason: event["since"] for reason, event in told.items() if reason}

    def worst_of(self, camera: str) -> Event | None:
        """The event that best sums the camera up."""
        order = "camera_offline", "camera_degraded", "camera_online"
        told = self._cameras.get(camera, {}).values()
        return min(told, key=lambda event: order.index(event["event"]), default=None)

    def drones_of(self, camera: str) -> list[Event]:
        """Its open alerts that have not been withdrawn."""
        return [
            x for x in self.alerts.values() if (x["camera_id"], x["label"]) == (camera, "drone")
        ]
