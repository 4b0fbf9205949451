"""Checks made before training on labelled video starts, while a mistake still costs nothing."""

from collections.abc import Iterable
from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.datasets.data_set import open_data_set
from skyspeck.datasets.sequences import LabelledSequence


def labelled_data_sets(
    roots: Iterable[Path], target_sizes: tuple[float, float] | None = None
) -> list[list[LabelledSequence]]:
    data_sets = []
    for root in roots:
        data_set = open_data_set(root, "train", target_sizes=target_sizes)
        if not data_set.sequences:
            raise InputError(
                f"{root}: holds only stills ({data_set.layout}), but this model learns from "
                "motion: give labelled videos or frame folders, or use `train visible`"
            )
        data_sets.append(data_set.sequences)
    return data_sets


def new_model_folder(out: Path) -> None:
    if (out / "model.onnx").exists():
        raise InputError(f"{out / 'model.onnx'}: exists already; choose another --out")
    out.mkdir(parents=True, exist_ok=True)
