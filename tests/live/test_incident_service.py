"""One drone is one incident, and no trouble with that keeps an alert from going out."""

import json
import threading
import time
from datetime import UTC, datetime

import numpy as np
import pymap3d
import pytest
from fusion_sites import ORIGIN, geodetic, local, ring, straight, wandering
from live_rehearsal import Rehearsal, site_of
from live_rig import wait_for

from skyspeck.fusion.incidents import Fusion
from skyspeck.live import demo
from skyspeck.live.config.site_file import read_site
from skyspeck.live.controls import FlightPlan
from skyspeck.outputs.publishers.events import once_identified, unix_time
from skyspeck.pipeline.camera import CameraPipeline

INCIDENTS = "incident_start", "incident_update", "incident_end"


@pytest.fixture
def rehearse(tmp_path, monkeypatch):
    return lambda cameras, **tables: Rehearsal(site_of(cameras, **tables), tmp_path, monkeypatch)


def waiting(store):
    return store.count_unacknowledged()


def test_three_alerts_of_one_drone_are_one_incident_with_a_position_and_a_trail(rehearse):
    site, flight = rehearse(ring(3)), wandering(0)
    site.fly(ring(3), flight, 0, 8.2)
    site.run_to(8)
    alerts, (live,) = site.events("alert"), site.service.live()
    assert (live["incident"], {*live["alerts"]}) == (alerts[0]["id"], {x["id"] for x in alerts})
    place = local(*(live["position"][key] for key in ("latitude", "longitude", "altitude")))
    assert place == pytest.approx(flight(unix_time(live["time"]) - site.start), abs=1)
    assert (waiting(site.store), len(live["bearings"]), len(live["trail"]) > 5) == (1, 3, True)

    site.run_to(40)
    assert {end["incident"] for end in site.events("track_end")} == {live["incident"]}
    *merged, end = site.events("incident_end")
    assert [x["merged_into"] for x in merged] == [live["incident"]] * 2
    assert end["trail"][:5] == live["trail"][:5] and end["position"] and not site.service.live()
    assert 2 <= len(site.events("incident_update")) <= 6
    assert sorted(json.loads(json.dumps(live))["cameras"]) == ["c0", "c1", "c2"]


def test_each_drone_of_a_swarm_waits_and_one_message_names_them_all(rehearse):
    site = rehearse(ring(3))
    for n in range(3):
        site.fly(ring(3), wandering(n), 0, 6)
    site.run_to(5)
    assert (waiting(site.store), site.titles()) == (3, ["Drone, and 2 more"])


def test_a_track_that_proves_to_be_another_drone_takes_its_alert_along_and_sounds(rehearse):
    site, ahead = rehearse(ring(3)), straight((0, 0, 30))
    site.fly(ring(3)[:2], ahead, 0, 20, thing="first")
    site.fly(
        ring(3)[2:],
        lambda t: ahead(t) + np.maximum(t - 8, 0)[:, None] * (0, 0, 3),
        0,
        20,
        thing="second",
    )
    site.run_to(6)
    site.store.mark(site.incidents()[0].id, "bird")
    site.run_to(19)
    assert [(site.things_in(x), x.is_waiting) for x in site.incidents()] == [
        ({"first"}, False),
        ({"second"}, True),
    ]


def test_a_disarmed_camera_gives_a_range_and_starts_nothing(rehearse):
    site = rehearse(ring(2))
    site.controls.disarm("c1")
    site.fly(ring(2), wandering(0), 0, 5)
    site.fly(ring(2)[1:], wandering(1), 0, 5)
    site.run_to(4)
    (incident,) = site.service.live()
    assert incident["position"] and len(site.events("alert", "incident_start")) == 2


def test_a_snoozed_camera_wakes_nobody_and_silences_no_other(rehearse):
    site = rehearse(ring(2))
    site.controls.snooze("c0", 600)
    site.fly(ring(2)[:1], straight((0, 0, 20), (3, 0, 0)), 0, 5)
    site.fly(ring(2)[1:], straight((0, 0, 70), (3, 0, 0)), 1, 4)
    site.run_to(3)
    assert [x["silenced"] for x in site.events("alert")] == ["snoozed", None]
    assert ([x["silenced"] for x in site.service.live()], waiting(site.store)) == (
        ["snoozed", None],
        1,
    )
    site.controls.snooze("c0", 0)
    site.run_to(4)
    assert (site.events("incident_update")[-1]["silenced"], waiting(site.store)) == (None, 2)


def test_the_real_detectors_make_one_located_incident_of_a_drone_on_three_cameras(
    tmp_path, monkeypatch
):
    """In simulated footage, the drone comes into view at 1.4, 3.9 and 5.0 s."""
    posts = [post for post in demo.POSTS if post.sees_flights]
    for post in posts:
        (tmp_path / post.file_name).touch()
    (path := tmp_path / "site.toml").write_text("".join(post.table for post in posts))
    monkeypatch.setattr("skyspeck.live.cameras.camera.count_frames", lambda _: 80)
    pipelines = [CameraPipeline(post.sensor) for post in posts]
    site = Rehearsal(read_site(path), tmp_path / "state", monkeypatch)
    for views in zip(*(post.scene([demo.eastbound], 80) for post in posts), strict=True):
        for name, pipeline, (frame, _) in zip(site.keepers, pipelines, views, strict=True):
            site.now = frame.time
            site.show(name, pipeline.update(frame))
        site.fuse()

    (incident,) = site.service.live()
    assert (len(incident["cameras"]), waiting(site.store)) == (3, 1)
    trail = np.array(incident["trail"])
    times = trail[:, 0] - site.start
    assert times[0] < 3.9 + 2
    places = np.transpose(pymap3d.geodetic2enu(*trail.T[1:4], *demo.CENTRE))
    misses = np.linalg.norm(places - [demo.eastbound(x) for x in times], axis=1)
    assert misses.max() < 2 and (misses < trail[:, 4]).all()


