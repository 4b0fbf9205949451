import math
from functools import partial

import numpy as np
import pytest

from skyspeck.classification.silhouette import silhouette_of
from skyspeck.simulation import Target, straight, thermal_scene, weaving
from skyspeck.training.tracks import corpus, recipe
from skyspeck.training.tracks.augmentation import Augmentation

TARGETS = {
    "drone": Target(weaving((60, 25), (2, 0), swing=4), size=5),
    "bird": Target(weaving((15, 25), (30, 0), swing=3, period=0.4), size=3),
    "aircraft": Target(straight((15, 25), (12, 0)), size=10),
}


@pytest.mark.parametrize("gain", [1, -1, 40])
def test_a_silhouette_holds_nothing_of_its_background(gain):
    target = np.zeros((60, 60), np.float32)
    target[28:32, 25:35] = 100
    clutter = np.random.default_rng(0).uniform(0, 12, target.shape).astype(np.float32)
    plain, busy = (
        silhouette_of(pixels, 30, 30, 12, 8) for pixels in (target, gain * (target + clutter) + 500)
    )
    assert np.abs(plain.chip - busy.chip).max() < 0.15
    assert not busy.chip[plain.chip == 0].max() > 0.05
    assert math.dist((busy.x, busy.y), (30, 30)) < 0.2


def test_training_learns_three_kinds_of_flight(
    tmp_path, write_labelled_video, skyspeck_command, monkeypatch
):
    for label, target in TARGETS.items():
        for copy in range(2):
            scene = thermal_scene([target], frames=60, size_wh=(128, 96), seed=copy)
            write_labelled_video(tmp_path / "data" / f"{label}-{copy}", scene, label)
    monkeypatch.setattr(corpus, "CLIPS", {"thermal": {"thermal": (2, 2)}})
    monkeypatch.setattr(recipe, "train_tracks", partial(recipe.train_tracks, steps=60, jobs=1))
    outcome = skyspeck_command("train", "tracks", tmp_path / "data", "--out", tmp_path)
    assert outcome.status == 0, outcome.stderr
    assert "| thermal, as filmed | bird | 2 | 0% |" in (tmp_path / "validation.md").read_text()
    assert "Validation" in outcome.stderr

    for label in TARGETS:
        clip = tmp_path / f"data/{label}-0.mkv"
        rows = skyspeck_command("detect", clip, "--classifier", tmp_path / "model.onnx").stdout
        # The bird is a speck without a wing beat, so it is held back but not dismissed.
        assert rows.splitlines()[-1].split(",")[-3] == ("unknown" if label == "bird" else label)
    assert (
        "--classifier"
        in skyspeck_command("detect", clip, "--weights", tmp_path / "model.onnx").stderr
    )


def test_training_names_a_class_that_is_missing(tmp_path, write_labelled_video, skyspeck_command):
    scene = thermal_scene([TARGETS["drone"]], frames=70, size_wh=(128, 96))
    write_labelled_video(tmp_path / "data/clip", scene)
    outcome = skyspeck_command("train", "tracks", tmp_path / "data", "--out", tmp_path)
    assert outcome.status == 1
    assert "holds no recording of aircraft" in outcome.stderr


@pytest.mark.parametrize("seed", range(4))
def test_a_take_keeps_its_boxes_on_their_targets(seed):
    augmentation = Augmentation.drawn(np.random.default_rng(seed), "thermal", length=40, frames=12)
    scene = thermal_scene(
        [Target(straight((40, 20), (30, 0)), 6, 120)], frames=40, size_wh=(160, 128)
    )
    filmed = list(augmentation.film(scene))
    assert len(filmed) == 12
    for frame, truth in filmed:
        sky = frame.pixels[: len(frame.pixels) // 3]
        y, x = np.unravel_index(sky.argmax(), sky.shape)
        assert math.dist((x, y), truth.centre_xy[0]) < truth.size_wh.max()
