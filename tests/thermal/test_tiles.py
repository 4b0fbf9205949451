"""Panoramas, with tiles made small so that a simulated scene spans several."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from skyspeck import CameraPipeline, Frame, InputError
from skyspeck.prepare.preparer import Preparer
from skyspeck.simulation import Target, straight, thermal_scene
from skyspeck.thermal import ThermalDetector, tiles

SIZE_WH = 640, 400


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(tiles, "LONGEST_SIDE", 320 + tiles.MARGIN)


def shown(frames, **options):
    detector = ThermalDetector(**options)
    return [found[found.score >= detector.min_score] for _, found in detector.scan(frames)]


@pytest.mark.parametrize("size", [3, 14])
@pytest.mark.parametrize("history_bytes", [tiles.HISTORY_BYTES, 0])
def test_a_target_that_crosses_the_corner_of_four_tiles_has_one_box(
    monkeypatch, size, history_bytes
):
    monkeypatch.setattr(tiles, "HISTORY_BYTES", history_bytes)
    target = Target(straight((280, 180), (80, 40)), size, contrast=70)
    frames, truths = zip(*thermal_scene([target], frames=30, size_wh=SIZE_WH), strict=True)
    found, truths = shown(frames)[1:], truths[1:]  # The first frame shows no movement.
    assert [len(boxes) for boxes in found] == [1] * 29
    centres = [[boxes.centre_xy[0] for boxes in run] for run in (found, truths)]
    np.testing.assert_allclose(*centres, atol=3)


def test_each_region_is_judged_by_its_own_noise():
    """A faint target in the one calm tile, which a single noise level would drown."""
    target = Target(straight((60, 60), (60, 10)), contrast=14)
    rng = np.random.default_rng(0)

    def scene():
        for frame, _ in thermal_scene([target], frames=24, size_wh=SIZE_WH, noise=0.7):
            rough = rng.normal(0, 12, frame.pixels.shape)
            rough[: 200 + tiles.MARGIN, : 320 + tiles.MARGIN] = 0
            yield replace(frame, pixels=frame.pixels + rough)

    on_target = [(np.abs(found.centre_xy - (85, 64)) < 30).all(1).sum() for found in shown(scene())]
    assert sum(on_target) >= 20


def test_threads_change_no_box():
    frames = [frame for frame, _ in thermal_scene(frames=12, size_wh=SIZE_WH)]
    one, several = ([f.xyxy.tolist() for f in shown(frames, threads=n)] for n in (1, 3))
    assert any(one)
    assert one == several


def test_a_pan_is_reported_though_the_tiles_of_sky_cannot_see_it():
    scene = thermal_scene((), frames=6, size_wh=SIZE_WH, pan_xy=(60, 0))
    *_, (_, found) = ThermalDetector().scan(frame for frame, _ in scene)
    np.testing.assert_allclose(found.motion[:2], (-2, 0), atol=0.3)


def test_a_large_frame_keeps_a_history_that_fits_the_budget(monkeypatch):
    monkeypatch.setattr(tiles, "HISTORY_BYTES", 12_000_000)
    proposer = tiles.TiledProposer()
    for frame, _ in thermal_scene(frames=14, size_wh=SIZE_WH):
        proposer.update(frame.pixels)
    layers = [layer for tile, _, _ in proposer._tiles for layer in tile._history.layers]
    assert 8e6 < sum(layer.bands.nbytes + layer.pyramid.levels.nbytes for layer in layers) <= 12e6


def test_frames_that_never_show_one_scene_twice_are_not_called_clear():
    frames = [Frame(np.full((64 + i % 2, 64), i, np.uint8), i, i / 30) for i in range(12)]
    with pytest.raises(InputError, match="11 of 12 frames show another scene"):
        shown(frames)


def test_traffic_in_an_ignored_area_crowds_out_no_faint_drone():
    faint = Target(straight((40, 40), (50, 5)), size=2, contrast=12)
    cars = [
        Target(straight((x, y), (40, 0)), 3, 110) for x in range(10, 300, 24) for y in (200, 230)
    ]
    frames, truths = zip(*thermal_scene([faint, *cars], frames=30), strict=True)

    def frames_with_it(**options):
        found = (
            x.candidates
            for x in map(CameraPipeline("thermal", track=False, **options).update, frames)
        )
        gaps = (
            np.abs(a.centre_xy - b.centre_xy[0]).max(1) for a, b in zip(found, truths, strict=True)
        )
        return sum((gap < 3).any() for gap in gaps)

    assert frames_with_it() < 10 < 25 < frames_with_it(ignore="0,150 320,150 320,256 0,256")


def test_an_enlarged_frame_keeps_its_own_pixels_for_boxes_pan_and_ignored_area():
    targets = [Target(straight((x, 60), (30, 10)), 3, contrast=70) for x in (60, 220)]
    scene = list(thermal_scene(targets, frames=12, size_wh=(320, 180), pan_xy=(60, 0)))
    frames = [replace(frame, pixels=cv2.resize(frame.pixels, (1280, 720))) for frame, _ in scene]
    pipeline = CameraPipeline("thermal", track=False, ignore="640,0 1280,0 1280,720 640,720")
    found = [pipeline.update(frame).detections for frame in frames][-1]
    np.testing.assert_allclose(found.centre_xy, 4 * scene[-1][1].centre_xy[:1], atol=4)
    np.testing.assert_allclose(found.motion[:2], (-8, 0), atol=1)


def test_a_quiet_sensor_that_is_truly_hd_is_searched_at_its_own_size():
    frame, _ = next(thermal_scene(size_wh=(1280, 720), noise=0.7))
    assert Preparer("thermal").view(frame).scale_xy == (1, 1)
