"""Asks an ONVIF device what it has, and finds the settings that would erase a small target."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote, urlsplit
from xml.etree.ElementTree import Element

from skyspeck.core.errors import InputError
from skyspeck.live.equipment.onvif import Profile, connected
from skyspeck.live.equipment.soap import number, text
from skyspeck.sources.certificates import Trust
from skyspeck.sources.urls import Endpoint, is_url, origin_of

TIMEOUT_S = 8.0
PASSWORD = "\0"
"""Marks the password's place in a stream's path, where some cameras put it."""
LEAST_FPS, LEAST_BITS_A_PIXEL, LONGEST_KEY_FRAME_GAP_S = 10, 0.03, 4
LONGEST_EXPOSURE_US, MOST_NOISE_REDUCTION = 40_000, 0.5


class Channel(NamedTuple):
    """One sensor's best stream. A recorder has many, and a two-sensor camera has two."""

    url: str
    """The stream's address, without a login."""
    size_wh: tuple[int, int]
    fps: float | None
    head_profile: str | None
    warnings: list[str]


class Inspection(NamedTuple):
    model: str
    channels: list[Channel]
    clock_complaint: str | None


def device_url(address: str) -> str:
    """Takes a host, perhaps with a port, or the URL of a device service."""
    url = address.strip() if "://" in address else f"http://{address.strip()}"
    if "@" in url:
        raise InputError("give the address without a login, which is asked for")
    if not (_host_of(url) and url.isprintable() and url.lower().startswith("http")):
        raise InputError(
            "expected a camera's address, such as 192.168.1.64 or http://192.168.1.64:8000"
        )
    return url


def inspect(url: str, user: str, password: str, trust: Trust) -> Inspection:
    """Changes nothing in the device."""
    login = f"{quote(user, safe='')}:{quote(password, safe='')}"
    with connected(with_login(url, login), trust, TIMEOUT_S) as device:
        model = device.model()
        by_source: dict[str, list[Profile]] = {}
        for profile in device.profiles():
            if profile.size_wh[0]:
                by_source.setdefault(profile.source, []).append(profile)
        if not by_source:
            raise InputError("it offers no video stream by ONVIF")
        channels, sensor_sizes = [], device.sensor_sizes()
        for source, profiles in by_source.items():
            best = max(profiles, key=_worth)
            stream = _tidy(device.stream_url(best), url, password)
            warnings = [*_of_stream(best, sensor_sizes.get(source, best.size_wh))]
            warnings += _of_image(device.imaging(source))
            head = next((x.token for x in (best, *profiles) if x.head is not None), None)
            channels.append(Channel(stream, best.size_wh, best.fps or None, head, warnings))
        return Inspection(model, channels, device.clock_complaint)


def with_login(url: str, login: str) -> str:
    return url.replace("://", f"://{login}@", 1) if not login.startswith(":") else url


def _host_of(url: str) -> str | None:
    with suppress(ValueError):
        return Endpoint.of(url).host if is_url(url) else None
    return None


def _worth(profile: Profile) -> tuple[int, bool, float]:
    width, height = profile.size_wh
    return width * height, profile.encoding != "JPEG", profile.fps


def _tidy(stream: str, device: str, password: str) -> str:
    """The stream's URL at the host that was asked, with no secret and no `${` to expand."""
    if not _host_of(stream):
        raise InputError("it gives no address for its stream")
    parts, asked = urlsplit(stream), urlsplit(origin_of(device))
    host = asked.netloc.removesuffix(f":{asked.port}") + (f":{parts.port}" if parts.port else "")
    if parts.scheme.startswith("http"):
        parts, host = parts._replace(scheme=asked.scheme), asked.netloc
    tidy = parts._replace(netloc=host).geturl().replace("${", "%24{")
    value = rf"(?:{re.escape(password)}(?![^&/;_])|[^&/;_]*)"
    return re.sub(rf"(?i)((?:pass(?:word|wd)?|pwd)=){value}", rf"\g<1>{PASSWORD}", tidy)


def _of_stream(profile: Profile, sensor_wh: tuple[int, int]) -> Iterator[str]:
    (width, height), fps = profile.size_wh, profile.fps
    if width < 0.95 * sensor_wh[0]:
        yield (
            f"its best stream is {width}×{height}, but its sensor has "
            f"{sensor_wh[0]}×{sensor_wh[1]}; raise the resolution, which sets the range"
        )
    if not fps:
        return
    if fps < LEAST_FPS:
        yield f"it sends {fps:g} frames a second; set at least {LEAST_FPS}, to follow a fast drone"
    least_kbps = LEAST_BITS_A_PIXEL * width * height * fps / 1000
    if 0 < profile.kbps < least_kbps:
        yield (
            f"its bit rate of {profile.kbps:,.0f} kbit/s smooths specks away; "
            f"set at least {round(2 * least_kbps, -2):,.0f}"
        )
    if (gap_s := profile.frames_a_key_frame / fps) > LONGEST_KEY_FRAME_GAP_S:
        yield (
            f"its key frames are {gap_s:.0f} s apart, as with a smart codec, which stops updating "
            "the sky; set 2 s or less"
        )


def _of_image(settings: Element | None) -> Iterator[str]:
    """The imaging service is optional, as is each of its settings."""
    is_manual = text(settings, "Exposure/Mode") == "MANUAL"
    longest = number(text(settings, f"Exposure/{'' if is_manual else 'Max'}ExposureTime"))
    if longest > LONGEST_EXPOSURE_US:
        yield f"it exposes for up to {longest / 1000:.0f} ms, which smears a speck; allow 1/50 s"
    if text(settings, "WideDynamicRange/Mode") == "ON":
        yield "wide dynamic range (WDR) is on, which blends frames and fades a moving speck"
    if number(text(settings, ".//NoiseReduction/Level")) > MOST_NOISE_REDUCTION:
        yield "its noise reduction is strong, and takes a moving speck for noise; turn it down"
