"""Markers and air tracks in Cursor-on-Target 2.0, sent to a TAK server or a multicast group."""

import socket
import ssl
import time
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from skyspeck.outputs.publishers.connections import connect, received
from skyspeck.outputs.publishers.events import (
    CameraPosition,
    Event,
    IncidentPosition,
    Publisher,
    alert_id_of,
    summary,
    unix_time,
    utc_text,
    verdict,
)
from skyspeck.outputs.publishers.present import aloft
from skyspeck.outputs.publishers.standing import Standing
from skyspeck.sources.urls import Endpoint

DECLARATION = b'<?xml version="1.0" encoding="UTF-8"?>\n'
SENSOR_POINT = "b-m-p-s-p-loc"
UNKNOWN = "9999999"
STALE_AFTER_S = 120.0
WEDGE_DEGREES = "3"
RED, AMBER, GREY = ("1", "0", "0"), ("1", "0.7", "0"), ("0.6", "0.6", "0.6")
AIR_TYPES = {"identified": "a-u-A-M-H-Q", "possible": "a-u-A", None: "a-n-A-C"}
"""The types of an unknown drone, something in the air and a civil aircraft. No type is hostile."""
TRACKS_EVERY_S, TRACK_STALE_AFTER_S = 0.9, 10.0
REFUSAL_WITHIN_S = 0.5
REFRESH_S = STALE_AFTER_S / 4
DEFAULT_PORTS = {"udp": 6969, "tcp": 8087, "tls": 8089}
FRESH_S = 5.0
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
    root, detail = _cot(marker_uid(event), SENSOR_POINT, event["camera_position"], now)
    SubElement(detail, "contact", callsign=_callsign(event))
    remarks = f"{summary(event)}, at {event['time']}."
    if "track" in event:
        remarks += " The marker is at the camera; the drone's range is unknown."
    SubElement(detail, "remarks").text = f"{remarks} Event {event['id']}."
    if _has_direction(event, now):
        _add_direction(detail, event, wedge_length)
    elif wedge_length and "track" in event:
        _hide_wedge(detail, event)
    return bytes(tostring(root, "utf-8"))


def track_xml(incident: Event, now: float, stale_after_s: float = TRACK_STALE_AFTER_S) -> bytes:
    """An incident that has a position, with its error as the radius `ce` and the height `le`."""
    at, name = incident["position"], incident["incident"]
    assert at
    uid, kind = f"skyspeck-track-{name}", AIR_TYPES[incident["certainty"]]
    root, detail = _cot(uid, kind, at, now, stale_after_s, f"{at['error']:.1f}")
    root.attrib.update(how="m-f", start=min(incident["time"], utc_text(now)))
    thing = "DRONE" if incident["certainty"] == "identified" else "Possible drone"
    if incident.get("silenced") == "authorised":
        thing = "Authorised drone"
    SubElement(detail, "contact", callsign=incident.get("call_sign") or f"{thing} {name[-4:]}")
    if at["speed"] is not None and at["course"] is not None:
        SubElement(detail, "track", course=f"{at['course']:.1f}", speed=f"{at['speed']:.1f}")
    SubElement(
        detail, "remarks"
    ).text = (
        f"Within {at['error']:.1f} m, seen by {', '.join(incident['cameras'])}. Incident {name}."
    )
    return bytes(tostring(root, "utf-8"))


def _cot(
    uid: str,
    kind: str,
    at: CameraPosition | IncidentPosition,
    now: float,
    stale_after_s: float = STALE_AFTER_S,
    error: str = UNKNOWN,
) -> tuple[Element, Element]:
    """A message, and its empty detail."""
    times = {"time": utc_text(now), "start": utc_text(now), "stale": utc_text(now + stale_after_s)}
    root = Element("event", {"version": "2.0", "uid": uid, "type": kind, "how": "m-c", **times})
    SubElement(
        root,
        "point",
        lat=f"{at['latitude']:.7f}",
        lon=f"{at['longitude']:.7f}",
        hae=UNKNOWN if at["altitude"] is None else f"{at['altitude']:.1f}",
        ce=error,
        le=UNKNOWN if at["altitude"] is None else error,
    )
    return root, SubElement(root, "detail")


def _callsign(event: Event) -> str:
    is_sure = event["event"] != "track_end" and event.get("certainty", "identified") == "identified"
    thing = "DRONE" if is_sure else verdict(event).capitalize()
    return CALLSIGNS[event["event"]].format(thing=thing, camera=event["camera"])


def _has_direction(event: Event, now: float) -> bool:
    is_fresh = event["event"] != "track_end" and now - unix_time(event["time"]) < FRESH_S
    return is_fresh and event.get("azimuth") is not None


def _hide_wedge(detail: Element, event: Event) -> None:
    """ATAK changes a wedge only when it is told a whole one, and never undoes `hideFov`."""
    azimuth = str(event.get("azimuth") or 0)
    sensor = SubElement(detail, "sensor", azimuth=azimuth, fov="0", range="0", fovAlpha="0")
    if event["event"] == "track_end":
        sensor.set("hideFov", "true")


