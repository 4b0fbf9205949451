"""All that passes between a site and its workers: JSON Lines of `[camera, kind, fields]`.

The site sends a camera's orders. `Load`, `WarmUp` and `Connect` are each answered by one `Done`,
and the other news comes while it is connected. The two sides share no memory, and a worker writes
nothing into the state folder. Times are seconds since the connection's first frame.
"""

import json
import operator
from base64 import b64decode, b64encode
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeAlias, get_args

import numpy as np
from pydantic import AfterValidator, PlainValidator, TypeAdapter

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array, CameraMotion
from skyspeck.core.settings import Device, Sensor
from skyspeck.prepare.visibility import Clarity
from skyspeck.sources.streams.receiver import StreamSettings
from skyspeck.sources.urls import is_url


def _with_path(stream: StreamSettings) -> StreamSettings:
    return stream if is_url(stream.location) else replace(stream, location=Path(stream.location))


def _array(parts: tuple[str, str, list[int]]) -> Array:
    data, kind, shape = parts
    return np.frombuffer(b64decode(data), kind).reshape(shape)


Bytes: TypeAlias = Annotated[bytes, PlainValidator(lambda text: b64decode(text))]
Pixels: TypeAlias = Annotated[Array, PlainValidator(_array)]
Rows: TypeAlias = Annotated[Detections, PlainValidator(lambda columns: Detections.of(*columns))]
Polygons: TypeAlias = list[list[tuple[float, float]]]
"""Their corners are in shares of the picture's width and height."""


class TrackVerdict(NamedTuple):
    track: int
    label: str
    certainty: str
    reason: str


class Load(NamedTuple):
    """A camera's first order."""

    stream: Annotated[StreamSettings, AfterValidator(_with_path)]
    sensor: Sensor | None
    """If it is None, `WarmUp` chooses it from the pictures and then loads the models."""
    weights: Path | None
    classifier: Path | None
    sensitivity: float
    device: Device | None
    privacy: Polygons


class WarmUp(NamedTuple):
    pass


class Adjust(NamedTuple):
    """The settings that change while a camera runs."""

    ignore: Polygons
    before_s: float
    """How much footage to hold for the start of a clip."""
    awaited: list[int]
    """The worker waits for `GoOn` at a frame that shows one of these tracks, as at an alert."""
    most_share: float
    """The largest share of its frames that the camera may examine."""


class Connect(NamedTuple):
    is_blind: bool
    """A blind camera's pipeline is not reset, since it needs its past to tell a covered lens."""
    last_scene: tuple[dict[str, Any], str] | None
    """For a new pipeline: what the camera last showed, and why it then went blind, if it did."""


class TakePictures(NamedTuple):
    """Asks for pictures of a track in the waiting frame. `AlertPictures` is the answer."""

    track: int
    found: Rows
    """The frame's tracks, as the site labels them."""


class StartClip(NamedTuple):
    alert: str
    until: float


class ShortenClip(NamedTuple):
    alert: str
    until: float


class GoOn(NamedTuple):
    """Releases the frame that waits."""


class Show(NamedTuple):
    """Asks for the newest frame. `Shown` is the answer."""

    verdicts: list[TrackVerdict]
    """The site's verdicts on the frame's tracks, with the most urgent first."""
    is_drawn: bool
    """Whether the tracks are drawn into the picture. If not, the first few get close-ups."""


class Disconnect(NamedTuple):
    pass


class Unload(NamedTuple):
    """A camera's last order."""


class FrameTally(NamedTuple):
    """Frames since the last tally, and the processor time that they took."""

    received: int = 0
    undecoded: int = 0
    unexamined: int = 0
    examined: int = 0
    decoding_s: float = 0.0
    examining_s: float = 0.0

    @property
    def dropped(self) -> int:
        return self.undecoded + self.unexamined

    def plus(self, other: "FrameTally") -> "FrameTally":
        return FrameTally._make(map(operator.add, self, other))

    def minus(self, other: "FrameTally") -> "FrameTally":
        return FrameTally._make(map(operator.sub, self, other))


class MotionSample(NamedTuple):
    """What tells whether the camera has moved."""

    thumbnail: Pixels
    motion: CameraMotion
    """The camera's motion since the last sample, in the frame's pixels."""


class FrameReport(NamedTuple):
    """What a frame showed. Of those in which nothing happens, only a few a second are reported."""

    time: float
    arrived: float
    """When it arrived, on the monotonic clock, which a machine's processes share."""
    size_wh: tuple[int, int]
    pixel_aspect: float
    found: Rows
    """The boxes that belong to tracks."""
    ages: dict[int, float]
    """The age in seconds of every living track."""
    alerts: list[TrackVerdict]
    updates: list[TrackVerdict]
    waits: bool = False
    """The site may want this frame's pictures, so the camera stays on it until `GoOn`."""
    blind: str = ""
    blind_s: float = 0.0
    scene: dict[str, Any] | None = None
    """What the camera usually shows. It comes each minute, and as a blind spell begins."""
    motion_sample: MotionSample | None = None
    clarity: Clarity | None = None
    tally: FrameTally = FrameTally()


class AlertPictures(NamedTuple):
    snapshot: Bytes
    close_up: Bytes


class ClipStart(NamedTuple):
    alert: str
    suffix: str
    time: float


class ClipPart(NamedTuple):
    alert: str
    offset: int
    data: Bytes


class ClipEnd(NamedTuple):
    """Comes once for each `StartClip`, even if there is no clip."""

    alert: str
    problem: str | None = None


class Shown(NamedTuple):
    time: float
    picture: Bytes
    xyxy: dict[int, list[float]]
    """Where each track is in this frame."""
    close_ups: dict[int, Bytes]


class Done(NamedTuple):
    sensor: Sensor | None
    tally: FrameTally
    error: tuple[str, str] | None
    """The name of the exception's class, and its message."""


class Logged(NamedTuple):
    level: int
    text: str


Order: TypeAlias = (Load | WarmUp | Adjust | Connect | Disconnect | Unload) | (
    TakePictures | StartClip | ShortenClip | GoOn | Show
)
News: TypeAlias = (
    FrameReport | AlertPictures | ClipStart | ClipPart | ClipEnd | Shown | Done | Logged
)
_READERS = {kind.__name__: TypeAdapter(kind) for kind in get_args(Order | News)}


def encode(camera: int, message: Order | News) -> bytes:
    parts = camera, type(message).__name__, message._asdict()
    return json.dumps(parts, default=_plain, separators=(",", ":")).encode() + b"\n"


def decode(line: bytes) -> tuple[int, Any]:
    """Raises `ValueError` or `KeyError` if it is no message, as when a worker dies in mid-line."""
    camera, kind, fields = json.loads(line)
    return camera, _READERS[kind].validate_python(fields)


def _plain(value: object) -> object:
    match value:
        case Detections():
            columns = (value.xyxy, value.score, value.label, value.track, value.certainty)
            return [column.tolist() for column in (*columns, value.reason)]
        case bytes():
            return b64encode(value).decode()
        case np.ndarray():
            return value.tobytes(), value.dtype.str, value.shape
        case np.generic():
            return value.item()
        case StreamSettings():
            return asdict(value)
        case Path():
            return str(value)
    raise TypeError(f"a message cannot hold a {type(value).__name__}")
