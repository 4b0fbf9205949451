"""What a watched site tells the world, and what is asked of each way of telling it."""

import json
import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal, NotRequired, TypeAlias, TypedDict

EVENT_VERSION = 1
ID_PATTERN = r"[0-9]{8}T[0-9]{6}Z-[0-9a-f]{12}"
CameraKind: TypeAlias = Literal[
    "alert",
    "alert_update",
    "track_end",
    "camera_online",
    "camera_offline",
    "camera_degraded",
    "camera_recovered",
    "camera_removed",
]
Kind: TypeAlias = Literal[CameraKind, "incident_start", "incident_update", "incident_end", "test"]
Certainty: TypeAlias = Literal["possible", "identified"]
POOR_VISIBILITY = "poor_visibility"
DEGRADATIONS = {
    "frozen": "the picture is frozen",
    "black": "the picture is black",
    "white": "the picture is white",
    "covered": "the lens is covered",
    "blurred": "the picture is out of focus",
    POOR_VISIBILITY: "it sees less than half as far as at its best, as in fog or with a dirty lens",
    "no_picture": "no picture is being examined",
    "overload": "most frames are dropped, so drones may be missed",
    "disk_full": "the disk is full, so no clips are recorded",
    "moved": "it has moved, so it gives no bearings",
    "storm": "a storm of alerts, so brief possible drones are not reported one by one",
}
"""Each `reason` of `camera_degraded`, in words."""


class Box(TypedDict):
    x: float
    y: float
    w: float
    h: float


class CameraPosition(TypedDict):
    latitude: float
    longitude: float
    altitude: float | None


class IncidentPosition(TypedDict):
    """Where the drone is. Lengths are in metres, and the course in degrees from true north."""

    latitude: float
    longitude: float
    altitude: float | None
    error: float
    height: NotRequired[float]
    speed: float | None
    course: float | None
    climb: NotRequired[float]


class Bearing(TypedDict):
    camera: str
    azimuth: float
    elevation: float


class Chapter(TypedDict):
    """A sentence or two of an incident's story."""

    time: str
    kind: str
    text: str


class Sighted(TypedDict, total=False):
    """Where a track is in one frame."""

    track: int
    label: str
    certainty: str | None
    reason: str
    last_seen: str
    score: float
    box: Box
    picture_wh: tuple[int, int]
    azimuth: float | None
    elevation: float | None


class Findings(TypedDict, total=False):
    """What fusion knows of an object that bears on whether it wakes people."""

    gaps: int
    flight: str | None
    may_be_flight: str | None
    call_sign: str | None
    closer_look: str | None


class Event(Sighted, Findings):
    """The keys are described in docs/events.md."""

    event: Kind
    camera: str
    time: str
    id: str
    camera_id: str
    version: int
    camera_position: NotRequired[CameraPosition]
    sensor: NotRequired[str]
    alert: NotRequired[str]
    duration: NotRequired[float]
    identified_at: NotRequired[str | None]
    since: NotRequired[str]
    incident: NotRequired[str]
    cameras: NotRequired[list[str]]
    alerts: NotRequired[list[str]]
    position: NotRequired[IncidentPosition | None]
    bearings: NotRequired[list[Bearing]]
    silenced: NotRequired[str | None]
    merged_into: NotRequired[str | None]
    place: NotRequired[str | None]
    trail: NotRequired[list[list[float | None]]]
    heights: NotRequired[list[float]]
    story: NotRequired[list[Chapter]]


