"""Checks made before training on labelled video starts, while a mistake still costs nothing."""

from collections.abc import Iterable
from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.datasets.data_set import DataSet, open_data_set
from skyspeck.datasets.sequences import LabelledSequence


def labelled_data_sets(roots: Iterable[Path]) -> list[list[LabelledSequence]]:
    return [footage_of(open_data_set(root, "train")) for root in roots]


def footage_of(data_set: DataSet) -> list[LabelledSequence]:
    if not data_set.sequences:
        raise InputError(
            f"{data_set.path}: holds only stills ({data_set.layout}), but this model learns from "
            "motion: give labelled videos or frame folders, or use `train visible`"
        )
    return data_set.sequences


def new_model_folder(out: Path) -> None:
    if (out / "model.onnx").exists():
        raise InputError(f"{out / 'model.onnx'}: exists already; choose another --out")
    out.mkdir(parents=True, exist_ok=True)
