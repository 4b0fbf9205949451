import math
from functools import partial

import numpy as np
import pytest

from skyspeck.datasets.data_set import open_data_set
from skyspeck.runtime.models import load_model
from skyspeck.simulation import Target, straight, thermal_scene, weaving
from skyspeck.tracking.identity import CLASSES
from skyspeck.tracking.silhouette import lift
from skyspeck.training.tracks import airframes, recipe
from skyspeck.training.tracks.flights import read_flights
from skyspeck.training.tracks.windows import Refilmer

TARGETS = {
    "drone": Target(straight((60, 25)), size=5),
    "bird": Target(weaving((15, 25), (30, 0), swing=3, period=0.4), size=3),
    "aircraft": Target(straight((15, 25), (12, 0)), size=10),
}


@pytest.mark.parametrize("gain", [1, -1, 40])
def test_a_silhouette_holds_nothing_of_its_background(gain):
    target = np.zeros((60, 60), np.float32)
    target[28:32, 25:35] = 100
    clutter = np.random.default_rng(0).uniform(0, 12, target.shape).astype(np.float32)
    plain, busy = (
        lift(pixels, 30, 30, 12, 8) for pixels in (target, gain * (target + clutter) + 500)
    )
    assert np.abs(plain.chip - busy.chip).max() < 0.15
    assert not busy.chip[plain.chip == 0].max() > 0.05
    assert math.dist((busy.x, busy.y), (30, 30)) < 0.2


@pytest.mark.parametrize("build", [airframes.airliner, airframes.helicopter, airframes.multirotor])
def test_an_airframe_is_drawn_whole_and_of_about_its_size(build):
    rng = np.random.default_rng(0)
    for yaw in np.linspace(-1, 1, 20):
        sprite = airframes.draw_airframe(rng, build(rng), 30, yaw)
        assert sprite.max() == 1 and sprite[3:-3, 3:-3].sum() == pytest.approx(sprite.sum())
        assert 22 <= np.ptp(np.argwhere(sprite > 0.02), axis=0).max() <= 40


def test_training_learns_three_kinds_of_flight(
    tmp_path, write_labelled_video, skyspeck_command, monkeypatch
):
    for label, target in TARGETS.items():
        scene = thermal_scene([target], frames=70, size_wh=(128, 96))
        write_labelled_video(tmp_path / "data" / label, scene, label)
    monkeypatch.setattr(recipe, "train_tracks", partial(recipe.train_tracks, windows=120))
    outcome = skyspeck_command("train", "tracks", tmp_path / "data", "--out", tmp_path)
    assert outcome.status == 0, outcome.stderr

    session = load_model("tracks", tmp_path / "model.onnx").session
    refilmer = Refilmer(np.random.default_rng(9))
    for sequence in open_data_set(tmp_path / "data", "train").sequences:
        (flight,) = read_flights(sequence)
        windows = [w for _ in range(10) if (w := refilmer.window(flight)) is not None]
        (logits,) = session.run(None, {"chips": np.stack(windows)})
        assert CLASSES[logits.mean(0).argmax()] == sequence.name

    bird = tmp_path / "data/bird.mkv"
    rows = skyspeck_command("detect", bird, "--classifier", tmp_path / "model.onnx").stdout
    assert rows.splitlines()[-1].endswith(",bird,1,")
    assert (
        "--classifier"
        in skyspeck_command("detect", bird, "--weights", tmp_path / "model.onnx").stderr
    )


def test_training_names_a_class_that_is_missing(tmp_path, write_labelled_video, skyspeck_command):
    scene = thermal_scene([TARGETS["drone"]], frames=70, size_wh=(128, 96))
    write_labelled_video(tmp_path / "data/clip", scene)
    outcome = skyspeck_command("train", "tracks", tmp_path / "data", "--out", tmp_path)
    assert outcome.status == 1
    assert "holds no aircraft" in outcome.stderr
