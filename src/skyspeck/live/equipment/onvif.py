"""The few things that Skyspeck asks of an ONVIF device, whose failures are told in plain words."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import NamedTuple
from urllib.parse import urlsplit
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape, quoteattr

import httpx

from skyspeck.core.errors import InputError
from skyspeck.live.equipment.soap import NAMESPACES, FaultError, Soap, number, text
from skyspeck.sources.certificates import Trust, checked, client_context, is_tls, refusal
from skyspeck.sources.urls import Endpoint

DEVICE_SERVICE = "/onvif/device_service"
OLD_SERVICE_NAMES = {"device": "Device", "media": "Media", "ptz": "PTZ", "imaging": "Imaging"}
RTSP_SETUP = {
    "media2": "<Protocol>RTSP</Protocol>",
    "media": "<StreamSetup><tt:Stream>RTP-Unicast</tt:Stream>"
    "<tt:Transport><tt:Protocol>RTSP</tt:Protocol></tt:Transport></StreamSetup>",
}


class Profile(NamedTuple):
    """One stream. A number that the device does not tell is 0."""

    token: str
    service: str
    source: str
    """The token of its sensor."""
    encoding: str
    size_wh: tuple[int, int]
    fps: float
    kbps: float
    frames_a_key_frame: float
    head: Element | None
    """Its PTZ configuration."""


class Vector(NamedTuple):
    """A pan and a tilt, or a zoom alone."""

    space: str
    """The URI of its coordinate system."""
    x: float
    y: float | None = None

    def xml(self, tag: str) -> str:
        y = "" if self.y is None else f' y="{self.y:.5f}"'
        return f'<tt:{tag} x="{self.x:.5f}"{y} space={quoteattr(self.space)}/>'


class Device:
    def __init__(self, soap: Soap, *, may_change_port: bool) -> None:
        self._soap, self._may_change_port = soap, may_change_port

    @property
    def clock_complaint(self) -> str | None:
        return self._soap.clock_complaint

    def model(self) -> str:
        made = self._call("device", "GetDeviceInformation")
        return f"{text(made, './/Manufacturer')} {text(made, './/Model')}".strip()

    def profiles(self) -> list[Profile]:
        """Asks Media2 where there is one, since the first media service cannot describe H.265."""
        found: list[Profile] = []
        with suppress(FaultError):
            found = self._profiles("media2", "<Type>All</Type>")
        if any(profile.size_wh[0] for profile in found):
            return found
        return self._profiles("media") if "media" in self._services else found

    def stream_url(self, profile: Profile) -> str:
        arguments = RTSP_SETUP[profile.service] + _token_of(profile)
        return text(self._call(profile.service, "GetStreamUri", arguments), ".//Uri")

    def sensor_sizes(self) -> dict[str, tuple[int, int]]:
        """The size of each sensor by its token. It is empty if the device does not tell."""
        with suppress(FaultError):
            sensors = self._call("media", "GetVideoSources").iter("VideoSources")
            return {sensor.get("token", ""): _size_of(sensor) for sensor in sensors}
        return {}

    def imaging(self, source: str) -> Element | None:
        with suppress(FaultError):
            token = f"<VideoSourceToken>{escape(source)}</VideoSourceToken>"
            return self._call("imaging", "GetImagingSettings", token).find(".//ImagingSettings")
        return None

    def spaces(self, profile: Profile) -> Element | None:
        """The coordinate systems in which its head takes commands. None if it does not tell."""
        with suppress(FaultError):
            nodes = {x.get("token"): x for x in self._call("ptz", "GetNodes").iter("PTZNode")}
            node = nodes.get(text(profile.head, "NodeToken"), next(iter(nodes.values()), None))
            return None if node is None else node.find("SupportedPTZSpaces")
        return None

    def position(self, profile: Profile) -> tuple[Vector | None, Vector | None]:
        """The pan and tilt, and the zoom."""
        status = self._call("ptz", "GetStatus", _token_of(profile))

        def vector(tag: str, default: str, *axes: str) -> Vector | None:
            told = status.find(f".//Position/{tag}")
            if told is None or not all(map(told.get, axes)):
                return None
            space = told.get("space", "").strip() or text(profile.head, default)
            return Vector(space, *(number(told.get(axis)) for axis in axes))

        return (
            # "Pant" is ONVIF's own spelling.
            vector("PanTilt", "DefaultAbsolutePantTiltPositionSpace", "x", "y"),
            vector("Zoom", "DefaultAbsoluteZoomPositionSpace", "x"),
        )

    def move_to(self, profile: Profile, pan_tilt: Vector, zoom: Vector | None) -> None:
        position = pan_tilt.xml("PanTilt") + (zoom.xml("Zoom") if zoom else "")
        self._call("ptz", "AbsoluteMove", f"{_token_of(profile)}<Position>{position}</Position>")

    def _profiles(self, service: str, arguments: str = "") -> list[Profile]:
        """The two media services differ only in names and nesting."""
        profiles = []
        for told in self._call(service, "GetProfiles", arguments).iter("Profiles"):
            parts = {x.tag.removesuffix("Configuration"): x for x in told.iter()}
            encoder = parts.get("VideoEncoder", Element("none"))
            profile = Profile(
                told.get("token", ""),
                service,
                text(parts.get("VideoSource"), "SourceToken"),
                text(encoder, "Encoding").upper(),
                _size_of(encoder),
                number(text(encoder, "RateControl/FrameRateLimit")),
                number(text(encoder, "RateControl/BitrateLimit")),
                number(encoder.get("GovLength") or text(encoder, ".//GovLength")),
                parts.get("PTZ"),
            )
            profiles.append(profile)
        return profiles

    def _call(self, service: str, operation: str, arguments: str = "") -> Element:
        url = self._soap.device_url if service == "device" else self._services.get(service)
        if url is None:
            raise FaultError(f"it has no {service} service")
        return self._soap.call(url, service, operation, arguments)

    @cached_property
    def _services(self) -> dict[str, str]:
        """Each service's URL, at the host that was asked, so that the login goes to no other."""
        try:
            wanted = "<IncludeCapability>false</IncludeCapability>"
            listed = self._call("device", "GetServices", wanted).iter("Service")
            by_namespace = {text(x, "Namespace"): text(x, "XAddr") for x in listed}
            stated = {name: by_namespace.get(uri, "") for name, uri in NAMESPACES.items()}
        except FaultError:  # Devices from before ONVIF 2.0.
            told = self._call("device", "GetCapabilities", "<Category>All</Category>")
            stated = {name: text(told, f".//{x}/XAddr") for name, x in OLD_SERVICE_NAMES.items()}
        try:
            places = {name: httpx.URL(url) for name, url in stated.items() if url}
        except httpx.InvalidURL:
            raise InputError("it gives a service an address that is no URL") from None
        asked, urls = httpx.URL(self._soap.device_url), {}
        for name, place in places.items():
            is_apart = self._may_change_port and place.port != places.get("device", place).port
            port, path = (place if is_apart else asked).port, b"/" + place.raw_path.lstrip(b"/")
            urls[name] = str(asked.copy_with(port=port, raw_path=path))
        return urls