def _add_direction(detail: Element, event: Event, wedge_length: float | None) -> None:
    sensor = SubElement(
        detail,
        "sensor",
        azimuth=str(event["azimuth"]),
        elevation=str(event["elevation"]),
        fov=WEDGE_DEGREES,
    )
    if wedge_length:
        colour = AMBER if event.get("certainty") == "possible" else RED
        red, green, blue = colour if event["label"] == "drone" else GREY
        sensor.attrib.update(range=f"{wedge_length:.0f}", fovRed=red, fovGreen=green, fovBlue=blue)


class Route(NamedTuple):
    """The way to a server or a multicast group."""

    server: Endpoint
    tls: ssl.SSLContext
    server_name: str = ""
    interface: str | None = None
    """The IPv4 address of the network card by which multicast leaves."""
    ttl: int = 1

    def open(self) -> socket.socket:
        scheme = self.server.scheme
        address = self.server.host, self.server.port or DEFAULT_PORTS[scheme]
        if scheme != "udp":
            return connect(address, self.tls if scheme == "tls" else None, self.server_name)
        family, kind, _, _, place = socket.getaddrinfo(*address, type=socket.SOCK_DGRAM)[0]
        datagrams = socket.socket(family, kind)
        if family == socket.AF_INET6:
            datagrams.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_MULTICAST_HOPS, self.ttl)
        else:
            card = socket.inet_aton(self.interface or "0.0.0.0")
            datagrams.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, card)
            datagrams.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, self.ttl)
        datagrams.connect(place)
        return datagrams


class Tak(Publisher):
    """The protocol has no receipts, so cameras and open alerts are sent again and again.

    Air tracks come from the live incidents, so an outage leaves no backlog of old places.
    """

    def __init__(self, route: Route, wedge_length: float | None) -> None:
        self._route, self._wedge_length = route, wedge_length
        self._socket: socket.socket | None = None
        self._standing = Standing()
        self._tracks: dict[str, Event] = {}
        self._pointing: set[str] = set()
        """The markers that were last sent with a direction."""
        self._refresh_at = self._tracks_at = 0.0

    def wants(self, event: Event) -> bool:
        """An event needs its camera's position, which those stored earlier may lack."""
        return "camera_position" in event and event["event"] in CALLSIGNS

    def send(self, event: Event) -> None:
        self.keep_up()
        self._standing.follow(event)
        is_of_camera = event["event"].startswith("camera_")
        self._mark((is_of_camera and self._standing.worst_of(event["camera_id"])) or event)

    def send_test(self, event: Event) -> None:
        self.send(event)
        assert self._socket
        if self._route.server.scheme != "udp":  # One that dislikes our certificate hangs up.
            received(self._socket, REFUSAL_WITHIN_S)

    def resume(self, standing: list[Event]) -> None:
        self._standing = Standing(filter(self.wants, standing))

    def keep_up(self) -> None:
        if self._socket is None:
            self._socket, self._refresh_at = self._route.open(), 0.0
        if self._route.server.scheme != "udp":
            received(self._socket)  # A server sends everyone's markers to every client.
        if time.monotonic() >= self._refresh_at:
            self._refresh_at = time.monotonic() + REFRESH_S
            cameras = filter(None, map(self._standing.worst_of, self._standing.cameras))
            for event in (*cameras, *self._standing.alerts.values()):
                self._mark(event)
        if time.monotonic() >= self._tracks_at:
            self._tracks_at = time.monotonic() + TRACKS_EVERY_S
            incidents = aloft(self.live_incidents())
            self._send_tracks(incidents)
            self._send_bearings(incidents)

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def _send_tracks(self, incidents: list[Event]) -> None:
        """A track that has lost its position, or is no drone after all, is sent as stale."""
        before, now = self._tracks, time.time()
        self._tracks = {x["incident"]: x for x in incidents if x["position"]}
        for name, incident in (before | self._tracks).items():
            self._write(track_xml(incident, now, TRACK_STALE_AFTER_S * (name in self._tracks)))

    def _send_bearings(self, incidents: list[Event]) -> None:
        """Each open alert's marker follows its drone, and stops pointing once that is lost."""
        latest = {
            (alert_id, bearing["camera"]): (incident["time"], bearing)
            for incident in incidents
            for alert_id in incident.get("alerts", ())
            for bearing in incident["bearings"]
        }
        for alert_id, alert in list(self._standing.alerts.items()):
            when, bearing = latest.get((alert_id, alert["camera"]), ("", None))
            if bearing and when > alert["time"]:
                alert = alert.copy()
                alert["azimuth"], alert["elevation"] = bearing["azimuth"], bearing["elevation"]
                alert["time"] = when
                self._standing.follow(alert)
                self._mark(alert)
            elif marker_uid(alert) in self._pointing and not _has_direction(alert, time.time()):
                self._mark(alert)

    def _mark(self, event: Event) -> None:
        now, uid = time.time(), marker_uid(event)
        self._write(marker_xml(event, now, self._wedge_length))
        if _has_direction(event, now):
            self._pointing.add(uid)
        else:
            self._pointing.discard(uid)

    def _write(self, xml: bytes) -> None:
        """On a stream, FreeTAKServer drops all that lies between two declarations."""
        assert self._socket
        self._socket.sendall(DECLARATION + xml if self._route.server.scheme == "udp" else xml)
