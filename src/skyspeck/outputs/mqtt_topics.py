"""Where things are published, and how Home Assistant is told of them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version


@dataclass(frozen=True, slots=True)
class Topics:
    root: str

    @property
    def status(self) -> str:
        return f"{self.root}/status"

    @property
    def events(self) -> str:
        return f"{self.root}/events"

    def of_camera(self, camera_id: str, leaf: str) -> str:
        return f"{self.root}/cameras/{camera_id}/{leaf}"


def discovery_messages(
    prefix: str, topics: Topics, camera_id: str, camera_name: str
) -> Iterator[tuple[str, str]]:
    """Topics and payloads that make a camera a device with three entities."""
    node = re.sub(r"[^a-zA-Z0-9_-]", "_", f"{topics.root}_{camera_id}")
    status, release = topics.of_camera(camera_id, "status"), version("skyspeck")
    shared = {
        "device": {"identifiers": [node], "name": camera_name, "manufacturer": "Skyspeck"},
        "origin": {"name": "Skyspeck", "sw_version": release},
        "availability": [{"topic": topics.status}],
    }
    drone = {
        "name": "Drone",
        "icon": "mdi:quadcopter",
        "device_class": "occupancy",
        "state_topic": topics.of_camera(camera_id, "drone"),
        "json_attributes_topic": topics.of_camera(camera_id, "alert"),
        # A camera that is down cannot say that the sky is clear.
        "availability": [{"topic": topics.status}, {"topic": status}],
        "availability_mode": "all",
    }
    connection = {
        "name": "Camera",
        "device_class": "connectivity",
        "entity_category": "diagnostic",
        "state_topic": status,
        "payload_on": "online",
        "payload_off": "offline",
    }
    snapshot = {
        "name": "Last alert",
        "image_topic": topics.of_camera(camera_id, "snapshot"),
        "content_type": "image/jpeg",
    }
    for component, key, entity in (
        ("binary_sensor", "drone", drone),
        ("binary_sensor", "camera", connection),
        ("image", "snapshot", snapshot),
    ):
        config = {**shared, **entity, "unique_id": f"{node}_{key}"}
        yield f"{prefix}/{component}/{node}/{key}/config", json.dumps(config)
