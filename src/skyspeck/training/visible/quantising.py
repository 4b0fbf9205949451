"""The exported colour network in 8-bit integers, with ranges taken from real pictures."""

import re
import shutil
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import onnx

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.datasets.data_set import DataSet, open_data_set
from skyspeck.evaluation import evaluate
from skyspeck.training.int8 import in_int8
from skyspeck.training.visible.export import export_onnx
from skyspeck.training.visible.network import Network

MOST_POINTS_LOST = 1.0
FIGURES = {"ap50": "mAP50", "ap50_95": "mAP50-95"}
SIDE = 256
PICTURES = 96
KEPT_IN_FLOAT = re.compile(r"^/(p2/|class|Conv|sides)|/offsets/|_gate/|/attend/")
"""These layers stay in floats: a speck lives in the first ones' last bits, and outputs are few."""


def export_int8(network: Network, out: Path, data: Path) -> str:
    """Says what it cost on the held-out split. At a point or more, nothing is written."""
    calibration = open_data_set(data, "train")
    with TemporaryDirectory() as folder:
        exact, rounded = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        export_onnx(network, exact)
        quantise(exact, rounded, calibration)
        before, after = (evaluate(data, weights=m, resamples=0).figures for m in (exact, rounded))
        cost = ", ".join(f"{name} {before[k]:.1f} to {after[k]:.1f}" for k, name in FIGURES.items())
        if not before["ap50"]:
            raise InputError(f"{data}: the model finds no drone there, so INT8 cannot be judged")
        if max(before[key] - after[key] for key in FIGURES) >= MOST_POINTS_LOST:
            raise InputError(
                f"{data}: INT8 would cost a point or more ({cost}); use FP32 or --half"
            )
        out.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(rounded, out)
    return f"From FP32 to INT8: {cost}"


def quantise(model: Path, out: Path, calibration: DataSet) -> None:
    def is_rounded(node: onnx.NodeProto) -> bool:
        return node.op_type == "Conv" and not KEPT_IN_FLOAT.search(node.name)

    onnx.save(in_int8(onnx.load(model), _crops(calibration), is_rounded), out)


def _crops(data_set: DataSet) -> Iterator[Array]:
    """Cuts crops round targets where there are any, which give the strongest responses."""
    stills, sequences = data_set.stills, data_set.sequences
    pictures = [still.read for still in stills[:: len(stills) // PICTURES + 1]]
    firsts = (next(clip.frames()) for clip in sequences[:: len(sequences) // PICTURES + 1])
    labelled = chain((read() for read in pictures), ((f.pixels, boxes) for f, boxes in firsts))
    for pixels, boxes in labelled:
        centre_xy = boxes.centre_xy[0] if len(boxes) else np.divide(pixels.shape[1::-1], 2)
        yield cv2.getRectSubPix(pixels, (SIDE, SIDE), np.round(centre_xy).tolist())
