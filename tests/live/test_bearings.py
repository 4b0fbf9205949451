import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from skyspeck import CameraPipeline
from skyspeck.core.errors import InputError
from skyspeck.core.frames import CameraMotion, Frame
from skyspeck.core.geometry import Lens, Pose, unit
from skyspeck.live.cameras.coverage import Coverage
from skyspeck.live.cameras.messages import MotionSample
from skyspeck.live.cameras.steadiness import thumbnail_of
from skyspeck.live.config.site_file import read_site
from skyspeck.simulation import thermal_scene
from skyspeck.sources import read_frames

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


def show(coverage, frame, motion, now):
    coverage.follow(MotionSample(thumbnail_of(frame.pixels), motion), frame.size_wh, now)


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
    thumbnail = thumbnail_of(views[0].pixels)
    for step in range(18_000):
        sway = np.sin(step + 1) - np.sin(step)
        motion_sample = MotionSample(thumbnail, CameraMotion(sway + random.normal(0.002, 0.05)))
        coverage.follow(motion_sample, views[0].size_wh, step / 5)
        assert coverage.aim


@pytest.mark.parametrize("motion", [CameraMotion(dx=1), CameraMotion(cut=True)])
def test_bearings_stop_after_a_move_until_the_camera_is_back(coverage_of, views, motion):
    coverage, (home, home_again, away) = coverage_of(), views
    show(coverage, home, STILL, 0)
    for step in range(1, 10):
        show(coverage, away, motion, step / 10)
    for second in range(1, 100):
        show(coverage, away, STILL, second)
    assert coverage.aim is None
    show(coverage, home_again, STILL, 101)
    assert coverage.aim == Pose(90, 0, 40)


def test_a_camera_that_is_put_back_after_a_restart_gives_bearings_again(coverage_of, views):
    before, (home, home_again, away) = coverage_of(), views
    show(before, home, STILL, 0)
    show(before, away, CameraMotion(cut=True), 1)
    after = coverage_of()
    show(after, away, STILL, 0)
    assert after.aim is None
    show(after, home_again, STILL, 2)
    assert after.aim


@pytest.mark.parametrize(
    ("scenes", "has_moved"),
    [
        ("day black", False),
        ("day white day", False),
        ("black day", False),
        ("night floodlit night", False),
        ("day black turned", True),
        ("night turned", True),
    ],
)
def test_lighting_is_no_move_and_hides_none(data, coverage_of, scenes, has_moved):
    """A real street, with the pipeline's own measure of the camera's motion."""
    street = next(read_frames(data / "quiet-visible/val/london-night.mp4", colour=False)).pixels
    rows, columns = np.indices(street.shape)
    beam = 0.2 + 2 * np.exp(-((rows - 220) ** 2 + (columns - 250) ** 2) / 80**2)
    lit = {"day": 1, "black": 0, "white": 255, "night": 0.3, "floodlit": beam}
    pictures = {name: (street + 1.0) * gain for name, gain in lit.items()}
    pictures["turned"] = np.roll(street, 120, axis=1)
    coverage, pipeline = coverage_of(), CameraPipeline("thermal")
    noise, withheld = np.random.default_rng(0), []
    for second, name in enumerate(np.repeat(scenes.split(), 3)):
        pixels = np.uint8(np.clip(pictures[name] + noise.normal(0, 2, street.shape), 0, 255))
        result = pipeline.update(pixels, second)
        show(coverage, result.frame, result.detections.motion, second)
        withheld.append(coverage.aim is None)
    assert withheld == [False] * (len(withheld) - 3) + [has_moved] * 3


def watch_slowly(coverage, picture_at, minutes):
    """The minute in which its bearings stop, if they do. No motion is measured between frames."""
    for second in range(0, 60 * minutes, 15):
        show(coverage, Frame(picture_at(second / 60)), STILL, second)
        if not coverage.aim:
            return second / 60
    return None


def warped(picture, pan=0, zoom=0, roll=0):
    """`pan` is a share of the width."""
    height, width = picture.shape
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), roll, 1 + zoom)
    matrix[0, 2] += pan * width
    return cv2.warpAffine(picture, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)


