"""One drone is one incident, and no trouble with that keeps an alert from going out."""

import json
import threading
import time
from datetime import UTC, datetime
from unittest.mock import Mock

import numpy as np
import pymap3d
import pytest
from fusion_sites import ORIGIN, filmed, geodetic, local, ring, straight, wandering
from live_rig import wait_for

from skyspeck import Tracks
from skyspeck.core.frames import Frame
from skyspeck.core.tracks import Alert, Track
from skyspeck.fusion.incidents import Fusion
from skyspeck.live import demo
from skyspeck.live.cameras.alerts import AlertKeeper, StormGauge
from skyspeck.live.config.site import Site
from skyspeck.live.config.site_file import read_site
from skyspeck.live.controls import Controls, FlightPlan
from skyspeck.live.incidents import IncidentService
from skyspeck.outputs.publishers.events import once_identified, unix_time
from skyspeck.pipeline.camera import CameraPipeline, FrameResult

INCIDENTS = "incident_start", "incident_update", "incident_end"


class Rehearsal:
    """A site's alerts and incidents in one thread, on the footage's clock."""

    def __init__(self, site, store):
        self.store, self.controls, self.start = store, Controls(store), time.time() + 1
        self.service = service = IncidentService(site, store, self.controls)
        self.now, self._alerted, observe = self.start, set(), service.observe
        service.observe = lambda seen, new: (observe(seen, new), new and service.fuse(self.now))
        self.cameras = {camera.name: camera for camera in site.camera}
        self.keepers = {
            x.name: AlertKeeper(x, x.sensor, store, Mock(), Mock(), StormGauge(), service)
            for x in site.camera
        }
        for keeper in self.keepers.values():
            keeper._take_pictures = Mock()

    def show(self, name, result):
        camera = self.cameras[name]
        is_armed = self.controls.is_armed(camera.id, self.now)
        self.keepers[name].update(result, camera.pose, is_armed, self.start + result.frame.time)

    def go_to(self, seconds):
        self.now = self.start + seconds
        self.service.fuse(self.now)

    def play(self, recordings, since, until):
        for seconds in np.arange(since, until, 0.2):
            for camera, (times, found, _), (width, height) in recordings:
                pixels = np.broadcast_to(np.uint8(0), (height, width))
                for moment in np.unique(times[(seconds <= times) & (times < seconds + 0.2)]):
                    frame = Frame(pixels, 0, moment)
                    self.show(camera.name, self._result(camera.name, frame, found[times == moment]))
            self.go_to(seconds + 0.2)

    def events(self, *kinds):
        return [x for _, x in self.store.events_after(0, 1000) if x["event"] in kinds]

    def _result(self, name, frame, found):
        new = [row for row in found if (name, row.track) not in self._alerted]
        self._alerted |= {(name, row.track) for row in new}
        alerts = [Alert(x.track, frame.time, x.xyxy, 1, x.label, x.certainty, "") for x in new]
        tracks = Tracks(Track(row.track, row.xyxy) for row in found)
        return FrameResult(frame, found, tracks, alerts, (), found, None, "")


def site_of(cameras, **tables):
    described = [
        {"name": x.name, "source": "rtsp://127.0.0.1:1", "sensor": "thermal"}
        | {"latitude": x.latitude, "longitude": x.longitude, "altitude": x.altitude}
        | x.pose._asdict()
        | {"lens": x.pose.lens._asdict()}
        for x in cameras
    ]
    return Site.model_validate({"camera": described, **tables})


def flown(cameras, flights, seconds, **words):
    return filmed(cameras, flights, seconds, fps=10, **words)


def waiting(store):
    return store.count_unacknowledged()


