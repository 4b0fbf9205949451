"""Events as Cursor-on-Target 2.0 markers, sent to a TAK server or a multicast group."""

import socket
import ssl
import time
from contextlib import suppress
from xml.etree.ElementTree import Element, SubElement, tostring

from skyspeck.outputs.publishers.events import (
    DeliveryError,
    Event,
    Publisher,
    alert_id_of,
    summary,
    unix_time,
    utc_text,
    verdict,
)
from skyspeck.outputs.publishers.standing import Standing
from skyspeck.sources.urls import Endpoint

SENSOR_POINT = "b-m-p-s-p-loc"
UNKNOWN = "9999999"
STALE_AFTER_S = 120.0
WEDGE_DEGREES = "3"
RED, AMBER, GREY = ("1", "0", "0"), ("1", "0.7", "0"), ("0.6", "0.6", "0.6")
TIMEOUT_S = 5.0
REFRESH_S = STALE_AFTER_S / 4
DEFAULT_PORTS = {"udp": 6969, "tcp": 8087, "tls": 8089}
FRESH_S = 10.0
"""An older bearing is not drawn, since the drone has moved on."""
CALLSIGNS = {
    "alert": "{thing} seen from {camera}",
    "alert_update": "{thing} seen from {camera}",
    "track_end": "{thing} lost from {camera}",
    "camera_online": "{camera}",
    "camera_offline": "{camera} (offline)",
    "camera_degraded": "{camera} (degraded)",
    "camera_recovered": "{camera}",
    "camera_removed": "{camera} (removed)",
    "test": "TEST of Skyspeck",
}


def marker_uid(event: Event) -> str:
    """A later event with the same uid replaces the marker."""
    if not event["event"].startswith("camera_"):
        return f"skyspeck-{alert_id_of(event)}"
    position = event["camera_position"]  # Two sites on one server may share camera names.
    return f"skyspeck-{event['camera_id']}-{position['latitude']}-{position['longitude']}"


def marker_xml(event: Event, now: float, wedge_length: float | None = None) -> bytes:
    """TAK draws a direction only when given a length in metres to draw it at."""
    position, stamp = event["camera_position"], utc_text(now)
    root = Element(
        "event",
        version="2.0",
        uid=marker_uid(event),
        type=SENSOR_POINT,
        how="m-c",
        time=stamp,
        start=stamp,
        stale=utc_text(now + STALE_AFTER_S),
    )
    SubElement(
        root,
        "point",
        lat=f"{position['latitude']:.7f}",
        lon=f"{position['longitude']:.7f}",
        hae=UNKNOWN if position["altitude"] is None else f"{position['altitude']:.1f}",
        ce=UNKNOWN,
        le=UNKNOWN,
    )
    detail = SubElement(root, "detail")
    SubElement(detail, "contact", callsign=_callsign(event))
    remarks = f"{summary(event)}, at {event['time']}."
    if "track" in event:
        remarks += " The marker is at the camera; the drone's range is unknown."
    SubElement(detail, "remarks").text = f"{remarks} Event {event['id']}."
    if event.get("azimuth") is not None and now - unix_time(event["time"]) < FRESH_S:
        _add_direction(detail, event, wedge_length)
    return bytes(tostring(root, "utf-8", xml_declaration=True))


def _callsign(event: Event) -> str:
    is_sure = event["event"] != "track_end" and event.get("certainty", "identified") == "identified"
    thing = "DRONE" if is_sure else verdict(event).capitalize()
    return CALLSIGNS[event["event"]].format(thing=thing, camera=event["camera"])


def _add_direction(detail: Element, event: Event, wedge_length: float | None) -> None:
    sensor = SubElement(
        detail,
        "sensor",
        azimuth=str(event["azimuth"]),
        elevation=str(event["elevation"]),
        fov=WEDGE_DEGREES,
    )
    if wedge_length:
        is_open = event["event"] != "track_end" and event["label"] == "drone"
        colour = AMBER if event.get("certainty") == "possible" else RED
        red, green, blue = colour if is_open else GREY
        sensor.attrib.update(range=f"{wedge_length:.0f}", fovRed=red, fovGreen=green, fovBlue=blue)


class Tak(Publisher):
    """The protocol has no receipts, so cameras and open alerts are sent again and again."""

    def __init__(self, server: Endpoint, tls: ssl.SSLContext, wedge_length: float | None) -> None:
        self._server, self._tls, self._wedge_length = server, tls, wedge_length
        self._address = server.host, server.port or DEFAULT_PORTS[server.scheme]
        self._socket: socket.socket | None = None
        self._standing = Standing()
        self._refresh_at = 0.0

    def wants(self, event: Event) -> bool:
        """Not one that was stored before its camera was given a position."""
        return "camera_position" in event and event["event"] in CALLSIGNS

    def send(self, event: Event) -> None:
        self.keep_up()
        self._standing.follow(event)
        is_of_camera = event["event"].startswith("camera_")
        self._write((is_of_camera and self._standing.worst_of(event["camera_id"])) or event)

    def resume(self, standing: list[Event]) -> None:
        self._standing = Standing(filter(self.wants, standing))

    def keep_up(self) -> None:
        if self._socket is None:
            self._socket, self._refresh_at = self._connect(), 0.0
        if self._server.scheme != "udp":
            _drain(self._socket)
        if time.monotonic() >= self._refresh_at:
            self._refresh_at = time.monotonic() + REFRESH_S
            cameras = filter(None, map(self._standing.worst_of, self._standing.cameras))
            for event in (*cameras, *self._standing.alerts.values()):
                self._write(event)

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def _connect(self) -> socket.socket:
        if self._server.scheme == "udp":
            family, kind, _, _, address = socket.getaddrinfo(
                *self._address, type=socket.SOCK_DGRAM
            )[0]
            datagrams = socket.socket(family, kind)
            datagrams.connect(address)
            return datagrams
        stream = socket.create_connection(self._address, TIMEOUT_S)
        if self._server.scheme == "tls":
            return self._tls.wrap_socket(stream, server_hostname=self._server.host)
        return stream

    def _write(self, event: Event) -> None:
        assert self._socket
        self._socket.settimeout(TIMEOUT_S)
        self._socket.sendall(marker_xml(event, time.time(), self._wedge_length))


def _drain(stream: socket.socket) -> None:
    """A server sends everyone's markers to every client. Reading also shows that it has left."""
    stream.setblocking(False)
    with suppress(BlockingIOError, ssl.SSLWantReadError):
        while stream.recv(65536):
            pass
        raise DeliveryError("the server closed the connection")
