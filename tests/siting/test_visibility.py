"""The estimate of a camera's present range. `benchmarks/visibility.py` tries it on real drones."""

import json
from datetime import datetime

import numpy as np
import pytest

from skyspeck.core.frames import Frame
from skyspeck.prepare.health import PictureMonitor
from skyspeck.prepare.visibility import Visibility, sun_elevation
from skyspeck.simulation import weather
from skyspeck.sources import read_frames

RANDOM = np.random.default_rng(0)


def blocks(seed, colour=True):
    """Scenery with edges everywhere."""
    tiles = np.random.default_rng(seed).integers(60, 200, (16, 20, 3) if colour else (16, 20))
    return tiles.repeat(6, 0).repeat(6, 1).astype(np.uint8)


def fog(picture, contrast):
    return weather.fog(picture, -np.log10(contrast), RANDOM)


class Camera:
    def __init__(self, visibility=None):
        self.monitor, self.visibility, self.time = PictureMonitor(), visibility or Visibility(), 0

    def show(self, picture, seconds=6, is_day=False):
        for _ in range(seconds):
            self.time += 1
            self.monitor.update(Frame(picture, 0, self.time), None)
            self.visibility.update(self.monitor.clarity, picture.ndim == 3, is_day=is_day)
        return self.visibility


@pytest.mark.parametrize("colour", [True, False])
def test_fog_is_poor_until_it_lifts_and_across_a_restart(colour):
    camera, view = Camera(), blocks(0, colour)
    assert camera.show(view, 600).share == pytest.approx(1)
    assert not camera.show(fog(view, 0.1), seconds=3).is_poor  # A lorry, or a shutter.
    assert 0.5 < camera.show(fog(view, 0.6)).share < 0.8 and not camera.visibility.is_poor
    assert camera.show(fog(view, 0.3)).is_poor
    camera = Camera(Visibility(json.loads(json.dumps(camera.visibility.memory())), True))
    assert camera.show(fog(view, 0.02)).share < 0.2 and camera.visibility.is_poor
    assert not camera.show(view).is_poor


@pytest.mark.parametrize("gain", [1, 4])
def test_night_is_shown_but_is_no_fault_of_a_colour_camera(gain):
    camera, view = Camera(), blocks(0)
    camera.show(view)
    night = gain * (view / 4 + RANDOM.normal(0, 2, view.shape))
    found = camera.show(night.clip(0, 255).astype(np.uint8))
    assert found.share < 0.5 and found.is_night and not found.is_poor


def test_noise_shortens_a_thermal_cameras_range():
    camera, view = Camera(), blocks(0, colour=False)
    camera.show(view)
    assert camera.show(weather.noise(view, 0.3, RANDOM)).is_poor


def test_a_thermal_scene_that_cools_is_no_fog_but_fog_in_that_night_is():
    camera, view = Camera(), blocks(0, colour=False)
    noon = camera.show(view, 600).memory()
    clarity, visibility = camera.monitor.clarity, camera.visibility
    for second in range(6 * 3600):
        contrast = 0.25 + 0.75 * np.exp(-second / 7200)
        visibility.update(clarity._replace(detail=np.multiply(clarity.detail, contrast)), False)
        assert not visibility.is_poor
    night = np.uint8(130 + 0.29 * (view - 130.0))
    assert camera.show(night).share > 0.9
    assert not Camera(Visibility(noon)).show(night).is_poor
    assert camera.show(np.uint8(130 + 0.08 * (view - 130.0))).is_poor


@pytest.mark.parametrize(("colour", "is_day"), [(False, False), (True, True)])
def test_a_dark_cover_is_noticed_after_a_long_break(colour, is_day):
    view = blocks(0, colour)
    camera = Camera(Visibility(Camera().show(view, 600).memory()))
    assert camera.show(np.uint8(RANDOM.normal(20, 2, view.shape)), is_day=is_day).is_poor


@pytest.mark.parametrize(
    ("place", "time", "elevation"),
    [
        ((51.5, 0), "2026-06-21T12:00Z", 90 - 51.5 + 23.4),
        ((51.5, 0), "2040-12-21T12:00Z", 90 - 51.5 - 23.4),
        ((-33.9, 150), "2026-12-21T02:00Z", 90 - 33.9 + 23.4),
        ((0, -90), "2026-03-20T12:00Z", 0),
    ],
)
def test_the_suns_elevation(place, time, elevation):
    found = sun_elevation(*place, datetime.fromisoformat(time).timestamp())
    assert found == pytest.approx(elevation, abs=1)


def test_a_sky_that_clears_is_no_fog():
    camera, view = Camera(), blocks(0)
    for clouds in range(1, 40):
        view[:72] = blocks(clouds)[:72]
        camera.show(view.copy(), seconds=20)
    view[:72] = 180
    assert camera.show(view).share > 0.9


def test_a_camera_that_was_turned_while_off_learns_its_new_view():
    camera, old, new = Camera(), blocks(0), blocks(1)
    old[:, 60:], new[:, :60] = 128, 128
    camera = Camera(camera.show(old, 600))
    found = camera.show(new, 400)
    assert found.share > 0.9 and not found.is_poor


def test_real_clear_weather_is_not_poor(data):
    for name in "london-shaftesbury", "london-night":
        camera = Camera()
        for frame in read_frames(data / f"quiet-visible/val/{name}.mp4"):
            if frame.time >= camera.time:
                assert not camera.show(frame.pixels, seconds=1).is_poor
        assert camera.visibility.share > 0.6
