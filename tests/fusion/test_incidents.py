import numpy as np
import pytest
from fusion_sites import LENS, film, filmed, geodetic, ring, straight, wandering

from skyspeck.core.detections import Detections
from skyspeck.fusion.adsb import Aircraft
from skyspeck.fusion.authorised import AuthorisedFlight
from skyspeck.fusion.cameras import Camera
from skyspeck.fusion.incidents import Fusion
from skyspeck.fusion.recordings import replay

SIZE = LENS.size_wh


def box(x, y, track=1, label="drone", certainty="identified"):
    return Detections.of([x - 4, y - 4, x + 4, y + 4], [1], label, track, certainty)


def watch(fusion, recordings, alert_after, seconds, late=None):
    """Frame by frame as a live site would. Returns what each alert was told, and each step."""
    told, steps, before = {}, [], -1.0
    for now in np.arange(0, seconds, 0.1):
        for camera, (times, found, _), size_wh in recordings:
            delay = (late or {}).get(camera.name, 0)
            for row in np.flatnonzero((before < times + delay) & (times + delay <= now)):
                fusion.observe(camera.name, times[row], found[[row]], size_wh)
                name = f"{camera.name}/{found.track[row]}"
                if name not in told and times[row] >= alert_after.get(camera.name, np.inf):
                    told[name] = fusion.alert(camera.name, found.track[row], name)
        steps, before = steps + fusion.advance(now), now
    return told, steps


def test_later_alerts_of_one_drone_are_given_the_first_ones_incident_at_once():
    recordings = filmed(ring(3), [wandering(0)], 5)
    fusion = Fusion(ring(3), lambda time: f"at {time:.0f}")
    told, _ = watch(fusion, recordings, {"c0": 2, "c1": 2.5, "c2": 4}, 5)
    assert {incident.id for incident in told.values()} == {"at 2"}
    assert told["c0/0"].position
    (incident,) = fusion.live()
    assert incident.alerts == ("c0/0", "c1/0", "c2/0")
    assert (incident.cameras[0], incident.gaps) == ("c0", 0)


def test_incidents_that_prove_to_be_one_merge():
    fusion = Fusion(ring(3))
    told, steps = watch(fusion, filmed(ring(3), [wandering(0)], 4), {"c0": 0, "c1": 0, "c2": 0}, 4)
    assert [incident.id for incident in told.values()] == ["1", "2", "3"]
    assert sorted((x.id, x.merged_into) for x in steps if x.has_ended) == [("2", "1"), ("3", "1")]
    (incident,) = fusion.live()
    assert (len(incident.alerts), incident.gaps) == (3, 0)
    assert next(step.time for step in steps if step.position) < 1.5


def test_a_camera_whose_frames_come_late_is_waited_for():
    fusion = Fusion(ring(2))
    _, steps = watch(fusion, filmed(ring(2), [wandering(0)], 8), {"c0": 0}, 8, late={"c1": 1.2})
    assert all(step.position and step.position.time == step.time for step in steps[-15:])


def test_tracks_without_an_alert_make_no_incident():
    assert watch(Fusion(ring(2)), filmed(ring(2), [wandering(0)], 3), {}, 3) == ({}, [])


def follow(fusion, start, seconds, x, speed=0, **words):
    """One camera's track, with an alert. Returns the incident that it is given."""
    for time in np.arange(start, start + seconds, 0.1):
        found = box(x + speed * (time - start), 300, **words)
        fusion.observe("c0", time, found, SIZE)
        if time == start:
            incident = fusion.alert("c0", found.track[0])
        fusion.advance(time)
    return incident


@pytest.mark.parametrize("camera", [ring(1)[0], Camera("c0")])
@pytest.mark.parametrize(
    ("gap", "x", "is_same"), [(3, 400, True), (3, 1200, False), (12, 850, False)]
)
def test_one_camera_takes_an_incident_up_again_after_a_short_loss(camera, gap, x, is_same):
    fusion = Fusion([camera])
    first = follow(fusion, 0, 3, 100, 50)
    fusion.advance(3 + gap)
    fusion.restart("c0")
    again = follow(fusion, 3 + gap, 1, x, 50)
    assert (again.id == first.id, again.gaps) == (is_same, is_same)
    assert bool(again.bearings) == bool(camera.pose)


