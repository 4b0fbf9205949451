"""Looking again where a target was: between whole searches, and where it is too faint for one."""

from dataclasses import replace

import numpy as np
import pytest

from skyspeck import detector
from skyspeck.simulation import Target, straight, thermal_scene
from skyspeck.thermal import ThermalDetector, proposer
from skyspeck.thermal.slow_pass import SlowProposer

LARGE = {"size_wh": (640, 512), "fps": 25}
SPECK = Target(straight((100, 100), (60, 10)), size=3, contrast=60)


@pytest.fixture
def searches(monkeypatch):
    """The number of each frame that was searched whole."""
    numbers, propose = [], proposer.propose
    monkeypatch.setattr(SlowProposer, "update", lambda *_: None)

    def counted(history, ignored):
        numbers.append(history.now.number)
        return propose(history, ignored)

    monkeypatch.setattr(proposer, "propose", counted)
    return numbers


def hits(scene, least=0.9):
    frames, truths = zip(*scene, strict=True)
    found = (boxes[boxes.score >= least] for _, boxes in ThermalDetector().scan(frames))
    return [
        any(np.abs(xy - truth.centre_xy).max(initial=0) < 3 for xy in boxes.centre_xy)
        for boxes, truth in zip(found, truths, strict=True)
    ]


@pytest.mark.parametrize("pan_xy", [(0, 0), (150, -40)])
def test_a_target_is_in_every_frame_though_few_are_searched_whole(searches, pan_xy):
    target = Target(straight((300, 100), (60, 10)), size=3, contrast=60)
    assert all(hits(thermal_scene([target], frames=21, pan_xy=pan_xy, **LARGE))[2:])
    assert searches == [0, 1, 2, 4, 8, 12, 16, 20]


@pytest.mark.parametrize("camera", [{"size_wh": (320, 256)}, LARGE | {"fps": 9}])
def test_every_frame_of_a_small_or_slow_camera_is_searched_whole(searches, camera):
    hits(thermal_scene([SPECK], frames=9, **camera))
    assert searches == list(range(9))


def test_a_new_target_waits_at_most_three_frames():
    empty, flown = (list(thermal_scene(x, frames=16, **LARGE)) for x in ((), [SPECK]))
    assert all(hits(empty[:9] + flown[9:])[12:])


def test_a_target_too_fast_to_follow_is_searched_for():
    fast = Target(straight((30, 100), (900, 0)), size=3, contrast=60)
    assert all(hits(thermal_scene([fast], frames=15, **LARGE))[2:])


def test_looking_again_finds_a_target_in_noise_more_often(monkeypatch):
    faint = Target(straight((60, 60), (15, 3)), size=2, contrast=36)
    scene = list(thermal_scene([faint], frames=90, noise=8))
    followed = sum(hits(scene, 0.01))
    monkeypatch.setattr(detector, "HOPEFUL", 2)
    assert followed > sum(hits(scene, 0.01)) + 10


@pytest.mark.parametrize("first", [4, 5, 6])
def test_a_target_is_found_though_the_picture_repeats_once_it_has_come(first):
    empty, flown = (list(thermal_scene(x, frames=first + 1, **LARGE)) for x in ((), [SPECK]))
    frame, truth = flown[-1]
    repeats = [(replace(frame, index=n, time=n / 25), truth) for n in range(first, first + 3)]
    assert hits(empty[:first] + repeats)[-2:] == [True, True]
