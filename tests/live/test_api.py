import json
import time

import pytest
from live_rig import wait_for
from prometheus_client.parser import text_string_to_metric_families

from skyspeck.prepare.health import PictureMonitor

CAMERA = {"source": "/dev/video99"}
TOKEN = "a token of some length"


@pytest.fixture
def supervisor(supervisor_of):
    return supervisor_of(CAMERA, running=False)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:9000"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_foreign_hosts_and_origins_are_refused(supervisor, headers, status):
    for path in ("", "api/status", "healthz"):
        assert supervisor.web.get(path, headers=headers).status_code == status


def test_a_token_guards_all_but_the_empty_page_and_the_health_check(supervisor_of):
    settings = f"token = '{TOKEN}'\nhosts = ['Watch.example']"
    web = supervisor_of(CAMERA, console=settings, running=False).web
    right, wrong = ({"Authorization": f"Bearer {token}"} for token in (TOKEN, TOKEN[:-1]))
    for path in web.get("api/openapi.json", headers=right).json()["paths"]:
        is_open = path in ("/healthz", "/api/sign-in")
        assert web.get(path, headers=wrong).status_code == (200 if is_open else 401)
    assert web.get("").status_code == 200
    assert web.get("metrics", headers=right | {"Host": "watch.example"}).status_code == 200
    assert web.get("api/alerts").status_code == 401
    cookie = web.post("api/session", headers=right).headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and TOKEN not in cookie
    assert web.get("api/alerts").status_code == 200


def test_alerts_are_listed_acknowledged_and_marked(supervisor, event):
    web, (first, second, third) = supervisor.web, (event(), event(), event())
    for each in (first, second, third):
        supervisor.store.append(each)
    web.put(f"api/alerts/{first['id']}/verdict", json={"verdict": "drone"}).raise_for_status()
    web.post("api/alerts/acknowledge?through=2").raise_for_status()
    listed = [
        (x["id"], bool(x["acknowledged"]), x["verdict"]) for x in web.get("api/alerts").json()
    ]
    assert listed == [
        (third["id"], False, None),
        (second["id"], True, None),
        (first["id"], True, "drone"),
    ]
    assert web.get("api/events?after=2").json() == [third | {"number": 3}]
    assert web.get("api/status").json()["unacknowledged"] == 1


def test_the_stream_gives_the_status_as_it_changes(supervisor, event):
    with supervisor.web.stream("GET", "api/status/stream") as reply:
        statuses = (json.loads(x.removeprefix("data: ")) for x in reply.iter_lines() if x)
        assert next(statuses)["unacknowledged"] == 0
        supervisor.store.append(event())
        wait_for(lambda: next(statuses)["unacknowledged"] == 1)


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("GET", "api/alerts?limit=1001", None, 422),
        ("GET", "api/events?after=" + "9" * 30, None, 422),
        ("GET", "api/alerts?camera=north", None, 422),
        ("GET", "api/status?verbose", None, 422),
        ("GET", "api/incidents?certainy=possible", None, 422),
        ("GET", "api/incidents?camera=a&camera=b", None, 422),
        ("GET", "api/incidents?mark=moth", None, 422),
        ("GET", "api/incidents?since=0001-01-01", None, 422),
        ("GET", "api/incidents?since=2027-01-02&until=2027-01-01", None, 422),
        ("GET", "api/incidents/timeline?since=2027-01-01&until=2028-01-01&step=1", None, 422),
        ("GET", "api/report?since=1980-01-01&until=2900-01-01", None, 422),
        ("POST", "api/incidents/acknowledge", None, 422),
        ("POST", "api/incidents/acknowledge", {"incidents": ["none"]}, 404),
        ("GET", "api/incidents/none/evidence.zip", None, 404),
        ("PUT", "api/cameras/north/snooze", {"minutes": 1441}, 422),
        ("PUT", "api/cameras/north/snooze", {"minutes": 5, "hours": 1}, 422),
        ("PUT", "api/cameras/north/zones", {"zones": [], "replaces": [[[0, 0]] * 3]}, 409),
        ("POST", "api/flights", {"name": "Past", "start": 1e9, "end": 1e9 + 1}, 422),
        ("GET", "api/map/plan", None, 404),
        ("POST", "api/alerts/none/acknowledge", None, 404),
        ("GET", "api/alerts/%2E%2E/events.sqlite", None, 404),
        ("GET", "api/cameras/none/view", None, 404),
        ("GET", "api/cameras/north/picture.jpg", None, 503),
        ("PUT", "api/cameras/north/zones", {"zones": [[[0, 0], [2, 0], [1, 1]]]}, 422),
        ("PUT", "api/cameras/north/zones", {"zones": [[[0, 0], ["nan", 0], [1, 1]]]}, 422),
        ("PUT", "api/cameras/north/zones", {"zones": [[[0, 0]] * 60_000]}, 413),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_request_gets_a_reason(supervisor, method, path, body, status):
    reply = supervisor.web.request(method, path, json=body)
    assert (reply.status_code, type(reply.json()["detail"])) == (status, str)


def test_a_camera_that_cannot_be_kept_up_with_is_a_problem(supervisor_of, spot_clip, monkeypatch):
    monkeypatch.setattr("skyspeck.sources.streams.feed.MOST_LAG_S", 0.1)
    supervisor = supervisor_of({"source": spot_clip(shown=()), "loop": True}, running=False)
    monkeypatch.setattr(PictureMonitor, "update", lambda *_: time.sleep(0.3) or "")
    supervisor.start()
    wait_for(lambda: "North: most frames are dropped" in supervisor.web.get("api/status").text)
    assert supervisor.web.get("healthz").json() == {"status": "degraded", "cameras": 1, "online": 1}
    supervisor.stop()


def test_health_and_metrics_tell_a_working_camera_from_a_missing_one(supervisor_of, spot_clip):
    name = 'a "b" \\'
    supervisor = supervisor_of({"source": spot_clip(), "loop": True, "name": name}, CAMERA)
    wait_for(lambda: supervisor.events("track_end") and supervisor.events("camera_offline"))
    assert supervisor.web.get("healthz").json() == {"status": "degraded", "cameras": 2, "online": 1}
    samples = {
        (sample.name, sample.labels.get("camera")): sample.value
        for family in text_string_to_metric_families(supervisor.web.get("metrics").text)
        for sample in family.samples
    }
    assert (
        samples["skyspeck_camera_online", name],
        samples["skyspeck_camera_online", "North"],
    ) == (1, 0)
    assert samples["skyspeck_frames_received_total", name] >= 45
    assert samples["skyspeck_alerts_total", name] >= 1
    assert samples["process_resident_memory_bytes", None] > 0
