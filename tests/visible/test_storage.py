import json
import os

import pytest
import safetensors.torch
import torch

from skyspeck.core.errors import InputError
from skyspeck.training.visible import storage
from skyspeck.training.visible.network import Network
from skyspeck.training.visible.options import Architecture

DESCRIBED = {"format": 1, "kind": "visible", "architecture": {}, "classes": ["a"]}


def test_weights_come_back_with_their_architecture_and_classes(tmp_path):
    network = Network(Architecture(scsa_head=False, dysample_groups=2), ("drone", "kite"))
    storage.save_weights(network, tmp_path / "model.safetensors")

    again = storage.load(tmp_path / "model.onnx").network()

    assert (again.architecture, again.classes) == (network.architecture, network.classes)
    torch.testing.assert_close(again.state_dict(), network.state_dict(), rtol=1e-3, atol=1e-6)


def test_a_write_that_fails_leaves_the_file_before_it(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    path = tmp_path / "checkpoint.safetensors"
    storage.save(path, {"part": {"a": torch.ones(3)}}, {"step": 1})
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        storage.save(path, {"part": {"a": torch.zeros(3)}}, {"step": 2})

    stored = storage.load(path)
    assert (stored.settings, stored.parts["part"]["a"].tolist()) == ({"step": 1}, [1, 1, 1])


@pytest.mark.parametrize("name", ["best.pt", "model.safetensors"])
def test_a_pickle_is_refused_whatever_its_name(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        torch.save({"a": torch.ones(3)}, file)
    with pytest.raises(InputError, match=f"{name}: .*pickles are never loaded"):
        storage.load(tmp_path / name)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (None, "not weights that `skyspeck train visible` made"),
        ({"format": 1, "kind": "thermal"}, "not weights that `skyspeck train visible` made"),
        (["visible"], "not weights that"),
        ({"kind": "visible"}, "not weights that"),
        ({"format": "1", "kind": "visible"}, "not weights that"),
        (DESCRIBED | {"architecture": {"dysample_groups": 0}}, "do not fit"),
        (DESCRIBED | {"architecture": {"dysample_groups": "4"}}, "do not fit"),
        (DESCRIBED | {"architecture": 5}, "do not fit"),
        ({"format": 2, "kind": "visible"}, "format 2 needs a newer release"),
        (DESCRIBED, "do not fit"),
    ],
)
def test_other_weights_are_refused_with_the_cause(tmp_path, settings, cause):
    path = tmp_path / "other.safetensors"
    metadata = settings and {"skyspeck": json.dumps(settings)}
    safetensors.torch.save_file({"average/a": torch.ones(3)}, path, metadata)
    with pytest.raises(InputError, match=rf"other\.safetensors: .*{cause}"):
        storage.load(path).network()
