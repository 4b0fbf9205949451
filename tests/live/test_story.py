"""What a guard is told of a flight, from its first position to the closing message."""

import time
from datetime import UTC, datetime

import numpy as np
import pytest
from fusion_sites import geodetic, ring, straight
from live_rehearsal import GUARDS, Rehearsal, site_of

from skyspeck.live.console.status import open_incidents, site_status
from skyspeck.live.storage.descriptions import Descriptions
from skyspeck.outputs.publishers.events import unix_time

CAMERAS = ring(3)
SQUARE = [(-15, -15), (15, -15), (15, 15), (-15, 15)]
YARD = {"name": "B-wing yard", "corners": [geodetic((x, y, 0))[:2] for x, y in SQUARE]}
LOWEST_CAMERA_M = 2.3


@pytest.fixture
def rehearse(tmp_path, monkeypatch):
    return lambda **tables: Rehearsal(site_of(CAMERAS, **tables), tmp_path, monkeypatch)


def through(*waypoints):
    """Each is a time, east, north and a height above the lowest camera."""
    times, *axes = np.transpose(np.add(waypoints, (0, 0, 0, LOWEST_CAMERA_M)))
    return lambda t: np.stack([np.interp(t, times, axis) for axis in axes], axis=-1)


DELIVERY = through((0, -55, 0, 30), (11, 0, 0, 30), (23, 0, 0, 30), (31, 0, 0, 6), (37, 0, 45, 24))


def survey(radius):
    start, end = (datetime.fromtimestamp(time.time() + x, UTC) for x in (-1e4, 1e4))
    place = dict(zip(("latitude", "longitude"), geodetic((0, 0, 0)), strict=False))
    return {"name": "Survey", "start": start, "end": end, "radius": radius} | place


def story(site):
    (incident,) = site.incidents()
    return {x["kind"]: x["text"] for x in Descriptions(site.store).story(incident)}


def test_a_delivery_is_told_in_the_console_the_events_and_a_closing_message(rehearse):
    site = rehearse(area=[YARD])
    site.fly(CAMERAS, DELIVERY, 0, 37)
    site.run_to(20)
    ((live,), (message,)) = open_incidents(site.supervisor), site.messages
    assert (live["place"], round(live["position"]["height"])) == ("over B-wing yard", 30)
    assert "m west of B-wing yard, 30 m up, flying east at 5 m/s." in message.body
    assert [*story(site)] == ["first", "over", "hovered"]

    site.run_to(75)
    told, end = story(site), site.events("incident_end")[-1]
    assert [x["text"] for x in end["story"]] == [*told.values()]
    assert [*told] == ["first", "over", "hovered", "descended", "lowest", "last"]
    assert told["over"].endswith(" s, coming from the west.")
    assert told["hovered"] in [f"Hovered over B-wing yard, 30 m up, for {s} s." for s in (11, 12)]
    assert told["descended"].startswith(("Descended 23 m in 8 s", "Descended 24 m in 8 s"))
    assert told["lowest"].endswith(("yard, 6 m up.", "yard, 7 m up."))
    assert "north of B-wing yard" in told["last"] and "flying north at" in told["last"]
    assert unix_time(site.incidents()[0].ended) - site.start == pytest.approx(36.8, abs=0.01)
    (closing,) = site.follow_ups
    assert closing.title == "Drone out of sight" and all(x in closing.body for x in told.values())


@pytest.mark.parametrize(
    ("cameras", "kinds"), [(3, ["first", "over", "last"]), (1, ["first", "last"])]
)
def test_a_killed_watch_leaves_the_story_that_its_events_tell(rehearse, cameras, kinds):
    site = rehearse(area=[YARD])
    site.fly(CAMERAS[:cameras], DELIVERY, 0, 25)
    site.run_to(25)
    site.kill_and_restart()
    site.run_to(70)
    told, (closing,) = story(site), site.follow_ups
    assert [*told] == kinds and "Skyspeck stopped" in told["last"]
    assert all(text in closing.body for text in told.values())
    assert bool(site.events("incident_end")[-1]["trail"]) == (cameras > 1)


def test_drones_that_leave_together_each_have_their_story_told(rehearse):
    site = rehearse(area=[YARD], notify=[GUARDS])
    for place in ((0, 0, 40), (-40, 0, 20)):
        site.fly(CAMERAS, straight(np.add(place, (0, 0, LOWEST_CAMERA_M))), 0, 10)
    site.run_to(50)
    told = " ".join(x.body for x in site.follow_ups)
    assert "Hovered over B-wing yard" in told and "Hovered 25 m west of B-wing yard" in told


def test_one_camera_tells_only_what_a_bearing_allows(rehearse):
    site = rehearse(area=[YARD])
    site.fly(CAMERAS[:1], DELIVERY, 0, 31)
    site.run_to(45)
    told = story(site)
    assert [*told] == ["first", "crossed", "hovered", "descended", "last"]
    assert told["hovered"].startswith("Stood south of c0 (bearing 197°, 14° up) for 1")
    assert "right to left" in told["crossed"] and "or flying away" in told["descended"]
    assert not any("yard" in text or " m " in text for text in told.values())


