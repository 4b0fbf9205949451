import io
import json
import logging
import re
import select
import signal
import socket
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from datetime import datetime
from xml.etree import ElementTree

import pytest
from live_rig import LOOPBACK, Broker, Subscriber, free_port, wait_for
from PIL import Image

from skyspeck.live.config.site_file import read_site
from skyspeck.live.dispatcher import Dispatcher
from skyspeck.live.outlets import outlets_of
from skyspeck.outputs.files.views import jpeg
from skyspeck.outputs.publishers.events import DeliveryError
from skyspeck.outputs.publishers.json_lines import JsonLinesFile
from skyspeck.outputs.publishers.tak import marker_xml
from skyspeck.outputs.publishers.webhook import Request, Webhook

CAMERA = {"source": "rtsp://127.0.0.1", "latitude": 51.5, "longitude": -0.25}


@pytest.fixture
def dispatcher_for(site_file, store):
    """Starts the dispatcher of the one outlet that `settings` describes."""
    dispatchers = []

    def start(settings, name="North", snapshot=b"a snapshot"):
        site = read_site(site_file(CAMERA | {"name": name}, more=settings))
        *_, outlet = outlets_of(site, lambda _: snapshot)
        dispatchers.append(Dispatcher(outlet, store))
        dispatchers[-1].camera_id = site.camera[0].id
        dispatchers[-1].start()
        return dispatchers[-1]

    yield start
    for dispatcher in dispatchers:
        stop(dispatcher)


def stop(dispatcher):
    dispatcher.stop()
    dispatcher.join()


@pytest.fixture
def certificate(program, tmp_path):
    """`cert.pem` and `key.pem` for either end, from `ca.pem`, which is made the plain way."""
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj"
    signed = f"-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:{LOOPBACK},DNS:recorder"
    for rest in (
        "/CN=ca -keyout ca.key -out ca.pem",
        f"/CN=test {signed} -keyout key.pem -out cert.pem",
    ):
        command = [program("openssl"), *request.split(), *rest.split()]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)


def test_a_line_that_a_full_disk_cut_short_does_not_spoil_the_next(tmp_path, event):
    path, alert = tmp_path / "events.jsonl", event(camera='=1+1 "\u2028')
    path.write_text('{"event": "camera_online"}\n{"eve')
    JsonLinesFile(path).send(alert)
    assert json.loads(path.read_text().splitlines()[2]) == alert


def test_a_new_outlet_starts_from_the_present(dispatcher_for, store, event, tmp_path):
    store.append(event())
    dispatcher = dispatcher_for("events = 'events.jsonl'")
    store.append(latest := event())
    stop(dispatcher)
    assert json.loads((tmp_path / "events.jsonl").read_text()) == latest


def test_a_webhook_gets_every_event_in_order_after_failures_and_a_restart(
    dispatcher_for, store, event, hook, caplog
):
    caplog.set_level(logging.INFO)
    port, answers = free_port(), [503, 302, 429]
    settings = f"""[[webhook]]
        url = "http://{LOOPBACK}:{port}/s3cret"
        headers.X-Key = "s3cret"
        events = ["alert"]"""
    dispatcher, first, second = dispatcher_for(settings), event(), event()
    for each in (first, event("camera_online"), second):
        store.append(each)
    assert "refused" in wait_for(lambda: dispatcher.problem)
    stop(dispatcher)

    requests = hook(port, lambda _: answers.pop(0) if answers else 204)
    dispatcher = dispatcher_for(settings)
    wait_for(lambda: not dispatcher.waiting)
    sent = [(body, headers["Idempotency-Key"], headers["X-Key"]) for body, headers, _ in requests]
    assert sent == [(x, x["id"], "s3cret") for x in (*[first] * 4, second)]
    assert "503" in caplog.text
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize("status", [400, 403])
def test_events_that_a_webhook_always_refuses_hold_up_no_others(
    dispatcher_for, store, event, hook, caplog, status
):
    port = free_port()
    requests = hook(port, lambda body: 204 if body["event"] == "alert" else status)
    dispatcher = dispatcher_for(f"[[webhook]]\nurl = 'http://{LOOPBACK}:{port}'")
    store.append(refused := event("camera_offline"))
    assert str(status) in wait_for(lambda: dispatcher.problem)
    alerts = [event(), event()]
    for each in (event("camera_online"), alerts[0], event("track_end"), alerts[1]):
        store.append(each)
    wait_for(lambda: not (dispatcher.waiting or dispatcher.problem))
    assert [body for body, _, answer in requests if answer == 204] == alerts
    assert dispatcher.given_up == 3 and f"{refused['id']} is given up" in caplog.text


