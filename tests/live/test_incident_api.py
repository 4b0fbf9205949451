import time
from types import SimpleNamespace

import pytest
from live_rig import wait_for

CAMERAS = {"source": "/dev/video99"}, {"source": "/dev/video99", "name": "East gate"}
EAST = {"camera": "East gate", "camera_id": "east-gate"}
NOON = 1_800_014_400  # 2027-01-15T12:00:00Z
PLACE = {"latitude": 51.5, "longitude": -0.2, "altitude": 80, "error": 2, "speed": 5, "course": 9}


@pytest.fixture
def supervisor(supervisor_of):
    return supervisor_of(*CAMERAS, more="timezone = 'Asia/Tokyo'", running=False)


@pytest.fixture
def night(supervisor, event):
    """Six incidents, an hour apart. Gives a function from a query to the places of those found."""
    alerts = [
        event(when=NOON + 3600 * n, certainty="identified" if n < 2 else "possible")
        | (EAST if n % 2 else {})
        for n in range(6)
    ]
    ids, web = [alert["id"] for alert in alerts], supervisor.web
    for alert in alerts:
        supervisor.store.append(alert)
    withdrawal = {"alert": ids[5], "label": "bird", "certainty": None, "reason": "wing beat"}
    supervisor.store.append(event("alert_update", **withdrawal))
    web.put(f"api/incidents/{ids[0]}/mark", json={"mark": "aircraft"}).raise_for_status()
    web.put(f"api/incidents/{ids[3]}/hold", json={"held": True}).raise_for_status()
    return lambda query: [ids.index(x["id"]) for x in web.get(f"api/incidents?{query}").json()]


def test_incidents_are_found_by_each_filter_and_paged_both_ways(night, supervisor):
    expected = {
        "": [5, 4, 3, 2, 1, 0],
        "since=2027-01-15T13:00:00Z&until=2027-01-15T15:00:00Z": [2, 1],
        "since=2027-01-16": [5, 4, 3],  # Midnight at the site.
        "camera=east-gate": [5, 3, 1],
        "camera=East gate&certainty=possible": [3],
        "camera=east": [],
        "certainty=withdrawn": [5],
        "mark=aircraft": [0],
        "mark=none&certainty=identified": [1],
        "acknowledged=true": [0],
        "waiting=true": [4, 3, 2, 1],
        "held=true": [3],
        "limit=2&before=5": [3, 2],
        "limit=2&after=0": [1, 0],
        "limit=2&after=2": [3, 2],
    }
    assert {query: night(query) for query in expected} == expected
    assert supervisor.web.get("api/incidents/count?camera=north").json() == {"count": 3}
    (withdrawn,) = supervisor.web.get("api/incidents?certainty=withdrawn").json()
    assert (withdrawn["label"], withdrawn["reason"]) == ("bird", "wing beat")


def test_many_are_acknowledged_by_filter_or_by_name(night, supervisor):
    web = supervisor.web
    web.post("api/incidents/acknowledge?camera=east-gate&through=4").raise_for_status()
    assert night("acknowledged=false") == [5, 4, 2]
    chosen = [x["id"] for x in web.get("api/incidents?limit=2").json()]
    web.post("api/incidents/acknowledge", json={"incidents": chosen}).raise_for_status()
    assert night("acknowledged=false") == [2]


def test_a_press_covers_no_alarm_that_came_after_those_that_were_seen(night, supervisor, event):
    web = supervisor.web
    shown = web.get("api/incidents?waiting=true").json()
    upgraded, seen = shown[0]["id"], max(x["alarm"] for x in shown)
    supervisor.store.append(event("alert_update", alert=upgraded, certainty="identified"))
    assert web.post(f"api/incidents/{upgraded}/acknowledge?seen={seen}").status_code == 409
    marking = web.put(f"api/incidents/{upgraded}/mark?seen={seen}", json={"mark": "bird"})
    assert marking.status_code == 409
    web.post(f"api/incidents/acknowledge?through=99&seen={seen}").raise_for_status()
    assert night("waiting=true&mark=none") == [4]


def test_no_flock_pushes_an_identified_drone_out_of_the_status(supervisor, event):
    for certainty in ["identified"] + ["possible"] * 60:
        supervisor.store.append(event(certainty=certainty))
    incidents = supervisor.web.get("api/status").json()["incidents"]
    assert [x["certainty"] for x in incidents] == ["possible"] * 50 + ["identified"]