def test_three_alerts_of_one_drone_are_one_incident_with_a_position_and_a_trail(store):
    site, flight = Rehearsal(site_of(ring(3)), store), wandering(0)
    site.play(flown(ring(3), [flight], 8), 0, 8)
    alerts, (live,) = site.events("alert"), site.service.live()
    assert [alert["silenced"] for alert in alerts] == [None, "swarm", "swarm"]
    assert (live["incident"], {*live["alerts"]}) == (alerts[0]["id"], {x["id"] for x in alerts})
    place = local(*(live["position"][key] for key in ("latitude", "longitude", "altitude")))
    assert place == pytest.approx(flight(unix_time(live["time"]) - site.start), abs=1)
    assert (waiting(store), len(live["bearings"]), len(live["trail"]) > 5) == (1, 3, True)

    for keeper in site.keepers.values():
        keeper.end_all("camera offline")
    assert {end["incident"] for end in site.events("track_end")} == {live["incident"]}
    site.go_to(20)
    *merged, end = site.events("incident_end")
    assert [x["merged_into"] for x in merged] == [live["incident"]] * 2
    assert end["trail"][:5] == live["trail"][:5] and end["position"] and not site.service.live()
    assert 2 <= len(site.events("incident_update")) <= 6
    assert sorted(json.loads(json.dumps(live))["cameras"]) == ["c0", "c1", "c2"]


def test_a_swarm_is_many_incidents_and_one_siren(store):
    site = Rehearsal(site_of(ring(3)), store)
    site.play(flown(ring(3), [wandering(n) for n in range(3)], 5), 0, 5)
    assert sorted(str(x["silenced"]) for x in site.service.live()) == ["None", "swarm", "swarm"]
    assert waiting(store) == 1


def test_a_disarmed_camera_gives_a_range_and_starts_nothing(store):
    site = Rehearsal(site_of(ring(2)), store)
    site.controls.disarm("c1")
    recordings = flown(ring(2), [wandering(0)], 4)
    site.play([recordings[0], *flown(ring(2), [wandering(0), wandering(1)], 4)[1:]], 0, 4)
    (incident,) = site.service.live()
    assert incident["position"] and len(site.events("alert", "incident_start")) == 2


def test_a_snoozed_camera_wakes_nobody_and_silences_no_other(store):
    cameras = ring(2)
    site = Rehearsal(site_of(cameras), store)
    site.controls.snooze("c0", 600)
    near, far = (flown(cameras, [straight((0, 0, up), (3, 0, 0))], 4) for up in (20, 70))
    site.play(near[:1], 0, 1)
    assert ([x["silenced"] for x in site.service.live()], waiting(store)) == (["snoozed"], 0)
    site.play([near[0], far[1]], 1, 3)
    assert ([x["silenced"] for x in site.service.live()], waiting(store)) == (["snoozed", None], 1)
    site.controls.snooze("c0", 0)
    site.play([near[0], far[1]], 3, 4)
    assert site.events("incident_update")[-1]["silenced"] == "swarm"


def test_the_real_detectors_make_one_located_incident_of_a_drone_on_three_cameras(store, tmp_path):
    """In simulated footage, the drone comes into view at 1.4, 3.9 and 5.0 s."""
    posts = [post for post in demo.POSTS if post.sees_flights]
    for post in posts:
        (tmp_path / post.file_name).touch()
    (path := tmp_path / "site.toml").write_text("".join(post.table for post in posts))
    site = Rehearsal(read_site(path), store)
    pipelines = [CameraPipeline(post.sensor) for post in posts]
    for views in zip(*(post.scene([demo.eastbound], 80) for post in posts), strict=True):
        for post, pipeline, (frame, _) in zip(posts, pipelines, views, strict=True):
            site.show(post.name, pipeline.update(frame))
        site.go_to(frame.time)

    (incident,) = site.service.live()
    assert (len(incident["cameras"]), waiting(store)) == (3, 1)
    trail = np.array(incident["trail"])
    times = trail[:, 0] - site.start
    assert times[0] < 3.9 + 2
    places = np.transpose(pymap3d.geodetic2enu(*trail.T[1:4], *demo.CENTRE))
    misses = np.linalg.norm(places - [demo.eastbound(x) for x in times], axis=1)
    assert misses.max() < 2 and (misses < trail[:, 4]).all()


