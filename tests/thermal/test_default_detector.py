"""The shipped detector on simulated scenes, where the truth is exact."""

import gc
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from skyspeck import Frame, InputError
from skyspeck.simulation import Target, straight, thermal_scene
from skyspeck.sources import read_frames
from skyspeck.thermal import ThermalDetector

SPECK = Target(straight((60, 200), (45, -6)), size=2.5, contrast=60)


@pytest.fixture(scope="module")
def detector():
    return ThermalDetector()


def film(*targets, frames=30, **options):
    return list(thermal_scene(targets, frames=frames, **options))


def rows(detector, pictures):
    frames = [Frame(pixels, index, index / 30) for index, pixels in enumerate(pictures)]
    return [found[found.score >= detector.min_score] for _, found in detector.scan(frames)]


def pictures_of(scene):
    return [frame.pixels for frame, _ in scene]


def hit_share(found, scene, radius=3):
    """Of the frames, those with exactly one box, on the target."""
    return np.mean(
        [
            len(boxes) == 1 and np.abs(boxes.centre_xy - truth.centre_xy).max() <= radius
            for boxes, (_, truth) in zip(found, scene, strict=True)
        ]
    )


@pytest.mark.parametrize("contrast", [70, -35])
@pytest.mark.parametrize("size", [1.5, 4, 12, 40])
def test_finds_hot_and_cold_targets_up_to_the_last_frame(detector, size, contrast):
    scene = film(Target(straight((90, 80), (60, 9)), size, contrast))
    found = rows(detector, pictures_of(scene))
    assert hit_share(found[2:], scene[2:], radius=max(2, size / 4)) >= 0.9
    assert len(found[3]) == len(found[-1]) == 1


def test_finds_a_target_that_flies_along_the_border(detector):
    scene = film(Target(straight((40, 2), (60, 0)), size=3, contrast=60))
    found = rows(detector, pictures_of(scene))
    assert hit_share(found, scene) >= 0.9
    assert all((boxes.xyxy >= 0).all() for boxes in found)


def test_boxes_are_in_each_frames_own_pixels_when_the_camera_jerks(detector):
    scene = film(SPECK, size_wh=(360, 300))
    corners = np.random.default_rng(0).integers(0, 16, (len(scene), 2))
    jerked = [
        p[y : y + 256, x : x + 320] for p, (x, y) in zip(pictures_of(scene), corners, strict=True)
    ]
    found = [
        replace(boxes, xyxy=boxes.xyxy + np.tile(corner, 2))
        for boxes, corner in zip(rows(detector, jerked), corners, strict=True)
    ]
    assert hit_share(found, scene) >= 0.9


@pytest.mark.parametrize("pan_xy", [(0, 0), (40, 5)])
def test_an_empty_scene_with_hot_pixels_gives_no_rows(detector, pan_xy):
    pictures = pictures_of(film(frames=45, pan_xy=pan_xy))
    for pixels in pictures:
        pixels[[30, 100, 220], [50, 200, 90]] = 255, 0, 255
    assert sum(map(len, rows(detector, pictures))) == 0


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_picture_gives_no_candidates(detector, level):
    frames = [Frame(np.full((64, 80), level, np.uint8), index) for index in range(12)]
    assert [len(found) for _, found in detector.scan(frames)] == [0] * 12


@pytest.mark.parametrize(
    "change",
    [
        lambda pixels: 255 - pixels,
        lambda pixels: pixels.astype(np.uint16) + 7000,
        lambda pixels: pixels.astype(np.uint16) * 200 + 1000,
        lambda pixels: pixels / 100 + 273.15,
        lambda pixels: np.dstack([pixels] * 3),
    ],
    ids=["black-hot", "offset", "gain", "kelvin", "rgb"],
)
def test_gain_offset_polarity_and_layout_change_nothing(detector, change):
    pictures = pictures_of(film(SPECK, frames=15))
    plain, changed = rows(detector, pictures), rows(detector, map(change, pictures))
    assert sum(map(len, plain[2:])) == 13
    for before, after in zip(plain[9:], changed[9:], strict=True):
        np.testing.assert_allclose(after.xyxy, before.xyxy, atol=0.05)
        np.testing.assert_allclose(after.score, before.score, atol=0.005)


def test_repeated_frames_are_as_good_as_the_slower_original(detector):
    scene = [result for result in film(SPECK, frames=15, fps=9) for _ in range(3)]
    assert hit_share(rows(detector, pictures_of(scene)), scene) >= 0.9


def test_a_speck_that_barely_stands_out_of_heavy_noise_is_still_judged(detector):
    scene = film(Target(straight((60, 60), (45, 6)), size=2.5, contrast=50), noise=10)
    on_target = [
        found.score[np.abs(found.centre_xy - truth.centre_xy).max(1) < 3].max(initial=0)
        for (_, found), (_, truth) in zip(detector.scan(f for f, _ in scene), scene, strict=True)
    ]
    assert np.mean(np.array(on_target[3:]) > 0.5) >= 0.7


def test_compression_neither_hides_a_target_nor_adds_any(detector, write_video, tmp_path):
    scene = film(SPECK)
    video = write_video(tmp_path / "clip.mp4", pictures_of(scene), codec="libx264")
    pictures = [frame.pixels for frame in read_frames(video, colour=False)]
    assert hit_share(rows(detector, pictures), scene) >= 0.9


def test_a_cut_and_a_new_size_bring_no_burst_of_rows(detector):
    scenes = film(frames=12), film(frames=12, seed=5), film(frames=12, size_wh=(201, 133))
    pictures = [pixels for scene in scenes for pixels in pictures_of(scene)]
    assert sum(map(len, rows(detector, pictures))) <= 1


def test_the_history_starts_afresh_after_a_gap(detector):
    frames = [replace(f, time=f.time + 5 * (f.index >= 24)) for f, _ in film(SPECK)]
    assert [f.index for f, found in detector.scan(frames) if found.motion.cut] == [24]


def test_takes_arrays_one_at_a_time_from_a_buffer_that_is_written_over(detector):
    scene, buffer, found = film(SPECK), np.empty((256, 320), np.uint8), []
    detector.reset()
    for pixels in pictures_of(scene):
        buffer[:] = pixels
        found.append(detector.update(buffer))
    assert hit_share(found[5:], scene[5:]) >= 0.9


def test_memory_does_not_grow_with_the_video(detector):
    """Once the slow pass has filled its history and its backgrounds, which takes half a minute."""
    held = {}
    tracemalloc.start()
    for frame, _ in detector.scan(f for f, _ in thermal_scene(frames=1620, size_wh=(160, 128))):
        if frame.index % 64 == 0:
            gc.collect()  # It also empties Python's lists of spare tuples.
            held[frame.index] = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held[1600] - held[960] < 160 * 128 * 4


@pytest.mark.parametrize(
    ("shape", "count", "cause"),
    [((64, 64), 2, "needs 3 frames"), ((20, 64), 9, "too small"), ((64, 64, 7), 9, "shape")],
)
def test_refuses_what_it_cannot_examine(detector, noise, shape, count, cause):
    with pytest.raises(InputError, match=cause):
        rows(detector, noise(count, *shape))


@pytest.mark.parametrize("mark", [np.nan, -9999, np.finfo(np.float32).min])
def test_a_level_that_marks_no_data_hides_no_drone(mark):
    detector = ThermalDetector()
    for frame, _ in thermal_scene(frames=12):
        pixels = frame.pixels.astype(np.float32)
        pixels[120:123, 160:163] = mark
        found = detector.update(pixels)
    assert len(found) == 2
