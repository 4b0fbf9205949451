import socket
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

import pyproj
import pytest
from live_rig import LOOPBACK, wait_for
from sapient_msg.bsi_flex_335_v2_0.sapient_message_pb2 import SapientMessage
from sapient_msg_pydantic.bsi_flex_335_v2_0 import sapient_message as independent
from ulid import ULID

from skyspeck.core.errors import InputError
from skyspeck.core.geometry import Pose
from skyspeck.outputs.publishers.events import DeliveryError, utc_text
from skyspeck.outputs.publishers.present import CameraState, DeadReckoning

ONLINE = {name: CameraState(True, (), Pose(30, 10, 60)) for name in ("North", "South")}


class Peer:
    """The command system's end of one node's connection. It validates all that it hears."""

    def __init__(self, connection):
        self.connection, self.heard, self.id = connection, [], str(uuid.uuid4())
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        with suppress(OSError), self.connection.makefile("rb") as file:
            while length := file.read(4):
                self.heard.append(file.read(int.from_bytes(length, "little")))

    def of(self, kind):
        messages = [SapientMessage.FromString(packet) for packet in self.heard]
        for message in messages:
            assert independent.SapientMessage.from_pb2(message).to_pb2().node_id
        return [getattr(x, kind) for x in messages if x.HasField(kind)]

    def say(self, **content):
        packet = SapientMessage(timestamp=datetime.now(UTC), node_id=self.id, **content)
        self.send(packet.SerializeToString())

    def send(self, packet):
        self.connection.sendall(len(packet).to_bytes(4, "little") + packet)

    def task(self, **keys):
        self.say(task={"task_id": (name := str(ULID())), "control": "CONTROL_START", **keys})
        return name


@pytest.fixture
def server(cleanup):
    listener = cleanup(socket.create_server((LOOPBACK, 0)))
    listener.settimeout(60)
    return listener


@pytest.fixture
def node(server, publisher_for, cleanup):
    """Makes a publisher. `connect` gives its peers, and `until` runs it until something is so."""

    def make(names=("North",)):
        url = f"tcp://{LOOPBACK}:{server.getsockname()[1]}"
        publisher = publisher_for(f"[sapient]\nurl = '{url}'", names)
        publisher.cameras = ONLINE

        def connect(accepted=True):
            publisher.keep_up()
            peers = [Peer(cleanup(server.accept()[0])) for _ in range(len(names) + bool(names[1:]))]
            for peer in peers:
                wait_for(lambda peer=peer: peer.of("registration"))
                peer.say(registration_ack={"acceptance": accepted, "ack_response_reason": ["full"]})
            return peers

        publisher.connect = connect
        publisher.until = lambda found: wait_for(lambda: publisher.keep_up() or found())
        return publisher

    return make


def test_cameras_report_bearings_and_the_site_reports_positions(node, incident):
    publisher = node(("North", "South"))
    publisher.incidents = [incident()]
    north, south, site = publisher.connect()
    bearing = publisher.until(lambda: north.of("detection_report"))[0]
    located = publisher.until(lambda: site.of("detection_report"))[0]

    assert bearing.range_bearing.azimuth == 31.9 and not bearing.range_bearing.HasField("range")
    assert (located.location.x, located.location.y, located.location.z) == (-0.249, 51.501, 80)
    assert located.location.y_error == pytest.approx(4 / 111_320) and located.location.z_error == 4
    assert located.enu_velocity.east_rate == pytest.approx(5)
    assert located.object_id == bearing.object_id
    assert located.classification[0].sub_class[0].type == "UAV Rotary Wing"
    status = publisher.until(lambda: south.of("status_report"))[0]
    assert (status.node_location.y, status.system) == (52.5, status.SYSTEM_OK)
    assert status.field_of_view.range_bearing.horizontal_extent == pytest.approx(60)
    assert not south.of("detection_report")
    ids = [SapientMessage.FromString(peer.heard[0]).node_id for peer in (north, south)]
    registration = site.of("registration")[0]
    assert registration.dependent_nodes == ids
    # Apex translates these two for its v1.0 peers, but no fusion node and no default mode.
    assert registration.node_definition[0].node_type == registration.NODE_TYPE_OTHER
    assert registration.mode_definition[0].mode_type == registration.MODE_TYPE_PERMANENT

    publisher.incidents = [incident(label="bird", certainty=None)]
    publisher.until(lambda: site.of("detection_report")[-1].state == "lost")
    publisher.close()
    wait_for(lambda: site.of("status_report")[-1].system == status.SYSTEM_GOODBYE)


def test_late_incidents_are_reported_as_of_now_and_together(node, incident):
    publisher, started = node(), time.time()
    publisher.incidents = [incident(name, time=utc_text(started - 1)) for name in "ab"]
    (peer,) = publisher.connect()
    publisher.until(lambda: len(peer.of("detection_report")) >= 2)
    messages = map(SapientMessage.FromString, peer.heard)
    first, second, *_ = (x.timestamp for x in messages if x.HasField("detection_report"))
    assert first == second and first.ToNanoseconds() / 1e9 > started


