import cv2
import numpy as np
import pytest

from skyspeck import InputError
from skyspeck.simulation import colour_scene, thermal_scene
from skyspeck.simulation.weather import WEATHERS, weather

GREY = next(thermal_scene(size_wh=(160, 128))).frame.pixels
PICTURES = {
    "rgb": next(colour_scene(size_wh=(160, 128))).frame.pixels,
    "grey": GREY,
    "14 bits": 7000 + 9 * GREY.astype(np.uint16),
    "kelvin": 270 + GREY.astype(np.float32) / 8,
}


def change(before, after):
    return np.abs(after.astype(float) - before).mean() / np.ptp(before)


@pytest.mark.parametrize("name", WEATHERS)
@pytest.mark.parametrize("kind", PICTURES)
def test_a_picture_keeps_its_form_and_suffers_more_as_the_severity_rises(name, kind):
    picture = PICTURES[kind].copy()

    none, mild, worst = (weather(name, severity)(picture) for severity in (0, 0.3, 1))

    assert (worst.shape, worst.dtype) == (picture.shape, picture.dtype)
    assert 0 == change(picture, none) < change(picture, mild) < change(picture, worst) < 0.35
    np.testing.assert_array_equal(picture, PICTURES[kind])


@pytest.mark.parametrize("name", WEATHERS)
@pytest.mark.parametrize("shape", [(1, 1), (2, 3, 3), (40, 40)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_blank_or_tiny_picture_stays_about_as_bright(name, shape, dtype):
    assert weather(name)(np.full(shape, 100, dtype)).mean() == pytest.approx(100, abs=15)


@pytest.mark.parametrize("name", ["fog", "rain", "noise"])
def test_the_seed_fixes_a_recording_whose_frames_all_differ(name):
    one, again, other = (weather(name, seed=seed) for seed in (1, 1, 2))
    first, second = one(GREY), one(GREY)
    np.testing.assert_array_equal([first, second], [again(GREY), again(GREY)])
    assert (first != second).any() and (first != other(GREY)).any()


def test_fog_takes_contrast_and_leaves_the_noise():
    scene = np.repeat([[2000, 3000]], 200, 0).repeat(200, 1)
    frame = np.random.default_rng(0).normal(scene, 20).astype(np.uint16)

    cold, warm = np.hsplit(weather("fog", 1)(frame), 2)

    assert warm.mean() - cold.mean() == pytest.approx(100, rel=0.05)
    assert cold.std() == pytest.approx(20, rel=0.1)


def test_rain_falls_in_steep_streaks_that_the_next_frame_does_not_share():
    picture = np.zeros((300, 300, 3), np.uint8)
    picture[:100] = 220
    rain = weather("rain")

    first, second = (rain(picture)[100:, :, 0].astype(np.float32) for _ in range(2))

    across, down = (cv2.Sobel(first, cv2.CV_32F, *order).std() for order in ((1, 0), (0, 1)))
    assert across > 2 * down
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.1


def test_compression_keeps_red_red():
    red = np.full((16, 16, 3), (200, 30, 30), np.uint8)
    np.testing.assert_allclose(weather("compression")(red), red, atol=10)


@pytest.mark.parametrize(
    ("name", "severity", "cause"),
    [("snow", 0.5, "'snow'; choose from fog"), ("fog", 2, "not 2"), ("fog", np.nan, "not nan")],
)
def test_an_unknown_weather_or_severity_is_refused(name, severity, cause):
    with pytest.raises(InputError, match=cause):
        weather(name, severity)
