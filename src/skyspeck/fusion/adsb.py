"""Aircraft that say where they are, from the `aircraft.json` of a receiver or an aggregator."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.core.geometry import dot, length
from skyspeck.fusion.cameras import SiteFrame
from skyspeck.fusion.rays import Smoothed
from skyspeck.sources.urls import with_escaped_login, without_secrets

FOOT_M, KNOT_M_S = 0.3048, 1852 / 3600
STALE_S = 15.0
LARGEST_FEED_BYTES = 10_000_000
TIMEOUT_S = 3.0
MILLISECONDS_FROM = 1e11
"""Aggregators count `now` in milliseconds. As seconds, this would be the year 5138."""
UNMANNED = "B6"
"""The emitter category of a drone, which must not be silenced for saying where it is."""

FARTHEST_M = 40_000.0
AIM_SLACK, RATE_SLACK, RATE_SLACK_SHARE = math.radians(1.5), math.radians(0.03), 0.3
DELAY_SLACK_S = 1.5
GEOMETRIC_SLACK_M, BAROMETRIC_SLACK_M = 60.0, 250.0


class Aircraft(NamedTuple):
    call_sign: str
    """An aircraft that sends none goes by its registration or its address."""
    time: float
    """The Unix time of its position."""
    latitude: float
    longitude: float
    altitude: float
    velocity: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """East, north and up, in metres a second."""
    slack: float = GEOMETRIC_SLACK_M
    """By how many metres it may be elsewhere. A pressure altitude varies with the weather."""


def read_aircraft(source: Path | str, now: float) -> list[Aircraft]:
    """The crewed aircraft in the air with a fresh position. A URL may take a few seconds.

    A feed that is out of reach, malformed or stale is an `InputError`.
    """
    name = f"ADS-B feed {source if isinstance(source, Path) else without_secrets(source)}"
    contents = _read(source, name) if isinstance(source, Path) else _fetch(source, name)
    if len(contents) > LARGEST_FEED_BYTES:
        raise InputError(f"{name}: larger than the limit of 10 MB")
    try:
        feed = json.loads(contents)
    except (ValueError, RecursionError):
        raise InputError(
            f"{name}: malformed: not JSON; name the receiver's aircraft.json"
        ) from None
    feed = feed if isinstance(feed, dict) else {}
    # Aggregators call the list `ac`, and some write null for an empty one.
    written, entries = _number(feed, "now"), feed.get("aircraft", feed.get("ac", False))
    if written is None or not isinstance(entries, list | None):
        raise InputError(f"{name}: malformed: expected `now`, and a list `aircraft` or `ac`")
    written /= 1000 if written > MILLISECONDS_FROM else 1
    if abs(age := now - written) > STALE_S:
        when = f"{age:.0f} s ago" if age > 0 else f"{-age:.0f} s in the future"
        raise InputError(f"{name}: stale: written {when}; check the receiver and its clock")
    listed = (_aircraft(entry, written) for entry in entries or () if isinstance(entry, dict))
    return [aircraft for aircraft in listed if aircraft]


def _read(path: Path, name: str) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(LARGEST_FEED_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None


def _fetch(url: str, name: str) -> bytes:
    import httpx

    contents, deadline = bytearray(), monotonic() + TIMEOUT_S
    try:
        with httpx.stream("GET", with_escaped_login(url), timeout=TIMEOUT_S) as response:
            if not response.is_success:
                raise InputError(f"{name}: the receiver answered {response.status_code}")
            for part in response.iter_bytes():
                contents += part
                if len(contents) > LARGEST_FEED_BYTES:
                    break
                if monotonic() > deadline + TIMEOUT_S:
                    raise InputError(f"{name}: the receiver answers too slowly")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise InputError(f"{name}: cannot be reached ({type(error).__name__})") from None
    return bytes(contents)


def _number(entry: dict[str, Any], *keys: str) -> float | None:
    """The number under the first key that has one. The last keys are the older dump1090's."""
    values = (entry[key] for key in keys if key in entry)
    return next((float(x) for x in values if type(x) in (int, float) and abs(x) < 1e15), None)


def _aircraft(entry: dict[str, Any], written: float) -> Aircraft | None:
    latitude, longitude = _number(entry, "lat"), _number(entry, "lon")
    feet, age = _number(entry, "alt_geom", "alt_baro", "altitude"), _number(entry, "seen_pos") or 0
    if latitude is None or longitude is None or feet is None or entry.get("alt_baro") == "ground":
        return None
    if str(entry.get("category")).upper() == UNMANNED:
        return None
    if abs(latitude) > 90 or abs(longitude) > 180 or abs(age) > STALE_S:
        return None
    speed = (_number(entry, "gs", "speed") or 0) * KNOT_M_S
    course = math.radians(_number(entry, "track") or 0)
    climb = (_number(entry, "geom_rate", "baro_rate", "vert_rate") or 0) * FOOT_M / 60
    names = (str(entry.get(key) or "") for key in ("flight", "r", "hex"))
    tidy = ("".join(filter(str.isprintable, name)).strip()[:16] for name in names)
    return Aircraft(
        next(filter(None, tidy), "unnamed"),
        written - age,
        latitude,
        longitude,
        feet * FOOT_M,
        (speed * math.sin(course), speed * math.cos(course), climb),
        BAROMETRIC_SLACK_M if _number(entry, "alt_geom") is None else GEOMETRIC_SLACK_M,
    )


class Traffic:
    """One reading of the feed, in the site's frame."""

    def __init__(self, aircraft: Sequence[Aircraft], frame: SiteFrame) -> None:
        places = frame.local(*np.reshape([x[2:5] for x in aircraft], (-1, 3)).T)
        near = np.flatnonzero(length(places) < FARTHEST_M)
        self._aircraft, self._places = [aircraft[n] for n in near.tolist()], places[near]
        self._times = np.array([x.time for x in self._aircraft])
        self._velocities = np.reshape([x.velocity for x in self._aircraft], (-1, 3))
        slack = np.array([x.slack for x in self._aircraft])
        self._slack = slack + DELAY_SLACK_S * length(self._velocities)

    def follow(self, time: float, origin: Array, seen: Smoothed, nearest: Array) -> dict[int, str]:
        """The call sign of each track that lies and moves where an aircraft does.

        `nearest` is how far off a track's object is at most, or infinite where that is not known.
        """
        if not self._aircraft:
            return {}
        age = time - self._times
        offset = self._places + self._velocities * age[:, None] - origin[:, None]
        distance = np.maximum(length(offset), 1.0)
        direction = offset / distance[..., None]
        sideways = self._velocities - direction * dot(direction, self._velocities)[..., None]
        rate = sideways / distance[..., None]
        miss = length(direction - seen.direction[:, None])
        miss /= AIM_SLACK + np.minimum(self._slack / distance, 0.15)
        noise = 3 * np.sqrt(seen.rate_variance)[:, None]
        drift = length(rate - seen.rate[:, None])
        drift /= RATE_SLACK + RATE_SLACK_SHARE * length(rate) + noise
        fits = (miss < 1) & (drift < 1) & (np.abs(age) < STALE_S) & seen.is_seen[:, None]
        fits &= distance - self._slack < nearest[:, None]
        best = np.where(fits, miss + drift, np.inf).argmin(axis=1)
        matched = np.flatnonzero(fits.any(axis=1)).tolist()
        return {track: self._aircraft[best[track]].call_sign for track in matched}
