import numpy as np
import pytest
from fusion_sites import (
    camera_at,
    eth_flight,
    film,
    filmed,
    geodetic,
    local,
    misaimed,
    ring,
    score,
    spoiled,
    straight,
    wandering,
)
from pyproj import Geod

from skyspeck.core.geometry import Pose
from skyspeck.fusion.cameras import Camera, SiteFrame
from skyspeck.fusion.incidents import Fusion
from skyspeck.fusion.recordings import locate


def located(recordings):
    return locate(Fusion([recording.camera for recording in recordings]), recordings)


def test_the_sites_frame_agrees_with_pyproj():
    points = np.array([(0, 0, 0), (9000, -7000, 3000), (-20, 35, 12)])
    frame = SiteFrame([Camera("a", Pose(0, 0, 40), *geodetic(points[0]))])
    places = np.transpose(geodetic(points.T))
    assert frame.local(*places.T) == pytest.approx(points, abs=1e-3)
    assert local(*frame.geodetic(points).T) == pytest.approx(points, abs=1e-3)


def test_each_cameras_north_is_its_own_even_across_the_date_line():
    cameras = [
        Camera("a", Pose(0, 0, 40), 70, 179.9, 0),
        Camera("b", Pose(0, 0, 40), 70, -179.9, 0),
    ]
    frame = SiteFrame(cameras)
    east, north, _ = (frame.places[0] - frame.places[1]) @ frame.levels[1]
    azimuth, _, distance = Geod(ellps="WGS84").inv(-179.9, 70, 179.9, 70)
    assert np.degrees(np.arctan2(east, north)) == pytest.approx(azimuth, abs=1e-3)
    assert np.hypot(east, north) == pytest.approx(distance, abs=0.1)


def test_position_speed_and_course_from_cameras_with_their_own_rates_and_clocks():
    flight = straight((-30, -40, 30), (6, 8, 1))
    first, second = film(ring(2)[0], [flight], 8, fps=4), film(ring(2)[1], [flight], 8, fps=50)
    second = misaimed(second, late=1000)
    second = second._replace(camera=second.camera._replace(clock_offset=-1000))
    positions = [incident.position for incident in located([first, second]) if incident.position]
    assert positions[0].time < 2
    middle = positions[len(positions) // 2]
    assert local(*middle[1:4]) == pytest.approx(flight(middle.time), abs=0.3)
    assert (middle.speed, middle.climb) == pytest.approx((10, 1), abs=0.5)
    assert middle.course == pytest.approx(36.9, abs=3)


def test_hovering_drones_are_located():
    flights = [straight((0, 0, 30)), straight((20, -10, 50))]
    recordings = filmed(ring(2), flights, 5)
    result = score(located(recordings), flights, recordings)
    assert result.incidents == 2
    assert result.p95 < 0.3


@pytest.mark.parametrize("apart", [None, 0, 1, 3])
def test_one_camera_or_parallel_rays_give_one_incident_with_a_bearing_only(apart):
    cameras = [camera_at("a", (0, -150, 2))]
    cameras += [] if apart is None else [camera_at("b", (apart, -150, 2))]
    incidents = located(filmed(cameras, [straight((0, 0, 30), (2, 0, 1))], 6))
    assert {(incident.id, incident.position) for incident in incidents} == {("1", None)}
    (incident,) = (incident for incident in incidents if incident.time == 4)
    assert len(incident.bearings) == len(cameras)
    assert incident.bearings[0][1:] == pytest.approx((3.05, 12.03), abs=0.1)


def test_a_crossing_that_two_cameras_cannot_settle_is_withheld_and_a_third_settles_it():
    """Side by side along the baseline, each ray of one camera meets both of the other."""
    flights = [straight((x, 0, 30), (0, 2, 1)) for x in (-15, 15)]
    places = (-80, -100, 2), (80, -100, 2), (10, 120, 2)
    recordings = filmed([camera_at(str(x), x) for x in places], flights, 8)
    assert not any(incident.position for incident in located(recordings[:2]))
    result = score(located(recordings), flights, recordings)
    assert (result.incidents, result.ghosts) == (2, 0)


def test_drones_among_clutter_with_gaps_and_new_track_numbers():
    flights = [wandering(seed) for seed in range(3)]
    clean = filmed(ring(3), flights, 40)
    result = score(located([spoiled(x, n) for n, x in enumerate(clean)]), flights, clean)
    assert result.idf1 > 0.9
    assert result.ghosts < 0.02


def test_a_tracker_that_swaps_two_drones_does_not_swap_their_incidents():
    flights = [wandering(1), wandering(2)]
    clean = filmed(ring(3), flights, 20)
    swapped = filmed(ring(3), flights, 20)
    times, found, _ = swapped[0].rows
    found.track[times > 10] = 1 - found.track[times > 10]
    result = score(located(swapped), flights, clean)
    assert result.idf1 > 0.95
    assert result.incidents == 2


def test_the_stated_error_holds_over_sites_whose_aims_are_wrong():
    """One site's errors last for the whole flight, so the share is taken over several."""
    random, results = np.random.default_rng(0), []
    for seed in range(16):
        flights = [wandering(seed)]
        clean = filmed(ring(2 + seed % 2), flights, 10, fps=10)
        wrong = [misaimed(x, *random.normal(0, (0.7, 0.35))) for x in clean]
        results.append(score([x for x in located(wrong) if x.time > 5], flights, clean))
    assert np.mean([result.covered for result in results]) > 0.85
    assert np.median([result.stated / result.median for result in results]) < 5


@pytest.mark.usefixtures("data")
class TestRealFlight:
    """A part of each target. `benchmarks/fusion.py` measures them on the whole flight."""

    def test_all_cameras(self):
        recordings, flights = eth_flight(until=140)
        result = score(located(recordings), flights, recordings)
        assert result.incidents == 1
        assert result.median < 0.3
        assert result.p95 < 1
        assert result.covered > 0.9
        assert result.stated < 5 * result.median

    def test_a_pair(self):
        recordings, flights = eth_flight(until=110)
        assert score(located(recordings[2::2]), flights, recordings).median < 1

    def test_three_copies_at_once(self):
        recordings, flights = eth_flight((-80, -200, -330), until=50)
        result = score(located(recordings), flights, recordings)
        assert result.idf1 > 0.9
        assert result.ghosts < 0.02

    def test_a_camera_that_finds_it_while_another_follows_it_makes_no_gap(self):
        recordings, _ = eth_flight((-280,), until=25)
        for _, (times, found, _), _ in recordings:  # A tracker gives up after a second.
            found.track[1:] = np.cumsum(np.diff(times) > 1)
        assert located(recordings)[-1].gaps <= 2

    def test_three_cameras_that_keep_losing_it_make_one_incident(self):
        recordings, _ = eth_flight((-230,), until=100)
        assert {incident.id for incident in located(recordings[1:4])} == {"1"}
