"""A speck that is too far to tell stays quiet, until the site knows more than its camera."""

import json
import time

import numpy as np
import pytest
from fusion_sites import geodetic, local, ring, straight
from live_rehearsal import Rehearsal, site_of

from skyspeck.live.console.status import site_status

CAMERAS = ring(2)
AIRLINER = straight((-1500, -9000, 1500), (20, 0, 0))
MAST = 0, 0, 60


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = site_of(CAMERAS, adsb={"file": tmp_path / "aircraft.json"})
    site = Rehearsal(site, tmp_path, monkeypatch)
    site.service.traffic.stop()  # So that its step does not pause.
    return site


def listen(site, until, flights=()):
    """Runs the site with a feed that lists these flights."""
    while site.now < until:
        entries = []
        for flight in flights:
            latitude, longitude, altitude = geodetic(flight(site.now))
            place = {"lat": latitude, "lon": longitude, "alt_geom": altitude / 0.3048}
            entries.append({"flight": "SWR12", "gs": 39, "track": 90} | place)
        feed = {"now": time.time(), "aircraft": entries}
        site.supervisor.site.adsb.file.write_text(json.dumps(feed))
        site.service.traffic.step()
        site.run_to(site.now + 1)


def shown(site):
    return site_status(site.supervisor)["specks"]


def test_a_speck_is_shown_and_wakes_nobody_without_a_feed_that_works(site):
    site.fly(CAMERAS[:1], AIRLINER, 0, 40, "speck")
    listen(site, 8)
    site.run_to(35)
    ((bearing,),) = (speck["bearings"] for speck in shown(site))
    east, north, _ = AIRLINER(35) - local(*CAMERAS[0][2:5])
    assert bearing["azimuth"] == pytest.approx(np.degrees(np.arctan2(east, north)) % 360, abs=0.2)
    assert [x["label"] for x in site.service.worth_a_look()] == ["unknown"]
    site.run_to(45)
    assert (shown(site), site.events("alert"), site.incidents(), site.messages) == ([], [], [], [])


def test_a_moving_speck_that_a_second_camera_places_near_is_a_possible_drone(site):
    site.fly(CAMERAS, straight(MAST, (0.4, 0, 0.2)), 0, 20, "speck")
    site.run_to(12)
    (incident,) = site.incidents(waiting=True)
    assert (incident.certainty, site.titles(), shown(site)) == ("possible", ["Possible drone"], [])
    assert {x["reason"] for x in site.events("alert")} == {
        "moving, and a second camera places it 130 m away"
    }


@pytest.mark.parametrize(("verdict", "certainty"), [("bird", None), ("identified", "identified")])
def test_the_cameras_own_verdict_takes_over(site, verdict, certainty):
    site.fly(CAMERAS, straight(MAST, (1, 0, 0)), 0, 12, {0: "speck", 10: verdict})
    site.run_to(11)
    assert [x.certainty for x in site.incidents()] == [certainty]
    assert [x["certainty"] for x in site.events("alert_update")] == [certainty] * 2


def test_what_the_second_camera_knows_for_a_bird_stays_quiet(site):
    site.fly(CAMERAS[:1], straight(MAST, (1, 0, 0)), 0, 12, "speck")
    site.fly(CAMERAS[1:], straight(MAST, (1, 0, 0)), 0, 12, "bird")
    site.run_to(11)
    assert shown(site)[0]["position"] and not site.incidents()


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_moving_speck_is_a_possible_drone_unless_the_feed_lists_it(site, is_listed):
    site.fly(CAMERAS[:1], AIRLINER, 0, 30, "speck")
    listen(site, 19, [AIRLINER] * is_listed)
    assert not site.incidents()
    listen(site, 25, [AIRLINER] * is_listed)
    reasons = [alert["reason"] for alert in site.events("alert")]
    assert reasons == ["moving, and no aircraft on ADS-B explains it"] * (not is_listed)
    assert [x["call_sign"] for x in shown(site)] == ["SWR12"] * is_listed


def test_stars_and_a_near_lamp_stay_quiet_though_the_cameras_shake_and_are_knocked(site):
    def swaying(time):
        return MAST + (0.4 * np.sin(5 * time) + (time > 21))[..., None] * np.array([1, 0, 1])

    site.fly(CAMERAS, swaying, 0, 45, "speck")
    site.fly(CAMERAS, straight((-2e5, -1e6, 2e5), (73, 0, 0)), 0, 45, "speck")
    listen(site, 44)
    assert [bool(x["position"]) for x in shown(site)].count(True) == 2
    assert (len(shown(site)), site.incidents()) == (3, [])
