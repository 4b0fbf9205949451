"""The detectors that Skyspeck is timed against, in an environment of their own.

Ultralytics is AGPL, so it is never installed beside Skyspeck, and it runs offline. Its weights are
random, which changes nothing about the arithmetic and leaves it no boxes to suppress.
"""

import os
import subprocess
import sys
import venv
from functools import partial
from pathlib import Path

import numpy as np
from timing import Contenders, seconds_a_call

from skyspeck.runtime.devices import cpu_session, usable_cores

ENVIRONMENT = Path(__file__).resolve().parents[1] / ".venv-peers"
PYTHON = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python"
PACKAGES = ["ultralytics==8.4.190", "onnx", "openvino"]
OFFLINE = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(ENVIRONMENT)}
MODELS = "YOLO11n", "YOLO26n"
PASSES = 5

QUIET = """
import statistics, sys, time
from pathlib import Path

sys.modules["openvino_telemetry"] = None
"""
EXPORT = """
from ultralytics import YOLO, settings
from ultralytics.nn.tasks import DetectionModel

settings.update(sync=False)
name, form, width, height, path = sys.argv[1:]
yolo = YOLO(f"{name}.yaml")
described = yolo.model.args
yolo.model = DetectionModel(f"{name}.yaml", nc=1, verbose=False)
yolo.model.args, yolo.model.task = described, "detect"
options = {"opset": 18, "simplify": False} if form == "onnx" else {}
Path(yolo.export(format=form, imgsz=(int(height), int(width)), **options)).replace(path)
"""
OPENVINO_PASS = """
import numpy, openvino

folder, threads, passes = sys.argv[1:]
options = {"INFERENCE_NUM_THREADS": int(threads), "INFERENCE_PRECISION_HINT": "f32"}
model = openvino.Core().compile_model(next(Path(folder).glob("*.xml")), "CPU", options)
picture = numpy.random.default_rng(0).random(tuple(model.input().shape), numpy.float32)
times = []
for _ in range(1 + int(passes)):
    model(picture)
    times.append(time.perf_counter())
print(statistics.median(numpy.diff(times)))
"""


def peers(size_wh: tuple[int, int]) -> Contenders:
    """One forward pass each, with nothing before or after it. The first is the baseline."""
    size_wh = tuple(side + -side % 32 for side in size_wh)
    runs = {"ONNX Runtime": _onnx_runtime_seconds, "OpenVINO": _openvino_seconds}
    return {
        f"{model} in {engine}": partial(run, model.lower(), size_wh)
        for engine, run in runs.items()
        for model in MODELS
    }


def _onnx_runtime_seconds(model: str, size_wh: tuple[int, int]) -> float:
    session = cpu_session(_exported(model, "onnx", size_wh, ".onnx").read_bytes(), threads=0)
    picture = np.random.default_rng(0).random((1, 3, *size_wh[::-1]), np.float32)
    feed = {session.get_inputs()[0].name: picture}
    return seconds_a_call(lambda: session.run(None, feed), PASSES)


def _openvino_seconds(model: str, size_wh: tuple[int, int]) -> float:
    folder = _exported(model, "openvino", size_wh, "_openvino_model")
    return float(_python(OPENVINO_PASS, folder, usable_cores(), PASSES).split()[-1])


def _exported(model: str, form: str, size_wh: tuple[int, int], ending: str) -> Path:
    path = ENVIRONMENT / f"{model}-{size_wh[0]}x{size_wh[1]}{ending}"
    if not path.exists():
        _python(EXPORT, model, form, *size_wh, path)
    return path


def _python(script: str, *arguments: object) -> str:
    finished = ENVIRONMENT / "installed"
    if not finished.exists():
        venv.create(ENVIRONMENT, with_pip=True)
        subprocess.run([PYTHON, "-m", "pip", "install", *PACKAGES], stdout=sys.stderr, check=True)
        finished.touch()
    command = [PYTHON, "-c", QUIET + script, *map(str, arguments)]
    return subprocess.check_output(command, cwd=ENVIRONMENT, env=os.environ | OFFLINE, text=True)
