import shutil

import numpy as np
import pytest
import torch
from scipy import ndimage

from skyspeck import Detections, InputError
from skyspeck.cli.train_companions import judge
from skyspeck.runtime.models import SHIPPED
from skyspeck.training.progress import unwatched
from skyspeck.training.second_stage import recipe, sampler
from skyspeck.training.second_stage.sampler import ChipSampler
from skyspeck.training.visible.cutouts import drawn_multirotor
from skyspeck.training.visible.pictures import Picture
from skyspeck.visible import VisibleDetector
from skyspeck.visible.network import companion_file
from skyspeck.visible.proposal_network import ProposalNetwork
from skyspeck.visible.second_stage import CHIP, SecondStage, cut_chip

BOX = 140, 100, 170, 116
PROPOSAL_NETWORK = companion_file(None, "searcher")


@pytest.fixture
def pictures():
    pixels = np.zeros((300, 300, 3), np.uint8)
    pixels[100:116, 140:170] = 255
    return [Picture(lambda: pixels, Detections.of(BOX, [1]))]


def test_each_chip_shows_what_its_row_says(pictures, monkeypatch):
    monkeypatch.setattr(sampler, "WEATHER_SHARE", 0)  # Rain would be lit too.
    random = np.random.default_rng(0)
    chips, rows = ChipSampler(
        pictures, ProposalNetwork(PROPOSAL_NETWORK, "cpu"), random, unwatched
    ).batch(60)
    assert 15 < rows[:, 0].sum() < 45
    for chip, (is_target, *offset_xy, log_width, _, _) in zip(chips.max(3), rows, strict=True):
        if is_target:
            # A pasted target may have the real one beside it.
            parts, _ = ndimage.label(chip > (int(chip.max()) + int(chip.min())) / 2)
            x, y = (CHIP * np.add(offset_xy, 0.5)).astype(int)
            lit = np.argwhere(parts == parts[y, x])[:, ::-1]
            assert parts[y, x]
            np.testing.assert_allclose(lit.mean(0) + 0.5, CHIP * np.add(offset_xy, 0.5), atol=4)
            assert np.ptp(lit[:, 0]) == pytest.approx(CHIP * np.exp(log_width), abs=8)


def test_the_exported_second_stage_says_what_was_trained_and_serves_its_model(
    pictures, tmp_path, monkeypatch
):
    monkeypatch.setattr(recipe, "imagenet_weights", dict)
    monkeypatch.setattr(recipe, "BATCH", 4)
    monkeypatch.setattr(recipe, "CALIBRATING_CHIPS", 8)
    trained, export = [], recipe.export
    monkeypatch.setattr(recipe, "export", lambda *given: (trained.extend(given), export(*given)))
    weights = shutil.copy(SHIPPED / "visible.onnx", tmp_path / "model.onnx")
    shutil.copy(PROPOSAL_NETWORK, companion_file(weights, "searcher"))
    assert VisibleDetector(weights)._second_stage is None
    path = recipe.train_second_stage(
        pictures, PROPOSAL_NETWORK, companion_file(weights, "judge"), steps=2
    )

    pixels, place = pictures[0].pixels(), np.array([BOX], float)
    logit = trained[0].eval()(torch.from_numpy(cut_chip(pixels, place[0]))[None])[0, 0]
    assert SecondStage(path, ["drone"]).run(pixels, place).score == pytest.approx(
        [logit.sigmoid().item()], abs=0.01
    )
    assert VisibleDetector(weights)._second_stage is not None


def test_a_second_stage_needs_a_proposal_network(tmp_path):
    weights = shutil.copy(SHIPPED / "visible.onnx", tmp_path / "model.onnx")
    with pytest.raises(InputError, match="train searcher` first"):
        judge([tmp_path], weights)


def test_a_drawn_multirotor_fills_its_box():
    random = np.random.default_rng(0)
    for layer, xyxy, _ in (drawn_multirotor(random) for _ in range(10)):
        rows, columns = np.nonzero(layer[..., 3] > 0.5)
        extent = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        np.testing.assert_allclose(xyxy, extent, atol=4)
