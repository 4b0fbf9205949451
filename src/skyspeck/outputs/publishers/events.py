"""What a watched site tells the world, and what is asked of each way of telling it."""

import json
import secrets
from datetime import UTC, datetime
from typing import Literal, NotRequired, TypeAlias, TypedDict

EVENT_VERSION = 1
ID_PATTERN = r"[0-9]{8}T[0-9]{6}Z-[0-9a-f]{12}"
Kind: TypeAlias = Literal["alert", "track_end", "camera_online", "camera_offline"]


class Box(TypedDict):
    x: float
    y: float
    w: float
    h: float


class Position(TypedDict):
    latitude: float
    longitude: float
    altitude: float | None


class Sighted(TypedDict, total=False):
    """Where a track is in one frame."""

    track: int
    label: str
    score: float
    box: Box
    picture_wh: tuple[int, int]
    azimuth: float | None
    elevation: float | None


class Event(Sighted):
    """The keys are described in docs/api.md."""

    event: Kind
    camera: str
    time: str
    id: str
    camera_id: str
    version: int
    camera_position: NotRequired[Position]
    sensor: NotRequired[str]
    alert: NotRequired[str]
    duration: NotRequired[float]
    reason: NotRequired[str]


class DeliveryError(Exception):
    """The receiver does not have the event. The message holds no secret."""


class RefusalError(DeliveryError):
    """The receiver is there and says no: to this event, or perhaps to every one."""


class Publisher:
    """One receiver of events, used by one thread. Failure is `DeliveryError` or `OSError`."""

    def wants(self, event: Event) -> bool:
        return True

    def send(self, event: Event) -> None:
        """Returns once the receiver has the event, as far as the protocol can tell."""
        raise NotImplementedError

    def keep_up(self) -> None:
        """Called about once a second between events, to hold a connection open."""

    def close(self) -> None:
        """Called after each failure, too. The outlet connects again when next used."""


def new_event(kind: Kind, camera: str, camera_id: str, when: float) -> Event:
    """`when` is a Unix time. Ids sort by it, and are fit for file names."""
    name = f"{datetime.fromtimestamp(when, UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(6)}"
    return Event(
        event=kind,
        camera=camera,
        time=utc_text(when),
        id=name,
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


def summary(event: Event) -> str:
    """One line for a person."""
    azimuth, elevation = event.get("azimuth"), event.get("elevation")
    bearing = ""
    if azimuth is not None:
        bearing = f" at azimuth {round(azimuth) % 360}°, elevation {elevation:z.0f}°"
    news = {
        "alert": f"drone{bearing} (track {event.get('track')})",
        "track_end": f"track {event.get('track')} ended: {event.get('reason')}",
        "camera_online": "online",
        "camera_offline": f"offline: {event.get('reason')}",
    }
    return f"{event['camera']}: {news[event['event']]}"
