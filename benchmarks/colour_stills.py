"""Colour stills of 640 px, from JPEG to boxes, beside Ultralytics' YOLO11n.

    SKYSPECK_DATA=DATA python benchmarks/colour_stills.py

The stills are those of `dut/val`, shrunk to 640×360.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from peers import predict_seconds, yolo11n_pass
from rich.console import Console
from scoring import DATA
from timing import Contenders, machine, race, seconds_a_call, seconds_a_frame

import skyspeck
from skyspeck.runtime.devices import installed_devices
from skyspeck.runtime.models import load_model
from skyspeck.sources import read_image
from skyspeck.visible import VisibleDetector

ROUNDS = 3
SIZE_WH, PADDED_WH = (640, 360), (640, 384)


def folder_contenders(folder: Path) -> Contenders:
    detector, stills = VisibleDetector(), sorted(folder.iterdir())

    def one_at_a_time() -> float:
        return seconds_a_frame((detector.update(read_image(path)) for path in stills), 1)

    return {
        "YOLO11n predict, as installed": lambda: predict_seconds(folder),
        "YOLO11n predict, OpenVINO": lambda: predict_seconds(folder, PADDED_WH),
        "Skyspeck": lambda: seconds_a_frame(skyspeck.detect(folder), 1),
        "Skyspeck, one at a time": one_at_a_time,
    }


def pass_contenders() -> Contenders:
    """Each graph as it is deployed: ours gives boxes for its best cells, YOLO11n's for all."""
    feed = {"picture": np.random.default_rng(0).integers(0, 256, (640, 640, 3), np.uint8)}
    yolo = yolo11n_pass((640, 640))
    contenders: Contenders = {"YOLO11n in ONNX Runtime": lambda: seconds_a_call(yolo)}
    for device in installed_devices():
        run = load_model("visible", device=device).session.run
        contenders[f"Skyspeck, {device}"] = lambda run=run: seconds_a_call(lambda: run(None, feed))
    return contenders


if __name__ == "__main__":
    console = Console()
    console.print(machine())
    with TemporaryDirectory() as folder:
        for path in (DATA / "dut/val/img").iterdir():
            shrunk = cv2.resize(cv2.imread(path), SIZE_WH, interpolation=cv2.INTER_AREA)
            cv2.imwrite(Path(folder, f"{path.stem}.jpg"), shrunk)
        console.print(race("From JPEG to boxes", folder_contenders(Path(folder)), ROUNDS))
    console.print(race("A forward pass at 640×640", pass_contenders(), ROUNDS))
