"""Every drone that the cameras find reaches a person."""

import json
import time
from datetime import UTC, datetime
from random import Random

import numpy as np
import pytest
from fusion_sites import geodetic, ring, straight, wandering
from live_rehearsal import FPS, GUARDS, MANAGER, Rehearsal, site_of

from skyspeck import CameraPipeline
from skyspeck.core.tracks import Track, Tracks
from skyspeck.live.cameras.worker.numbering import Numbering
from skyspeck.live.console.status import open_incidents
from skyspeck.simulation import Target, thermal_scene

RANK = {None: 0, "possible": 1, "identified": 2}
CAMERAS = ring(3)
AWAY = -100, -100
LAWN, LAWN_RADIUS = (25, 0, 0), 20


@pytest.fixture
def rehearse(tmp_path, monkeypatch):
    return lambda **tables: Rehearsal(site_of(CAMERAS, **tables), tmp_path, monkeypatch)


@pytest.fixture
def site(rehearse):
    return rehearse()


def survey():
    start, end = (datetime.fromtimestamp(time.time() + x, UTC) for x in (-1e4, 1e4))
    latitude, longitude, _ = geodetic(LAWN)
    place = {"latitude": latitude, "longitude": longitude, "radius": LAWN_RADIUS}
    return {"name": "Survey", "start": start, "end": end} | place


def waiting(site):
    return [site.things_in(incident) for incident in site.incidents(waiting=True)]


def told(site, recipient="Guards"):
    return {thing for x in site.messages if x.recipient == recipient for thing in x.told}


def test_a_decoy_at_one_wall_hides_no_drone_at_the_other(site):
    site.cross("c0", 0, 15, (100, 100), 20, thing="decoy")
    site.cross("c1", 10, 60, (100, 600), 10, thing="delivery")
    site.run_to(12)
    site.store.mark(site.incidents()[0].id, "bird")
    site.run_to(140)
    assert waiting(site) == [{"delivery"}]
    assert (told(site), told(site, "Manager")) == ({"decoy", "delivery"}, {"delivery"})


def test_one_drone_on_three_cameras_waits_once_and_is_told_once(site):
    site.fly(CAMERAS[:2], wandering(0), 0, 100, thing="drone")
    site.fly(CAMERAS[2:], wandering(0), 80, 20, thing="drone")
    site.run_to(10)
    assert waiting(site) == [{"drone"}]
    site.store.acknowledge(site.incidents()[0].id)
    site.run_to(220)
    assert (len(site.incidents()), waiting(site), len(site.messages)) == (1, [], 1)


@pytest.mark.parametrize("mark", ["bird", None])
@pytest.mark.parametrize("certainty", ["possible", "identified"])
def test_a_drone_does_not_inherit_what_was_said_of_a_speck(site, mark, certainty):
    site.cross("c0", 0, 5, (300, 300), thing="speck")
    site.cross("c0", 11, 5, (335, 300), verdicts=certainty, thing="drone")
    site.run_to(5)
    site.store.mark(site.incidents()[0].id, mark)
    site.run_to(140)
    (incident,) = site.incidents(waiting=True)
    assert (incident.certainty, incident.mark) == (certainty, None)
    assert site.things_in(incident) == ({"drone"} if mark else {"speck", "drone"})
    assert [x.mark for x in site.store.alerts(9)] == [None, mark]
    assert "drone" in told(site) and "drone" in told(site, "Manager")


def test_a_brief_drone_that_another_cameras_ray_cannot_test_still_sounds(site):
    site.cross("c2", 0, 20, (1200, 100), thing="elsewhere")
    site.fly(CAMERAS[:1], wandering(0), 0, 8.4, thing="first")
    site.fly(CAMERAS[1:2], wandering(0), 0, 6, thing="first")
    site.fly(CAMERAS[1:2], lambda t: wandering(0)(t) + 5, 8, 1, thing="second")
    site.run_to(7)
    site.store.acknowledge_many(x.id for x in site.incidents())
    site.run_to(9)
    assert waiting(site) == []
    site.run_to(13)
    assert waiting(site) == [{"first", "second"}]


def test_a_track_that_only_changes_its_number_keeps_its_mark(site):
    site.cross("c0", 0, 5, (300, 300), 20)
    site.cross("c0", 5.4, 5, (408, 300), 20)
    site.run_to(4)
    site.store.mark(site.incidents()[0].id, "bird")
    site.run_to(30)
    assert (waiting(site), [x.mark for x in site.store.alerts(9)]) == ([], ["bird", "bird"])


