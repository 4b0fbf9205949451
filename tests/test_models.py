import json
import os
import subprocess
import sys

import onnx
import pytest
import torch

from skyspeck.core.errors import InputError
from skyspeck.runtime.models import FORMAT_VERSION, METADATA_KEY, SHIPPED, load_model


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"format": FORMAT_VERSION, "kind": "thermal"}, "holds a thermal model, but a visible one"),
        ({"format": FORMAT_VERSION + 1, "kind": "visible"}, "needs a newer release"),
        (None, "not one that `skyspeck train` made"),
        ('{"format": 1, "kind": "visi', "damaged"),
        (["visible"], "damaged"),
        ({"format": "1", "kind": "visible", "classes": ["drone"]}, "damaged"),
        ({"format": FORMAT_VERSION}, "damaged"),
        ({"format": FORMAT_VERSION, "kind": "visible"}, "damaged"),
        ({"format": FORMAT_VERSION, "kind": "visible", "classes": [0]}, "damaged"),
    ],
)
def test_another_model_is_refused_with_the_cause(tmp_path, settings, cause):
    graph = onnx.load(SHIPPED / "thermal-paper.onnx")
    text = settings if isinstance(settings, str) else json.dumps(settings)
    onnx.helper.set_model_props(graph, {METADATA_KEY: text} if settings else {})
    onnx.save(graph, tmp_path / "other.onnx")
    with pytest.raises(InputError, match=rf"other\.onnx: .*{cause}"):
        load_model("visible", tmp_path / "other.onnx")


def test_a_pickle_or_a_missing_file_is_refused(tmp_path):
    torch.save({"a": torch.ones(3)}, tmp_path / "best.pt")
    with pytest.raises(InputError, match=r"best\.pt: not an ONNX model"):
        load_model("visible", tmp_path / "best.pt")
    with pytest.raises(InputError, match=r"gone\.onnx: No such file"):
        load_model("visible", tmp_path / "gone.onnx")


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's processor affinity")
def test_a_model_runs_only_on_the_cores_that_the_process_may_use():
    core = min(os.sched_getaffinity(0))
    program = f"""
import os
os.sched_setaffinity(0, [{core}])
import numpy
from skyspeck.thermal.paper.network import Network
network = Network()
network.dense(numpy.zeros((9, 40, 40), "f"))
print(*set().union(*(os.sched_getaffinity(int(task)) for task in os.listdir("/proc/self/task"))))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == f"{core}\n"


def test_a_model_without_a_drone_class_says_so_once(
    tmp_path, noise, write_images, skyspeck_command
):
    graph = onnx.load(SHIPPED / "visible.onnx")
    settings = {"format": FORMAT_VERSION, "kind": "visible", "classes": ["kite", "bird", "moth"]}
    onnx.helper.set_model_props(graph, {METADATA_KEY: json.dumps(settings)})
    onnx.save(graph, tmp_path / "kites.onnx")
    stills = write_images(tmp_path / "stills", noise(1, 64, 64, 3))
    outcome = skyspeck_command("detect", stills, "--weights", tmp_path / "kites.onnx")
    assert (outcome.status, outcome.stderr.count("has no class named drone")) == (0, 1)