def test_a_webhook_that_refuses_everything_for_a_while_loses_nothing(
    dispatcher_for, store, event, hook
):
    port, alerts = free_port(), [event(), event(), event()]

    def answer(body):
        """The token works again just as the third alert is offered out of turn."""
        return 204 if alerts[2] in [body, *(seen for seen, *_ in requests)] else 401

    requests = hook(port, answer)
    dispatcher = dispatcher_for(f"[[webhook]]\nurl = 'http://{LOOPBACK}:{port}'\nevents = 'alert'")
    for each in (alerts[0], event("camera_online"), alerts[1]):
        store.append(each)
    wait_for(lambda: len(requests) >= 3)
    assert dispatcher.waiting == 3
    store.append(alerts[2])
    wait_for(lambda: not dispatcher.waiting)
    assert [body for body, _, status in requests if status == 204] == [alerts[2], *alerts[:2]]
    assert dispatcher.given_up == 0


def test_mqtt_events_wait_for_a_broker_that_is_down_or_restarts(
    broker, dispatcher_for, store, event, cleanup, tmp_path
):
    subscriber, events = cleanup(Subscriber(broker)), [event(), event()]
    # The broker answers before it saves, so a kill could make it lose what is not ours to keep.
    saved = tmp_path / "mosquitto.db"
    wait_for(lambda: saved.exists() and b"subscriber#" in saved.read_bytes())
    dispatcher = None
    for each in events:
        broker.kill()
        dispatcher = dispatcher or dispatcher_for(f"[mqtt]\nurl = '{broker.url}'")
        store.append(each)
        wait_for(lambda dispatcher=dispatcher: dispatcher.problem)
        assert dispatcher.waiting == 1
        broker.start()
        wait_for(lambda dispatcher=dispatcher: not (dispatcher.waiting or dispatcher.problem))
        wait_for(lambda each=each: each["id"] in {x["id"] for x in subscriber.events()})
    stop(dispatcher)
    wait_for(lambda: subscriber.latest["skyspeck/status"] == b"offline")


def test_home_assistant_is_led_to_topics_that_follow_the_alerts(
    broker, dispatcher_for, store, event, cleanup
):
    dispatcher = dispatcher_for(f"[mqtt]\nurl = '{broker.url}'\nhome_assistant = true", "a/#")
    camera = {"camera": "a/#", "camera_id": dispatcher.camera_id}
    first, second = event(**camera), event(**camera)
    for each in (event("camera_online", **camera), first, second):
        store.append(each)
    store.append(event("track_end", alert=first["id"], **camera))
    wait_for(lambda: not dispatcher.waiting)

    latecomer = cleanup(Subscriber(broker, "latecomer"))
    wait_for(lambda: len(latecomer.latest) == 12)
    retained = latecomer.latest
    topic_form = (
        r"homeassistant/(?:binary_sensor|sensor|image)/[a-zA-Z0-9_-]+/([a-zA-Z0-9_-]+)/config"
    )
    entities = {
        found[1]: json.loads(payload)
        for topic, payload in retained.items()
        if (found := re.fullmatch(topic_form, topic))
    }
    drone = entities["drone"]
    assert len({entity["unique_id"] for entity in entities.values()}) == 5
    assert drone["device"]["name"] == "a/#"
    assert [retained[x["topic"]] for x in drone["availability"]] == [b"online"] * 2
    assert retained[drone["state_topic"]] == b"ON"
    assert json.loads(retained[drone["json_attributes_topic"]]) == second
    assert retained[entities["camera"]["state_topic"]] == b"online"
    assert retained[entities["snapshot"]["image_topic"]] == b"a snapshot"

    store.append(event("track_end", alert=second["id"], **camera))
    wait_for(lambda: latecomer.latest[drone["state_topic"]] == b"OFF")


