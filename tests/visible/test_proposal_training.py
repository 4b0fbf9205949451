import shutil

import numpy as np
import pytest
import torch

from skyspeck import InputError
from skyspeck.runtime.models import SHIPPED
from skyspeck.simulation import Target, colour_scene, straight
from skyspeck.training import resuming
from skyspeck.training.proposal_network import recipe
from skyspeck.training.proposal_network.network import losses
from skyspeck.training.proposal_network.sampler import TileSampler
from skyspeck.training.visible.pictures import Picture
from skyspeck.visible import VisibleDetector
from skyspeck.visible.network import companion_file


def pictures(*targets):
    scene = colour_scene(targets, frames=3, size_wh=(256, 192))
    return [Picture(lambda frame=frame: frame.pixels, truth) for frame, truth in scene]


DRONE = Target(straight((120, 50), (300, 0)), 24)


def test_the_boxes_of_a_mosaic_lie_on_its_targets():
    pixels = np.zeros((300, 300, 3), np.uint8)
    pixels[100:116, 140:170] = 255
    truth = pictures(DRONE)[0].boxes.of([140, 100, 170, 116], [1])
    images, boxes = TileSampler([Picture(lambda: pixels, truth)], np.random.default_rng(0)).batch(4)
    whole = [(image, box) for image, own in zip(images, boxes, strict=True) for box in own]
    levels = [
        image[int(y) + 1, int(x) + 1].mean() - np.median(image)
        for image, (x, y, w, _) in whole
        if w > 0
    ]
    assert len(levels) > 8 and min(levels) > 30


def test_a_target_that_is_cut_is_neither_taught_nor_held_against_the_network():
    maps = torch.full((1, 5, 8, 8), -9.0)
    maps[0, 0, 3, 3] = 5
    cut, none = (losses(maps, torch.tensor([[box]]))[0] for box in ([28.0, 28, -9, -9], [0.0] * 4))
    assert cut["centre"] < 0.01 and cut["box"] == 0
    assert none["centre"] > 4


def test_a_stopped_run_goes_on_and_its_model_serves_the_weights_beside_it(tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "BATCH", 1)
    monkeypatch.setattr(resuming, "STEPS_A_CHECKPOINT", 2)
    weights = shutil.copy(SHIPPED / "visible.onnx", tmp_path / "model.onnx")
    out = companion_file(weights, "searcher")
    assert VisibleDetector(weights)._proposal_network is None

    def stop(_, done):
        if done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        recipe.train_proposal_network(pictures(DRONE), out, steps=4, on_progress=stop)
    shares = []
    recipe.train_proposal_network(
        pictures(DRONE), out, steps=4, on_progress=lambda _, x: shares.append(x)
    )
    assert shares == [0.75, 1]
    assert (
        VisibleDetector(weights)._proposal_network.run(np.zeros((33, 50, 3), np.uint8)).xyxy.ndim
        == 2
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "model.searcher.onnx"]


def test_pictures_without_boxes_are_refused(tmp_path):
    with pytest.raises(InputError, match="no boxes"):
        recipe.train_proposal_network(pictures(), tmp_path / "model.searcher.onnx", steps=1)
