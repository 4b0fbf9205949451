"""Tiles, scales and windows, with a stand-in network whose answers are exact, then the real one."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from skyspeck import CameraPipeline, Frame
from skyspeck.core.boxes import are_apart
from skyspeck.core.frames import CameraMotion
from skyspeck.runtime.threads import side_by_side
from skyspeck.simulation import Target, colour_scene, straight
from skyspeck.simulation.drawing import add_thing
from skyspeck.visible import VisibleDetector, detector
from skyspeck.visible.merging import merge, suppress
from skyspeck.visible.network import Boxes, companion_file
from skyspeck.visible.proposal_network import ProposalNetwork
from skyspeck.visible.search import tiles_of
from skyspeck.visible.second_stage import SecondStage
from skyspeck.visible.sweep import MOST_OF_A_TILE, Sweep
from skyspeck.visible.video import MOST_EXPECTED, MOST_MOVING


class WhitePatches:
    classes = np.array(["drone"], object)
    passes_at_once = 1

    def __init__(self, *_):
        self.pixels_seen = self.patches_seen = 0

    def run(self, picture):
        self.pixels_seen += picture[..., 0].size
        _, _, stats, _ = cv2.connectedComponentsWithStats((picture[..., 0] > 127).astype(np.uint8))
        x, y, width, height = stats[1:, :4].T.astype(float)
        self.patches_seen += len(x)
        return Boxes(np.column_stack([x, y, x + width, y + height]), np.full((len(x), 1), 0.8))


class AnythingGoes:
    def __init__(self, *_):
        pass

    def run(self, picture, places_xyxy, mirrored=False):
        return Boxes(places_xyxy, np.full((len(places_xyxy), 1), 0.8))


class PatchesAtPlaces:
    """As a second stage: the box of the white patch at each place, if there is one."""

    def __init__(self, *_):
        self.chips_seen = 0

    def chances(self, picture, places_xyxy):
        self.chips_seen += len(places_xyxy)
        patches = WhitePatches().run(picture)
        return patches.picked(~are_apart(patches.xyxy, places_xyxy, 4))


@pytest.fixture
def in_video(exact, monkeypatch):
    monkeypatch.setattr(detector, "SecondStage", PatchesAtPlaces)
    return VisibleDetector()


@pytest.fixture
def exact(monkeypatch):
    monkeypatch.setattr(detector, "Network", WhitePatches)
    monkeypatch.setattr(detector, "ProposalNetwork", WhitePatches)
    monkeypatch.setattr(detector, "SecondStage", AnythingGoes)
    return VisibleDetector()


def with_patches(size_wh, *boxes):
    picture = np.zeros((*size_wh[::-1], 3), np.uint8)
    for left, top, right, bottom in boxes:
        picture[top:bottom, left:right] = 255
    return picture


def video(size_wh, boxes_of_frames):
    return (Frame(with_patches(size_wh, *x), i, i / 30) for i, x in enumerate(boxes_of_frames))


@pytest.mark.parametrize("side", [15, 60, 95, 97, 300, 1000])
def test_a_target_on_any_seam_gives_one_box(exact, side):
    first, second, *_ = tiles_of((1920, 1080))
    for seam in (0, first.xyxy[2], second.xyxy[0], 1920):
        left = int(np.clip(seam - side // 2, 0, 1920 - side))
        top = min(first.xyxy[3] - side // 2, 1080 - side)
        box = left, top, left + side, top + side
        found = exact.update(with_patches((1920, 1080), box))
        np.testing.assert_allclose(found.xyxy, [box], atol=0.01 + side / 50)


def test_the_large_network_sees_little_of_a_still_and_a_swarm_hides_nobody(exact):
    exact.update(with_patches((1920, 1080), (300, 600, 330, 615)))
    assert exact._network.pixels_seen < 0.02 * 1920 * 1080
    boxes = [(x, y, x + 10, y + 8) for x in range(50, 1900, 150) for y in range(50, 1000, 150)]
    found = exact.update(with_patches((1920, 1080), *boxes))
    np.testing.assert_allclose(sorted(found.xyxy.round().tolist()), boxes, atol=1)


def test_a_model_without_a_second_stage_searches_all_of_a_still_itself(exact, tmp_path):
    (tmp_path / "model.searcher.onnx").touch()
    own, box = VisibleDetector(tmp_path / "model.onnx"), (300, 200, 330, 215)
    np.testing.assert_allclose(own.update(with_patches((640, 512), box)).xyxy, [box], atol=1)
    assert own._network.pixels_seen > 640 * 512


def test_the_shipped_second_stage_finds_the_box_from_a_poor_place_and_passes_over_scenery():
    frame, truth = next(colour_scene([Target(straight((200, 90)), 30)], size_wh=(480, 320)))
    places = np.vstack([np.add(truth.xyxy, (1, -5, 9, 0)), (60, 280, 90, 310), (350, 40, 380, 70)])
    judged = SecondStage(companion_file(None, "judge"), ["drone"]).run(frame.pixels, places)
    assert judged.score[0] > 0.9 and judged.score[1:].max() < 0.1
    np.testing.assert_allclose(judged.xyxy[0].reshape(2, 2).mean(0), truth.centre_xy[0], atol=2.5)


def test_in_video_doubt_about_a_targets_class_does_not_lower_its_score():
    second_stage = SecondStage(companion_file(None, "judge"), ["drone", "aircraft", "bird"])
    rng, doubtful = np.random.default_rng(0), 0
    for _ in range(20):
        picture = np.full((96, 96, 3), 190, np.uint8)
        place = add_thing(picture, "helicopter", (48, 48), 30, rng)[None]
        (classes,) = second_stage.run(picture, place).scores
        if classes.sum() > 0.95 and classes.max() < 0.8:
            doubtful += 1
            assert second_stage.chances(picture, place).score[0] > 0.9
    assert doubtful


def test_the_published_recipe_is_one_pass_at_640_px(exact):
    paper = VisibleDetector(recipe="paper")
    found = paper.update(with_patches((1920, 1080), (300, 600, 360, 630)))
    np.testing.assert_allclose(found.xyxy, [(300, 600, 360, 630)])
    assert (paper._network.pixels_seen, paper.min_score) == (640 * 360, 0.25)


def test_merging_drops_a_part_of_a_target_which_plain_suppression_keeps():
    xyxy = np.array([[0, 0, 40, 20], [1, 0, 41, 20], [2, 2, 12, 8], [60, 0, 80, 20]], float)
    boxes = Boxes(xyxy, np.array([[0.8], [0.8], [0.5], [0.3]]))
    np.testing.assert_allclose(merge(boxes).xyxy, [[0.5, 0, 40.5, 20], xyxy[3]])
    np.testing.assert_allclose(suppress(boxes).xyxy, xyxy[[0, 2, 3]])


def test_video_loses_no_frame_of_a_target_though_few_pixels_are_examined(in_video):
    boxes = [(5 + 14 * i, 200 + i, 25 + 14 * i, 210 + i) for i in range(40)]
    pictures = [with_patches((640, 512))] * 5 + [with_patches((640, 512), box) for box in boxes]
    results = list(in_video.scan(Frame(p, i, i / 30) for i, p in enumerate(pictures)))
    # Now and then the scan sees it too, in a shrunk picture.
    np.testing.assert_allclose([found.xyxy[0] for _, found in results[5:]], boxes, atol=1)
    assert in_video._network.pixels_seen < 0.15 * len(pictures) * 640 * 512


def test_a_target_that_never_moves_is_found_within_a_second(in_video):
    pictures = [with_patches((640, 512)) for _ in range(40)]
    for index, picture in enumerate(pictures):
        picture[100:110, 100:120] = 120 + index
    results = in_video.scan(Frame(p, i, i / 30) for i, p in enumerate(pictures))
    assert [len(found) for _, found in results][8 + 30 :] == [1, 1]


def test_a_camera_that_drops_frames_during_a_scan_is_not_scanned_again_at_once(in_video):
    pictures = (with_patches((640, 512), (i, 200, i + 20, 210)) for i in range(4))
    results = in_video.scan(
        Frame(p, i, i / 30) for i, p in zip((0, 40, 41, 42), pictures, strict=True)
    )
    assert [sum(found.label == "drone") for _, found in results] == [1] * 4
    assert in_video._proposal_network.pixels_seen < 1.5 * 640 * 512


@pytest.mark.parametrize(("size", "size_wh"), [(15, (1920, 1080)), (560, (601, 333))])
def test_the_shipped_model_finds_a_speck_and_a_drone_that_fills_the_picture(size, size_wh):
    target = Target(straight((size_wh[0] / 2, size_wh[1] * 0.45)), size)
    frame, truth = next(colour_scene([target], size_wh=size_wh))
    found = VisibleDetector().update(frame.pixels)
    np.testing.assert_allclose(found.xyxy, truth.xyxy, atol=2 + size / 6)


def test_the_shipped_model_finds_a_drone_in_grey_night_mode_and_nothing_on_an_empty_sky():
    real = VisibleDetector()
    frame, truth = next(colour_scene())
    grey = replace(frame, pixels=cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY))
    found = real.update(grey.pixels)
    np.testing.assert_allclose(found.centre_xy, truth.centre_xy, atol=4)
    assert found.label.tolist() == ["drone"]
    assert len(real.update(next(colour_scene(())).frame.pixels)) == 0
    assert len(real.update(np.zeros((5, 7, 3), np.uint8))) == 0


def test_a_scan_is_spread_over_the_frames_and_reaches_every_tile_each_second():
    scan, pixels = Sweep(None, WhitePatches()), np.zeros((1080, 1920, 3), np.uint8)
    due = [scan.due(Frame(pixels, i, i / 30), CameraMotion()) for i in range(90)]
    every = set(tiles_of((1920, 1080)))
    assert set(due[0]) == every
    assert max(map(len, due[1:])) == 1
    assert all(set().union(*due[start : start + 30]) == every for start in range(1, 60))


def test_the_network_looks_where_a_track_is_expected(in_video):
    box = 400, 300, 408, 308
    # The patch brightens too little to count as a change, and is too small for a shrunk tile.
    pictures = [np.full((512, 640, 3), 127, np.uint8) for _ in range(4)]
    for picture in pictures[1:]:
        picture[300:308, 400:408] = 128

    def boxes_found(expected_xyxy):
        in_video = VisibleDetector()
        for index, picture in enumerate(pictures):
            frame = Frame(picture, index, index / 30)
            found = in_video.detect(frame, in_video.propose(frame, None), expected_xyxy[:index])
        return found.xyxy.tolist()

    assert boxes_found(np.empty((0, 4))) == []
    assert boxes_found(np.array([box])) == [list(box)]


def test_a_target_that_vanishes_is_not_held(in_video):
    boxes = [[(50 + i, 200, 70 + i, 210)] for i in range(30)] + [[]] * 3
    results = in_video.scan(video((320, 240), boxes))
    assert [sum(found.label == "drone") for _, found in results] == [1] * 30 + [0] * 3


def test_a_swarm_has_every_box_in_every_frame_within_the_bound_on_chips(in_video):
    corners = np.array([(30 + 120 * x, 40 + 120 * y) for x in range(5) for y in range(4)])
    boxes = [[(x + i, y, x + i + 14, y + 9) for x, y in corners] for i in range(20)]
    seen = []
    for frame, found in in_video.scan(video((640, 512), boxes)):
        centres = np.add(corners, (frame.index + 7, 4.5))
        gaps = np.abs(centres[:, None] - found.centre_xy).max(2).min(1)
        assert len(found) == len(corners) and gaps.max() < 3
        seen.append(in_video._second_stage.chips_seen)
    assert np.diff(seen).max() <= MOST_EXPECTED + MOST_MOVING + MOST_OF_A_TILE


def test_a_model_without_a_proposal_network_searches_every_tile_itself(exact, tmp_path):
    own = VisibleDetector(tmp_path / "model.onnx")
    pictures = [with_patches((640, 512)) for _ in range(40)]
    for picture in pictures[5:]:
        picture[100:110, 100:120] = 128
    for picture in pictures[:5]:
        picture[100:110, 100:120] = 127
    *_, (_, found) = own.scan(Frame(p, i, i / 30) for i, p in enumerate(pictures))
    assert own._proposal_network is None
    assert found.xyxy.tolist() == [[100, 100, 120, 110]]


def test_the_shipped_proposal_network_finds_a_target_that_never_moves():
    target = Target(straight((200, 90)), 24)
    frame, truth = next(colour_scene([target], size_wh=(480, 320)))
    peaks = ProposalNetwork(companion_file(None, "searcher"), "cpu").run(frame.pixels)
    best = peaks.xyxy[peaks.score.argmax()]
    np.testing.assert_allclose((best[:2] + best[2:]) / 2, truth.centre_xy[0], atol=4)


def test_stills_searched_side_by_side_keep_their_order(exact):
    boxes = [(10 * i, 20, 10 * i + 9, 29) for i in range(7)]
    frames = (Frame(with_patches((130, 100), box)) for box in boxes)
    pipeline = CameraPipeline("visible", stills=True)
    results = map(pipeline.complete, side_by_side(pipeline.begin, frames, 2))
    np.testing.assert_allclose([x.detections.xyxy[0] for x in results], boxes, atol=1)


def test_traffic_in_an_ignored_area_takes_no_window_from_a_drone(in_video):
    pictures = []
    for index in range(8):
        picture = np.full((512, 640, 3), 110, np.uint8)
        for car in range(30):
            x, y = 60 + car % 6 * 90 + (-1) ** car * 6 * index, 260 + car // 6 * 50
            picture[y : y + 8, x : x + 8] = 0
        picture[60:66, 40 + 12 * index : 46 + 12 * index] = 130 if index > 2 else 110
        pictures.append(picture)

    def frames_with_a_box(**options):
        pipeline = CameraPipeline("visible", track=False, **options)
        return [
            x.frame.index for x in map(pipeline.update, pictures) if "drone" in x.candidates.label
        ]

    assert frames_with_a_box()[0] > 3
    assert frames_with_a_box(ignore="0,200 640,200 640,512 0,512") == [3, 4, 5, 6, 7]


def test_the_proposal_network_passes_over_unchanged_tiles_but_not_one_that_something_enters(
    in_video,
):
    boxes = [[]] * 70 + [[(900, 100, 912, 108)]] * 30
    seen, found = [], []
    for _, own in in_video.scan(video((1280, 720), boxes)):
        seen.append(in_video._proposal_network.pixels_seen)
        found.append(sum(own.label == "drone"))
    assert seen[69] == seen[35] < seen[-1]
    assert found[-1] == 1
