"""Makes `files.tar.xz` from simulated footage. Run it with release 0.1.0 installed.

The colour files and the thermal paper's model would take 40 MB. So before 0.1.0 writes one of their
large tensors, its first values are repeated throughout. Names, shapes, graphs and settings stay
as they are, but those networks find nothing.
"""

import contextlib
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch
from PIL import Image

from skyspeck import cli
from skyspeck.simulation import Target, colour_scene, straight, thermal_scene, weaving
from skyspeck.training import model_file
from skyspeck.training.thermal import recipe as thermal
from skyspeck.training.thermal.paper import schedule, tcrnet
from skyspeck.training.tracks import recipe as tracks
from skyspeck.training.visible import export, patchwork, storage

FLIGHTS = {
    "drone": Target(straight((20, 30), (30, 5)), size=3, contrast=70),
    "bird": Target(weaving((15, 25), (30, 0), swing=3, period=0.4), size=3),
    "aircraft": Target(straight((15, 25), (12, 0)), size=10),
}


def write_clip(folder, scene, label):
    folder.mkdir(parents=True)
    lines = ["frame,x,y,w,h,class"]
    for frame, truth in scene:
        Image.fromarray(frame.pixels).save(folder / f"{frame.index}.png")
        box = *truth.xyxy[0, :2] - 3, *truth.size_wh[0] + 6
        lines.append(",".join(map(str, (frame.index, *box, label))))
    folder.with_suffix(".csv").write_text("\n".join(lines))


def repeated(array):
    return np.resize(array.ravel()[:7], array.shape) if array.dtype.kind == "f" else array


def write_repeated_model(graph, *rest):
    for tensor in graph.graph.initializer:
        if (array := onnx.numpy_helper.to_array(tensor)).size > 16:
            tensor.CopyFrom(onnx.numpy_helper.from_array(repeated(array), tensor.name))
    model_file.write_model(graph, *rest)


def save_repeated(path, parts, settings, save=storage.save):
    for named in parts.values():
        for name, tensor in named.items():
            if tensor.numel() > 16:
                named[name] = torch.from_numpy(repeated(tensor.numpy()))
    save(path, parts, settings)


def skyspeck(command):
    sys.argv[1:], cli.log.handlers = command.split(), []
    with contextlib.suppress(SystemExit):
        cli.main()


def make():
    for label, target in FLIGHTS.items():
        write_clip(Path("sky", label), thermal_scene([target], frames=70, size_wh=(128, 96)), label)
    colour = colour_scene([Target(straight((30, 30)), 24)], frames=1, size_wh=(96, 64))
    write_clip(Path("kept/colour/clip"), colour, "drone")

    thermal.EPISODES_A_ROUND, thermal.STEPS_A_ROUND = 10, 30
    thermal.train_thermal = partial(thermal.train_thermal, rounds=3)
    tracks.train_tracks = partial(tracks.train_tracks, windows=120)
    schedule.EPOCHS, patchwork.SIDE_PX = 1, 128
    tcrnet.write_model = export.write_model = write_repeated_model
    storage.save = save_repeated
    skyspeck("train thermal sky/drone --out kept/thermal")
    skyspeck("train thermal sky/drone --out kept/thermal-paper --recipe paper")
    skyspeck("train tracks sky --out kept/tracks")
    skyspeck("train visible kept/colour --out kept/visible --steps 2 --batch 2")
    Path("kept/visible/curves.png").unlink()
    skyspeck("detect sky/drone --jobs 1 --csv kept/rows.csv --out kept/results")
    skyspeck("eval sky --detections kept/rows.csv --resamples 5 --out kept/evaluation")
    Path("kept/evaluation/evaluation.html").unlink()


if __name__ == "__main__":
    archive = Path(__file__).absolute().with_name("files.tar.xz")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make()
        with tarfile.open(archive, "w:xz") as file:
            file.add("kept", ".")
