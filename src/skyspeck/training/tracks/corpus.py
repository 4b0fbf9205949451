"""Augmented clips of the labelled recordings, tracked once and cached, in folds by place."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.settings import Sensor
from skyspeck.datasets.sequences import LabelledSequence
from skyspeck.sources import find_sources
from skyspeck.sources.probe import choose_sensor
from skyspeck.training.progress import OnProgress, reported
from skyspeck.training.tracks.augmentation import Augmentation
from skyspeck.training.tracks.recording import (
    FACTS,
    GROUND,
    RecordedTrack,
    load_tracks,
    record,
    save_tracks,
)

FEW_RECORDINGS = 20
CLIPS: dict[Sensor, dict[Sensor, tuple[int, int]]] = {
    "thermal": {"thermal": (5, 18)},
    "visible": {"visible": (2, 3), "thermal": (1, 14)},
}
"""How many clips a recording gives, by its own sensor and the one that it is searched as.

The second count is for a data set of few recordings. Colour traffic is also searched as thermal,
since hardly any thermal traffic is published.
"""
FRAMES = {"thermal": 200, "visible": 160}


class Recording(NamedTuple):
    sequence: LabelledSequence
    sensor: Sensor
    subject: str
    """The class that most of its boxes have, or `nothing`."""
    fold: int = 0


class Clip(NamedTuple):
    """One recording under one augmentation."""

    recording: Recording
    augmentation: Augmentation
    tracks: Sequence[RecordedTrack] = ()

    @property
    def is_as_filmed(self) -> bool:
        return self.augmentation == Augmentation(sensor=self.augmentation.sensor)


def planned_clips(
    data_sets: Sequence[Sequence[LabelledSequence]], folds: int, seed: int
) -> list[Clip]:
    """Recordings with neighbouring names tend to share a place, so they share a fold."""
    alike: dict[tuple[object, ...], list[Recording]] = defaultdict(list)
    for sequences in data_sets:
        for sequence in sequences:
            labels = Counter(label for found in sequence.labels().values() for label in found.label)
            subject = max(labels, key=labels.__getitem__, default="nothing")
            sensor = choose_sensor(find_sources([sequence.path])[0]).sensor
            key = len(sequences) < FEW_RECORDINGS, sensor, subject, sequence.name[:4] * bool(labels)
            alike[key].append(Recording(sequence, sensor, subject))
    return [
        Clip(recording._replace(fold=folds * place // len(group)), augmentation)
        for (are_few, *_), group in alike.items()
        for place, recording in enumerate(sorted(group, key=lambda one: one.sequence.name))
        for augmentation in _augmentations(recording, bool(are_few), seed)
    ]


def tracked_clips(
    clips: list[Clip], folder: Path, jobs: int, on_progress: OnProgress
) -> list[Clip]:
    """Tracks the clips, but for those that an earlier run left in the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / _file_name(clip) for clip in clips]
    missing = [pair for pair in zip(clips, paths, strict=True) if not pair[1].exists()]
    with ProcessPoolExecutor(jobs, get_context("spawn"), cv2.setNumThreads, (1,)) as pool:
        done = (pool.map if jobs > 1 else map)(_track, missing)
        for _ in reported(missing, "Tracking", on_progress):
            next(done)
    return [x._replace(tracks=load_tracks(path)) for x, path in zip(clips, paths, strict=True)]


def _augmentations(recording: Recording, are_few: bool, seed: int) -> Iterator[Augmentation]:
    sequence, is_quiet = recording.sequence, recording.subject == "nothing"
    length = find_sources([sequence.path])[0].expected_frames() or 0
    for sensor, counts in CLIPS[recording.sensor].items():
        rng = np.random.default_rng([seed, zlib.crc32(f"{sensor} {sequence.name!a}".encode())])
        as_filmed = sensor == recording.sensor or is_quiet
        if as_filmed:
            yield Augmentation(sensor=sensor)
        for _ in range(counts[are_few] - as_filmed):
            augmentation = Augmentation.drawn(rng, sensor, length, FRAMES[sensor])
            synthetic = 3 if is_quiet else int(rng.integers(3))
            yield replace(augmentation, synthetic=synthetic, other_share=0 if are_few else 0.15)


def _file_name(clip: Clip) -> str:
    path = clip.recording.sequence.path
    checksum = zlib.crc32(ascii((str(path), clip.augmentation, FACTS)).encode())
    return f"{path.stem}-{checksum:08x}.safetensors"


def _track(job: tuple[Clip, Path]) -> None:
    clip, path = job
    recording, augmentation, _ = clip
    footage = augmentation.film(recording.sequence.frames(colour=augmentation.sensor == "visible"))
    is_quiet = recording.subject == "nothing"
    # The detector was taught to ignore these very scenes, and is fooled far more often by new ones.
    sensitivity = 1.0 if is_quiet and not clip.is_as_filmed else 0.5
    unlabelled = GROUND if is_quiet else None
    save_tracks(record(footage, augmentation.sensor, unlabelled, sensitivity=sensitivity), path)
