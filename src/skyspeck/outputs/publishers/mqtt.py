"""Events and the state of each camera, published to an MQTT broker and to Home Assistant."""

import json
import queue
import re
import socket
import ssl
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version

from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from skyspeck.outputs.publishers.events import DeliveryError, Event, Publisher, as_json
from skyspeck.sources.urls import Endpoint

TIMEOUT_S = 5.0
KEEP_ALIVE_S = 15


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


class Mqtt(Publisher):
    """An event counts as sent when the broker has acknowledged it (QoS 1)."""

    def __init__(
        self,
        broker: Endpoint,
        tls: ssl.SSLContext,
        root_topic: str,
        camera_names: Mapping[str, str],
        discovery_prefix: str | None,
        snapshot_of: Callable[[str], bytes | None],
    ) -> None:
        self._broker, self._tls, self._topics = broker, tls, Topics(root_topic)
        self._camera_names, self._discovery_prefix = camera_names, discovery_prefix
        self._snapshot_of = snapshot_of
        self._client: Client | None = None
        self._online: set[str] = set()
        self._camera_of_open_alert: dict[str, str] = {}

    def send(self, event: Event) -> None:
        client, camera = self._connected(), event["camera_id"]
        receipt = client.publish(self._topics.events, as_json(event), qos=1)
        match event["event"]:
            case "alert":
                self._camera_of_open_alert[event["id"]] = camera
                self._retain(client, self._topics.of_camera(camera, "alert"), as_json(event))
            case "track_end":
                self._camera_of_open_alert.pop(event["alert"], None)
            case "camera_online":
                self._online.add(camera)
            case "camera_offline":
                self._online.discard(camera)
        self._publish_state(client, camera)
        _await(client, receipt)
        if self._discovery_prefix and (snapshot := self._snapshot_of(event["id"])):
            # Not awaited: a broker's limit on size must not hold up the events behind it.
            client.publish(self._topics.of_camera(camera, "snapshot"), snapshot)

    def keep_up(self) -> None:
        self._connected()

    def close(self) -> None:
        client, self._client = self._client, None
        if client is None:
            return
        with suppress(DeliveryError):  # A broker sends the last will only after a broken line.
            _await(client, self._retain(client, self._topics.status, "offline"), 1)
        client.disconnect()
        client.loop_stop()

    def _connected(self) -> Client:
        if self._client and not self._client.is_connected():
            self.close()
        if self._client is None:
            self._client = self._new_client()
            self._connect(self._client)
            self._introduce(self._client)
        return self._client

    def _new_client(self) -> Client:
        # The same id after a restart makes the broker end the old session, with its will, first.
        identity = zlib.crc32(f"{socket.gethostname()}/{self._topics.root}".encode())
        client = Client(
            CallbackAPIVersion.VERSION2, f"skyspeck{identity:08x}", reconnect_on_failure=False
        )
        client.will_set(self._topics.status, "offline", qos=1, retain=True)
        if self._broker.user is not None:
            client.username_pw_set(self._broker.user, self._broker.password)
        if self._broker.scheme == "mqtts":
            client.tls_set_context(self._tls)
        return client

    def _connect(self, client: Client) -> None:
        verdicts: queue.SimpleQueue[ReasonCode] = queue.SimpleQueue()
        client.on_connect = lambda _client, _data, _flags, verdict, _more: verdicts.put(verdict)
        port = self._broker.port or (8883 if self._broker.scheme == "mqtts" else 1883)
        client.connect(self._broker.host, port, KEEP_ALIVE_S)
        client.loop_start()
        try:
            verdict = verdicts.get(timeout=TIMEOUT_S)
        except queue.Empty:
            raise DeliveryError("the broker did not accept the connection") from None
        if verdict.is_failure:
            raise DeliveryError(f"the broker refused the connection: {verdict}")

    def _introduce(self, client: Client) -> None:
        """On every connection, since a restarted broker may have forgotten what it retained."""
        for camera, name in self._camera_names.items():
            if self._discovery_prefix:
                for message in discovery_messages(
                    self._discovery_prefix, self._topics, camera, name
                ):
                    self._retain(client, *message)
            self._publish_state(client, camera)
        self._retain(client, self._topics.status, "online")

    def _publish_state(self, client: Client, camera: str) -> None:
        status = "online" if camera in self._online else "offline"
        drone = "ON" if camera in self._camera_of_open_alert.values() else "OFF"
        self._retain(client, self._topics.of_camera(camera, "status"), status)
        self._retain(client, self._topics.of_camera(camera, "drone"), drone)

    def _retain(self, client: Client, topic: str, payload: bytes | str) -> MQTTMessageInfo:
        return client.publish(topic, payload, qos=1, retain=True)


def _await(client: Client, receipt: MQTTMessageInfo, timeout_s: float = TIMEOUT_S) -> None:
    deadline = time.monotonic() + timeout_s
    while not receipt.rc and client.is_connected() and time.monotonic() < deadline:
        receipt.wait_for_publish(0.2)
        if receipt.is_published():
            return
    raise DeliveryError("the broker did not acknowledge a message")