def test_mqtt_over_tls_checks_the_broker_and_logs_in(
    program, certificate, dispatcher_for, store, event, cleanup, tmp_path
):
    (tmp_path / "passwords").touch(0o600)
    subprocess.run([program("mosquitto_passwd"), "-b", tmp_path / "passwords", "me", "p@s/s%"])
    port = free_port()
    secure = f"listener {port} {LOOPBACK}", "certfile cert.pem", "keyfile key.pem"
    subscriber = cleanup(Subscriber(cleanup(Broker(tmp_path, *secure, "password_file passwords"))))
    url = f"[mqtt]\nurl = 'mqtts://me:{{}}@{LOOPBACK}:{port}'\n"
    for settings, complaint in (
        (url.format("p@s/s%"), "certificate verify failed"),
        (url.format("wrong") + "ca = 'ca.pem'", "Not authorized"),
    ):
        dispatcher = dispatcher_for(settings)
        assert complaint in wait_for(lambda dispatcher=dispatcher: dispatcher.problem)
        stop(dispatcher)
    store.append(alert := event())
    dispatcher_for(url.format("p@s/s%") + "ca = 'ca.pem'")
    assert wait_for(subscriber.events)[0]["id"] == alert["id"]


def test_a_webhook_over_tls_checks_the_name_that_it_is_given(
    certificate, dispatcher_for, store, event, cleanup, tmp_path
):
    context, names = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), []
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    context.sni_callback = lambda _socket, name, _context: names.append(name)
    server = cleanup(socket.create_server((LOOPBACK, 0)))
    server.settimeout(60)
    url = f"https://{LOOPBACK}:{server.getsockname()[1]}"
    dispatcher_for(f"webhook = {{url = '{url}', ca = 'ca.pem', server_name = 'recorder'}}")
    store.append(event())
    with server, context.wrap_socket(server.accept()[0], server_side=True) as connection:
        assert (connection.recv(4), names) == (b"POST", ["recorder"])


def test_a_tak_marker_stands_at_the_camera_and_invents_no_range(event):
    alert = event(camera='<a b="&">')
    marker = ElementTree.fromstring(marker_xml(alert, 1.8e9))
    assert set(marker.attrib) == {"version", "uid", "type", "how", "time", "start", "stale"}
    assert marker.get("time") == "2027-01-15T08:00:00.000Z"
    assert datetime.fromisoformat(marker.get("stale")).timestamp() > 1.8e9
    point = {key: float(value) for key, value in marker.find("point").items()}
    assert point == {"lat": 51.5, "lon": -0.25, "hae": 9999999, "ce": 9999999, "le": 9999999}
    assert marker.find("detail/sensor").attrib == {
        "azimuth": "123.4",
        "elevation": "5.6",
        "fov": "3",
    }
    assert marker.find("detail/contact").get("callsign") == 'DRONE seen from <a b="&">'

    end = event("track_end", alert=alert["id"], azimuth=None, elevation=None)
    replacement = ElementTree.fromstring(marker_xml(end, 1.8e9))
    assert replacement.get("uid") == marker.get("uid")
    assert replacement.find("detail/sensor") is None


def test_tak_by_udp(dispatcher_for, store, event, cleanup):
    receiver = cleanup(socket.socket(type=socket.SOCK_DGRAM))
    receiver.bind((LOOPBACK, 0))
    receiver.settimeout(60)
    dispatcher_for(
        f"[tak]\nurl = 'udp://{LOOPBACK}:{receiver.getsockname()[1]}'\nwedge_length = 800"
    )
    store.append(event(when=time.time() + 600))
    assert ElementTree.fromstring(receiver.recv(9000)).find("detail/sensor").get("range") == "800"

    since = {"since": "2027-01-15T08:00:00.000Z"}
    for kind, reason, callsign in (
        ("camera_online", "", "North"),
        ("camera_degraded", "frozen", "North (degraded)"),
        ("camera_degraded", "moved", "North (degraded)"),
        ("camera_recovered", "moved", "North (degraded)"),
        ("camera_recovered", "frozen", "North"),
    ):
        store.append(event(kind, reason=reason, **since))
        while "DRONE" in (marker := receiver.recv(9000).decode()):
            pass  # The open alert, sent again.
        assert f'callsign="{callsign}"' in marker


@pytest.mark.parametrize("scheme", ["tcp", "tls"])
def test_a_tak_server_that_hung_up_is_sent_the_open_alerts_again(
    scheme, certificate, dispatcher_for, store, event, cleanup, tmp_path
):
    server = cleanup(socket.create_server((LOOPBACK, 0)))
    settings = f"[tak]\nurl = '{scheme}://{LOOPBACK}:{server.getsockname()[1]}'\n"
    if scheme == "tls":
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "ca.pem")
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
        context.verify_mode = ssl.CERT_REQUIRED
        server = cleanup(context.wrap_socket(server, server_side=True))
        settings += "ca = 'ca.pem'\ncertificate = 'cert.pem'\nkey = 'key.pem'"
    server.settimeout(60)
    dispatcher_for(settings)
    store.append(alert := event())
    for _ in range(2):
        with server.accept()[0] as connection:
            connection.settimeout(60)
            assert alert["id"] in ElementTree.fromstring(connection.recv(9000)).get("uid")


