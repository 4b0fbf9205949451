"""Frames as cameras and scripts save them."""

from datetime import datetime, timedelta

import cv2
import numpy as np
import pytest
from PIL import Image

from skyspeck.simulation import Target, colour_scene, straight, thermal_scene


def save(folder, pictures, name="{}.png".format):
    for index, pixels in enumerate(pictures):
        assert cv2.imwrite(str(folder / name(index)), pixels)
    return folder


def with_no_data(level):
    def mark(pixels):
        kelvin = np.float32(pixels / 50 + 290)
        kelvin[:8, :8] = level
        return kelvin

    return mark


def with_telemetry(pixels):
    words = np.random.default_rng(int(pixels.sum())).integers(0, 2**16, (2, 256), np.uint16)
    words[:, 80:] = 0
    return np.vstack([np.uint16(pixels) + 7000, words])


@pytest.mark.parametrize(
    ("suffix", "store"),
    [
        pytest.param("tif", lambda x: x / 7 - 20, id="float64"),
        pytest.param("tif", with_no_data(-9999), id="no data"),
        pytest.param("tif", with_no_data(np.finfo(np.float32).min), id="lowest float"),
        pytest.param("tif", lambda x: np.int16(x) * 9 - 900, id="int16"),
        pytest.param("tif", lambda x: np.int8(np.int16(x) - 128), id="int8"),
        pytest.param("ppm", lambda x: np.dstack([np.uint16(x) + 7000] * 3), id="16-bit ppm"),
        pytest.param("png", lambda x: (np.uint16(x) + 7000) << 2, id="14 bits in 16"),
        pytest.param("png", with_telemetry, id="telemetry rows"),
    ],
)
def test_radiometric_frames(detect, excerpt, tmp_path, suffix, store):
    pictures, truth = excerpt("ground")
    assert detect(save(tmp_path, map(store, pictures), f"{{}}.{suffix}".format)).finds(truth)


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_an_animation_is_a_sequence(detect, excerpt, tmp_path, suffix):
    pictures, truth = excerpt("sky")
    first, *rest = map(Image.fromarray, pictures)
    quick = {"compress_level": 1, "quality": 95, "method": 0, "optimize": False}
    first.save(tmp_path / f"a.{suffix}", save_all=True, append_images=rest, duration=40, **quick)
    assert detect(tmp_path).finds(truth)


def clock_name(index):
    moment = datetime(2024, 5, 1, 12, 59, 59) + timedelta(seconds=index / 30)
    return f"{moment:%Y%m%d%H%M%S%f}"[:-3] + ".bmp"


@pytest.mark.parametrize(
    "name", [clock_name, lambda index: f"{round(1714568398.7 + index / 30, 3)}.bmp"]
)
def test_frames_named_by_their_time(detect, excerpt, tmp_path, name):
    pictures, truth = excerpt("ground")
    verdict = detect(save(tmp_path, pictures, name))
    assert verdict.finds(truth)
    assert float(verdict.rows[-1]["time"]) == pytest.approx(59 / 30, abs=1e-3)


@pytest.mark.parametrize(
    ("length", "thermal_name", "colour_name"),
    [
        (60, "DJI_{:04}_T.JPG".format, "DJI_{:04}_W.JPG".format),
        (
            20,
            lambda index: f"DJI_{2 * index + 1:04}.JPG",
            lambda index: f"DJI_{2 * index + 2:04}.JPG",
        ),
    ],
    ids=["named apart", "one numbering"],
)
def test_each_camera_of_a_dual_sensor_payload_gets_its_own_detector(
    detect, excerpt, tmp_path, length, thermal_name, colour_name
):
    thermal, colour = excerpt("ground", length), excerpt("colour", 20)
    save(tmp_path, thermal.pictures, thermal_name)
    save(tmp_path, [rgb[..., ::-1] for rgb in colour.pictures], colour_name)
    verdict = detect(tmp_path)
    assert "Sensor: thermal" in verdict.messages and "Sensor: visible" in verdict.messages
    for name, truth, radius in (thermal_name, thermal[1], 8), (colour_name, colour[1], 16):
        names = tuple(map(name, range(len(truth))))
        rows = [row for row in verdict.rows if row["source"].endswith(names)]
        assert verdict._replace(rows=rows).finds(truth, radius)


@pytest.mark.parametrize("options", [[], ["--sensor", "thermal"]])
def test_footage_of_a_format_that_is_not_read_never_passes_for_searched(detect, tmp_path, options):
    for name in ("1.HEIC", "2.seq"):
        (tmp_path / name).touch()
    for place in (tmp_path, tmp_path / "1.HEIC"):
        status, messages, _ = detect(place, *options)
        (line,) = messages.splitlines()
        assert status == 1 and "1.HEIC" in line and "this format is not read" in line


@pytest.fixture
def thermal_snapshots():
    """Of a fixed camera. A drone shows in one of them."""
    empty, busy = (
        [frame.pixels for frame, _ in thermal_scene(targets, frames=24)]
        for targets in ([], [Target(straight((100, 60)), size=4)])
    )
    return [*empty[:12], busy[12], *empty[13:]]


def test_thermal_snapshots_a_minute_apart_are_not_tracked(detect, thermal_snapshots, tmp_path):
    verdict = detect(save(tmp_path, thermal_snapshots, "20240501_10{:02}00.png".format))
    assert {row["frame"] for row in verdict.rows} == {"12"}
    assert "track" not in verdict.messages.replace(str(tmp_path), "")


def test_snapshots_without_a_time_get_advice(detect, thermal_snapshots, tmp_path):
    advice = "1 of its images showed something that made no track"
    assert advice in detect(save(tmp_path, thermal_snapshots)).messages
    assert advice not in detect(save(tmp_path, thermal_snapshots[:12] * 2)).messages


def test_numbered_colour_stills_of_one_view_lose_no_drone(detect, tmp_path):
    places = np.random.default_rng(0).uniform((30, 20), (220, 70), (9, 2))
    scenes = (
        colour_scene([Target(straight(tuple(xy)), size=14)], size_wh=(256, 192)) for xy in places
    )
    save(tmp_path, [next(scene).frame.pixels[..., ::-1] for scene in scenes])
    guessed, told = detect(tmp_path), detect(tmp_path, "--no-track")
    assert "taken for a video's frames" in guessed.messages
    frames = [{row["frame"] for row in verdict.rows} for verdict in (guessed, told)]
    assert frames[0] == frames[1] and len(frames[0]) > 6
