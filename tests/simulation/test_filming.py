import math

import numpy as np
import pytest

from skyspeck.core.geometry import Lens, Pose
from skyspeck.simulation import scenery
from skyspeck.simulation.camera import Camera, Imager
from skyspeck.simulation.drawing import Heat
from skyspeck.simulation.filming import Scene, find_sky, held
from skyspeck.simulation.fliers import Flier, any_flier, flock
from skyspeck.simulation.flights import circling, cruising, drifting, visiting
from skyspeck.simulation.things import KINDS, build

CAMERA = Camera(Pose(0, 0, 20), (160, 120), visibility=math.inf)
WARM = Heat(200, 200)
VIEW = np.vstack([np.full((80, 160), 40, np.uint8), np.full((40, 160), 120, np.uint8)])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def added(scene, time):
    levels = VIEW.astype(np.float32)
    truth = scene.paint(levels, time)
    return levels - VIEW, truth


@pytest.mark.parametrize("distortion", [(), (-0.2, 0.05, 0.001, 0)])
def test_a_place_is_seen_on_its_own_ray(distortion):
    lens = Lens((640, 480), 500, 510, 322, 236, distortion)
    camera = Camera(Pose(130, 12, roll=5, lens=lens), (320, 240), (10, -20, 3))
    for xy in (160, 120), (10, 20), (300, 230):
        assert camera.project(camera.place_at(xy, 80))[0] == pytest.approx(xy, abs=0.01)


def test_what_is_behind_the_camera_is_not_drawn(rng):
    change, truth = added(
        Scene(CAMERA, [Flier(build("mavic", rng), cruising((0, -30, 0)), WARM)]), 0
    )
    assert not change.any() and not len(truth)


def test_size_and_light_follow_the_range(rng):
    inbound = Flier(build("phantom", rng), cruising((0, 80, 1), (0, -10, -0.125)), WARM)
    (far, far_truth), (near, near_truth) = (added(Scene(CAMERA, [inbound]), t) for t in (0, 4))
    assert near_truth.size_wh[0] == pytest.approx(2 * far_truth.size_wh[0], rel=0.02)
    assert near.sum() == pytest.approx(4 * far.sum(), rel=0.05)
    focal_px = 80 / math.tan(math.radians(10))
    assert near_truth.size_wh[0, 0] == pytest.approx(0.35 * focal_px / 40, rel=0.25)


def test_haze_leaves_a_fiftieth_at_the_visibility(rng):
    fliers = [Flier(build("sprayer", rng), cruising((0, 100, 2)), WARM)]
    foggy = Camera(CAMERA.pose, CAMERA.size_wh, visibility=100)
    clear, hazy = (added(Scene(camera, fliers), 0)[0].sum() for camera in (CAMERA, foggy))
    assert hazy / clear == pytest.approx(0.02, rel=0.02)


@pytest.mark.parametrize(("metres", "is_hidden"), [(100, False), (200, True)])
def test_only_what_is_beyond_the_skyline_is_hidden_by_it(rng, metres, is_hidden):
    ends = [CAMERA.place_at((80, y), metres) for y in (100, 40)]
    rising = Flier(build("sprayer", rng), visiting([0, 5], ends), WARM)
    scene = Scene(CAMERA, [rising], sky=find_sky(VIEW), skyline_range=150)
    (low, low_truth), (high, high_truth) = added(scene, 0), added(scene, 5)
    assert low.any() == bool(len(low_truth)) != is_hidden
    assert high.max() > 10 and high_truth.track.tolist() == [1]


def test_a_goose_beats_its_wings_at_a_gooses_rate(rng):
    goose = Flier(build("goose", rng), cruising((0, 40, 2), (0.01, 0, 0)), WARM, individual=0.5)
    tops = np.array(
        [truth.xyxy[0, 1] for _, truth in Scene(CAMERA, [goose]).film(held(VIEW, 100, 25))]
    )
    strongest = np.abs(np.fft.rfft(tops - tops.mean())).argmax() / 4
    assert strongest == pytest.approx(KINDS["goose"].beat, abs=0.25)