def test_a_drone_that_is_lost_low_down_is_not_said_to_have_landed(rehearse):
    site = rehearse(area=[YARD])
    site.fly(CAMERAS, through((0, -70, 0, 20), (10, -25, 0, 20), (20, -25, 0, 0)), 0, 20)
    site.run_to(24)
    told = story(site)
    assert told["approached"].startswith("Approached from the west, and was nearest 10 m west of")
    assert told["last"].startswith("Last seen low down, 10 m west of B-wing yard, ")
    assert told["last"].endswith("descending. No landing was seen.")


@pytest.mark.parametrize(("mark", "incidents"), [("drone", 1), ("bird", 2)])
def test_a_flight_with_a_gap_is_one_story_and_sounds_anew(rehearse, mark, incidents):
    site, flight = rehearse(), through((0, -40, 0, 30), (30, 40, 0, 30))
    site.fly(CAMERAS[:2], flight, 0, 6)
    site.fly(CAMERAS[2:], flight, 24, 4)
    site.run_to(10)
    site.store.mark(site.incidents()[0].id, mark)
    site.run_to(27)
    assert (len(site.incidents()), site.store.count_unacknowledged()) == (incidents, 1)
    if mark == "drone":
        assert (
            story(site)["gap"] == "Out of sight for 18 s. What was seen next may be another drone."
        )


@pytest.mark.parametrize(
    ("later", "title", "words"),
    [
        ("bird", "Not a drone", "is now taken for a bird"),
        ("marked", "Not a drone", "has been marked as a bird"),
        ("possible", "Possible drone out of sight", "has not been seen since"),
    ],
)
def test_only_who_was_told_hears_the_outcome_and_only_once(rehearse, later, title, words):
    site = rehearse()
    site.cross(
        "c0", 0, 20, (300, 300), verdicts={0: "possible", 8: later.replace("marked", "possible")}
    )
    site.run_to(6)
    if later == "possible":
        site.kill_and_restart()
    site.store.mark(site.incidents()[0].id, "bird" if later == "marked" else None)
    site.run_to(60)
    ours = [x for x in site.follow_ups if x.recipient == "Guards"]
    assert (ours[0].title, words in ours[0].body) == (title, True)
    assert len(site.follow_ups) == len(ours) == 1


def test_who_was_told_of_a_possible_drone_hears_that_it_is_identified_though_snoozed(rehearse):
    site = rehearse(notify=[GUARDS])
    site.cross("c0", 0, 20, (300, 300), verdicts={0: "possible", 10: "identified"})
    site.run_to(6)
    site.store.acknowledge(site.incidents()[0].id)
    site.controls.snooze("c0", 600)
    site.run_to(15)
    assert site.titles() == ["Possible drone", "Drone"]
    assert "It is now identified" in site.messages[1].body


def test_a_message_says_where_each_of_its_drones_is(rehearse):
    site = rehearse(area=[YARD], notify=[GUARDS | {"follow_up": False}])
    for place in ((0, 0, 40), (-40, 0, 20), (0, 35, 60)):
        site.fly(CAMERAS, straight(np.add(place, (0, 0, LOWEST_CAMERA_M))), 0, 5)
    site.run_to(45)
    (message,) = site.messages
    for words in (
        "over B-wing yard, 40",
        "25 m west of B-wing yard, 20",
        "north of B-wing yard, 60",
    ):
        assert f"{words} m up" in message.body
    assert site.follow_ups == []


def test_an_authorised_flight_is_silent_before_its_position_and_while_it_cannot_have_left(rehearse):
    site, flight = rehearse(authorised=[survey(600)]), straight((-30, 0, 30), (2, 0, 0))
    site.fly(CAMERAS[:1], flight, 0, 40)
    site.fly(CAMERAS[1:2], flight, 4, 6)
    silences = []
    while not site.store.count_unacknowledged():
        site.run_to(site.now + 0.2)
        silences += [x.silenced for x in site.incidents()[:1]]
    assert [*dict.fromkeys(silences)] == ["locating", "authorised", None]
    assert site.now == pytest.approx(10 + 590 / 30, abs=1) and site.messages == []
    (listed,) = site_status(site.supervisor)["flights"]
    assert (listed["name"], listed["radius"], listed["in_site_file"]) == ("Survey", 600, True)


@pytest.mark.parametrize(
    ("seconds", "is_fusing", "radius", "sounds_at"),
    [(30, True, 600, 8.5), (30, False, 600, 11), (2, True, 600, 2), (30, True, 5, 0.2)],
    ids=["never located", "fusion stalls", "lost", "its ray misses the area"],
)
def test_the_wait_for_a_position_hides_no_intruder(rehearse, seconds, is_fusing, radius, sounds_at):
    site = rehearse(authorised=[survey(radius)])
    site.fly(CAMERAS[:1], straight((-30, 0, 30)), 0, seconds)
    while not site.store.count_unacknowledged() and site.now < 20:
        site.run_to(site.now + 0.2)
        site.is_fusing = is_fusing
    assert site.now == pytest.approx(sounds_at, abs=0.5)
    site.run_to(site.now + 5)
    assert site.titles() == ["Drone"]
