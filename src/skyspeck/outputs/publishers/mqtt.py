"""Events and the state of each camera, published to an MQTT broker and to Home Assistant."""

import io
import json
import queue
import re
import secrets
import socket
import ssl
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode
from PIL import Image

from skyspeck.outputs.publishers.connections import TooLargeError
from skyspeck.outputs.publishers.events import DeliveryError, Event, Publisher, as_json
from skyspeck.outputs.publishers.standing import Standing
from skyspeck.sources.urls import Endpoint

TIMEOUT_S = 5.0
KEEP_ALIVE_S = 15
UNSUPPORTED_PROTOCOL = 0x84
LARGEST_PACKET_BYTES, MOST_HEADER_BYTES = 268_435_455, 10
"""The protocol's own limit, and what a PUBLISH packet holds beside its topic and payload."""
NARROWEST_SNAPSHOT_PX = 80
CAMERA_LEAVES = "status", "degraded", "drone", "certainty", "alert", "snapshot"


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
    """Topics and payloads that make a camera a device with five entities."""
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
    certainty = {
        "name": "Certainty",
        "device_class": "enum",
        "options": ["clear", "possible", "identified"],
        "state_topic": topics.of_camera(camera_id, "certainty"),
        "availability": drone["availability"],
        "availability_mode": "all",
    }
    degraded = {
        "name": "Degraded",
        "device_class": "problem",
        "state_topic": topics.of_camera(camera_id, "degraded"),
        "value_template": "{{ 'ON' if value_json else 'OFF' }}",
        "json_attributes_topic": topics.of_camera(camera_id, "degraded"),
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
        ("sensor", "certainty", certainty),
        ("binary_sensor", "degraded", degraded),
        ("binary_sensor", "camera", connection),
        ("image", "snapshot", snapshot),
    ):
        config = {**shared, **entity, "unique_id": f"{node}_{key}"}
        yield f"{prefix}/{component}/{node}/{key}/config", json.dumps(config)


class BrokerSession:
    """One connection: MQTT 5, whose brokers say when they refuse a message, or else 3.1.1."""

    def __init__(
        self, broker: Endpoint, tls: ssl.SSLContext, client_id: str, will_topic: str | None
    ) -> None:
        self.refusals: dict[str, str] = {}
        """The reason for each topic whose latest message was refused."""
        self.ending: str | None = None
        """Why the connection is over. Paho still calls it connected when the broker ends it."""
        self._largest_packet = LARGEST_PACKET_BYTES
        self._unanswered: dict[int, str] = {}
        self._answers: queue.SimpleQueue[tuple[int, ReasonCode]] = queue.SimpleQueue()
        for protocol in (MQTTProtocolVersion.MQTTv5, MQTTProtocolVersion.MQTTv311):
            client = self._client = Client(
                CallbackAPIVersion.VERSION2,
                client_id,
                protocol=protocol,
                reconnect_on_failure=False,
            )
            if will_topic:
                client.will_set(will_topic, "offline", qos=1, retain=True)
            verdict = self._connect(broker, tls)
            if verdict is not None and not verdict.is_failure:
                return
            self.close()
            # An older broker says that it does not know the protocol, or only hangs up.
            if verdict is not None and verdict.value != UNSUPPORTED_PROTOCOL:
                raise DeliveryError(f"the broker refused the connection: {verdict}")
        raise DeliveryError("the broker did not accept the connection")

    def room_in(self, topic: str) -> int:
        """The most bytes that a message may have. A broker hangs up on a larger one."""
        return self._largest_packet - MOST_HEADER_BYTES - len(topic.encode())

    def publish(
        self, topic: str, payload: bytes | str, qos: int = 1, *, retain: bool = True
    ) -> int | None:
        """Sends without waiting. Returns the message's number, or None if it is too large."""
        if len(payload) > self.room_in(topic):  # Our text is ASCII.
            limit = f"the broker's limit of {self._largest_packet:,} bytes"
            self.refusals[topic] = f"a message for {topic} is above {limit}"
            return None
        number = self._client.publish(topic, payload, qos, retain).mid
        if qos:
            self._unanswered[number] = topic
        else:
            self.refusals.pop(topic, None)
        return number

    def deliver(
        self, topic: str, payload: bytes | str, timeout_s: float = TIMEOUT_S, *, retain: bool
    ) -> None:
        """Returns once the broker has accepted the message."""
        number, deadline = self.publish(topic, payload, retain=retain), time.monotonic() + timeout_s
        if number is None:
            raise TooLargeError(self.refusals[topic])
        while number in self._unanswered:
            if self.ending or time.monotonic() > deadline:
                raise DeliveryError(self.ending or "the broker did not acknowledge a message")
            self.read_answers(0.2)
        if topic in self.refusals:
            raise DeliveryError(self.refusals[topic])

    def read_answers(self, wait_s: float = 0.0) -> None:
        with suppress(queue.Empty):
            while True:
                (number, answer), wait_s = self._answers.get(timeout=wait_s), 0.0
                if topic := self._unanswered.pop(number, None):
                    self.refusals.pop(topic, None)
                    if answer.is_failure:
                        self.refusals[topic] = f"the broker refused {topic}: {answer}"

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _connect(self, broker: Endpoint, tls: ssl.SSLContext) -> ReasonCode | None:
        client, answers = self._client, self._answers
        verdicts: queue.SimpleQueue[ReasonCode | None] = queue.SimpleQueue()

        def on_connect(_c: Client, _d: Any, _f: Any, verdict: ReasonCode, terms: Any) -> None:
            self._largest_packet = getattr(terms, "MaximumPacketSize", LARGEST_PACKET_BYTES)
            verdicts.put(verdict)

        def on_disconnect(_c: Client, _d: Any, flags: Any, cause: ReasonCode, _p: Any) -> None:
            said = f": {cause}" if flags.is_disconnect_packet_from_server else ""
            self.ending = f"the connection to the broker ended{said}"
            verdicts.put(None)

        self.ending, client.on_connect, client.on_disconnect = None, on_connect, on_disconnect
        client.on_publish = lambda _client, _data, number, code, _more: answers.put((number, code))
        if broker.user is not None:
            client.username_pw_set(broker.user, broker.password)
        if is_secure := broker.scheme == "mqtts":
            client.tls_set_context(tls)
        client.connect(broker.host, broker.port or (8883 if is_secure else 1883), KEEP_ALIVE_S)
        client.loop_start()
        with suppress(queue.Empty):
            return verdicts.get(timeout=TIMEOUT_S)
        # Silence is no reason to do without reason codes: the broker may only be busy.
        self.close()
        raise DeliveryError("the broker did not answer")