@pytest.mark.parametrize("drift", [{"pan": 0.001}, {"zoom": 0.003}, {"roll": 0.15}])
def test_a_slow_drift_is_a_move_even_after_a_restart(data, coverage_of, drift):
    street = next(read_frames(data / "quiet-visible/val/london-night.mp4", colour=False)).pixels
    assert watch_slowly(coverage_of(), lambda _: street, 16) is None

    def after(minutes):
        return warped(street, **{key: rate * minutes for key, rate in drift.items()})

    minutes = watch_slowly(coverage := coverage_of(), after, 30)
    assert 10 < minutes < 25
    for second, picture in enumerate([after(minutes), after(minutes + 5), street], 1800):
        show(coverage, Frame(picture), STILL, second)
        assert bool(coverage.aim) == (picture is street)
    assert watch_slowly(coverage_of(), lambda _: after(30), 2)
    assert watch_slowly(coverage_of(heading=91), lambda _: after(30), 2) is None


@pytest.mark.parametrize("sky_rows", [100, 144])
@pytest.mark.parametrize("speed", [0.002, 0.02])
def test_slowly_drifting_cloud_is_no_move(coverage_of, sky_rows, speed):
    field = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(144, 192)), (0, 0), 2)
    scene = np.uint8(128 + 20 * field / field.std())

    def picture_at(minute):
        return np.vstack([warped(scene, speed * minute)[:sky_rows], scene[sky_rows:]])

    assert watch_slowly(coverage_of(), picture_at, 45) is None


def test_a_new_resolution_is_no_move(coverage_of, views):
    coverage = coverage_of()
    show(coverage, views[0], STILL, 0)
    show(coverage, Frame(views[0].pixels[::2, ::2].copy()), CameraMotion(cut=True), 1)
    assert coverage.aim


def test_a_move_outlasts_a_restart_until_a_person_answers_it(coverage_of, views):
    show(coverage_of(), views[0], CameraMotion(dx=50), 0)
    assert coverage_of().aim is None
    assert coverage_of(heading=95).aim
    assert coverage_of(can_move=False).aim
    coverage_of().confirm_aim()
    assert coverage_of().aim


def test_a_camera_rolled_clockwise_looks_down_on_its_right():
    assert Pose(0, 0, 90, roll=90).bearing(640, 256, (640, 512)) == pytest.approx((0, -45))


@pytest.mark.parametrize("distortion", [(-0.3, 0.09, 1e-3, -2e-3, -0.01), (0.2, -0.1), ()])
@pytest.mark.parametrize("scale", [1, 0.5])
def test_a_lens_undoes_opencvs_projection_at_any_size(distortion, scale):
    lens = Lens((1920, 1080), 900, 920, 970, 530, distortion)
    rays = unit(np.random.default_rng(0).uniform((-0.9, -0.5, 1), (0.9, 0.5, 1), (200, 3)))
    matrix = np.array([[900, 0, 970], [0, 920, 530], [0, 0, 1.0]])
    terms = np.pad(distortion, (0, 5 - len(distortion)))
    pixels = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), matrix, terms)[0] + 0.5
    assert lens.rays(pixels * scale, (1920 * scale, 1080 * scale)) == pytest.approx(rays, abs=1e-4)


def test_corners_beyond_a_lens_models_fold_stay_in_their_corner():
    lens = Lens((1920, 1080), 900, 900, 960, 540, (-0.3, 0.03))
    rays = lens.rays([(0, 0), (1920, 1080)], (1920, 1080))
    assert (rays[0, :2] < -0.3).all() and (rays[1, :2] > 0.3).all()


LENS = "lens = {size_wh = [640, 512], fx = 500, fy = 500, cx = 300, cy = 250, distortion = [-0.2]}"


def site_with(tmp_path, *lines):
    head = ["[[camera]]", 'name = "a"', 'source = "rtsp://127.0.0.1"', 'sensor = "thermal"']
    (tmp_path / "site.toml").write_text("\n".join([*head, *lines]))
    return read_site(tmp_path / "site.toml")


def test_a_sites_roll_and_lens_reach_the_bearings(tmp_path, store):
    camera = site_with(tmp_path, "heading = 90", "roll = 3", LENS).camera[0]
    lens = Lens((640, 512), 500, 500, 300, 250, (-0.2,))
    assert Coverage(camera, store).aim == Pose(90, 0, None, 3, lens)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([LENS], "heading is missing"),
        ([LENS, "heading = 0", "field_of_view = 40"], "only one"),
        ([LENS.replace("fx = 500", "fx = 4.2"), "heading = 0"], "millimetres"),
        ([LENS.replace("cx = 300", "cx = 0.5"), "heading = 0"], "inside the picture"),
        ([LENS.replace("distortion", "distorsion"), "heading = 0"], "did you mean distortion"),
    ],
)
def test_a_faulty_lens_is_named(tmp_path, lines, cause):
    with pytest.raises(InputError, match=cause):
        site_with(tmp_path, *lines)
