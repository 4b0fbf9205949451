"""What a node says in SAPIENT (BSI Flex 335 v2.0), in the form that protobuf takes as keywords."""

import hashlib
import math
import uuid
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NamedTuple, TypeAlias

from ulid import ULID

from skyspeck.outputs.publishers.events import (
    CameraPosition,
    Event,
    IncidentPosition,
    degradation,
)
from skyspeck.outputs.publishers.present import CameraState, CameraStates

Fields: TypeAlias = dict[str, Any]

MODE = "Default"
STATUS_EVERY_S = 5
REQUESTS = "registration", "status", "start", "stop", "reset"
GEODETIC = {
    "coordinate_system": "LOCATION_COORDINATE_SYSTEM_LAT_LNG_DEG_M",
    "datum": "LOCATION_DATUM_WGS84_E",
}
FROM_TRUE_NORTH = {
    "coordinate_system": "RANGE_BEARING_COORDINATE_SYSTEM_DEGREES_M",
    "datum": "RANGE_BEARING_DATUM_TRUE",
}
CLASSES: dict[str | None, Fields] = {
    "identified": {"type": "Air Vehicle", "sub_class": [{"type": "UAV Rotary Wing", "level": 1}]},
    "possible": {"type": "Unknown"},
    None: {"type": "Air Vehicle"},
}
"""The standard's class for each certainty. None stands for a known aircraft."""
OBJECT_INFO = "certainty", "silenced", "incident"
STATUS_TYPES = {
    "black": "ILLUMINATION",
    "white": "EXPOSURE",
    "storm": "CLUTTER",
    "poor_visibility": "WEATHER",
    "covered": "EXTERNAL_FAULT",
    "moved": "EXTERNAL_FAULT",
}
"""The status type for each reason of a degradation. Other reasons are internal faults."""
METRES_A_DEGREE = 111_320


class Node(NamedTuple):
    """A camera, which reports bearings from its place, or the site, which reports positions."""

    id: str
    name: str
    place: CameraPosition | None = None
    """Only a camera's node has one."""
    dependants: tuple[str, ...] = ()


def nodes_of(site: str, places: dict[str, CameraPosition]) -> list[Node]:
    """Ids stay the same from run to run, and differ between sites whose cameras share names."""
    nodes = [
        Node(_uuid(name, at["latitude"], at["longitude"]), name, at) for name, at in places.items()
    ]
    ids = tuple(node.id for node in nodes)
    return [*nodes, Node(_uuid(ids[0]), site, None, ids)] if len(nodes) > 1 else nodes


def registration(node: Node) -> Fields:
    """Its types of node and mode are those of v1.0, so that middleware can translate it."""
    located = {"location_units": GEODETIC["coordinate_system"], "location_datum": GEODETIC["datum"]}
    by_bearing = {
        "range_bearing_units": FROM_TRUE_NORTH["coordinate_system"],
        "range_bearing_datum": FROM_TRUE_NORTH["datum"],
    }
    detections: Fields = {
        "location_type": by_bearing if node.place else located,
        "detection_report": [
            {"category": "DETECTION_REPORT_CATEGORY_OBJECT", "type": name, "units": "text"}
            for name in OBJECT_INFO
        ],
        "detection_class_definition": [
            {"class_definition": [CLASSES["identified"], CLASSES["possible"]]}
        ],
    }
    if not node.place:
        speeds = dict.fromkeys(("east_north_rate_units", "up_rate_units"), "SPEED_UNITS_MS")
        detections["velocity_type"] = {
            "enu_velocity_units": speeds,
            "location_datum": GEODETIC["datum"],
        }
    request = ", ".join(map(str.capitalize, REQUESTS))
    tasks = {
        "concurrent_tasks": 1,
        # The standard demands a kind of region, even of a node that takes none.
        "region_definition": {
            "region_type": ["REGION_TYPE_AREA_OF_INTEREST"],
            "region_area": [located],
        },
        "command": [
            {"type": "COMMAND_TYPE_REQUEST", "units": request, "completion_time": _seconds(1)}
        ],
    }
    mode = {
        "mode_name": MODE,
        "mode_type": "MODE_TYPE_PERMANENT",
        "settle_time": _seconds(1),
        "tracking_type": "TRACKING_TYPE_TRACK",
        "detection_definition": [detections],
        "task": tasks,
    }
    kind = "NODE_TYPE_CAMERA" if node.place else "NODE_TYPE_OTHER"
    return {
        "node_definition": [{"node_type": kind}],
        "icd_version": "BSI Flex 335 v2.0",
        "name": node.name,
        "short_name": node.name,
        "capabilities": [
            {"category": "Detection", "type": "Bearing" if node.place else "Position"}
        ],
        "status_definition": {
            "status_interval": _seconds(STATUS_EVERY_S),
            "location_definition": located,
            "field_of_view_definition": by_bearing,
        },
        "mode_definition": [mode],
        "dependent_nodes": node.dependants,
        "config_data": [
            {
                "manufacturer": "Skyspeck",
                "model": "skyspeck watch",
                "software_version": version("skyspeck"),
            }
        ],
    }


