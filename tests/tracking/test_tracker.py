"""The tracker on candidates that are made by hand."""

from dataclasses import replace

import numpy as np
import pytest

from skyspeck import Detections, Frame
from skyspeck.classification import AlertRule
from skyspeck.core.detections import NO_TRACK
from skyspeck.core.frames import CameraMotion
from skyspeck.tracking import BoxTracker, Tracker, TrackerSettings

SKY = np.zeros((256, 640), np.uint8)
GROUND = np.kron(np.random.default_rng(0).integers(0, 256, (32, 80), np.uint8), SKY[:8, :8] + 1)
NEVER_DISMISSES = AlertRule(prior=99)  # These targets are not in the picture, so have no looks.


def follow(
    steps, sensitivity=0.5, half=2, times=None, motion=lambda index: CameraMotion(), view=SKY
):
    """Each step is a list of x, y and score. Gives each frame's tracked rows, and the tracker."""
    tracker, rows = Tracker("thermal", sensitivity, alert_rule=NEVER_DISMISSES), []
    for index, spots in enumerate(steps):
        boxes = [(x - half, y - half, x + half, y + half) for x, y, _ in spots]
        found = replace(Detections.of(boxes, [s for *_, s in spots]), motion=motion(index))
        found = tracker.update(Frame(view, index, times[index] if times else index / 30), found)
        rows.append(found[found.track != NO_TRACK])
    return rows, tracker


def numbers(rows):
    return {number for found in rows for number in found.track.tolist()}


def test_follows_a_target_whose_boxes_never_overlap():
    rows, _ = follow([[(10 + 6 * i, 50, 0.99)] for i in range(60)])
    assert [found.track.tolist() for found in rows[12:]] == [[1]] * 48
    assert rows[12].label.tolist() == ["unknown"]


def test_scattered_candidates_make_no_track():
    rng = np.random.default_rng(0)
    steps = [[(*rng.uniform(0, 250, 2), 0.95) for _ in range(3)] for _ in range(300)]
    assert numbers(follow(steps)[0]) == set()


def test_a_confirmed_track_rescues_weak_candidates_and_bridges_a_gap():
    steps = [[(10 + 3 * i, 50, 0.05 if 30 <= i < 34 else 0.99)] for i in range(60)]
    steps[45] = steps[46] = []
    rows, _ = follow(steps)
    assert [found.track.tolist() for found in rows[20:]] == [[1]] * 40
    np.testing.assert_allclose(rows[46].centre_xy, [[10 + 3 * 46, 50]], atol=0.5)
    assert numbers(follow([[(10 + 3 * i, 50, 0.05)] for i in range(60)])[0]) == set()


@pytest.mark.parametrize(
    ("speed", "frames_to_end"), [(1, 65), (20, 15)], ids=["vanishes", "leaves"]
)
def test_a_track_ends(speed, frames_to_end):
    seen = [[(40 + speed * i, 50, 0.99)] for i in range(30)]
    assert follow([*seen, []])[1].tracks.id.tolist() == [1]
    rows, tracker = follow(seen + [[]] * frames_to_end)
    assert not tracker.tracks
    assert numbers(rows[35:]) == set()


def test_true_timestamps_carry_a_track_over_dropped_frames():
    times = [i / 30 for i in range(90) if not 30 <= i < 50]
    rows, _ = follow([[(10 + 200 * time, 50, 0.95)] for time in times], times=times)
    assert rows[30].track.tolist() == [1]
    assert rows[30].centre_xy[0, 0] == pytest.approx(10 + 200 * times[30])


def test_the_cameras_movement_is_taken_out():
    jerks = np.random.default_rng(0).uniform(-25, 25, 60)
    steps = [[(300 + i + shift, 50, 0.95)] for i, shift in enumerate(jerks.cumsum())]
    rows, _ = follow(steps, motion=lambda index: CameraMotion(dx=jerks[index]))
    assert [found.track.tolist() for found in rows[30:]] == [[1]] * 30