@pytest.mark.parametrize(
    ("gap_s", "aside_px", "marks"),
    [(1.2, 0, ["bird"]), (1.2, 35, ["bird", None]), (0.1, 20, ["bird", None])],
)
def test_a_drone_that_is_given_a_birds_track_does_not_inherit_its_mark(
    site, gap_s, aside_px, marks
):
    def flight(seconds):
        is_lost = 4 < seconds < 4 + gap_s
        return AWAY if is_lost else (20 + 25 * seconds, 20 + aside_px * (seconds > 4))

    pipeline, numbering, numbers = CameraPipeline("thermal"), Numbering(), set()
    for frame, _ in thermal_scene([Target(flight, 4, 70)], frames=8 * 25, fps=25):
        result = pipeline.update(frame)
        numbers.update(result.tracks.id)
        site.now = frame.time
        site.show("c0", numbering.apply(result))
        site.fuse()
        if frame.time == 4:
            site.store.mark(site.incidents()[0].id, "bird")
    assert len(numbers) == 1
    assert [x.mark for x in site.incidents()] == marks
    assert len(site.incidents(waiting=True)) == marks.count(None)


@pytest.mark.parametrize(
    ("certainty", "lost_s", "alerts"),
    [("identified", 0.2, 0), ("identified", 1.2, 1), ("possible", 0.2, 1)],
)
def test_an_identified_drone_keeps_its_number_when_the_camera_jerks(certainty, lost_s, alerts):
    empty, numbering = CameraPipeline("thermal").update(np.zeros((64, 64), np.uint8)), Numbering()
    for left, unseen in (100, lost_s), (200, 0):
        box = np.array([left, 50, left + 20, 60], float)
        track = Track(1, box, unseen=unseen, label="drone", certainty=certainty)
        result = numbering.apply(empty._replace(tracks=Tracks([track])))
    assert len(result.alerts) == alerts