def test_the_timeline_counts_by_step_and_shows_the_outages(night, supervisor):
    for number, (start, end) in enumerate([(0, 100), (700, 9000)], 1):
        supervisor.store.database.put("uptime", (number, NOON + start, NOON + end, 0))
    query = "since=2027-01-15T12:00:00Z&until=2027-01-16T00:00:00Z&step=10800"
    assert supervisor.web.get(f"api/incidents/timeline?{query}").json() == {
        "steps": [
            {"time": "2027-01-15T12:00:00.000Z", "identified": 2, "possible": 1},
            {"time": "2027-01-15T15:00:00.000Z", "possible": 2, "withdrawn": 1},
        ],
        "down": [{"since": "2027-01-15T12:01:40.000Z", "until": "2027-01-15T12:11:40.000Z"}],
    }


def test_an_open_incident_has_the_bearing_and_position_of_this_moment(supervisor, event):
    alert = event(incident="one")
    supervisor.store.append(alert)
    now = {"track": 1, "label": "drone", "azimuth": 200.0, "elevation": 9.0}
    supervisor.cameras["north"].view = SimpleNamespace(size_wh=(160, 128), tracks=[now])
    (incident,) = supervisor.web.get("api/status").json()["incidents"]
    assert incident["bearings"] == [{"camera": "North", "azimuth": 200.0, "elevation": 9.0}]
    assert incident["position"] is None

    fused = {"incident": "one", "position": PLACE, "bearings": [], "trail": [[1, 2, 3, 4, 5]]}
    supervisor.incidents.live = lambda: [fused]
    (incident,) = supervisor.web.get("api/status").json()["incidents"]
    assert (incident["position"], incident["trail"]) == (PLACE, fused["trail"])


def test_a_trail_is_pieced_together_if_the_incident_never_ended(supervisor, event):
    alert = event(incident="one")
    told = {"incident": "one", "label": "drone", "certainty": "possible", "cameras": ["North"]}
    for each in (alert, event("incident_update", when=NOON, position=PLACE, **told)):
        supervisor.store.append(each)
    incident = supervisor.web.get(f"api/incidents/{alert['id']}").json()
    assert (incident["id"], incident["trail"]) == ("one", [[NOON, 51.5, -0.2, 80, 2]])


def test_what_is_silenced_is_in_the_status_and_the_log(supervisor):
    web, now = supervisor.web, time.time()
    web.put("api/cameras/north/armed", json={"armed": False}).raise_for_status()
    web.put("api/cameras/east-gate/snooze", json={"minutes": 60}).raise_for_status()
    flight = web.post("api/flights", json={"name": "Survey", "start": now, "end": now + 3600})
    status = web.get("api/status").json()
    assert [(x["armed"], bool(x["snooze"])) for x in status["cameras"]] == [
        (False, False),
        (True, True),
    ]
    assert status["flights"] == [flight.json()]
    assert 'skyspeck_camera_snoozed{camera="East gate"} 1.0' in web.get("metrics").text
    web.delete(f"api/flights/{flight.json()['id']}").raise_for_status()
    assert web.get("api/flights").json() == []
    actions = [x["action"] for x in web.get("api/audit").json()]
    assert actions == ["revoked a flight", "authorised a flight", "snoozed", "disarmed"]


def test_a_degraded_camera_is_in_health_status_and_metrics(supervisor_of, spot_clip):
    supervisor = supervisor_of({"source": spot_clip(shown=()), "loop": True})
    web = supervisor.web
    wait_for(lambda: web.get("healthz").json()["status"] == "ok")
    supervisor.cameras["north"].health.resume({"covered": "2027-01-01T00:00:00.000Z"})
    (camera,) = web.get("api/cameras").json()
    assert (camera["blind"], camera["degraded"][0]["meaning"]) == (True, "the lens is covered")
    assert web.get("healthz").json()["status"] == "degraded"
    assert 'degraded_reason{camera="North",reason="covered"} 1.0' in web.get("metrics").text


def test_only_a_tile_server_that_the_site_names_may_be_asked(supervisor_of):
    tiles = "[console.map]\ntiles = 'https://{s}.tiles.example/{z}/{x}/{y}.png?key=1'"
    web = supervisor_of(CAMERAS[0], console=tiles, running=False).web
    policy = web.get("").headers["Content-Security-Policy"]
    assert policy.endswith("img-src 'self' data: https://*.tiles.example")
