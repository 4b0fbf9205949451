"""A site as SAPIENT nodes, which report to a command system and answer its tasks."""

import socket
import ssl
import struct
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial

from google.protobuf.message import DecodeError
from sapient_msg.bsi_flex_335_v2_0.sapient_message_pb2 import SapientMessage
from sapient_msg.bsi_flex_335_v2_0.task_pb2 import Task
from ulid import ULID

from skyspeck.outputs.publishers import sapient_messages as messages
from skyspeck.outputs.publishers.connections import TIMEOUT_S, connect, received
from skyspeck.outputs.publishers.events import DeliveryError, Event, Publisher
from skyspeck.outputs.publishers.present import CameraStates, DeadReckoning, aloft
from skyspeck.outputs.publishers.sapient_messages import MODE, REQUESTS, Fields, Node

LENGTH = struct.Struct("<I")
"""The length prefix of each message."""
LONGEST_MESSAGE_BYTES = 1_000_000
REGISTER_EVERY_S = 30.0
DETECTIONS_EVERY_S = 0.4
COMPLAINT_STANDS_S = 60.0
UNANSWERED = "the server has not answered the registration"


class Sapient(Publisher):
    """Reports how things stand now, and never a stored event, since SAPIENT has no history."""

    def __init__(
        self,
        address: tuple[str, int],
        tls: ssl.SSLContext | None,
        server_name: str,
        nodes: Sequence[Node],
        cameras: Callable[[], CameraStates],
    ) -> None:
        self._connect = partial(connect, address, tls, server_name)
        self._nodes, self._cameras = nodes, cameras
        self._sessions: list[NodeSession] = []
        self._reckoning = DeadReckoning()

    def wants(self, event: Event) -> bool:
        return False

    def send_test(self, event: Event) -> None:
        """Registers a node of its own, since a second one with a running node's id ousts it."""
        node = self._nodes[0]._replace(id=str(uuid.uuid4()), name="TEST of Skyspeck")
        with closing(NodeSession(node, self._connect())) as session:
            deadline = time.monotonic() + TIMEOUT_S
            while not (session.is_registered or session.problem) and time.monotonic() < deadline:
                session.listen(wait_s=0.1)
            if not session.is_registered:
                raise DeliveryError(session.problem or UNANSWERED)

    def keep_up(self) -> None:
        for node in self._nodes[len(self._sessions) :]:
            self._sessions.append(NodeSession(node, self._connect()))
        cameras, now = self._cameras(), time.time()
        incidents = self._reckoning.at(now, aloft(self.live_incidents()))
        for session in self._sessions:
            session.listen()
            session.report(cameras, incidents, now)
        self.warning = next(
            (f"{x.node.name}: {x.problem}" for x in self._sessions if x.problem), None
        )

    def close(self) -> None:
        while self._sessions:
            self._sessions.pop().close()


