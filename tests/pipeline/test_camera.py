"""The one pipeline, as a user with frames of their own calls it."""

import threading

import cv2
import numpy as np
import pytest

import skyspeck
from skyspeck import CameraPipeline, InputError
from skyspeck.simulation import Target, colour_scene, thermal_scene, weaving
from skyspeck.sources import read_frames
from skyspeck.tracking import Tracker

DRONE = Target(weaving((30, 40), (30, 2), swing=4), 4, 70)


def film(scene=thermal_scene, frames=60):
    return [frame.pixels for frame, _ in scene([DRONE], frames=frames, size_wh=(160, 128))]


def as_lists(found):
    return [(row.xyxy.tolist(), *row[1:]) for row in found]


@pytest.mark.parametrize(
    ("sensor", "scene"), [("thermal", thermal_scene), ("visible", colour_scene)]
)
def test_frames_one_at_a_time_give_the_commands_rows(sensor, scene, write_video, tmp_path):
    video = write_video(tmp_path / "clip.mkv", film(scene))
    pipeline = CameraPipeline(sensor, min_score=0)
    frames = read_frames(video, colour=sensor == "visible")
    own = [as_lists(pipeline.update(x.pixels, time=x.time).detections) for x in frames]
    rows = [as_lists(found) for _, found in skyspeck.detect(video, sensor=sensor, min_score=0)]
    assert own == rows
    assert sum(map(len, rows)) > 30


def test_one_drone_raises_one_alert_and_after_a_reset_the_same_again():
    pipeline, threads = CameraPipeline("thermal"), threading.active_count()
    runs = []
    for _ in range(2):
        results = [pipeline.update(pixels) for pixels in film(frames=90)]
        runs.append([(x.track, x.time, x.label) for result in results for x in result.alerts])
        assert threading.active_count() == threads
        pipeline.reset()
    assert len(runs[0]) == 1
    assert runs[0] == runs[1]
    (track,) = results[-1].tracks
    assert (track.id, track.label) == (runs[0][0][0], "drone")
    assert track.velocity_xy[0] == pytest.approx(30, abs=12)


def test_a_palette_and_an_enlargement_are_undone():
    scene = list(thermal_scene([DRONE], frames=20, size_wh=(480, 360)))
    pipeline = CameraPipeline("thermal")
    for frame, _ in scene:
        coloured = cv2.applyColorMap(frame.pixels, cv2.COLORMAP_INFERNO)[..., ::-1]
        result = pipeline.update(cv2.resize(coloured, (1440, 1080)), time=frame.time)
    np.testing.assert_allclose(result.detections.centre_xy, 3 * scene[-1][1].centre_xy, atol=4)


def test_detect_takes_a_stack_of_frames_or_one_picture():
    *_, (frame, found) = skyspeck.detect(np.stack(film(frames=90)))
    assert (frame.index, found.label.tolist()) == (89, ["drone"])
    assert len(list(skyspeck.detect(film(colour_scene, 1)[0]))) == 1


def test_a_thermal_box_that_nothing_has_classified_is_unknown():
    *_, (_, found) = skyspeck.detect(np.stack(film(frames=12)), track=False)
    assert found.label.tolist() == ["unknown"]


@pytest.mark.parametrize("make", [CameraPipeline, Tracker])
def test_a_wrong_sensor_lists_the_right_ones(make):
    with pytest.raises(ValueError, match="thermal or visible"):
        make("infrared")


def test_the_thermal_paper_recipe_says_why_it_needs_a_recording():
    with pytest.raises(InputError, match="later frames"):
        CameraPipeline("thermal", recipe="paper").update(film(frames=1)[0])