class Mqtt(Publisher):
    """An event counts as sent when the broker has accepted it (QoS 1)."""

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
        self._session: BrokerSession | None = None
        self._standing = Standing()

    def send(self, event: Event) -> None:
        session, camera, kind = self._connected(), event["camera_id"], event["event"]
        self._standing.follow(event)
        if camera in self._camera_names:
            if kind in ("alert", "alert_update"):
                session.publish(self._topics.of_camera(camera, "alert"), as_json(event))
            self._publish_state(session, camera)
        elif kind == "camera_removed":
            self._forget(session, camera)
        session.deliver(self._topics.events, as_json(event), retain=False)
        is_shown = kind == "alert" and self._discovery_prefix and camera in self._camera_names
        if is_shown and (snapshot := self._snapshot_of(event["id"])):
            # Not awaited: a limit that the broker has not stated must not hold up later events.
            topic = self._topics.of_camera(camera, "snapshot")
            session.publish(topic, _shrunk(snapshot, session.room_in(topic)), qos=0)

    def send_test(self, event: Event) -> None:
        session = BrokerSession(self._broker, self._tls, f"skyspeck{secrets.token_hex(4)}", None)
        with closing(session):
            session.deliver(self._topics.events, as_json(event), retain=False)

    def resume(self, standing: list[Event]) -> None:
        self._standing = Standing(standing)

    def keep_up(self) -> None:
        session = self._connected()
        session.read_answers()
        self.warning = next(iter(session.refusals.values()), None)

    def close(self) -> None:
        session, self._session = self._session, None
        if session:
            with suppress(DeliveryError):  # A broker sends the last will only after a broken line.
                session.deliver(self._topics.status, "offline", 1, retain=True)
            session.close()

    def _connected(self) -> BrokerSession:
        if self._session and (ending := self._session.ending):
            self.close()
            raise DeliveryError(ending)
        if self._session is None:
            # The same id after a restart makes the broker end the old session, and its will, first.
            identity = zlib.crc32(f"{socket.gethostname()}/{self._topics.root}".encode())
            self._session = BrokerSession(
                self._broker, self._tls, f"skyspeck{identity:08x}", self._topics.status
            )
            self._introduce(self._session)
        return self._session

    def _introduce(self, session: BrokerSession) -> None:
        """Publishes the whole state, since a restarted broker may have lost what it retained."""
        for camera, name in self._camera_names.items():
            for topic, config in self._discovery(camera, name):
                session.publish(topic, config)
            self._publish_state(session, camera)
        session.publish(self._topics.status, "online")

    def _discovery(self, camera: str, name: str) -> Iterator[tuple[str, str]]:
        if self._discovery_prefix:
            yield from discovery_messages(self._discovery_prefix, self._topics, camera, name)

    def _publish_state(self, session: BrokerSession, camera: str) -> None:
        standing = self._standing
        drones = {x.get("certainty") or "identified" for x in standing.drones_of(camera)}
        for leaf, state in (
            ("status", "online" if standing.is_online(camera) else "offline"),
            ("degraded", json.dumps(standing.degradations(camera))),
            ("certainty", "identified" if "identified" in drones else next(iter(drones), "clear")),
            ("drone", "ON" if drones else "OFF"),
        ):
            session.publish(self._topics.of_camera(camera, leaf), state)

    def _forget(self, session: BrokerSession, camera: str) -> None:
        """An empty message ends a retained one, and makes Home Assistant drop an entity."""
        for topic, _ in self._discovery(camera, ""):
            session.publish(topic, "")
        for leaf in CAMERA_LEAVES:
            session.publish(self._topics.of_camera(camera, leaf), "")


def _shrunk(jpeg: bytes, most_bytes: int) -> bytes:
    """Halves the picture until it fits, or until it would show nothing."""
    while len(jpeg) > most_bytes:
        picture = Image.open(io.BytesIO(jpeg))
        if picture.width < 2 * NARROWEST_SNAPSHOT_PX:
            break
        picture.reduce(2).save(smaller := io.BytesIO(), "JPEG")
        jpeg = smaller.getvalue()
    return jpeg
