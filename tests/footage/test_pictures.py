"""What a camera does to its picture."""

from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest

from skyspeck import CameraPipeline
from skyspeck.sources import find_sources, read_frames
from skyspeck.sources.probe import choose_sensor


def ramp(*colours):
    places = np.linspace(0, 255, len(colours))
    channels = [np.interp(range(256), places, channel) for channel in zip(*colours, strict=True)]
    return np.uint8(np.transpose(channels))


def of_opencv(palette):
    return cv2.applyColorMap(np.arange(256, dtype=np.uint8), palette).reshape(-1, 3)[:, ::-1]


PALETTES = {
    "ironbow": ramp((0, 0, 10), (60, 0, 150), (170, 0, 155), (250, 140, 0), (255, 255, 245)),
    "rainbow": of_opencv(cv2.COLORMAP_JET),
    "fire": of_opencv(cv2.COLORMAP_HOT),
    "green": ramp((0, 0, 0), (0, 255, 0)),
    "sepia": ramp((0, 0, 0), (160, 120, 70), (255, 240, 210)),
    "red hot": ramp(*[(level,) * 3 for level in range(0, 200, 30)], (255, 120, 0), (255, 0, 0)),
}
FOLDED = {
    "arctic": "00005a 0a1edc 1e78f0 46dcfa 646e6e f08200 ffdc1e ffffe6",
    "lava": "000000 1e46a0 008287 781e78 dc1428 ff7800 fff03c ffffff",
    "rainbow hc": "000000 d200d2 0000a0 00dcdc 005a00 dcdc00 be0000 ffffff",
}
"""Likenesses of makers' palettes, in which one brightness stands for several levels of heat."""


@pytest.fixture
def coded(write_video, tmp_path):
    return lambda pictures: write_video(tmp_path / "a.mp4", pictures, "libx264")


@pytest.mark.parametrize(
    ("palette", "clip"),
    [(name, "sky" if name == "red hot" else "ground") for name in PALETTES],
)
def test_false_colour_is_searched_as_thermal(detect, excerpt, coded, palette, clip):
    pictures, truth = excerpt(clip)
    verdict = detect(coded(PALETTES[palette][pixels] for pixels in pictures))
    assert "Sensor: thermal (false colour)" in verdict.messages
    assert verdict.finds(truth)


@pytest.mark.parametrize("name", FOLDED)
def test_a_palette_of_blues_or_of_folded_brightness_hides_no_drone(detect, excerpt, coded, name):
    pictures, truth = excerpt("cloud", 30)
    palette = ramp(*map(list, map(bytes.fromhex, FOLDED[name].split())))
    verdict = detect(coded(palette[pixels] for pixels in pictures))
    assert "Sensor: thermal (false colour)" in verdict.messages
    assert verdict.finds(truth)


def test_a_red_hot_speck_is_found_against_ground_of_its_own_brightness(detect, excerpt, coded):
    pictures, truth = excerpt("speck", 26)
    assert detect(coded(PALETTES["red hot"][x] for x in pictures)).found_share(truth) > 0.7


def test_a_9_hz_core_that_repeats_frames_through_a_lossy_recorder(detect, excerpt, coded):
    pictures, truth = excerpt("sky", 120)
    shown = np.arange(120) // 3 * 3
    verdict = detect(coded(pictures[index] for index in shown))
    assert verdict.finds(truth[shown]) and len(verdict.alerts) == 1


def test_one_track_outlasts_a_shutter_freeze_in_lossy_video(detect, excerpt, coded):
    pictures, truth = excerpt("sky", 120)
    shown = [40 if 40 <= index < 90 else index for index in range(120)]
    verdict = detect(coded(cv2.add(pictures[index], 20 * (index >= 90)) for index in shown))
    assert verdict.finds(truth[shown]) and len(verdict.alerts) == 1


@pytest.mark.parametrize("bars_xy", [(8, 0), (128, 32)])
def test_black_bars_do_not_hide_a_drone_from_a_panning_camera(
    detect, excerpt, write_video, tmp_path, bars_xy
):
    pictures, truth = excerpt("panning", 90)
    plain = detect(write_video(tmp_path / "plain.mkv", pictures))
    framed = [np.pad(pixels, [(bar, bar) for bar in bars_xy[::-1]]) for pixels in pictures]
    verdict = detect(write_video(tmp_path / "framed.mkv", framed))
    assert verdict.found_share(truth + bars_xy) == plain.found_share(truth) > 0.7