def test_a_camera_that_has_moved_gives_no_bearing():
    fusion = Fusion(ring(1))
    fusion.observe("c0", 0, box(100, 100), SIZE, has_moved=True)
    assert fusion.alert("c0", 1).bearings == ()


def test_an_incident_ends_with_its_trail():
    steps = list(replay(Fusion(ring(2)), filmed(ring(2), [wandering(0)], 6)))
    assert steps[-1].has_ended
    assert np.diff([point.time for point in steps[-1].trail]) == pytest.approx([1] * 5, abs=0.01)


@pytest.mark.parametrize("jump", [-3600, 1e9])
def test_a_jump_of_the_clock_ends_what_was_open_and_fusion_goes_on(jump):
    fusion = Fusion(ring(1))
    follow(fusion, 5000, 1, 100)
    assert fusion.advance(5000 + jump)[-1].has_ended
    follow(fusion, 5001 + jump, 2, 100, track=2)
    assert fusion.live()[0].time == pytest.approx(5002.5 + jump, abs=0.5)


def test_a_swarm_is_many_incidents():
    fusion = Fusion(ring(3))
    watch(fusion, filmed(ring(3), [wandering(n) for n in range(4)], 4), {"c0": 2}, 4)
    assert [incident.alerts for incident in fusion.live()] == [(f"c0/{n}",) for n in range(4)]


AIRLINER = straight((-1500, -4000, 1200), (70, 0, 0))


def with_airliner(cameras, flight, certainty, heard_at=0):
    fusion = Fusion(cameras)
    fusion.hear([Aircraft("SWR12", heard_at, *geodetic(AIRLINER(heard_at)), (70, 0, 0))])
    recordings = [film(camera, [flight], 4, certainty=certainty) for camera in cameras]
    watch(fusion, recordings, {"c0": 2}, 4)
    (incident,) = fusion.live()
    return incident.label, incident.call_sign


def test_a_possible_track_that_follows_a_listed_aircraft_is_that_aircraft():
    assert with_airliner(ring(1), AIRLINER, "possible") == ("aircraft", "SWR12")


def in_line(time):
    """A drone near the site, which hides the airliner from the first camera."""
    camera = np.array([120 * np.sin(0.3), 120 * np.cos(0.3), 2.3])
    return camera + (AIRLINER(time) - camera) * 0.03


@pytest.mark.parametrize(
    ("cameras", "flight", "certainty", "heard_at"),
    [
        (1, AIRLINER, "identified", 0),
        (1, AIRLINER, "possible", -60),
        (1, straight(in_line(2)), "possible", 0),
        (2, in_line, "possible", 0),
    ],
    ids=["identified", "stale", "hovering in its way", "located elsewhere"],
)
def test_adsb_silences_nothing_else(cameras, flight, certainty, heard_at):
    assert with_airliner(ring(cameras), flight, certainty, heard_at) == ("drone", None)


CORNERS = tuple(geodetic((x, y, 0))[:2] for x, y in [(-30, -30), (30, -30), (30, 30), (-30, 30)])
SQUARE = AuthorisedFlight("survey", 0, 100, area=CORNERS)
CIRCLE = AuthorisedFlight("survey", 0, 100, *geodetic((0, 0, 0))[:2], 30)


@pytest.mark.parametrize("flight", [SQUARE, CIRCLE])
def test_an_authorised_flight_covers_a_drone_until_it_leaves_its_area(flight):
    fusion = Fusion(ring(2))
    fusion.authorised_flights = [flight]
    told, steps = watch(fusion, filmed(ring(2), [straight((0, 0, 30), (5, 0, 0))], 8), {"c0": 2}, 8)
    assert told["c0/0"].flight == "survey"
    assert 5 <= next(step.time for step in steps if not step.flight) <= 6


@pytest.mark.parametrize(
    ("cameras", "flight", "name"),
    [
        (1, SQUARE, None),
        (2, SQUARE._replace(start=50), None),
        (2, SQUARE._replace(max_height=20), None),
        (2, SQUARE._replace(max_height=40), "survey"),
        (1, AuthorisedFlight("anywhere", 0, 100), "anywhere"),
    ],
)
def test_only_a_drone_that_is_shown_to_be_inside_is_authorised(cameras, flight, name):
    fusion = Fusion(ring(cameras))
    fusion.authorised_flights = [flight]
    watch(fusion, filmed(ring(cameras), [straight((0, 0, 30))], 3), {"c0": 2}, 3)
    assert fusion.live()[0].flight == name