@contextmanager
def connected(url: str, trust: Trust, timeout_s: float) -> Iterator[Device]:
    """`url` holds the login. Raises `InputError` for whatever goes wrong inside."""
    with checked(url, trust, timeout_s) as (address, _):
        login, parts = Endpoint.of(address), urlsplit(address)
        path = parts.path if parts.path.strip("/") else DEVICE_SERVICE
        device_url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        tls = client_context(trust.authorities) if is_tls(address) else False
        try:
            # Without the environment's settings, no proxy is used.
            with httpx.Client(verify=tls, timeout=timeout_s, trust_env=False) as client:
                soap = Soap(client, device_url, login.user or "", login.password or "")
                yield Device(soap, may_change_port=not is_tls(url))
        except httpx.TimeoutException:
            raise InputError(f"it does not answer within {timeout_s:g} s") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = refusal(url, trust, timeout_s) if is_tls(url) else None
            raise InputError(cause or _unreachable(error)) from None


def _token_of(profile: Profile) -> str:
    return f"<ProfileToken>{escape(profile.token)}</ProfileToken>"


def _size_of(element: Element) -> tuple[int, int]:
    width, height = (number(text(element, f"Resolution/{side}")) for side in ("Width", "Height"))
    return int(width), int(height)


def _unreachable(error: Exception) -> str:
    cause = str(error).rpartition("] ")[2].rstrip(".")
    return f"it cannot be reached ({cause}); check the address and port, and that ONVIF is on"
