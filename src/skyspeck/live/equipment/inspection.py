"""Asks an ONVIF device what it has, and finds the settings that would erase a small target."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from socket import AF_INET
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

import psutil
from onveef import envelopes, parsers, wsdiscovery
from onveef.exceptions import OnvifError

from skyspeck.core.errors import InputError
from skyspeck.live.equipment.onvif import Device, connected
from skyspeck.sources.certificates import Trust
from skyspeck.sources.urls import Endpoint, is_url, origin_of

TIMEOUT_S, LISTEN_S = 8.0, 3.0
CAMERAS = "dn:NetworkVideoTransmitter"
PASSWORD = "\0"
"""Stands for it in a stream's path, where some cameras put it."""
LEAST_FPS, LEAST_BITS_A_PIXEL, LONGEST_KEY_FRAME_GAP_S = 10, 0.03, 4
LONGEST_EXPOSURE_US, MOST_NOISE_REDUCTION = 40_000, 0.5


class Channel(NamedTuple):
    """One sensor's best stream. A recorder has many, and a two-sensor camera has two."""

    url: str
    """Without a login."""
    size_wh: tuple[int, int]
    fps: float | None
    head_profile: str | None
    warnings: list[str]


class Inspection(NamedTuple):
    model: str
    channels: list[Channel]
    clock_complaint: str | None


def discover() -> dict[str, str]:
    """The address and name of each camera that answers a multicast, on every network card."""
    search = partial(wsdiscovery.discover, timeout_s=LISTEN_S, types=CAMERAS, ttl=1)
    found = {}
    with ThreadPoolExecutor() as pool:
        for devices in pool.map(lambda card: search(interface_ip=card), network_cards()):
            for device in devices:
                if urls := [url for url in device.xaddrs if _host_of(url) and "@" not in url]:
                    # Cameras also list link-local addresses, which seldom can be reached.
                    url = min(urls, key=lambda url: "//169.254." in url or "//[" in url)
                    found[url] = device.name or device.hardware
    return dict(sorted(found.items()))


def network_cards() -> list[str]:
    """Cameras are often on a second network, which has no route and no name."""
    addresses = (x for card in psutil.net_if_addrs().values() for x in card)
    return [
        x.address for x in addresses if x.family == AF_INET and not x.address.startswith("127.")
    ]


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
        by_source: dict[str, list[dict[str, Any]]] = {}
        for profile in device.get_profiles():
            if profile.get("video_encoder", {}).get("width"):
                source = profile.get("video_source", {}).get("source_token", "")
                by_source.setdefault(source, []).append(profile)
        if not by_source:
            raise InputError("it offers no video stream by ONVIF")
        sensors = {}
        with suppress(OnvifError):
            sensors = {sensor["token"]: sensor for sensor in device.get_video_sources()}
        channels = []
        for source, profiles in by_source.items():
            best = max(profiles, key=_worth)
            encoder = best["video_encoder"]
            stream = _tidy(device.get_stream_uri(profile_token=best["token"]), url, password)
            warnings = [*_of_stream(encoder, sensors.get(source, {})), *_of_image(device, source)]
            head = next((x["token"] for x in (best, *profiles) if "ptz" in x), None)
            size_wh = encoder["width"], encoder["height"]
            channels.append(Channel(stream, size_wh, encoder.get("fps_limit"), head, warnings))
        made = device.get_device_information()
        model = f"{made.get('Manufacturer', '')} {made.get('Model', '')}".strip()
        return Inspection(model, channels, device.clock_complaint())


def with_login(url: str, login: str) -> str:
    return url.replace("://", f"://{login}@", 1) if not login.startswith(":") else url


def _host_of(url: str) -> str | None:
    with suppress(ValueError):
        return Endpoint.of(url).host if is_url(url) else None
    return None


def _worth(profile: dict[str, Any]) -> tuple[int, bool, float]:
    encoder = profile["video_encoder"]
    is_video = encoder["encoding"].upper() != "JPEG"
    return encoder["width"] * encoder["height"], is_video, encoder.get("fps_limit") or 0


def _tidy(stream: str, device: str, password: str) -> str:
    """At the host that was asked, with no secret, and no text that a site file would expand."""
    if not _host_of(stream):
        raise InputError("it gives no address for its stream")
    parts, asked = urlsplit(stream), urlsplit(origin_of(device))
    host = asked.netloc.removesuffix(f":{asked.port}") + (f":{parts.port}" if parts.port else "")
    if parts.scheme.startswith("http"):
        parts, host = parts._replace(scheme=asked.scheme), asked.netloc
    tidy = parts._replace(netloc=host).geturl().replace("${", "%24{")
    value = rf"(?:{re.escape(password)}(?![^&/;_])|[^&/;_]*)"
    return re.sub(rf"(?i)((?:pass(?:word|wd)?|pwd)=){value}", rf"\g<1>{PASSWORD}", tidy)


def _of_stream(encoder: dict[str, Any], sensor: dict[str, Any]) -> Iterator[str]:
    width, height, fps = encoder["width"], encoder["height"], encoder.get("fps_limit")
    if width < 0.95 * sensor.get("width", 0):
        yield (
            f"its best stream is {width}×{height}, but its sensor has "
            f"{sensor['width']}×{sensor['height']}; raise the resolution, which sets the range"
        )
    if not fps:
        return
    if fps < LEAST_FPS:
        yield f"it sends {fps:g} frames a second; set at least {LEAST_FPS}, to follow a fast drone"
    least_kbps = LEAST_BITS_A_PIXEL * width * height * fps / 1000
    if 0 < (kbps := encoder.get("bitrate_kbps") or 0) < least_kbps:
        yield (
            f"its bit rate of {kbps:,} kbit/s smooths specks away; "
            f"set at least {round(2 * least_kbps, -2):,.0f}"
        )
    if (gap_s := (encoder.get("gop") or 0) / fps) > LONGEST_KEY_FRAME_GAP_S:
        yield (
            f"its key frames are {gap_s:.0f} s apart, as with a smart codec, which stops updating "
            "the sky; set 2 s or less"
        )


def _of_image(device: Device, source: str) -> Iterator[str]:
    """The imaging service is optional, as is each of its settings."""
    try:
        body = envelopes.imaging_get_settings(video_source_token=source)
        xml = device.call(service="imaging", operation="GetImagingSettings", body_inner=body)
    except OnvifError:
        return
    settings = parsers.parse_imaging_settings(xml)
    exposure = settings.get("Exposure", {})
    longest = exposure.get(
        "ExposureTime" if exposure.get("mode") == "MANUAL" else "MaxExposureTime"
    )
    if (longest or 0) > LONGEST_EXPOSURE_US:
        yield f"it exposes for up to {longest / 1000:.0f} ms, which smears a speck; allow 1/50 s"
    if settings.get("WideDynamicRange", {}).get("mode") == "ON":
        yield "wide dynamic range (WDR) is on, which blends frames and fades a moving speck"
    noise = re.search(r"NoiseReduction>\s*<[\w:]*Level>\s*(\d+\.?\d*)", xml)
    if noise and float(noise[1]) > MOST_NOISE_REDUCTION:
        yield "its noise reduction is strong, and takes a moving speck for noise; turn it down"
