"""The trainer is stood in for by the shipped model, except in one run of a single step."""

import numpy as np
import pytest
from PIL import Image

from skyspeck.core.errors import InputError
from skyspeck.datasets.data_set import open_data_set
from skyspeck.evaluation.footage import labelled_footage
from skyspeck.experiments.visible import measuring, reproduction, variants
from skyspeck.experiments.visible.measuring import measure_on_pictures, pictures, thinned
from skyspeck.experiments.visible.reproduction import reproduce_visible
from skyspeck.simulation import Target, colour_scene, straight
from skyspeck.training.visible import crop_mosaic
from skyspeck.training.visible.options import Architecture
from skyspeck.training.visible.trainer import CHECKPOINT, MODEL
from skyspeck.visible.network import Network

SIZE_WH = 192, 128


def scene(seed=0, frames=2):
    drone = Target(straight((70, 40), (100, 60)), 32)
    return colour_scene([drone], frames=frames, size_wh=SIZE_WH, seed=seed)


@pytest.fixture
def stills(tmp_path):
    for seed, split in enumerate(["train", "val"]):
        (folder := tmp_path / "stills" / split).mkdir(parents=True)
        (folder / "classes.txt").write_text("drone")
        for frame, truth in scene(seed):
            Image.fromarray(frame.pixels).save(folder / f"{split}{frame.index}.png")
            shares = np.hstack([truth.centre_xy, truth.size_wh]) / (SIZE_WH * 2)
            np.savetxt(folder / f"{split}{frame.index}.txt", np.c_[0, shares], "%g")
    return tmp_path / "stills"


@pytest.fixture
def trainings(monkeypatch):
    """The options of every training that was asked for."""
    asked, network = [], Network(None, 1, "cpu")

    def train(options):
        asked.append(options)
        options.out.mkdir(parents=True, exist_ok=True)
        (options.out / MODEL).touch()

    monkeypatch.setattr(reproduction, "train", train)
    monkeypatch.setattr(reproduction, "Network", lambda *_: network)
    return asked


def test_rows_that_tables_share_are_trained_once(
    skyspeck_command, stills, tmp_path, trainings, saved
):
    only = [f"--only={name}" for name in ("modules", "losses", "seeds", "groups", "range")]
    command = (
        "reproduce",
        "visible",
        stills,
        "--steps",
        7,
        "--out",
        (out := tmp_path / "out"),
        *only,
    )

    status, printed, _ = skyspeck_command(*command)

    assert status == 0
    different = {(one.architecture, one.box_loss, one.seed) for one in trainings}
    assert len(trainings) == len(different) == 9 + 3 + 2 + 2 + 4
    assert {(one.recipe, one.steps, one.data) for one in trainings} == {("default", 7, (stills,))}
    assert Architecture() in {one.architecture for one in trainings}
    baseline = saved(out, "modules")["Baseline"]["ours"]
    assert baseline["parameters"] == 2.582347 and round(baseline["gflops"], 1) == 6.3
    assert [name for name, row in saved(out, "groups").items() if row["refused"]] == [
        "G = 3",
        "G = 5",
    ]
    assert "refused (92.12)" in printed and "3 DySample groups do not divide" in printed

    assert skyspeck_command(*command)[:2] == (0, printed)
    assert len(trainings) == 20


def test_without_a_budget_the_recipe_is_the_papers(stills, tmp_path, trainings):
    half_done = tmp_path / "out" / "models" / "baseline-ciou-seed1"
    tables = reproduce_visible(stills, tmp_path / "out", only=["losses", "seeds"])
    next(tables)
    half_done.mkdir()
    (half_done / CHECKPOINT).touch()
    next(tables)

    assert {(one.recipe, one.steps, one.hours, one.batch) for one in trainings} == {
        ("paper", None, None, None)
    }
    assert [one.out for one in trainings if one.resume] == [half_done]
    with pytest.raises(InputError, match=r"the budget was the paper's recipe .* not 5 steps"):
        next(reproduce_visible(stills, tmp_path / "out", steps=5))


def test_each_transfer_set_gets_its_own_rows(stills, tmp_path, trainings, write_labelled_video):
    for name, label in ("right", "drone"), ("wrong", "bird"):
        write_labelled_video(tmp_path / name / "clip", scene(), label)
    others = [tmp_path / "right", tmp_path / "wrong"]

    (table,) = reproduce_visible(
        stills, tmp_path / "out", only=["transfer"], transfer=others, steps=1
    )

    rows = {row.name: row for row in table.rows}
    assert rows["right: All"].ours["ap50"] > 50 and rows["wrong: All"].ours["ap50"] == 0
    assert rows["Det-Fly: All"].published["ap50"] == "71.95" and not rows["Det-Fly: All"].ours
    assert len(trainings) == 2


def test_boxes_found_in_a_shrunk_picture_are_scored_at_full_size(stills, monkeypatch):
    monkeypatch.setattr(measuring, "SHORT_SIDE", 128)
    footage = labelled_footage(open_data_set(stills, "test"))
    measured = measure_on_pictures(Network(None, 1, "cpu"), measuring.Budget(1), footage)
    assert measured.figures["ap50"] == 100


def test_thinning_spreads_over_clips_and_keeps_each_label_with_its_frame(
    tmp_path, write_labelled_video
):
    for name in "ab":
        write_labelled_video(tmp_path / name, scene(frames=5))
    a, b = thinned(labelled_footage(open_data_set(tmp_path, "test")), 4)
    assert (a.clip.frames, b.clip.frames, sorted(b.clip.truth)) == ([0, 3], [1, 4], [1, 4])
    number, picture = list(pictures(b))[1]
    assert number == 4
    np.testing.assert_array_equal(picture, list(scene(frames=5))[4].frame.pixels)


def test_a_row_is_trained_scored_and_timed(stills, tmp_path, monkeypatch):
    monkeypatch.setattr(crop_mosaic, "SIDE_PX", 128)
    monkeypatch.setattr(variants, "SPEED", {"Baseline": variants.SPEED["Baseline"]})
    one_row = variants.ABLATIONS["losses"]._replace(rows={"CIoU": variants.LOSSES["CIoU"]})
    monkeypatch.setitem(variants.ABLATIONS, "losses", one_row)

    losses, speed = reproduce_visible(stills, tmp_path / "out", only=["speed", "losses"], steps=1)

    assert "frames: 2, drones: 2" in losses.markdown()
    model = tmp_path / "out" / "models" / "baseline-ciou-seed0" / MODEL
    assert speed.rows[0].ours["file_mb"] == model.stat().st_size / 1e6
    assert speed.rows[0].ours["memory_mb"] > speed.rows[0].ours["file_mb"]


def test_every_published_f1_follows_from_its_precision_and_recall():
    """A figure copied wrongly, or into the wrong column, would break this."""
    tables = [ablation.rows for ablation in variants.ABLATIONS.values()] + [variants.TRANSFER]
    printed = [entry.published for rows in tables for entry in rows.values() if entry.published]
    assert len(printed) == 9 + 5 + 5 + 5 + 4
    for figures in printed:
        f1, precision, recall = (float(figures[key]) for key in variants.FIGURES[:3])
        assert f1 == pytest.approx(2 * precision * recall / (precision + recall), abs=0.03)