class NodeSession:
    """One node's connection. It reports nothing until its registration is accepted."""

    def __init__(self, node: Node, stream: socket.socket) -> None:
        self.node, self.is_registered = node, False
        self.problem: str | None = None
        self._stream, self._unread = stream, bytearray()
        self._is_stopped = False
        self._status: Fields = {}
        self._in_view: dict[str, Fields] = {}
        self._status_due = self._detections_due = self._problem_ends = 0.0
        self._register()

    def listen(self, wait_s: float = 0.0) -> None:
        self._unread += received(self._stream, wait_s)
        for packet in self._packets():
            try:
                message = SapientMessage.FromString(packet)
            except DecodeError:
                self._send("error", {"packet": packet, "error_message": ["not a SAPIENT message"]})
                continue
            if message.destination_id.lower() in ("", self.node.id):
                self._answer(message)

    def report(self, cameras: CameraStates, incidents: list[Event], when: float) -> None:
        """The incidents are as they stand at the Unix time `when`, which is the present."""
        now = time.monotonic()
        if not self.is_registered:
            if now - self._asked_at > TIMEOUT_S:
                self.problem = self.problem or UNANSWERED
            if now - self._asked_at > REGISTER_EVERY_S:
                self._register()
            return
        if now > self._problem_ends:
            self.problem = None
        status = messages.status(self.node, cameras, is_stopped=self._is_stopped)
        if status != self._status or now >= self._status_due:
            self._send_status(status)
            self._status_due = now + messages.STATUS_EVERY_S - 0.5
        if now >= self._detections_due and not self._is_stopped:
            self._detections_due = now + DETECTIONS_EVERY_S
            self._report_detections(incidents, when)

    def close(self) -> None:
        with self._stream, suppress(OSError):
            if self.is_registered:
                self._stream.settimeout(0)
                self._send_status({"system": "SYSTEM_GOODBYE", "mode": MODE})

    def _report_detections(self, incidents: list[Event], when: float) -> None:
        """All reports get one time, since Dstl's Apex refuses times less than 80 ms apart."""
        before, self._in_view = self._in_view, {}
        for incident in incidents:
            if fields := messages.detection(self.node, incident):
                self._in_view[incident["incident"]] = fields
                self._send_report("detection_report", fields, when)
        for lost in before.keys() - self._in_view:
            self._send_report("detection_report", before[lost] | {"state": "lost"}, when)

    def _packets(self) -> Iterator[bytes]:
        while len(self._unread) >= LENGTH.size:
            end = LENGTH.size + LENGTH.unpack_from(self._unread)[0]
            if end > LONGEST_MESSAGE_BYTES:
                raise DeliveryError("the server does not speak SAPIENT in protobuf on this port")
            if len(self._unread) < end:
                return
            packet = bytes(self._unread[LENGTH.size : end])
            del self._unread[:end]
            yield packet

    def _answer(self, message: SapientMessage) -> None:
        match message.WhichOneof("content"):
            case "registration_ack":
                self.is_registered, self.problem = message.registration_ack.acceptance, None
                if not self.is_registered:
                    reasons = message.registration_ack.ack_response_reason
                    self._complain("the server refused the registration", reasons)
            case "error":
                self._complain("the server found fault with a message", message.error.error_message)
            case "task":
                refusal = self._carry_out(message.task)
                answer = {
                    "task_id": message.task.task_id,
                    "task_status": f"TASK_STATUS_{'REJECTED' if refusal else 'ACCEPTED'}",
                    "reason": [refusal] if refusal else [],
                }
                self._send("task_ack", answer, destination_id=message.node_id or None)

    def _carry_out(self, task: Task) -> str | None:
        """Returns why it is refused, if it is. No task stops the watching or turns a camera."""
        request = task.command.request.strip().lower()
        if task.control != Task.CONTROL_START:
            return "no task is running"
        if task.region:
            return "regions are set in the site file"
        if request not in REQUESTS and task.command.mode_change.lower() != MODE.lower():
            return f"the only commands are the requests {', '.join(REQUESTS)}"
        if request == "registration":
            self._register()
        if request in ("start", "stop", "reset"):
            self._is_stopped = request == "stop"
        self._status_due = 0.0
        return None

    def _complain(self, what: str, reasons: Sequence[str]) -> None:
        self.problem = f"{what}: {'; '.join(reasons)[:300] or 'it gave no reason'}"
        self._problem_ends = time.monotonic() + COMPLAINT_STANDS_S

    def _register(self) -> None:
        """Registering makes the server forget our status, so the next one is sent as new."""
        self._asked_at, self._status = time.monotonic(), {}
        self._send("registration", messages.registration(self.node))

    def _send_status(self, status: Fields) -> None:
        info = "INFO_UNCHANGED" if status == self._status else "INFO_NEW"
        self._status = status
        self._send_report("status_report", status | {"info": info})

    def _send_report(self, kind: str, fields: Fields, when: float | None = None) -> None:
        self._send(kind, fields | {"report_id": str(ULID())}, when)

    def _send(
        self, kind: str, fields: Fields, when: float | None = None, **header: str | None
    ) -> None:
        stamp = datetime.fromtimestamp(when or time.time(), UTC)
        content: Fields = {kind: fields, **header}
        message = SapientMessage(timestamp=stamp, node_id=self.node.id, **content)
        packet = message.SerializeToString()
        self._stream.sendall(LENGTH.pack(len(packet)) + packet)