def test_a_late_position_and_bearing_are_carried_forward(incident):
    def seen(when, azimuth, elevation):
        bearing = {"camera": "North", "azimuth": azimuth, "elevation": elevation}
        return [incident(time=utc_text(1.8e9 + when), bearings=[bearing])]

    reckoning = DeadReckoning()
    reckoning.at(1.8e9 + 1, seen(0, 356, 10))
    for _ in range(2):  # Fusion may not have moved on between two reports.
        (now,) = reckoning.at(1.8e9 + 1.5, seen(0.5, 359, 11))
    assert now["bearings"] == [{"camera": "North", "azimuth": 5, "elevation": 13}]
    at = now["position"]
    course, _, metres = pyproj.Geod(ellps="WGS84").inv(
        -0.249, 51.501, at["longitude"], at["latitude"]
    )
    assert (course, metres, at["altitude"], at["error"]) == pytest.approx((30, 10, 81, 6.5))


def test_after_registering_again_its_status_is_new(node):
    publisher = node()
    (peer,) = publisher.connect()
    publisher.until(lambda: peer.of("status_report"))
    peer.task(command={"request": "Registration"})
    publisher.until(lambda: len(peer.of("registration")) == 2)
    publisher.until(
        lambda: [x.info == x.INFO_NEW for x in peer.of("status_report")].count(True) == 2
    )


def test_status_tells_of_a_blind_and_of_an_offline_camera(node):
    publisher = node()
    (peer,) = publisher.connect()
    for state, words in (
        (CameraState(True, ("covered",)), "the lens is covered"),
        (CameraState(False), "the camera is offline"),
    ):
        publisher.cameras = {"North": state}
        publisher.until(lambda words=words: words in str(peer.of("status_report")[-1:]))
    last = peer.of("status_report")[-1]
    assert last.system == last.SYSTEM_ERROR


def test_every_task_is_answered(node, incident):
    publisher = node()
    (peer,) = publisher.connect()
    tasks = [
        peer.task(command={"request": "Registration"}),
        peer.task(command={"look_at": {"range_bearing": {"azimuth": 5}}}),
        peer.task(command={"request": "Stop"}),
    ]
    peer.send(b"\xff\xff\xff")
    publisher.until(lambda: peer.of("error"))
    answers = peer.of("task_ack")
    assert [x.task_id for x in answers] == tasks
    assert [x.task_status == x.TASK_STATUS_ACCEPTED for x in answers] == [True, False, True]
    assert answers[1].reason and len(peer.of("registration")) == 2

    publisher.incidents, statuses = [incident()], len(peer.of("status_report"))
    peer.task(command={"request": "Status"})
    publisher.until(lambda: len(peer.of("status_report")) > statuses)
    assert not peer.of("detection_report")
    peer.task(command={"request": "Start"})
    publisher.until(lambda: peer.of("detection_report"))


def test_after_a_hang_up_it_registers_again_and_sends_no_backlog(node, incident, event):
    publisher = node()
    publisher.incidents = [incident("gone")]
    (peer,) = publisher.connect()
    publisher.until(lambda: peer.of("detection_report"))
    peer.connection.shutdown(socket.SHUT_RDWR)
    with pytest.raises((DeliveryError, OSError)):
        publisher.until(lambda: False)
    publisher.close()

    stalled = incident("stalled", time="2020-01-01T00:00:00.000Z")
    publisher.incidents = [stalled, incident("here")]
    (again,) = publisher.connect()
    reports = publisher.until(lambda: again.of("detection_report"))
    assert {x.object_info[-1].value for x in reports} == {"here"}
    assert len({SapientMessage.FromString(x.heard[0]).node_id for x in (peer, again)}) == 1
    assert not publisher.wants(event())


def test_a_refused_node_says_why_and_reports_nothing(node, incident):
    publisher = node()
    publisher.incidents = [incident()]
    (peer,) = publisher.connect(accepted=False)
    warning = publisher.until(lambda: publisher.warning)
    assert warning == "North: the server refused the registration: full"
    assert len(peer.heard) == 1

    peer.connection.sendall(b"<?xml version")
    with pytest.raises(DeliveryError, match="does not speak SAPIENT"):
        publisher.until(lambda: False)


def test_a_trial_registers_a_node_of_its_own(node, server, event, cleanup, monkeypatch):
    monkeypatch.setattr("skyspeck.outputs.publishers.sapient.TIMEOUT_S", 60)
    publisher = node()
    (running,) = publisher.connect()
    trial = cleanup(ThreadPoolExecutor(1)).submit(publisher.send_test, event("test"))
    peer = Peer(cleanup(server.accept()[0]))
    assert wait_for(lambda: peer.of("registration"))[0].name == "TEST of Skyspeck"
    peer.say(registration_ack={"acceptance": True})
    trial.result()
    assert len({SapientMessage.FromString(x.heard[0]).node_id for x in (running, peer)}) == 2


def test_a_running_site_reports_its_drone_and_shows_a_hang_up(
    server, supervisor_of, hovering, cleanup
):
    camera = {"latitude": 51.5, "longitude": -0.25, "heading": 100, "field_of_view": 40}
    url = f"tcp://{LOOPBACK}:{server.getsockname()[1]}"
    supervisor = supervisor_of(hovering | camera, more=f"[sapient]\nurl = '{url}'")
    peer = Peer(cleanup(server.accept()[0]))
    peer.say(registration_ack={"acceptance": True})
    report = wait_for(lambda: peer.of("detection_report"))[0]
    assert report.range_bearing.azimuth == pytest.approx(100, abs=0.1)
    server.close()
    peer.connection.shutdown(socket.SHUT_RDWR)
    wait_for(lambda: any(x.startswith("SAPIENT: ") for x in supervisor.problems()))


def test_the_port_must_be_given(publisher_for):
    with pytest.raises(InputError, match="no usual port"):
        publisher_for("[sapient]\nurl = 'tcp://127.0.0.1'")