@pytest.mark.parametrize("declared", ["site file", "console"])
def test_an_authorised_flight_wakes_nobody_until_it_leaves_its_area(store, declared):
    start, end = (datetime.fromtimestamp(time.time() + x, UTC) for x in (-60, 600))
    plan = {"name": "Survey", "start": start, "end": end, "radius": 30}
    plan |= {"latitude": ORIGIN[0], "longitude": ORIGIN[1]}
    site = Rehearsal(site_of(ring(3), authorised=[plan] * (declared == "site file")), store)
    if declared == "console":
        site.controls.authorise(FlightPlan(**plan))
    recordings = flown(ring(3), [straight((0, 0, 30), (6, 0, 0))], 7)
    site.play(recordings, 0, 3)
    assert ([x["silenced"] for x in site.service.live()], waiting(store)) == (["authorised"], 0)
    site.play(recordings, 3, 7)
    assert (site.events(*INCIDENTS)[-1]["silenced"], waiting(store)) == (None, 1)


def test_a_listed_aircraft_is_named_and_wakes_nobody(store, tmp_path):
    site = Rehearsal(site_of(ring(1), adsb={"file": tmp_path / "aircraft.json"}), store)
    latitude, longitude, altitude = geodetic(place := (-900, -3000, 700))
    entry = {"flight": "SWR12 ", "lat": latitude, "lon": longitude, "alt_geom": altitude / 0.3048}
    feed = {"now": site.start, "aircraft": [entry | {"gs": 100, "track": 90}]}
    (tmp_path / "aircraft.json").write_text(json.dumps(feed))
    site.service.traffic.stop()  # So that its step does not pause.
    site.service.traffic.step()
    site.play(flown(ring(1), [straight(place, (51.4, 0, 0))], 3, certainty="possible"), 0, 3)
    told = site.events(*INCIDENTS)[-1]
    assert (told["call_sign"], told["silenced"], waiting(store)) == ("SWR12", "known_aircraft", 0)


def test_a_faulty_feed_is_a_problem_until_it_is_mended(supervisor_of, spot_clip, tmp_path):
    (feed := tmp_path / "aircraft.json").write_text("<html>")
    supervisor = supervisor_of({"source": spot_clip()}, more="adsb.file = 'aircraft.json'")
    wait_for(lambda: "malformed" in str(supervisor.problems()))
    feed.write_text(json.dumps({"now": time.time() - 100, "aircraft": []}))
    wait_for(lambda: "stale" in str(supervisor.problems()))

    def is_mended():
        feed.write_text(json.dumps({"now": time.time(), "aircraft": []}))
        return not supervisor.problems()

    wait_for(is_mended)


def test_an_outlet_for_identified_drones_gets_a_start_and_the_withdrawal(store):
    site = Rehearsal(site_of(ring(1)), store)
    verdicts = ("drone", "possible"), ("drone", "identified"), ("bird", "")
    for second, (label, certainty) in enumerate(verdicts):
        recordings = flown(ring(1), [wandering(0)], 3, label=label, certainty=certainty)
        site.play(recordings, second, second + 1)
    site.go_to(20)
    sent = filter(None, map(once_identified, site.events(*INCIDENTS)))
    assert [(x["event"], x["certainty"]) for x in sent] == [
        ("incident_start", "identified"),
        ("incident_update", None),
        ("incident_end", None),
    ]


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_reload_ends_incidents_only_if_a_camera_is_placed_anew(store, is_moved):
    site, recordings = Rehearsal(site_of(ring(2)), store), flown(ring(2), [wandering(0)], 6)
    site.play(recordings, 0, 3)
    (before,) = site.service.live()
    site.service.site = site_of(ring(3 if is_moved else 2), name="Renamed")
    site.play(recordings, 3, 6)
    (after,) = site.service.live()
    assert (after["incident"] != before["incident"]) == is_moved
    assert after["position"] and {*after["alerts"]} == {*before["alerts"]} and waiting(store) == 1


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
