"""The detector that Skyspeck is timed against, made in an environment of its own.

Ultralytics is AGPL, so it is never installed beside Skyspeck: it runs once, offline, to export a
YOLO11n. The weights are random, which changes nothing about the arithmetic.
"""

import os
import subprocess
import sys
import venv
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

ENVIRONMENT = Path(__file__).resolve().parents[1] / ".venv-peers"
PYTHON = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python"
NEEDED_TO_EXPORT = [
    *("torch==2.13.0", "onnx", "opencv-python-headless", "matplotlib"),
    *("pillow", "psutil", "pyyaml", "requests", "scipy"),
]
WITHOUT_DEPENDENCIES = ["ultralytics==8.4.190", "torchvision"]
"""Their own would bring a second OpenCV and another PyTorch. Exporting imports no torchvision,
but wants it present."""

EXPORT = """
import sys
from pathlib import Path

from ultralytics import YOLO, settings
from ultralytics.nn.tasks import DetectionModel

settings.update(sync=False)
width, height, path = sys.argv[1:]
yolo = YOLO("yolo11n.yaml")
described = yolo.model.args
yolo.model = DetectionModel("yolo11n.yaml", nc=1, verbose=False)
yolo.model.args, yolo.model.task = described, "detect"
made = yolo.export(format="onnx", imgsz=(int(height), int(width)), opset=18, simplify=False)
Path(made).replace(path)
"""


def yolo11n_pass(size_wh: tuple[int, int]) -> Callable[[], object]:
    """One forward pass in ONNX Runtime, with no resizing before it and no suppression after."""
    options = onnxruntime.SessionOptions()
    # As for our own models. Threads that spin on would slow whoever is timed next.
    options.intra_op_num_threads = cv2.getNumberOfCPUs()
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(yolo11n_onnx(size_wh), options, ["CPUExecutionProvider"])
    picture = np.random.default_rng(0).random((1, 3, *size_wh[::-1]), np.float32)
    feed = {session.get_inputs()[0].name: picture}
    return lambda: session.run(None, feed)


def yolo11n_onnx(size_wh: tuple[int, int]) -> Path:
    """A one-class YOLO11n for pictures of this size. The first call installs and exports it."""
    width, height = size_wh
    path = ENVIRONMENT / f"yolo11n-{width}x{height}.onnx"
    if not path.exists():
        _install()
        offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
        _python("-c", EXPORT, width, height, path, YOLO_CONFIG_DIR=str(ENVIRONMENT), **offline)
    return path


def _install() -> None:
    finished = ENVIRONMENT / "installed"
    if not finished.exists():
        venv.create(ENVIRONMENT, with_pip=True)
        _python("-m", "pip", "install", "--quiet", "--no-compile", *NEEDED_TO_EXPORT)
        _python("-m", "pip", "install", "--quiet", "--no-deps", *WITHOUT_DEPENDENCIES)
        finished.touch()


def _python(*arguments: object, **variables: str) -> None:
    command = [PYTHON, *map(str, arguments)]
    environment = os.environ | variables
    subprocess.run(command, cwd=ENVIRONMENT, env=environment, stdout=sys.stderr, check=True)
