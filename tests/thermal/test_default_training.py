from functools import partial

import numpy as np
import pytest

from skyspeck import InputError
from skyspeck.datasets.data_set import open_data_set
from skyspeck.datasets.spots import measure_spot
from skyspeck.simulation import Target, straight, thermal_scene
from skyspeck.thermal import ThermalDetector
from skyspeck.training.thermal import recipe

TARGET = Target(straight((20, 30), (50, 10)), size=3, contrast=70)


@pytest.fixture
def labelled(tmp_path, write_labelled_video):
    write_labelled_video(
        tmp_path / "data/clip", thermal_scene([TARGET], frames=24, size_wh=(128, 96))
    )
    return tmp_path / "data"


@pytest.fixture
def short_rounds(monkeypatch):
    monkeypatch.setattr(recipe, "EPISODES_A_ROUND", 10)
    monkeypatch.setattr(recipe, "STEPS_A_ROUND", 30)
    monkeypatch.setattr(recipe, "train_thermal", partial(recipe.train_thermal, rounds=3))


def best_boxes(model):
    scene = list(thermal_scene([TARGET], frames=16, size_wh=(128, 96), seed=3))
    results = ThermalDetector(model).scan(frame for frame, _ in scene)
    return np.array(
        [
            found.centre_xy[0] - truth.centre_xy[0]
            for (_, found), (_, truth) in zip(results, scene, strict=True)
        ]
    )


@pytest.mark.usefixtures("short_rounds")
def test_the_command_leaves_a_model_that_detects(
    labelled, tmp_path, skyspeck_command, write_labelled_video
):
    unseen = thermal_scene([TARGET], frames=16, size_wh=(128, 96), seed=5)
    write_labelled_video(labelled / "val/other", unseen)
    outcome = skyspeck_command("train", "thermal", labelled, "--out", tmp_path / "one")
    assert outcome[:2] == (0, f"{tmp_path / 'one/model.onnx'}\n"), outcome.stderr
    assert "held-out split (16 frames, 16 drone labels): AP" in outcome.stderr.splitlines()[-1]
    assert np.abs(best_boxes(tmp_path / "one/model.onnx")).max() < 3

    again = skyspeck_command("train", "thermal", labelled, "--out", tmp_path / "one")
    assert again.status == 1
    assert "exists already" in again.stderr


def test_the_seed_fixes_the_model(labelled, tmp_path, monkeypatch):
    networks = []
    monkeypatch.setattr(recipe, "EPISODES_A_ROUND", 3)
    monkeypatch.setattr(recipe, "STEPS_A_ROUND", 2)
    monkeypatch.setattr(recipe, "export_chip_model", lambda network, *_: networks.append(network))
    for seed in (0, 0, 1):
        recipe.train_thermal(
            [open_data_set(labelled, "train").sequences], tmp_path, seed=seed, rounds=1
        )
    one, again, other = (network.head[0].weight for network in networks)
    assert one.equal(again) and not one.equal(other)


def test_fine_tuning_starts_from_the_shipped_model_and_stops_in_time(
    labelled, tmp_path, monkeypatch, skyspeck_command
):
    monkeypatch.setattr(recipe, "EPISODES_A_ROUND", 2)
    monkeypatch.setattr(recipe, "STEPS_A_ROUND", 1)
    monkeypatch.setattr(recipe, "train_thermal", partial(recipe.train_thermal, rounds=10**9))
    options = "--weights", "shipped", "--hours", 1e-6, "--out", tmp_path
    assert skyspeck_command("train", "thermal", labelled, *options).status == 0
    assert np.abs(best_boxes(tmp_path / "model.onnx")).max() < 1


def test_footage_without_targets_is_refused(tmp_path, write_labelled_video):
    write_labelled_video(tmp_path / "empty", thermal_scene((), frames=12, size_wh=(64, 64)))
    with pytest.raises(InputError, match="no run of 9 frames with a labelled target"):
        recipe.train_thermal([open_data_set(tmp_path, "train").sequences], tmp_path / "out")


def test_a_loose_label_is_drawn_in_to_its_target():
    grey = np.full((64, 64), 90, np.uint8)
    grey[30:33, 24:30] = 160
    assert measure_spot(grey, np.array([12.0, 16, 44, 46]), 1) == (26.5, 31, 6, 3, 1, True)
