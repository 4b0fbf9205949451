import json
import math
import shutil

import numpy as np
import pytest

from skyspeck.core.errors import InputError
from skyspeck.datasets.data_set import open_data_set
from skyspeck.experiments.thermal import reproduction
from skyspeck.experiments.thermal.blocks import ScoredBlock, VariantPipeline, measure_on_blocks
from skyspeck.experiments.thermal.reproduction import reproduce_thermal
from skyspeck.experiments.thermal.variants import cost_table
from skyspeck.simulation import Target, straight, thermal_scene
from skyspeck.thermal.paper import PaperDetector
from skyspeck.thermal.paper.network import Network, named
from skyspeck.thermal.paper.variant import Variant

SHIPPED = named("shipped")


def scene(seed=0, frames=18):
    """With ground enough that registration does not follow the drone."""
    drone = Target(straight((16, 18), (30, 4)), size=2, contrast=25)
    return thermal_scene([drone], frames=frames, size_wh=(56, 48), seed=seed)


@pytest.fixture
def clips(tmp_path, write_labelled_video):
    for seed, name in enumerate(["train/a", "val/b", "val/c"]):
        write_labelled_video(tmp_path / "clips" / name, scene(seed))
    return tmp_path / "clips"


def run(data, out, only=("gumbel",), **options):
    return list(reproduce_thermal(data, out, only=only, **{"weights": SHIPPED} | options))


def test_the_command_prints_and_saves_every_table(skyspeck_command, clips, tmp_path, saved):
    out = tmp_path / "out"
    options = "--weights", "shipped", "--transfer", clips / "train", "--out", out

    status, printed, _ = skyspeck_command("reproduce", "thermal", clips, *options)

    assert status == 0
    names = "parts", "gumbel", "windows", "peaks", "cost", "transfer"
    assert printed == "".join(f"{(out / f'{name}.md').read_text('utf-8')}\n" for name in names)
    assert "100.0 (97.40)" in printed and "frames: 4, drones: 4" in printed
    assert list(saved(out, "windows")) == ["global", "window 11", "window 21", "window 35"]
    assert saved(out, "parts")["TRX"]["published"] == {}
    assert saved(out, "transfer")["clips/train: TRX and TCRNet"]["ours"]["ap_centre"] == 100


@pytest.mark.parametrize(
    "options", [{}, {"window": 21}, {"gumbel": False}, {"peaks": 3}, {"candidates": 5}], ids=str
)
def test_a_variant_is_the_detector_with_those_options(options, tmp_path):
    frames, truths = zip(*scene(frames=9), strict=True)
    expected = list(PaperDetector(device="cpu", **options).scan(frames))[4].detections
    pipeline = VariantPipeline(Network(device="cpu"), tmp_path)

    for _ in "computed", "from the cache":
        found = pipeline.detect(Variant(**options), ScoredBlock(frames, 0, 4, truths[4]))
        np.testing.assert_array_equal(found.xyxy, expected.xyxy)
        np.testing.assert_array_equal(found.score, expected.score)


def test_each_part_alone_leaves_out_the_other(tmp_path):
    frames, truths = zip(*scene(frames=9), strict=True)
    block, pipeline = (
        ScoredBlock(frames, 0, 4, truths[4]),
        VariantPipeline(Network(device="cpu"), tmp_path),
    )
    trx = pipeline.detect(Variant(tcrnet=False, gumbel=False), block)
    assert not any(tmp_path.iterdir())
    tcrnet = pipeline.detect(Variant(trx=False, gumbel=False), block)
    assert trx.score[0] == tcrnet.score[0] == 0.5
    assert not np.array_equal(trx.xyxy, tcrnet.xyxy)