def test_tak_shows_the_certainty_and_draws_no_old_bearing(event):
    alert = event(certainty="possible")
    upgrade = event("alert_update", alert=alert["id"], certainty="identified")
    withdrawal = event("alert_update", alert=alert["id"], certainty=None, label="bird")
    markers = [
        ElementTree.fromstring(marker_xml(x, 1.8e9, 9)) for x in (alert, upgrade, withdrawal)
    ]
    assert [x.find("detail/contact").get("callsign") for x in markers] == [
        f"{thing} seen from North" for thing in ("Possible drone", "DRONE", "Bird")
    ]
    assert len({x.get("uid") for x in markers}) == 1
    assert len({x.find("detail/sensor").get("fovGreen") for x in markers}) == 3

    again = ElementTree.fromstring(marker_xml(alert, 1.8e9 + 30))
    assert again.find("detail/sensor") is None
    assert f"at {alert['time']}" in again.find("detail/remarks").text


@pytest.mark.parametrize("where", ["certainty = 'identified'\n{}", "{}\ncertainty = 'identified'"])
def test_an_outlet_for_identified_drones_hears_of_one_from_its_upgrade_on(
    dispatcher_for, store, event, hook, where
):
    requests = hook(port := free_port(), lambda _: 204)
    dispatcher = dispatcher_for(where.format(f"[[webhook]]\nurl = 'http://{LOOPBACK}:{port}'"))
    doubtful, drone = (event(certainty="possible", identified_at=None) for _ in range(2))
    upgrade = event("alert_update", when=1.9e9, alert=drone["id"], certainty="identified")
    later = {"alert": drone["id"], "identified_at": upgrade["time"], "certainty": None}
    heard = [
        event("alert_update", when=2e9, label="bird", **later),
        event("track_end", when=2e9, **later),
        event(),  # As release 0.1.0 stored them.
        event("camera_degraded", reason="frozen"),
    ]
    for each in (
        doubtful,
        drone,
        event("track_end", alert=doubtful["id"], certainty="possible", identified_at=None),
        upgrade | {"identified_at": upgrade["time"]},
        event("incident_end", incident=drone["id"], certainty="identified", label="drone"),
        *heard,
    ):
        store.append(each)
    wait_for(lambda: not dispatcher.waiting)
    first, *rest = (body for body, *_ in requests)
    assert (first["event"], first["id"], first["certainty"]) == ("alert", drone["id"], "identified")
    assert rest == heard


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "120"}, 120),
        ({"Retry-After": "Fri, 01 Jan 1999 00:01:00 GMT", "Date": "1 Jan 1999 00:00:00 GMT"}, 60),
        ({"Retry-After": "99999999"}, 600),
        ({"Retry-After": "soon"}, 0),
    ],
)
def test_retry_after_is_read(hook, event, headers, seconds):
    hook(port := free_port(), lambda _: 429, **headers)
    webhook = Webhook(Request(f"http://{LOOPBACK}:{port}"), ssl.create_default_context(), [])
    with pytest.raises(DeliveryError) as busy:
        webhook.send(event())
    assert busy.value.retry_after_s == seconds


def test_a_webhook_that_asks_for_a_pause_gets_it(dispatcher_for, store, event, hook):
    port, times = free_port(), []
    hook(port, lambda _: times.append(time.monotonic()) or 503, **{"Retry-After": "2"})
    dispatcher_for(f"[[webhook]]\nurl = 'http://{LOOPBACK}:{port}'")
    store.append(event())
    wait_for(lambda: len(times) > 1)
    assert times[1] - times[0] >= 2


def test_mqtt_follows_the_certainty_and_the_health(broker, dispatcher_for, store, event, cleanup):
    subscriber = cleanup(Subscriber(broker))
    dispatcher_for(f"[mqtt]\nurl = '{broker.url}'")
    alert = event(certainty="possible")
    update = {"kind": "alert_update", "alert": alert["id"]}
    frozen = {"reason": "frozen", "since": "then"}
    for each, states in (
        (alert, ["ON", "possible", "{}"]),
        (event(**update, certainty="identified"), ["ON", "identified", "{}"]),
        (event(**update, certainty=None, label="bird"), ["OFF", "clear", "{}"]),
        (event("camera_degraded", **frozen), ["OFF", "clear", '{"frozen": "then"}']),
        (event("camera_recovered", **frozen), ["OFF", "clear", "{}"]),
    ):
        store.append(each)
        wait_for(lambda each=each: each["id"] in [x["id"] for x in subscriber.events()])
        topics = (f"skyspeck/cameras/north/{leaf}" for leaf in ("drone", "certainty", "degraded"))
        assert [subscriber.latest[topic].decode() for topic in topics] == states