@pytest.mark.parametrize("declared", ["site file", "console"])
def test_an_authorised_flight_wakes_nobody_until_it_leaves_its_area(rehearse, declared):
    start, end = (datetime.fromtimestamp(time.time() + x, UTC) for x in (-60, 600))
    plan = {"name": "Survey", "start": start, "end": end, "radius": 30}
    plan |= {"latitude": ORIGIN[0], "longitude": ORIGIN[1]}
    site = rehearse(ring(3), authorised=[plan] * (declared == "site file"))
    if declared == "console":
        site.controls.authorise(FlightPlan(**plan))
    site.fly(ring(3), straight((0, 0, 30), (6, 0, 0)), 0, 8)
    site.run_to(3)
    (live,) = site.service.live()
    assert (live["silenced"], live["flight"], waiting(site.store)) == ("authorised", "Survey", 0)
    site.store.acknowledge(live["incident"])
    site.run_to(7)
    assert (site.events(*INCIDENTS)[-1]["silenced"], waiting(site.store)) == (None, 1)


def test_a_listed_aircraft_is_named_and_wakes_nobody(rehearse, tmp_path):
    site = rehearse(ring(1), adsb={"file": tmp_path / "aircraft.json"})
    latitude, longitude, altitude = geodetic(place := (-900, -3000, 700))
    entry = {"flight": "SWR12 ", "lat": latitude, "lon": longitude, "alt_geom": altitude / 0.3048}
    feed = {"now": site.start, "aircraft": [entry | {"gs": 100, "track": 90}]}
    (tmp_path / "aircraft.json").write_text(json.dumps(feed))
    site.service.traffic.stop()  # So that its step does not pause.
    site.service.traffic.step()
    site.fly(ring(1), straight(place, (51.4, 0, 0)), 0, 3, "possible")
    site.run_to(20)
    told = site.events(*INCIDENTS)[-1]
    assert (told["label"], told["call_sign"], told["silenced"]) == (
        "aircraft",
        "SWR12",
        "known_aircraft",
    )
    assert (waiting(site.store), site.messages) == (0, [])


def test_a_faulty_feed_is_a_problem_until_it_is_mended(supervisor_of, spot_clip, tmp_path):
    (feed := tmp_path / "aircraft.json").write_text("<html>")
    place = {"latitude": 51.5, "longitude": 0, "altitude": 60, "heading": 0, "field_of_view": 40}
    supervisor = supervisor_of({"source": spot_clip()} | place, more="adsb.file = 'aircraft.json'")
    wait_for(lambda: "malformed" in str(supervisor.problems()))
    feed.write_text(json.dumps({"now": time.time() - 100, "aircraft": []}))
    wait_for(lambda: "stale" in str(supervisor.problems()))

    def is_mended():
        feed.write_text(json.dumps({"now": time.time(), "aircraft": []}))
        return not supervisor.problems()

    wait_for(is_mended)


def test_an_outlet_for_identified_drones_gets_a_start_and_the_withdrawal(rehearse):
    site = rehearse(ring(1))
    site.fly(ring(1), wandering(0), 0, 3, {0: "possible", 1: "identified", 2: "bird"})
    site.run_to(20)
    sent = filter(None, map(once_identified, site.events(*INCIDENTS)))
    assert [(x["event"], x["certainty"], len(x["alerts"])) for x in sent] == [
        ("incident_start", "identified", 1),
        ("incident_update", None, 0),
        ("incident_end", None, 1),
    ]


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_reload_ends_incidents_only_if_a_camera_is_placed_anew(rehearse, is_moved):
    site = rehearse(ring(2))
    site.fly(ring(2), wandering(0), 0, 7)
    site.run_to(3)
    (before,) = site.service.live()
    site.service.site = site_of(ring(3 if is_moved else 2), name="Renamed")
    site.run_to(6)
    (after,) = site.service.live()
    assert (after["incident"] != before["incident"]) == is_moved
    assert after["position"] and {*after["alerts"]} == {*before["alerts"]}
    assert (waiting(site.store), len(site.titles())) == (1, 1)


@pytest.mark.parametrize("trouble", ["fails", "stalls"])
def test_an_alert_goes_out_whatever_becomes_of_fusion(
    supervisor_of, spot_clip, monkeypatch, trouble
):
    over = threading.Event()
    monkeypatch.setattr(Fusion, "advance", lambda *_: 1 / 0 if trouble == "fails" else over.wait())
    supervisor = supervisor_of({"source": spot_clip()})
    (end,) = wait_for(lambda: supervisor.events("track_end"))
    assert (end["incident"], waiting(supervisor.store)) == (end["alert"], 1)
    if trouble == "fails":
        assert "not being joined into incidents: division by zero" in supervisor.problems()[0]
    over.set()


@pytest.mark.parametrize("is_killed", [False, True])
def test_an_incident_ends_with_watch_or_at_its_next_start(
    supervisor_of, spot_clip, monkeypatch, is_killed
):
    camera = {"source": spot_clip(shown=range(10), length=10), "loop": True}
    supervisor = supervisor_of(camera)
    (start,) = wait_for(lambda: supervisor.events("incident_start"))
    assert supervisor.events("alert", "incident_start")[0]["id"] == start["incident"]
    if is_killed:
        monkeypatch.setattr(supervisor.incidents, "_end_all", lambda: None)
    supervisor.stop()
    supervisor.incidents.join()
    supervisor = supervisor_of(camera | {"source": spot_clip("empty.mp4", shown=())})
    assert [x["incident"] for x in supervisor.events("incident_end")] == [start["incident"]]
