"""The exported model against the PyTorch network that it was made from."""

import shutil

import numpy as np
import pytest
import torch
from torch import nn

from skyspeck.runtime.models import SHIPPED, load_model
from skyspeck.simulation import Target, colour_scene, straight
from skyspeck.training.visible import quantising
from skyspeck.training.visible.dysample import DySample
from skyspeck.training.visible.export import export_onnx
from skyspeck.training.visible.network import Network
from skyspeck.training.visible.options import Architecture

SIZES_WH = [(96, 160), (448, 320)]


def picture(size_wh):
    """Noise, which has at every size the statistics that the batch norms were set to."""
    return np.random.default_rng(0).integers(0, 256, (*size_wh[::-1], 3), np.uint8)


def as_batch(pixels):
    return torch.from_numpy(pixels).permute(2, 0, 1)[None].float()


@pytest.fixture(scope="module")
def network():
    """Untrained, but with real offsets and statistics, so that every layer shows in the result."""
    torch.manual_seed(0)
    network = Network(Architecture(), ("drone", "bird"))
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
            nn.init.constant_(module.weight, 0.5)
            nn.init.constant_(module.bias, 0.5)  # Round 0, SiLU amplifies rounding errors.
        elif isinstance(module, DySample):
            nn.init.normal_(module.offsets.weight, std=0.3)
    for level in network.head.levels:
        nn.init.normal_(level.classes.weight, std=0.3)
        nn.init.zeros_(level.classes.bias)
    with torch.no_grad():
        network(as_batch(picture((320, 320))))
    return network.eval()


@pytest.fixture(scope="module", params=[False, True], ids=["FP32", "FP16"])
def exported(request, network, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "model.onnx"
    export_onnx(network, path, half=request.param)
    return path, request.param


@pytest.mark.parametrize("size_wh", SIZES_WH, ids=str)
def test_each_row_is_one_of_pytorchs_and_the_best_is_among_them(network, exported, size_wh):
    path, half = exported
    pixels = picture(size_wh)
    with torch.no_grad():
        class_logits, cells = network(as_batch(pixels))
    true_xyxy, true_scores = cells.xyxy().numpy(), class_logits[0].sigmoid().numpy()

    xyxy, scores = load_model("visible", path, threads=1).session.run(None, {"picture": pixels})

    pixels_off, score_off = (1, 0.02) if half else (0.01, 1e-4)
    same_cell = np.abs(xyxy[:, None] - true_xyxy).max(axis=2).argmin(axis=1)
    assert np.ptp(true_scores) > 0.3
    assert len(set(same_cell)) == len(xyxy) > 50
    np.testing.assert_allclose(xyxy, true_xyxy[same_cell], atol=pixels_off)
    np.testing.assert_allclose(scores, true_scores[same_cell], atol=score_off)
    assert scores.max() == pytest.approx(true_scores.max(), abs=score_off)


def test_the_file_says_what_it_is_and_fp16_halves_it(network, exported):
    path, half = exported
    parameters = sum(parameter.numel() for parameter in network.parameters())
    assert load_model("visible", path).settings["classes"] == ["drone", "bird"]
    assert path.stat().st_size == pytest.approx(parameters * (2 if half else 4), rel=0.15)


@pytest.fixture
def stills(tmp_path, write_images):
    """Simulated, in the YOLO layout."""
    for seed, split in enumerate(("train", "val")):
        target = Target(straight((50, 40), (60, 10)), 30)
        scene = list(colour_scene([target], frames=3, size_wh=(128, 128), fps=5, seed=seed))
        folder = write_images(tmp_path / "stills" / split, [frame.pixels for frame, _ in scene])
        (folder / "classes.txt").write_text("drone")
        for frame, truth in scene:
            shares = np.hstack([truth.centre_xy[0], truth.size_wh[0]]) / 128
            (folder / f"{frame.index}.txt").write_text(" ".join(map(str, (0, *shares))))
    return tmp_path / "stills"


def test_int8_is_written_only_where_it_costs_little(
    skyspeck_command, monkeypatch, tmp_path, stills
):
    out = tmp_path / "small.onnx"
    command = "export", "shipped", "--int8", stills, "--out", out
    monkeypatch.setattr(quantising, "MOST_POINTS_LOST", 100)
    status, _, said = skyspeck_command(*command)
    assert status == 0 and "mAP50 100.0 to 100.0" in said
    assert out.stat().st_size < (SHIPPED / "visible.safetensors").stat().st_size  # That is FP16.

    made = out.rename(tmp_path / "made.onnx")  # Making it again would only take time.
    for step in "export_onnx", "quantise":
        monkeypatch.setattr(quantising, step, lambda _, path, *rest: shutil.copy(made, path))
    monkeypatch.setattr(quantising, "MOST_POINTS_LOST", 0)
    status, _, said = skyspeck_command(*command)
    assert status == 1 and "would cost a point or more" in said and not out.exists()