@pytest.mark.parametrize("slide", [2, 0], ids=["scenery", "hot pixel"])
def test_what_moves_only_with_the_camera_is_confirmed_only_in_the_sky_and_raises_no_alert(slide):
    steps = [[(10 + slide * i, 50, 0.95)] for i in range(200)]
    panning = {"motion": lambda _: CameraMotion(dx=2)}
    assert numbers(follow(steps, view=GROUND, **panning)[0]) == set()
    assert {label for found in follow(steps, **panning)[0] for label in found.label} == {"unknown"}


def test_a_track_keeps_its_number_when_the_camera_is_pointed_anew():
    rows, _ = follow([[(10 + i + 50 * (i > 40), 50, 0.99)] for i in range(80)])
    assert numbers(rows) == numbers(rows[-1:]) == {1}


def test_sensitivity_decides_whether_a_faint_target_is_confirmed():
    steps = [[(10 + 2 * i, 50, 0.7)] for i in range(90)]
    assert numbers(follow(steps, sensitivity=0.1)[0]) == set()
    assert numbers(follow(steps, sensitivity=0.9)[0]) == {1}


def test_a_frames_rows_do_not_depend_on_later_frames():
    steps = [[(10 + 2 * i, 50, 0.98)] for i in range(90)]
    for short, long in zip(follow(steps[:50])[0], follow(steps)[0], strict=False):
        assert (short.label.tolist(), short.score.tolist()) == (
            long.label.tolist(),
            long.score.tolist(),
        )


def test_a_track_keeps_its_number_through_a_turrets_long_turn():
    steps = [[(100 + 2 * i + 200 * (i > 40), 50, 0.999)] for i in range(80)]
    steps[41:45] = [[]] * 4
    rows, _ = follow(steps, half=10)
    assert numbers(rows) == numbers(rows[-1:]) == {1}


@pytest.mark.parametrize(("apart", "count"), [(3, 1), (30, 2)], ids=["a part", "a companion"])
def test_what_touches_a_track_and_keeps_pace_is_a_part_of_it(apart, count):
    steps = [[(10 + 2 * i, 50, 0.999), (10 + 2 * i + apart, 50, 0.99)] for i in range(60)]
    assert len(numbers(follow(steps)[0])) == count


def test_the_box_tracker_needs_no_picture_and_takes_settings():
    def confirmed_after(settings):
        tracker = BoxTracker(settings)
        for index in range(60):
            tracker.predict((640, 256), index / 30, CameraMotion())
            tracker.correct(Detections.of([(3 * index, 9, 3 * index + 4, 13)], [0.99]), [False], {})
            if tracker.confirmed:
                return index / 30
        return None

    assert confirmed_after(TrackerSettings()) < 0.5
    assert 0.5 < confirmed_after(TrackerSettings(confirming_score=120)) < 1.5


@pytest.mark.parametrize("fps", [1, 2, 5])
def test_a_slow_camera_still_raises_an_alert(fps):
    times = [index / fps for index in range(9 + 2 * fps)]
    rows, _ = follow([[(10 + 30 * time, 50, 0.999)] for time in times], times=times)
    assert (rows[-1].track.tolist(), rows[-1].label.tolist()) == ([1], ["drone"])


def test_at_two_frames_a_second_a_plain_target_has_a_row_at_once_and_then_a_track():
    tracker, shown = Tracker("thermal", alert_rule=NEVER_DISMISSES), []
    for index in range(6):
        box = np.array([100, 50, 104, 54]) + 20 * index
        found = replace(Detections.of(box, [0.95]), motion=CameraMotion())
        rows = tracker.update(Frame(SKY, index, index / 2), found)
        shown.append(rows.track[rows.worth_attention(tracker.min_score)].tolist())
    assert shown[1] == [NO_TRACK]
    assert shown[4:] == [[1], [1]]