class DeliveryError(Exception):
    """The receiver does not have the event. The message holds no secret."""

    def __init__(self, message: str, retry_after_s: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class RefusalError(DeliveryError):
    """The receiver is there and says no: to this event, or perhaps to every one."""


class Publisher:
    """One receiver of events, used by one thread. Failure is `DeliveryError` or `OSError`."""

    warning: str | None = None
    """Something that is amiss, though events get through."""

    held_back = 0
    """How many things it has taken, but is still to send."""

    live_incidents: Callable[[], list[Event]] = list
    """In a running site, gives each open incident as it stands now, as an `incident_update`."""

    def wants(self, event: Event) -> bool:
        return True

    def send(self, event: Event) -> None:
        """Returns once the receiver has the event, as far as the protocol can tell."""
        raise NotImplementedError

    def send_test(self, event: Event) -> None:
        """Must not disturb a `watch` that is using the same receiver."""
        self.send(event)

    def resume(self, standing: list[Event]) -> None:
        """Before it joins a running site, takes the earlier events that still hold."""

    def keep_up(self) -> None:
        """It is called about once a second between events, to hold a connection open."""

    def close(self) -> None:
        """It is also called after each failure. The publisher connects again when next used."""


def new_id(when: float) -> str:
    """`when` is a Unix time. Ids sort by it, and are fit for file names."""
    return f"{datetime.fromtimestamp(when, UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(6)}"


def new_event(kind: Kind, camera: str, camera_id: str, when: float) -> Event:
    return Event(
        event=kind,
        camera=camera,
        time=utc_text(when),
        id=new_id(when),
        camera_id=camera_id,
        version=EVENT_VERSION,
    )


def utc_text(when: float) -> str:
    text = datetime.fromtimestamp(when, UTC).isoformat(timespec="milliseconds")
    return text.replace("+00:00", "Z")


def unix_time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def as_json(event: Event) -> bytes:
    return json.dumps(event).encode()


def alert_id_of(event: Event) -> str:
    """The id of the alert that an `alert`, `alert_update` or `track_end` is about."""
    return event.get("alert", event["id"])


def once_identified(event: Event) -> Event | None:
    """The event for a receiver that wants to hear only of identified drones, if it gets one.

    To that receiver an alert or incident begins when it is identified, so that update is given
    as its beginning.
    """
    if "certainty" not in event:
        return event
    identified_at, is_identified = event.get("identified_at"), event["certainty"] == "identified"
    is_upgrade = is_identified and identified_at == event["time"]
    if is_upgrade and event["event"] == "incident_update":
        return {**event, "event": "incident_start"}
    if is_upgrade and event["event"] == "alert_update":
        alert = event.copy()
        alert["event"], alert["id"] = "alert", alert.pop("alert")
        return alert
    return event if identified_at or is_identified else None


def verdict(event: Event) -> str:
    """What the event takes its track for. Alerts of release 0.1.0 have no certainty."""
    certainty = event.get("certainty")
    return f"{certainty} drone" if certainty else event.get("label", "drone")


def degradation(reason: str) -> str:
    return DEGRADATIONS.get(reason, reason)


def summary(event: Event) -> str:
    """One line for a person."""
    azimuth, elevation = event.get("azimuth"), event.get("elevation")
    track, reason, bearing = event.get("track"), event.get("reason") or "", ""
    if azimuth is not None:
        bearing = f" at azimuth {round(azimuth) % 360}°, elevation {elevation:z.0f}°"
    sighting = f"{verdict(event)}{bearing} (track {track}{reason and ', '}{reason})"
    incident = verdict(event)
    if at := event.get("position"):
        incident += f" {event['place']}," if event.get("place") else ""
        incident += f" at {at['latitude']:.5f}, {at['longitude']:.5f} ± {at['error']:.0f} m"
    if silenced := event.get("silenced"):
        incident += f" (silenced: {silenced.replace('_', ' ')})"
    news = {
        "alert": sighting,
        "alert_update": f"{'now' if event.get('certainty') else 'withdrawn as'} {sighting}",
        "track_end": f"track {track} ended: {reason}",
        "camera_online": "online",
        "camera_offline": f"offline: {reason}",
        "camera_degraded": f"degraded: {degradation(reason)}",
        "camera_recovered": f"recovered from: {reason.replace('_', ' ')}",
        "camera_removed": "removed from the site",
        "incident_start": f"incident: {incident}",
        "incident_update": f"incident goes on: {incident}",
        "incident_end": f"incident {'joined another' if event.get('merged_into') else 'ended'}",
        "test": "this is only a test",
    }
    return f"{event['camera']}: {news[event['event']]}"
