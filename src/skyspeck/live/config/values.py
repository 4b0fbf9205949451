"""The kinds of value that a site file holds. No error quotes one that may be a secret."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, TypeAlias

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
)

from skyspeck.core.settings import Sensor
from skyspeck.sources.names import is_video
from skyspeck.sources.urls import Endpoint, is_url

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MINUTES_A_DAY = 24 * 60
_DAY = rf"(?:{'|'.join(DAYS)})[a-z]*"
_TIME = r"(?:[01]?\d|2[0-3]):[0-5]\d|24:00"
SPAN = re.compile(
    rf"(?P<days>{_DAY}(?:[-,]{_DAY})*)? ?(?:(?P<start>{_TIME})-(?P<end>{_TIME}))?", re.ASCII
)
LONGEST_NAME = 80
UNFIT_FOR_A_NAME = re.compile(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]")
"""XML and MQTT cannot carry these."""
BACKSLASH_ADVICE = "put a path with backslashes in single quotes, or write it with /"
CAMERA_SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "srt", "udp")


@dataclass(frozen=True, slots=True)
class Hours:
    """A span that starts on each of its days, and may run on past midnight."""

    days: frozenset[int]
    start_minute: int
    minutes: int

    @classmethod
    def parse(cls, text: object) -> "Hours":
        tidy = re.sub(r" ?([-,]) ?", r"\1", " ".join(str(text).lower().replace("–", "-").split()))
        if not tidy or not (parts := SPAN.fullmatch(tidy)):
            raise ValueError(f'expected hours such as "18:00-06:00" or "sat,sun", not {text!r}')
        start, end = _minute(parts["start"] or "0:00"), _minute(parts["end"] or "24:00")
        return cls(_days(parts["days"] or "mon-sun"), start, (end - start - 1) % MINUTES_A_DAY + 1)

    def include(self, moment: datetime) -> bool:
        days_ago, minutes_in = divmod(
            moment.hour * 60 + moment.minute - self.start_minute, MINUTES_A_DAY
        )
        return minutes_in < self.minutes and (moment.weekday() + days_ago) % 7 in self.days


def _minute(text: str) -> int:
    hour, minute = text.split(":")
    return int(hour) * 60 + int(minute)


def _days(text: str) -> frozenset[int]:
    days: set[int] = set()
    for run in text.split(","):
        ends = [DAYS.index(name[:3]) for name in run.split("-")]
        days.update((ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1))
    return frozenset(days)


def url_of(*schemes: str) -> Callable[[str], str]:
    def check(url: str) -> str:
        with suppress(ValueError):
            endpoint = Endpoint.of(url.strip())
            if endpoint.scheme in schemes and endpoint.host and url.isprintable():
                return url.strip()
        raise ValueError(f"expected a URL, SCHEME://HOST:PORT, whose scheme is one of {schemes}")

    return check


def as_list(value: object) -> object:
    return [value] if isinstance(value, str | dict) else value


def in_calendar(moment: datetime) -> datetime:
    try:
        datetime.fromtimestamp(moment.timestamp(), UTC)
    except (OverflowError, ValueError, OSError):
        raise ValueError("expected a time well within the years 1 to 9999") from None
    return moment


def _printable(name: str) -> str:
    if not name.strip() or UNFIT_FOR_A_NAME.search(name):
        raise ValueError("expected one line of text")
    return " ".join(name.split())


def _beside_site_file(path: Path, info: ValidationInfo) -> Path:
    if re.search(r"[\x00-\x1f]", str(path)):  # TOML has read the \n of "logs\new" as a line break.
        raise ValueError(BACKSLASH_ADVICE)
    try:
        return Path(info.context or "") / path.expanduser()
    except RuntimeError:
        raise ValueError("starts with ~, but names no user's home folder") from None


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"{path}: no such file")
    return path


def _location(text: object, info: ValidationInfo) -> Path | str:
    if not isinstance(text, str):
        raise ValueError('expected a URL, a device such as "/dev/video0", or a video file')
    if is_url(text.strip()):
        return url_of(*CAMERA_SCHEMES)(text)
    path = _beside_site_file(Path(text), info)
    if path.is_file() or path.is_relative_to("/dev"):  # A device may be plugged in later.
        return path
    may_be_url = re.search("[@?=]", text)  # It may lack its scheme, and hold a password.
    if is_video(path) and not may_be_url:  # See `CameraConfig.missing_file`.
        return path
    shown = "this" if may_be_url else path
    raise ValueError(f"{shown} is no video file, device or URL such as rtsp://host/stream")


def _sensor_name(text: object) -> object:
    name = text.strip().lower() if isinstance(text, str) else text
    return "visible" if name in ("colour", "color") else name


def _share(value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError(
            f"{value:g} lies outside the picture; corners are shares of its width and height, "
            "from 0 to 1"
        )
    return value


def _picture_size(text: object) -> tuple[int, int]:
    sides = re.fullmatch(r"([1-9]\d{1,4}) ?[x×] ?([1-9]\d{1,4})", str(text).strip().lower())
    if not sides:
        raise ValueError('expected the width and height in pixels, such as "1920x1080"')
    return int(sides[1]), int(sides[2])


def _topic(topic: str) -> str:
    if not re.fullmatch(r"[^+#$/]+(/[^+#/]+)*", topic):
        raise ValueError("expected a topic such as skyspeck/north, without +, # or $")
    return topic


def _header_text(text: str) -> str:
    if not (text.isascii() and text.isprintable() and text.strip()):
        raise ValueError("expected one line of ASCII text")
    return text.strip()


Name: TypeAlias = Annotated[str, Field(max_length=LONGEST_NAME), AfterValidator(_printable)]
SitePath: TypeAlias = Annotated[Path, AfterValidator(_beside_site_file)]
SiteFile: TypeAlias = Annotated[SitePath, AfterValidator(_existing)]
Location: TypeAlias = Annotated[Path | str, PlainValidator(_location)]
SensorName: TypeAlias = Annotated[Sensor, BeforeValidator(_sensor_name)]
PictureSize: TypeAlias = Annotated[tuple[int, int], PlainValidator(_picture_size)]
ArmedHours: TypeAlias = Annotated[
    list[Annotated[Hours, PlainValidator(Hours.parse)]], BeforeValidator(as_list)
]
Topic: TypeAlias = Annotated[Name, AfterValidator(_topic)]
HeaderText: TypeAlias = Annotated[str, AfterValidator(_header_text)]
HeaderName: TypeAlias = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
Share: TypeAlias = Annotated[float, AfterValidator(_share)]
Zone: TypeAlias = Annotated[list[tuple[Share, Share]], Field(min_length=3, max_length=100)]
Zones: TypeAlias = Annotated[list[Zone], Field(max_length=50)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
        str_min_length=0,  # Any limit makes Pydantic refuse a lone surrogate, which JSON allows.
    )

    def _together(self, *keys: str) -> None:
        missing = [key for key in keys if getattr(self, key) is None]
        if 0 < len(missing) < len(keys):
            raise ValueError(f"{' and '.join(keys)} go together, but {missing[0]} is missing")
