"""How a site stands at this moment, for receivers that draw a picture and want no history."""

import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

from skyspeck.core.geometry import Pose
from skyspeck.outputs.publishers.events import Event, unix_time

OUT_OF_DATE_S = 5.0


class CameraState(NamedTuple):
    is_online: bool
    degraded: tuple[str, ...] = ()
    aim: Pose | None = None


CameraStates: TypeAlias = Mapping[str, CameraState]
"""By name."""


def aloft(incidents: Iterable[Event]) -> list[Event]:
    """The drones and known aircraft. If fusion stalls, they are not shown standing still."""
    return [
        incident
        for incident in incidents
        if (incident["label"] == "drone" or incident.get("call_sign"))
        and time.time() - unix_time(incident["time"]) < OUT_OF_DATE_S
    ]