def test_a_killed_run_goes_on_without_repeating_work(clips, tmp_path, monkeypatch):
    dense, calls = Network.dense, []

    def dense_until_killed(network, volume):
        calls.append(volume)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return dense(network, volume)

    unbroken = run(clips, tmp_path / "unbroken")
    monkeypatch.setattr(Network, "dense", dense_until_killed)
    with pytest.raises(KeyboardInterrupt):
        run(clips, tmp_path / "out")

    assert run(clips, tmp_path / "out") == unbroken
    assert len(calls) == 4 + 1
    shutil.rmtree(tmp_path / "out" / "maps")
    assert run(clips.rename(tmp_path / "moved"), tmp_path / "out")[0].rows == unbroken[0].rows
    assert len(calls) == 4 + 1


def test_changed_labels_are_not_served_old_rows(clips, tmp_path):
    run(clips, tmp_path / "out")
    labels = clips / "val" / "b.csv"
    labels.write_text(labels.read_text().replace("drone", "bird", 1))
    with pytest.raises(InputError, match="the test data was"):
        run(clips, tmp_path / "out")


def test_the_network_is_trained_once_on_the_training_split(clips, tmp_path, monkeypatch):
    trainings = []

    def train_paper(sequences, out, hours):
        trainings.append(([sequence.name for sequence in sequences], hours))
        shutil.copy(SHIPPED, out / "model.onnx")

    monkeypatch.setattr(reproduction, "train_paper", train_paper)
    for only in "gumbel", "peaks":
        run(clips, tmp_path / "out", [only], weights=None)

    assert trainings == [(["a"], math.inf)]
    with pytest.raises(InputError, match=r"published schedule, not trained within 0\.1 hours"):
        run(clips, tmp_path / "out", weights=None, hours=0.1)


def test_a_cut_by_size_keeps_the_neighbours_of_a_centre_frame(clips):
    rows = ["frame,x,y,w,h,class", "3,9,9,8,8,drone", "4,9,9,20,8,drone", "13,9,9,8,8,drone"]
    (clips / "val" / "b.csv").write_text("\n".join(rows))
    cut = open_data_set(clips / "val" / "b.csv", "test", target_sizes=(1, 10))
    seen = []

    def detect(block):
        seen.append([frame.index for frame in block.frames])
        return block.truth

    assert measure_on_blocks(cut, detect).figures["drones"] == 1
    assert seen == [list(range(9, 18))]


@pytest.mark.parametrize(
    ("split", "options", "cause"),
    [
        ("val", {"weights": None}, "both trained on and scored"),
        ("", {"only": ["transfer"]}, "--transfer"),
        ("", {"only": ["modules"]}, "no experiment is named 'modules'"),
        ("", {"hours": 1}, "nothing is trained"),
        ("", {"hours": 0, "weights": None}, "above 0"),
        ("", {"weights": SHIPPED.with_name("thermal.onnx")}, "thermal-paper one is needed"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(clips, tmp_path, split, options, cause):
    with pytest.raises(InputError, match=cause):
        run(clips / split, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_folder_of_other_files_is_left_alone(clips):
    with pytest.raises(InputError, match="in use for something else"):
        run(clips, clips / "val")


@pytest.mark.parametrize(
    ("text", "cause"), [(json.dumps({"format": 2}), "has format 2"), ('{"form', "damaged")]
)
def test_an_unreadable_row_is_named(clips, tmp_path, text, cause):
    run(clips, tmp_path / "out")
    row = next((tmp_path / "out" / "rows").iterdir())
    row.write_text(text)
    with pytest.raises(InputError, match=f"{row.name}: {cause}"):
        run(clips, tmp_path / "out")


def test_the_counted_cost_is_what_the_layers_add_up_to():
    padded, _, cascade, _ = (row.ours for row in cost_table().rows)
    fixed, learnt = 300 * 11 * 11 * 9, 128 * 3 * 3 * 300 + 128 + 1
    assert padded["parameters"] == 0.672817
    assert padded["gflops"] == pytest.approx(2 * (258**2 * fixed + 256**2 * learnt) / 1e9)
    assert cascade["gflops"] == pytest.approx(25 * 2 * (9 * fixed + learnt) / 1e9)
