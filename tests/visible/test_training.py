"""Whole runs of a few steps, on simulated pictures."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.runtime.models import load_model
from skyspeck.simulation import Target, colour_scene, straight
from skyspeck.simulation.weather import WEATHERS
from skyspeck.training.visible import crop_mosaic, mosaic, storage, trainer
from skyspeck.training.visible.learner import Learner
from skyspeck.training.visible.network import Network
from skyspeck.training.visible.options import Architecture, Options
from skyspeck.training.visible.pictures import Batch, Picture, read_pictures
from skyspeck.training.visible.recipes import RECIPES
from skyspeck.training.visible.trainer import CHECKPOINT, WEIGHTS, train

SIZE_WH = 160, 128
SIDE_PX = 128


class Killed(BaseException):
    pass


def write_yolo_set(root, names):
    """Four pictures, each with one target of each class."""
    root.mkdir()
    (root / "classes.txt").write_text("\n".join(names))
    targets = [Target(straight((30 + 70 * n, 40), (100, 60)), 24) for n in range(len(names))]
    for frame, truth in colour_scene(targets, frames=4, size_wh=SIZE_WH):
        Image.fromarray(frame.pixels).save(root / f"{frame.index}.png")
        shares = np.hstack([truth.centre_xy, truth.size_wh]) / (SIZE_WH * 2)
        np.savetxt(root / f"{frame.index}.txt", np.c_[truth.track - 1, shares], "%g")
    return root


@pytest.fixture(autouse=True)
def small_images(monkeypatch):
    monkeypatch.setattr(crop_mosaic, "SIDE_PX", SIDE_PX)
    monkeypatch.setattr(mosaic, "SIDE_PX", SIDE_PX)


@pytest.fixture
def options(tmp_path, monkeypatch):
    """For runs that skip the export and the plot, which take longer than all their steps."""
    monkeypatch.setattr(trainer, "write_curves", lambda *_: None)
    monkeypatch.setattr(trainer, "export_onnx", lambda _, path: path.touch())
    data = write_yolo_set(tmp_path / "data", ["drone"])
    return Options((data,), tmp_path / "run", steps=2, batch=2, device="cpu")


def test_the_command_turns_several_classes_into_a_model(skyspeck_command, tmp_path):
    data, out = write_yolo_set(tmp_path / "data", ["Kite", "UAV"]), tmp_path / "run"
    write_yolo_set(data / "val", ["Kite", "UAV"])

    outcome = skyspeck_command("train", "visible", data, "--out", out, "--steps", 2, "--batch", 2)

    assert outcome[:2] == (0, f"{out / 'model.onnx'}\n")
    assert "4 pictures; 4 kite, 4 drone" in outcome.stderr
    assert "held-out split (4 frames, 4 drone labels): AP" in outcome.stderr.splitlines()[-1]
    model = load_model("visible", out / "model.onnx")
    _, scores = model.session.run(None, {"picture": np.zeros((64, 64, 3), np.uint8)})
    assert model.settings["classes"] == ["drone", "kite"] and scores.shape[1] == 2
    *_, last_row = csv.DictReader((out / "curves.csv").read_text().splitlines())
    assert last_row["step"] == "2" and Image.open(out / "curves.png").format == "PNG"


def test_a_killed_run_goes_on_as_if_it_had_not_been(options, tmp_path, monkeypatch):
    def kill_halfway(_stage, progress):
        if progress == 0.5:
            raise Killed

    unbroken = replace(options, steps=4, out=tmp_path / "unbroken")
    train(unbroken)
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(Killed):
        train(replace(options, steps=4), kill_halfway)
    assert storage.load(options.out / CHECKPOINT).settings["step"] == 2
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 1000)

    train(replace(options, steps=None, resume=True))

    resumed, expected = (storage.load(run.out / CHECKPOINT) for run in (options, unbroken))
    assert resumed.settings["step"] == 4
    torch.testing.assert_close(resumed.parts, expected.parts)


def test_a_run_is_never_overwritten_or_resumed_with_other_settings(options):
    with pytest.raises(InputError, match=r"holds no checkpoint\.safetensors"):
        train(replace(options, resume=True))
    train(options)
    before = (options.out / CHECKPOINT).read_bytes()
    with pytest.raises(InputError, match="already exists; choose another --out, or --resume"):
        train(options)
    with pytest.raises(InputError, match="made with box_loss wiou, not ciou"):
        train(replace(options, resume=True, box_loss="ciou"))
    assert (options.out / CHECKPOINT).read_bytes() == before


def test_a_loss_that_is_not_finite_stops_the_run_with_the_cause(options, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    run = trainer.Trainer(options)

    def diverge(*_):
        torch.nn.init.constant_(run.learner.network.p3[0].conv.weight, torch.inf)

    with pytest.raises(InputError, match=r"step 1: the loss is not finite.* p3\.0\.conv\.weight"):
        run.run(diverge)

    kept = storage.load(options.out / CHECKPOINT)
    assert kept.settings["step"] == 1
    assert all(tensor.isfinite().all() for tensor in kept.parts["network"].values())


def test_hours_end_the_run_in_time_to_export(options, monkeypatch):
    run = trainer.Trainer(replace(options, steps=None, hours=100 / 3600))
    monkeypatch.setattr("time.monotonic", lambda: run.loop.started + 30 * run.loop.step)
    run.run(lambda *_: None)
    assert run.loop.step == 3


def test_fine_tuning_starts_from_the_weights_and_adds_the_new_class(options, tmp_path):
    start = Network(Architecture(dysample=False), ("bird",))
    storage.save_weights(start, tmp_path / "start.safetensors")

    train(replace(options, weights=tmp_path / "start.safetensors", seed=1))

    tuned = storage.load(options.out / WEIGHTS).network()
    assert (tuned.architecture, tuned.classes) == (start.architecture, ("bird", "drone"))
    change = (tuned.p2[0].conv.weight - start.p2[0].conv.weight).norm()
    assert 0 < change < 0.05 * start.p2[0].conv.weight.norm()


def test_the_paper_recipe_runs_its_epochs(options, monkeypatch):
    monkeypatch.setattr(RECIPES["paper"], "epochs", 2)
    train(replace(options, recipe="paper", steps=None, batch=3))
    assert storage.load(options.out / WEIGHTS).settings["recipe"] == "paper"
    assert storage.load(options.out / CHECKPOINT).settings["step"] == 3


@pytest.mark.parametrize(
    ("epoch", "rate", "momentum"), [(0, 0, 0.8), (3, 0.985, 0.937), (200, 0.01, 0.937)]
)
def test_the_paper_recipe_warms_up_and_decays_linearly(epoch, rate, momentum):
    settings = RECIPES["paper"].schedule(0, epoch / 200)
    assert settings == pytest.approx({"lr": rate, "momentum": momentum}, abs=1e-3)


@pytest.mark.parametrize(("recipe", "progress"), [("default", 0), ("paper", 0), ("paper", 0.96)])
def test_boxes_stay_on_their_targets_through_augmentation(recipe, progress, monkeypatch):
    monkeypatch.setattr(crop_mosaic, "WEATHER_SHARE", 0)
    pixels = np.full((*SIZE_WH[::-1], 3), 200, np.uint8)
    pixels[20:50, 30:70] = 0
    picture = Picture(lambda: pixels, Detections.of([30, 20, 70, 50], [1]))
    sampler = RECIPES[recipe].sampler([picture], np.random.default_rng(0))

    batch = sampler.batch(12, progress)

    darkness = [
        image[y0:y1, x0:x1].mean() / np.percentile(image, 95)
        for image, boxes in zip(*batch, strict=True)
        for x0, y0, x1, y1 in boxes.xyxy.round().astype(int)
    ]
    assert len(darkness) >= 12 and np.median(darkness) < 0.2 and max(darkness) < 0.6


def test_the_default_recipe_shows_a_share_of_its_images_in_weather(monkeypatch):
    for name in WEATHERS:
        monkeypatch.setitem(WEATHERS, name, lambda pixels, *_: np.zeros_like(pixels))
    picture = Picture(lambda: np.full((*SIZE_WH, 3), 200, np.uint8), Detections.of())

    batch = RECIPES["default"].sampler([picture], np.random.default_rng(0)).batch(40, 0)

    assert 5 <= sum(not image.any() for image in batch.images) <= 25


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_batch_of_backgrounds_is_learnt_from(options, noise, recipe):
    learner = Learner(Network(Architecture(), ("drone",)), replace(options, recipe=recipe), False)
    bias = learner.network.head.levels[0].classes.bias
    before = bias.item()

    learner.learn(Batch(noise(2, 64, 64, 3), [Detections.of()] * 2))

    assert bias.item() < before
    assert all(parameter.isfinite().all() for parameter in learner.network.parameters())


def test_the_default_recipe_learns_one_batch(options):
    torch.manual_seed(0)
    frame, truth = next(colour_scene([Target(straight((30, 24)), 20)], size_wh=(64, 64)))
    batch = Batch(np.stack([frame.pixels] * 2), [truth] * 2)
    learner = Learner(Network(Architecture(), ("drone",)), options, False)

    first, *_, last = (learner.learn(batch) for _ in range(12))

    row, column = np.unravel_index(last.heat[0].argmax(), last.heat[0].shape)
    assert last.found[0] > 5 * first.found[0]
    assert abs(4 * column - 30) <= 12 and abs(4 * row - 24) <= 12


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"hours": 1e-6, "steps": None}, "spent on reading"), ({"steps": 0}, "--steps must be")],
)
def test_a_budget_that_allows_no_step_is_refused(options, change, cause):
    with pytest.raises(InputError, match=cause):
        train(replace(options, **change))


def test_a_picture_with_a_crowd_is_left_out_and_counted(tmp_path, write_images, noise, caplog):
    pixels = noise(2, 32, 64, 3)
    root = write_images(tmp_path / "coco", pixels)
    drone = {"image_id": 0, "category_id": 1, "bbox": [50, 2, 8, 8]}
    swarm = drone | {"bbox": [0, 0, 40, 12], "iscrowd": 1}
    document = {
        "images": [{"id": n, "file_name": f"{n}.png"} for n in range(2)],
        "categories": [{"id": 1, "name": "drone"}],
        "annotations": [drone, swarm, drone | {"image_id": 1}],
    }
    (root / "labels.json").write_text(json.dumps(document))
    (picture,) = read_pictures([root])
    assert np.array_equal(picture.pixels(), pixels[1])
    assert "left out for their iscrowd regions: 1 of 2 stills" in caplog.text