def status(node: Node, cameras: CameraStates, *, is_stopped: bool) -> Fields:
    """A status report without `report_id` and `info`, so that two can be compared."""
    fields: Fields = {"mode": MODE}
    if node.place:
        camera = cameras.get(node.name, CameraState(is_online=False))
        fields["node_location"] = _location(node.place)
        if aim := camera.aim:
            lens = aim.lens_for((2, 2))
            width = math.degrees(2 * math.atan(lens.size_wh[0] / 2 / lens.fx))
            cone = {"azimuth": aim.heading, "elevation": aim.tilt, "horizontal_extent": width}
            fields["field_of_view"] = {"range_bearing": cone | FROM_TRUE_NORTH}
        troubles = [
            _trouble("WARNING", STATUS_TYPES.get(reason, "INTERNAL_FAULT"), degradation(reason))
            for reason in camera.degraded
        ]
        failure = None if camera.is_online else "the camera is offline"
    else:
        troubles, online = [], sum(camera.is_online for camera in cameras.values())
        failure = "fewer than two cameras are online" if online < 2 else None
    if failure:
        troubles.append(_trouble("ERROR", "NOT_DETECTING", failure))
    if is_stopped:
        troubles.append(_trouble("WARNING", "NOT_DETECTING", "reports were stopped by a task"))
    system = "ERROR" if failure else "WARNING" if troubles else "OK"
    return fields | {"system": f"SYSTEM_{system}", "status": troubles}


def detection(node: Node, incident: Event) -> Fields | None:
    """None if the node does not see it now. A bearing is never given a range."""
    fields: Fields = {
        "object_id": str(ULID(_digest(incident["incident"]))),
        "classification": [CLASSES[incident["certainty"]]],
        "object_info": [
            {"type": name, "value": value} for name in OBJECT_INFO if (value := incident.get(name))
        ],
        "id": incident.get("call_sign"),
    }
    if node.place:
        for bearing in incident["bearings"]:
            if bearing["camera"] == node.name:
                angles = {"azimuth": bearing["azimuth"], "elevation": bearing["elevation"]}
                return fields | {"range_bearing": angles | FROM_TRUE_NORTH}
    elif at := incident["position"]:
        across = at["error"] / METRES_A_DEGREE  # Errors are in the units of their coordinates.
        errors = {
            "x_error": across / math.cos(math.radians(at["latitude"])),
            "y_error": across,
            "z_error": None if at["altitude"] is None else at["error"],
        }
        return fields | {"location": _location(at) | errors, "enu_velocity": _velocity(at)}
    return None


def _location(at: CameraPosition | IncidentPosition) -> Fields:
    return {"x": at["longitude"], "y": at["latitude"], "z": at["altitude"], **GEODETIC}


def _velocity(at: IncidentPosition) -> Fields | None:
    """Dstl's test harness takes a rate of exactly 0 for a missing one."""
    speed, course = at["speed"] or 0, math.radians(at["course"] or 360)
    rates = {"east_rate": speed * math.sin(course), "north_rate": speed * math.cos(course)}
    return rates | {"up_rate": at.get("climb")} if speed else None


def _trouble(level: str, kind: str, words: str) -> Fields:
    return {
        "status_level": f"STATUS_LEVEL_{level}_STATUS",
        "status_type": f"STATUS_TYPE_{kind}",
        "status_value": words,
    }


def _seconds(value: float) -> Fields:
    return {"units": "TIME_UNITS_SECONDS", "value": value}


def _uuid(*parts: object) -> str:
    return str(uuid.UUID(bytes=_digest(parts), version=4))


def _digest(name: Sequence[object]) -> bytes:
    return hashlib.sha256(repr(name).encode()).digest()[:16]
