"""The data of an experiment: splits that share nothing, and a way to know them again."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.datasets.data_set import DataSet, open_data_set
from skyspeck.datasets.folders import split_named
from skyspeck.datasets.labelled_image import LabelledImage
from skyspeck.datasets.sequences import LabelledSequence
from skyspeck.experiments.results import RowScores
from skyspeck.sources.names import list_images

FINGERPRINT_DIGITS = 16


def training_split(path: Path, test: DataSet) -> DataSet:
    train = open_data_set(path, "train")
    if {one.path for one in _items(train)} & {one.path for one in _items(test)}:
        raise InputError(
            f"{path}: would be both trained on and scored; name a folder that holds a training "
            "split and a validation or test split"
        )
    return train


def fingerprint(data_set: DataSet) -> str:
    """A hash that changes with any label, picture or cut by size, but not when the folder moves."""
    files: list[Path] = []
    for item in _items(data_set):
        files += [
            item.labels_path,
            *(list_images(item.path) if item.path.is_dir() else [item.path]),
        ]
    cuts = [sorted(sequence.kept) for sequence in data_set.sequences if sequence.kept is not None]
    return fingerprint_of_files(dict.fromkeys(files), salt=str(cuts))


def fingerprint_of_files(files: Iterable[Path], salt: str = "") -> str:
    digest = hashlib.sha256(salt.encode())
    for path in files:
        try:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
    return digest.hexdigest()[:FINGERPRINT_DIGITS]


def short_name(data_set: DataSet) -> str:
    """The folder's name, with that of the split that was taken."""
    path = data_set.path.resolve()
    if split_named(path.stem):
        return f"{path.parent.name}/{path.name}"
    return f"{path.name}/{data_set.split}".rstrip("/")


def scored_on(data_set: DataSet, measured: RowScores) -> str:
    frames, drones = measured.figures["frames"], measured.figures["drones"]
    return (
        f"Scored on {short_name(data_set)} (frames: {frames:,}, drones: {drones:,}). "
        f"Intervals resample whole clips or scenes, of which it has {measured.scenes}."
    )


def _items(data_set: DataSet) -> list[LabelledSequence | LabelledImage]:
    return [*data_set.sequences, *data_set.stills]