def test_each_of_a_flock_has_its_own_track(rng):
    _, truth = added(
        Scene(CAMERA, flock("pigeon", 6, cruising((0, 300, 5), (9, 0, 0)), WARM, rng)), 0
    )
    assert truth.track.tolist() == [1, 2, 3, 4, 5, 6] and set(truth.label) == {"bird"}


@pytest.mark.parametrize("label", ["drone", "bird", "aircraft", "insect"])
def test_a_random_flier_is_in_view_from_its_start_and_gone_at_its_end(rng, label):
    for _ in range(10):
        scene = Scene(CAMERA, [any_flier(label, CAMERA, VIEW, rng, start=7, seconds=3)])
        assert [added(scene, t)[1].label.tolist() for t in (6.9, 7, 10)] == [[], [label], []]


def test_a_hover_strays_as_far_as_it_is_told(rng):
    hover = drifting(cruising((5, 6, 7)), rng, metres=0.2)
    places = np.array([hover(time) for time in np.arange(0, 600, 0.3)])
    assert places.mean(0) == pytest.approx((5, 6, 7), abs=0.02)
    assert places.std(0) == pytest.approx((0.2, 0.2, 0.1), rel=0.1)


def test_a_left_turn_comes_round():
    flight = circling((0, 0, 0), (10, 0, 1), 0.5)
    assert flight(2 * math.pi) == pytest.approx((0, 40, 2 * math.pi))


@pytest.mark.parametrize("wind", [-2, 0, 2])
def test_snow_goes_with_the_wind(rng, wind):
    scene = Scene(CAMERA, foreground=[scenery.snow(CAMERA, rng, 40, wind)])
    now, soon = (added(scene, time)[0] for time in (0, 0.02))
    shifts = [(x, y) for x in range(-6, 7) for y in range(-6, 7)]
    x, y = max(shifts, key=lambda shift: (np.roll(now, shift, (1, 0)) * soon).sum())
    assert np.sign(x) == np.sign(wind) and y > 0


def test_stars_and_cloud_keep_to_the_sky(rng):
    sky = find_sky(VIEW)
    for backdrop in scenery.stars(CAMERA, rng, sky), scenery.cloud(CAMERA, rng, sky, 200):
        change, _ = added(Scene(CAMERA, backdrop=[backdrop]), 1)
        assert change[:80].max() > 30 and not change[86:].any()


def test_a_beacon_blinks_and_a_web_sways(rng):
    beacon = Scene(CAMERA, backdrop=[scenery.lamp((50, 30), (255, 0, 0), period=1.5)])
    assert [added(beacon, time)[0][30, 50] > 200 for time in (0, 1, 1.6)] == [True, False, True]
    web = Scene(CAMERA, foreground=[scenery.web(CAMERA, rng)])
    assert np.abs(added(web, 0)[0] - added(web, 0.2)[0]).max() > 50


def test_the_imager_adds_its_noise_and_nothing_else():
    (plain, _), (noisy, _) = (
        next(Scene(CAMERA).film(held(VIEW, 1, 25), imager)) for imager in (None, Imager(noise=3))
    )
    assert np.array_equal(plain.pixels, VIEW)
    assert (noisy.pixels.astype(int) - VIEW).std() == pytest.approx(3, rel=0.05)


def test_the_truth_keeps_up_through_shake_and_compression(rng):
    drone = Flier(build("racer", rng), cruising((-2, 25, 1), (4, 0, 0)), Heat(400, 400))
    results = list(Scene(CAMERA, [drone]).film(held(VIEW, 20, 25), Imager(shake=1.5, crf=23)))
    assert len(results) == 20
    for frame, truth in results:
        rows, columns = np.nonzero(frame.pixels > 160)
        drawn = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        assert drawn == pytest.approx(truth.xyxy[0].tolist(), abs=2)
