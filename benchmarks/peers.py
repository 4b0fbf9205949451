"""The detector that Skyspeck is timed against, in an environment of its own.

Ultralytics is AGPL, so it is never installed beside Skyspeck, and it runs offline. Its weights are
random, which changes nothing about the arithmetic and leaves it no boxes to suppress.
"""

import os
import subprocess
import sys
import venv
from collections.abc import Callable
from pathlib import Path

import numpy as np

from skyspeck.runtime.devices import cpu_session

ENVIRONMENT = Path(__file__).resolve().parents[1] / ".venv-peers"
PYTHON = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python"
PACKAGES = ["ultralytics==8.4.190", "onnx", "openvino"]
OFFLINE = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(ENVIRONMENT)}

ONE_CLASS_MODEL = """
import sys
import time
from pathlib import Path

sys.modules["openvino_telemetry"] = None
from ultralytics import YOLO, settings
from ultralytics.nn.tasks import DetectionModel

settings.update(sync=False)
yolo = YOLO("yolo11n.yaml")
described = yolo.model.args
yolo.model = DetectionModel("yolo11n.yaml", nc=1, verbose=False)
yolo.model.args, yolo.model.task = described, "detect"
"""
EXPORT = """
form, width, height, path = sys.argv[1:]
options = {"opset": 18, "simplify": False} if form == "onnx" else {}
Path(yolo.export(format=form, imgsz=(int(height), int(width)), **options)).replace(path)
"""
PREDICT = """
folder, *exported = sys.argv[1:]
yolo = YOLO(exported[0], task="detect") if exported else yolo
for _ in range(2):  # The first warms up.
    start = time.perf_counter()
    count = sum(1 for _ in yolo.predict(folder, stream=True, verbose=False))
print((time.perf_counter() - start) / count)
"""


def yolo11n_pass(size_wh: tuple[int, int]) -> Callable[[], object]:
    """One forward pass in ONNX Runtime on every core, with nothing before or after it."""
    session = cpu_session(_exported("onnx", size_wh, ".onnx").read_bytes(), threads=0)
    picture = np.random.default_rng(0).random((1, 3, *size_wh[::-1]), np.float32)
    feed = {session.get_inputs()[0].name: picture}
    return lambda: session.run(None, feed)


def predict_seconds(folder: Path, openvino_wh: tuple[int, int] | None = None) -> float:
    """For each picture, from its file to boxes: as installed, or exported for pictures so large."""
    exported = [_exported("openvino", openvino_wh, "_openvino_model")] if openvino_wh else []
    return float(_python("-c", ONE_CLASS_MODEL + PREDICT, folder, *exported).split()[-1])


def _exported(form: str, size_wh: tuple[int, int], ending: str) -> Path:
    path = ENVIRONMENT / f"yolo11n-{size_wh[0]}x{size_wh[1]}{ending}"
    if not path.exists():
        _python("-c", ONE_CLASS_MODEL + EXPORT, form, *size_wh, path)
    return path


def _python(*arguments: object) -> str:
    finished = ENVIRONMENT / "installed"
    if not finished.exists():
        venv.create(ENVIRONMENT, with_pip=True)
        subprocess.run([PYTHON, "-m", "pip", "install", *PACKAGES], stdout=sys.stderr, check=True)
        finished.touch()
    command = [PYTHON, *map(str, arguments)]
    return subprocess.check_output(command, cwd=ENVIRONMENT, env=os.environ | OFFLINE, text=True)