def test_frames_that_never_share_a_scene_do_not_pass_for_searched(detect, excerpt, coded):
    ground, other = excerpt("ground").pictures, excerpt("panning").pictures
    verdict = detect(coded((ground, other)[index % 2][index] for index in range(30)))
    assert verdict.status == 1 and "looks for movement" in verdict.messages


@pytest.mark.parametrize("kind", ["frozen", "black", "moving"])
def test_a_frozen_or_blank_picture_does_not_pass_for_searched(detect, excerpt, coded, kind):
    pictures = excerpt("ground", 20).pictures
    shown = {"frozen": pictures[:1] * 20, "black": [pictures[0] * 0] * 20, "moving": pictures}
    verdict = detect(coded(shown[kind]))
    assert verdict.status == 0
    assert ("frozen or blank" in verdict.messages) == (kind != "moving")


@pytest.mark.parametrize("scenery", ["trees", "cloud", "water", "raindrop"])
def test_moving_scenery_raises_no_alert(detect, excerpt, write_video, tmp_path, scenery):
    """A real scene with its drone painted out; the movement is simulated."""
    pictures, truth = excerpt("ground")
    hole = cv2.circle(np.zeros_like(pictures[0]), truth[0].astype(int), 20, 1, cv2.FILLED)
    scene = cv2.inpaint(pictures[0], hole, 3, cv2.INPAINT_TELEA)
    random, (y, x) = np.random.default_rng(0), np.indices(scene.shape, np.float32)

    def texture(grain):
        field = cv2.GaussianBlur(random.standard_normal(scene.shape, np.float32), None, grain)
        return field / field.std()

    coarse, fine = [texture(12), texture(12)], [texture(1.5), texture(1.5)]

    def moved(index):
        if scenery == "cloud":
            return scene + 10 * np.roll(coarse[0], index, axis=1) * np.clip(1 - y / 120, 0, 1)
        if scenery == "raindrop":
            drop = np.exp(-((np.hypot(x - 100, y - 20 - 2.5 * index) / 15) ** 4))
            return scene + drop * (scene.mean() + 25 - scene)
        first, second = coarse if scenery == "trees" else fine
        wave = np.float32(first * np.sin(index / 4) + second * np.cos(index / 2.7))
        if scenery == "water":
            return scene + 8 * wave * (y > 160)
        return cv2.remap(scene, x + 1.5 * wave, y, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)

    noisy = (moved(index) + random.standard_normal(scene.shape) for index in range(100))
    clip = write_video(tmp_path / "a.mkv", [np.uint8(frame.clip(0, 255)) for frame in noisy])
    verdict = detect(clip)
    assert (verdict.status, verdict.alerts) == (0, set())


def test_an_enlarged_drone_is_labelled_as_soon_as_at_its_own_size(data):
    frames = islice(read_frames(data / "halmstad-thermal/train/IR_DRONE_080.mp4", colour=False), 30)
    enlarged = (replace(x, pixels=cv2.resize(x.pixels, (1920, 1080))) for x in frames)
    *_, last = (x.detections for x in map(CameraPipeline("thermal").update, enlarged))
    assert last[last.track >= 0].label.tolist() == ["drone"]


def test_a_thermal_picture_beside_a_colour_one_is_cropped_out(detect, excerpt, coded, caplog):
    (thermal, truth), colour = excerpt("sky", 40), excerpt("colour", 1).pictures[0]
    colour = cv2.resize(colour, thermal[0].shape[::-1])
    clip = coded(np.hstack([colour, PALETTES["rainbow"][pixels]]) for pixels in thermal)
    (source,) = find_sources([clip])
    choose_sensor(source)
    assert "--crop right" in caplog.text
    verdict = detect(clip, "--crop", "right", "--ignore", "0,0 300,0 300,250 0,250")
    assert "Sensor: thermal (false colour)" in verdict.messages
    alone = detect(coded(PALETTES["rainbow"][pixels] for pixels in thermal)).found_share(truth)
    assert verdict.found_share(truth + np.array([colour.shape[1], 0])) >= alone - 0.1 > 0.6


@pytest.mark.parametrize("has_jobs", [False, True])
def test_a_blind_stretch_is_named_with_its_times(detect, excerpt, write_video, tmp_path, has_jobs):
    options = ["--jobs", "1", "--progress", tmp_path / "done"] * has_jobs
    pictures = [pixels[-64:, :64] for pixels in excerpt("ground", 10).pictures]
    shown = pictures[:5] + [pictures[0] * 0] * 12 + pictures[5:]
    clip = write_video(tmp_path / "a.mkv", shown, times=range(0, 22_000, 1000))
    verdict = detect(clip, "--sensor", "thermal", *options)
    assert "blind from 0:04.0 to 0:16.0: black" in verdict.messages
