"""Events as Cursor-on-Target 2.0 markers, which TAK shows on its map.

A camera knows a direction and no distance. So each marker is a sensor point at the camera's own
position, and the direction is in its `sensor` detail and in words.
"""

from xml.etree.ElementTree import Element, SubElement, tostring

from skyspeck.outputs.events import Event, summary, utc_text

SENSOR_POINT = "b-m-p-s-p-loc"
UNKNOWN = "9999999"
STALE_AFTER_S = 120.0
WEDGE_DEGREES = "3"


def marker_uid(event: Event) -> str:
    """A later event with the same uid replaces the marker."""
    if event["event"] in ("alert", "track_end"):
        return f"skyspeck-{event.get('alert', event['id'])}"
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
    if event.get("azimuth") is not None:
        _add_direction(detail, event, wedge_length)
    return bytes(tostring(root, "utf-8", xml_declaration=True))


def _callsign(event: Event) -> str:
    patterns = {
        "alert": "DRONE seen from {}",
        "track_end": "Drone lost from {}",
        "camera_online": "{}",
        "camera_offline": "{} (offline)",
    }
    return patterns[event["event"]].format(event["camera"])


def _add_direction(detail: Element, event: Event, wedge_length: float | None) -> None:
    sensor = SubElement(
        detail,
        "sensor",
        azimuth=str(event["azimuth"]),
        elevation=str(event["elevation"]),
        fov=WEDGE_DEGREES,
    )
    if wedge_length:
        is_open = event["event"] == "alert"
        red, others = ("1", "0") if is_open else ("0.6", "0.6")
        sensor.attrib.update(
            range=f"{wedge_length:.0f}", fovRed=red, fovGreen=others, fovBlue=others
        )