@pytest.mark.parametrize(("apart_s", "alerts"), [(1, 1), (15, 5)])
def test_a_camera_that_keeps_jerking_renumbers_a_possible_drone_only_once(apart_s, alerts):
    pipeline, numbering, raised = CameraPipeline("thermal"), Numbering(), 0
    for step in range(10):
        box = np.array([0, 50, 20, 60.0]) + 100 * ((step + 1) // 2)
        track = Track(1, box, unseen=0 if step % 2 else 0.2, label="drone", certainty="possible")
        empty = pipeline.update(np.zeros((64, 64), np.uint8), step * apart_s / 2)
        raised += len(numbering.apply(empty._replace(tracks=Tracks([track]))).alerts)
    assert raised == alerts


def test_a_drone_that_nobody_has_seen_is_not_excused_by_what_takes_its_place(rehearse):
    site = rehearse(authorised=[survey()])
    site.fly(CAMERAS[:1], straight((25, 0, 30)), 0, 2, "possible", "intruder")
    site.fly(CAMERAS, straight((25, 0, 31)), 6, 8, {0: "possible", 5: "bird"}, "other")
    site.run_to(30)
    assert "intruder" in waiting(site)[0] & told(site)


def test_what_becomes_more_certain_sounds_anew_and_a_late_press_does_not_cover_it(site):
    site.cross("c0", 0, 20, (300, 300), verdicts={0: "possible", 10: "identified"}, thing="drone")
    site.run_to(8)
    (shown,) = site.incidents()
    site.store.mark(shown.id, "bird")
    site.run_to(100)
    assert not site.store.mark(shown.id, "bird", seen=shown.alarm)
    site.store.acknowledge_through(shown.number, seen=shown.alarm)
    assert (waiting(site), site.titles()) == ([{"drone"}], ["Possible drone", "Drone"])
    assert site.titles("Manager") == []
    site.run_to(135)
    assert site.titles("Manager") == ["Drone"]


def test_a_drone_that_was_identified_stays_so_when_it_is_seen_less_well(rehearse):
    site = rehearse(notify=[MANAGER | {"certainty": "identified"}])
    wavering = {0: "identified", 5: "possible", 10: "identified", 15: "possible"}
    site.cross("c0", 0, 20, (300, 300), verdicts=wavering, thing="drone")
    site.run_to(130)
    assert told(site, "Manager") == {"drone"}
    assert [(x.certainty, x.alarm) for x in site.incidents()] == [("identified", 1)]
    assert [x["certainty"] for x in site.events("alert_update", "track_end")] == ["identified"]


def test_an_incident_is_as_certain_as_its_alert_though_fusion_missed_those_frames(site):
    site.cross("c0", 0, 6, (300, 300), verdicts={0: "possible", 5: "identified"})
    site.run_to(4)
    site.is_fusing = False
    site.run_to(7)
    site.service._frames.clear()
    site.is_fusing = True
    site.run_to(30)
    (incident,), (end,) = site.incidents(), site.events("incident_end")
    assert (incident.certainty, end["certainty"], site.titles()[-1]) == (
        *["identified"] * 2,
        "Drone",
    )


def test_a_snooze_stops_no_alarm_but_keeps_a_new_one_back_until_it_ends(site):
    site.cross("c0", 0, 5, (300, 300))
    site.cross("c0", 9, 30, (320, 300))
    site.run_to(2)
    site.controls.snooze("c0", 18)
    site.run_to(4)
    site.store.acknowledge(site.incidents(waiting=True)[0].id)
    site.run_to(19)
    assert [x.silenced for x in site.incidents()] == ["snoozed"]
    site.run_to(70)
    assert (len(waiting(site)), len(site.titles())) == (1, 2)


def test_a_drone_that_crosses_a_rules_area_in_a_quiet_time_is_told(rehearse):
    corners = [geodetic((x, y, 0))[:2] for x, y in [(-9, -30), (9, -30), (9, 30), (-9, 30)]]
    site = rehearse(notify=[GUARDS | {"area": corners}])
    site.fly(CAMERAS, straight((0, 0, 60)), 0, 5, thing="first")
    site.fly(CAMERAS, straight((-80, 0, 30), (3, 0, 0)), 18, 24, thing="crossing")
    site.fly(CAMERAS, straight((-30, 0, 10)), 18, 24, thing="outside")
    site.run_to(80)
    assert told(site) == {"first", "crossing"}


@pytest.mark.parametrize(
    ("camera", "certainty", "named"),
    [("c0", "identified", "Drone seen by c0"), ("c1", "possible", "Possible drone seen by c1")],
)
def test_a_drone_in_a_flock_heads_a_message(site, camera, certainty, named):
    random = Random(0)
    for n in range(150):
        site.cross("c0", n, 8, (random.uniform(0, 900), random.uniform(0, 500)), 40, thing=n)
    site.cross(camera, 70, 0.6, (1200, 700), verdicts=certainty, thing="drone")
    site.run_to(220)
    message = next(x for x in site.messages if "drone" in x.told)
    assert message.body.startswith(named) and message.time < 130
    assert told(site) == {"drone", *range(150)} and {"drone"} in waiting(site)
    assert max(len(x.body) for x in site.messages) < 1024
    assert "more until" in site.messages[3].body


def test_in_a_storm_a_track_that_was_long_unknown_needs_no_more_proof(site):
    for n in range(20):
        site.cross("c0", n / 2, 0.4, (60 * n, 100))
    site.cross("c0", 8, 7, (600, 600), verdicts={0: "unknown", 6: "possible"}, thing="drone")
    site.run_to(20)
    assert len(site.events("alert")) == 15 and {"drone"} in waiting(site)


def test_a_twitching_spot_makes_incidents_of_a_bounded_size(site):
    for n in range(130):
        site.cross("c0", 6 * n, 0.4, (300, 300))
    site.run_to(6 * 129 + 0.2)
    assert [len(x["alerts"]) for x in open_incidents(site.supervisor)] == [31]
    site.run_to(6 * 130 + 10)
    assert [len(site.store.alerts_of(x.id)) for x in site.incidents()] == [99, 31]
    assert max(len(json.dumps(x)) for x in site.events("incident_update")) < 700


def test_cameras_that_join_a_marked_incident_get_its_mark(site):
    site.fly(CAMERAS[:1], wandering(0), 0, 20)
    site.fly(CAMERAS[1:2], wandering(0), 6, 14)
    site.fly(CAMERAS[2:], wandering(0), 8, 12, {0: "unknown", 4: "identified"})
    site.fly(CAMERAS[:1], wandering(0), 24, 2)
    site.run_to(4)
    site.store.mark(site.incidents()[0].id, "drone")
    site.run_to(22)
    assert (waiting(site), list(site.store.verdicts().values())) == ([], ["drone"] * 3)
    site.run_to(26)  # What came after the gap is kept too, but is no example to learn from.
    assert [x.mark for x in site.store.alert_values()] == ["drone"] * 4
    assert (len(waiting(site)), len(site.store.verdicts())) == (1, 3)


@pytest.mark.parametrize("step_s", [365 * 86400, 30, -3600])
def test_setting_the_clock_breaks_no_flight(site, step_s):
    site.fly(CAMERAS, wandering(0), 0, 30)
    site.run_to(10)
    starts = len(site.events("incident_start"))
    site.clock_error = step_s
    site.run_to(65)
    assert (len(site.events("incident_start")), len(site.incidents())) == (starts, 1)
    times = np.array(site.events("incident_end")[-1]["trail"])[:, 0]
    assert np.diff(times) == pytest.approx(1, abs=0.01) and len(times) > 25
    assert times[-1] == pytest.approx(site.start + 30 + step_s, abs=2)


VERDICTS = (
    {0: "possible"},
    {0: "possible"},
    {0: "identified"},
    {0: "unknown", 2: "possible"},
    {0: "possible", 3: "identified"},
    {0: "possible", 2: "bird"},
    {0: "possible", 1: "bird", 3: "possible"},
)


def script_a_night(site, random):
    """Things come at any time, and often where another has just gone. Returns their flights."""
    flights, since = [], 0
    for thing in range(9):
        seconds, cameras = random.uniform(4, 14), random.sample(CAMERAS, random.randint(1, 3))
        place = np.array([random.uniform(-35, 35), random.uniform(-35, 35), random.uniform(15, 55)])
        if flights and random.random() < 0.5:
            flight, end, cameras = flights[-1]
            since, place = end + random.uniform(2, 8), flight(end) + random.uniform(-2, 2)
        else:
            since += random.uniform(0, 10)
        velocity = np.array([random.uniform(-2, 2), random.uniform(-2, 2), 0])
        flight = straight(place - since * velocity, velocity)
        flights.append((flight, since + seconds, cameras))
        for camera in cameras:
            delay = random.choice([0, 0, 2])
            verdicts = random.choice(VERDICTS)
            site.fly([camera], flight, since + delay, seconds - delay, verdicts, thing)
    return flights


def meddle(site, random, seen):
    """What people and machines do in a second. `seen` is what people were shown of each thing."""
    chance, camera = random.random(), random.choice(CAMERAS).name
    if chance < 0.15 and (incidents := site.incidents()):
        incident = random.choice(incidents[-2:])
        for thing in site.things_in(incident):
            seen[thing] = max(seen.get(thing, 0), RANK[incident.certainty])
        site.store.mark(incident.id, random.choice(["bird", "drone", "nothing", None]))
    elif chance < 0.18:
        site.controls.snooze(camera, random.choice([0, 10, 30]))
    elif chance < 0.22:
        site.lateness[camera] = random.choice([0, 1, 3])
    elif chance < 0.25:
        site.is_fusing = False
    elif chance < 0.26:
        site.kill_and_restart()
    elif chance < 0.27:
        site.service.site = site_of(ring(random.choice([3, 4])), authorised=[survey()])
    elif chance < 0.28:
        site.clock_error += random.choice([-300, 300])
    elif chance < 0.45 and not site.is_fusing:
        site.is_fusing = True
        if random.random() < 0.5:
            site.service._frames.clear()


@pytest.mark.parametrize("seed", range(8))
def test_every_drone_waits_and_is_told_unless_a_person_has_seen_it(rehearse, seed):
    site, random, seen, snoozed = rehearse(authorised=[survey()]), Random(seed), {}, set()
    flights = script_a_night(site, random)
    while site.now < max(end for _, end, _ in flights) + 5:
        site.run_to(site.now + 1)
        meddle(site, random, seen)
        in_view = {x.event["track"] for x in site.store.alerts(99) if not x.end}
        for track in (site.tracks[number] for number in in_view):
            is_snoozed = site.controls.is_snoozed(track.camera, time.time())
            (snoozed.add if is_snoozed else snoozed.discard)(track.number)
    site.is_fusing = True
    site.run_to(site.now + 200)

    drones = {}
    for alert in site.store.alerts(99):
        track, rank = site.tracks[alert.event["track"]], RANK[alert.latest["certainty"]]
        flight, is_snoozed = flights[track.thing][0], track.number in snoozed
        offsets = flight(np.array(list(track.places)) / FPS) - LAWN
        is_authorised = np.hypot(*offsets.T[:2]).min() < LAWN_RADIUS
        if rank > seen.get(track.thing, 0) and not (is_snoozed or is_authorised):
            drones[track.thing] = max(rank, drones.get(track.thing, 0))
    for thing, rank in drones.items():
        ours = [x for x in site.incidents(waiting=True) if thing in site.things_in(x)]
        assert any(RANK[x.certainty] >= rank for x in ours), f"thing {thing} does not wait"
        for recipient in ("Guards", "Manager"):
            messages = [x for x in site.messages if x.recipient == recipient]
            assert any(RANK[x.told.get(thing)] >= rank for x in messages), f"{thing}, {recipient}"
    assert not site.incidents(open=True)
    assert all(site.things_in(incident) for incident in site.incidents(waiting=True))
