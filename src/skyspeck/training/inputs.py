"""Checks made before training on labelled video starts, while a mistake still costs nothing."""

from collections.abc import Iterable
from pathlib import Path

from skyspeck.datasets.sequences import LabelledSequence, find_labelled_sequences
from skyspeck.errors import InputError


def labelled_data_sets(roots: Iterable[Path]) -> list[list[LabelledSequence]]:
    data_sets = []
    for root in roots:
        if not (sequences := find_labelled_sequences(root)):
            raise InputError(f"{root}: holds no NAME.mp4 or NAME/ with its labels in NAME.csv")
        data_sets.append(sequences)
    return data_sets


def new_model_folder(out: Path) -> None:
    if (out / "model.onnx").exists():
        raise InputError(f"{out / 'model.onnx'}: exists already; choose another --out")
    out.mkdir(parents=True, exist_ok=True)