def test_what_a_broker_refuses_is_a_problem_and_no_event_is_lost(
    program, dispatcher_for, store, event, cleanup, tmp_path
):
    program("mosquitto")
    (rules := tmp_path / "rules").write_text("topic read #\n")
    broker = cleanup(Broker(tmp_path, "acl_file rules"))
    subscriber = cleanup(Subscriber(broker))
    dispatcher = dispatcher_for(f"[mqtt]\nurl = '{broker.url}'")
    store.append(alert := event())
    wait_for(lambda: dispatcher.problem == "the broker refused skyspeck/events: Not authorized")
    assert dispatcher.waiting == 1

    rules.write_text("topic read #\ntopic write skyspeck/events\n")
    broker.process.send_signal(signal.SIGHUP)
    assert wait_for(subscriber.events)[0]["id"] == alert["id"]
    wait_for(lambda: "refused skyspeck/status" in (dispatcher.problem or ""))


def test_a_brokers_largest_packet_is_kept_to(
    program, dispatcher_for, store, event, cleanup, noise, tmp_path
):
    program("mosquitto")
    broker = cleanup(Broker(tmp_path, "max_packet_size 20000"))
    subscriber, snapshot = cleanup(Subscriber(broker)), jpeg(noise(512, 640, 3), 88)
    settings = f"[mqtt]\nurl = '{broker.url}'\nhome_assistant = true"
    dispatcher = dispatcher_for(settings, snapshot=snapshot)
    events = event(), event("camera_offline", reason="?" * 20_000), event("camera_online")
    for each in events:
        store.append(each)
    wait_for(lambda: len(subscriber.events()) == 2)
    assert [x["id"] for x in subscriber.events()] == [events[0]["id"], events[2]["id"]]
    shown = Image.open(io.BytesIO(subscriber.latest["skyspeck/cameras/north/snapshot"]))
    assert (shown.size, dispatcher.given_up) == ((160, 128), 1)
    assert [x for _, topic, x in subscriber.messages if topic == "skyspeck/status"] == [b"online"]


def test_an_idle_connection_that_the_broker_ends_is_made_again(dispatcher_for, cleanup):
    server = cleanup(socket.create_server((LOOPBACK, 0)))
    server.settimeout(60)
    dispatcher = dispatcher_for(f"[mqtt]\nurl = 'mqtt://{LOOPBACK}:{server.getsockname()[1]}'")
    with server.accept()[0] as client:
        client.recv(9000)
        client.sendall(bytes.fromhex("20 03 00 00 00"))  # CONNACK
        client.recv(9000)
        client.sendall(bytes.fromhex("e0 02 97 00"))  # DISCONNECT
        with server.accept()[0]:
            assert dispatcher.problem == "the connection to the broker ended: Quota exceeded"
    server.close()


@pytest.mark.parametrize("answer", [b"\x20\x02\x00\x01", b""])
def test_a_broker_that_knows_only_3_1_1_gets_the_events(
    answer, broker, dispatcher_for, store, event, cleanup
):
    """The door turns MQTT 5 away, with the answer that 3.1.1 prescribes or with none."""
    door, subscriber = cleanup(socket.create_server((LOOPBACK, 0))), cleanup(Subscriber(broker))
    door.settimeout(60)

    def serve():
        with door.accept()[0] as client:
            assert b"MQTT\x05" in client.recv(9000)
            client.sendall(answer)
        with (
            door.accept()[0] as client,
            socket.create_connection((LOOPBACK, broker.port)) as behind,
        ):
            other = {client: behind, behind: client}
            with suppress(OSError):
                while data := (ready := select.select(other, [], [])[0][0]).recv(9000):
                    other[ready].sendall(data)

    threading.Thread(target=serve, daemon=True).start()
    dispatcher = dispatcher_for(f"[mqtt]\nurl = 'mqtt://{LOOPBACK}:{door.getsockname()[1]}'")
    store.append(alert := event())
    assert wait_for(subscriber.events)[0]["id"] == alert["id"]
    stop(dispatcher)
