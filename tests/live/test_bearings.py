import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from skyspeck.core.frames import CameraMotion, Frame
from skyspeck.core.geometry import Pose
from skyspeck.live.cameras.coverage import Coverage
from skyspeck.live.config.site_file import read_site
from skyspeck.simulation import thermal_scene

AIMED = {"source": "rtsp://127.0.0.1", "heading": 90, "field_of_view": 40}
STILL = CameraMotion()


@pytest.mark.parametrize(
    ("aim", "xy", "bearing"),
    [
        (Pose(90, 10, 40), (320, 256), (90, 10)),
        (Pose(350, 0, 40), (640, 256), (10, 0)),
        (Pose(0, 0, 90), (0, 256), (315, 0)),
        (Pose(0, 80, 90), (320, 0), (180, 61.34)),
    ],
)
def test_known_bearings(aim, xy, bearing):
    assert aim.bearing(*xy, (640, 512)) == pytest.approx(bearing, abs=0.01)


def test_a_tilted_corner_agrees_with_a_rotation_matrix():
    ray = 600 - 320, 320 / np.tan(np.radians(30)), 256 - 40
    east, north, up = Rotation.from_euler("xz", [35, -200], degrees=True).apply(ray)
    expected = np.degrees([np.arctan2(east, north), np.arctan2(up, np.hypot(east, north))]) % 360
    assert Pose(200, 35, 60).bearing(600, 40, (640, 512)) == pytest.approx(expected, abs=0.01)


@pytest.fixture
def coverage_of(site_file, store):
    return lambda **keys: Coverage(read_site(site_file(AIMED | keys)).camera[0], store)


@pytest.fixture(scope="module")
def views():
    """From where the camera belongs, twice with fresh noise, and turned away."""
    home, again = (frame for frame, _ in thermal_scene([], frames=2))
    return home, again, Frame(np.roll(home.pixels, 40, axis=1))


def test_an_hour_of_sway_and_measuring_error_is_no_move(coverage_of, views):
    coverage, random = coverage_of(), np.random.default_rng(0)
    for step in range(18_000):
        sway = np.sin(step + 1) - np.sin(step)
        coverage.follow(views[0], CameraMotion(sway + random.normal(0.002, 0.05)), step / 5)
        assert coverage.aim


@pytest.mark.parametrize("motion", [CameraMotion(dx=1), CameraMotion(cut=True)])
def test_bearings_stop_after_a_move_until_the_camera_is_back(coverage_of, views, motion):
    coverage, (home, home_again, away) = coverage_of(), views
    coverage.follow(home, STILL, 0)
    for step in range(1, 10):
        coverage.follow(away, motion, step / 10)
    for second in range(1, 100):
        coverage.follow(away, STILL, second)
    assert coverage.aim is None
    coverage.follow(home_again, STILL, 101)
    assert coverage.aim == Pose(90, 0, 40)


def test_a_new_resolution_is_no_move(coverage_of, views):
    coverage = coverage_of()
    coverage.follow(views[0], STILL, 0)
    coverage.follow(Frame(views[0].pixels[::2, ::2].copy()), CameraMotion(cut=True), 1)
    assert coverage.aim


def test_a_move_outlasts_a_restart_until_a_person_answers_it(coverage_of, views):
    coverage_of().follow(views[0], CameraMotion(dx=50), 0)
    assert coverage_of().aim is None
    assert coverage_of(heading=95).aim
    assert coverage_of(can_move=False).aim
    coverage_of().confirm_aim()
    assert coverage_of().aim
