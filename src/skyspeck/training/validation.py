"""The score with which a training run ends, on footage that it has not learnt from."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from skyspeck.core.errors import InputError
from skyspeck.datasets.data_set import DataSet, open_data_set
from skyspeck.datasets.folders import Folders, absolute, split_named
from skyspeck.datasets.scenes import scene_names
from skyspeck.datasets.sequences import LabelledSequence
from skyspeck.evaluation import evaluate
from skyspeck.evaluation.footage import sequence_footage
from skyspeck.thermal.paper.blocks import BLOCK_LENGTH, CENTRE

FEWEST_SCENES = 5
"""With fewer scenes than this, holding one back whole would cost too much of the data."""
FEWEST_HELD_FRAMES, FEWEST_HELD_STILLS = 10, 2
MOST_SCORED_FRAMES, MOST_SCORED_STILLS = 3000, 100
"""A larger split is sampled, so that the score takes about a minute at most."""
FIGURES = {
    "ap_centre": "AP (centre)",
    "ap50": "mAP50",
    "precision": "precision",
    "recall": "recall",
}

log = logging.getLogger(__name__)


class TrainingData(NamedTuple):
    train: DataSet
    validation: Callable[[], DataSet] | None = None
    """Opened after training, so that a fault in it costs only the score."""
    origin: str = ""


def open_for_training(
    root: Path, target_sizes: tuple[float, float] | None = None, *, validate: bool = True
) -> TrainingData:
    """Validation takes the set's own held-out split or, failing one, a part that is held back."""
    data_set = open_data_set(root, "train", target_sizes=target_sizes)
    if not validate:
        return TrainingData(data_set)
    if own := root if data_set.has_held_out else _val_beside(root):
        opener = partial(open_data_set, own, "val", target_sizes=target_sizes)
        return TrainingData(data_set, opener, "its held-out split")
    return _hold_back_scenes(data_set) or _hold_back_ends(data_set)


def report_scores(data: Sequence[TrainingData], model: Path, sensor: str, recipe: str) -> None:
    """Logs a line for each data set, after all the progress of scoring."""
    lines = []
    for train, validation, origin in data:
        try:
            if validation:
                sample = _sampled(validation(), in_blocks=(sensor, recipe) == ("thermal", "paper"))
                run = evaluate(sample, weights=model, sensor=sensor, recipe=recipe, resamples=0)
                scores = ", ".join(f"{name} {run.figures[k]:.1f}%" for k, name in FIGURES.items())
                size = "{frames:,} frames, {drones:,} drone labels".format_map(run.figures)
                lines.append(f"Validation of {train.path} on {origin} ({size}): {scores}")
            elif origin:
                lines.append(f"No validation score for {train.path}: {origin}")
        except InputError as error:
            log.warning("No validation score for %s: %s", train.path, error)
    for line in lines:
        log.info("%s", line)


def _val_beside(root: Path) -> Path | None:
    """Finds the folder `set/val`, given `set/train`."""
    root = absolute(root)
    beside = Folders().inside(root.parent).values() if split_named(root.name) == "train" else ()
    return next((one for one in beside if one.is_dir() and split_named(one.name) == "val"), None)


def _hold_back_scenes(data_set: DataSet) -> TrainingData | None:
    """Every tenth clip or scene with a drone, and every tenth without. No seed changes which."""
    sequences, stills = data_set.sequences, data_set.stills
    scenes = [str(sequence.path) for sequence in sequences] + scene_names(stills)
    shows_drone = [*map(_shows_drone, sequences), *("drone" in one.boxes.label for one in stills)]
    with_drone = {scene for scene, shows in zip(scenes, shows_drone, strict=True) if shows}
    if len(with_drone) < FEWEST_SCENES:
        return None
    kinds = with_drone, set(scenes) - with_drone
    held = {scene for kind in kinds for scene in sorted(kind)[FEWEST_SCENES - 1 :: 10]}
    if sum(scene in held for scene in scenes) > len(scenes) / 4:  # One scene is much of the set.
        return None

    def part(is_held: bool) -> DataSet:
        of_stills = zip(stills, scenes[len(sequences) :], strict=True)
        return replace(
            data_set,
            sequences=[one for one in sequences if (str(one.path) in held) == is_held],
            stills=[still for still, scene in of_stills if (scene in held) == is_held],
        )

    origin = f"{len(held)} of {len(set(scenes))} clips or scenes, held back"
    return TrainingData(part(False), partial(part, True), origin)


def _hold_back_ends(data_set: DataSet) -> TrainingData:
    """The last fifth of each clip, and of the stills."""
    learnt, held = [], []
    for sequence in data_set.sequences:
        frames = sequence_footage(sequence).clip.frames
        if (count := len(frames) // 5) >= FEWEST_HELD_FRAMES:
            held.append(replace(sequence, kept=frozenset(frames[-count:])))
            sequence = replace(sequence, kept=frozenset(frames[:-count]))
        learnt.append(sequence)
    stills, count = data_set.stills, len(data_set.stills) // 5
    cut = len(stills) - (count if count >= FEWEST_HELD_STILLS else 0)
    train = replace(data_set, sequences=learnt, stills=stills[:cut])
    validation = replace(data_set, sequences=held, stills=stills[cut:])
    for part in train, validation:
        in_stills = any("drone" in still.boxes.label for still in part.stills)
        if not (in_stills or any(map(_shows_drone, part.sequences))):
            return TrainingData(data_set, None, "it has too few labelled drones to hold any back")
    origin = "its last fifth, held back but of scenes that were learnt"
    return TrainingData(train, lambda: validation, origin)


def _sampled(data_set: DataSet, *, in_blocks: bool) -> DataSet:
    """`in_blocks` keeps only the frames for which the thermal paper's method answers."""
    sequences = sorted(data_set.sequences, key=_shows_drone, reverse=True)
    footage = [sequence_footage(sequence) for sequence in sequences]
    stride = sum(len(one.played) for one in footage) // MOST_SCORED_FRAMES + 1
    sequences = sequences[::stride]
    for place, one in enumerate(footage[::stride] if in_blocks else ()):
        centres = frozenset(one.played[CENTRE : len(one.played) - CENTRE : BLOCK_LENGTH])
        sequences[place] = replace(sequences[place], kept=centres.intersection(one.clip.frames))
    return replace(
        data_set,
        sequences=[sequence for sequence in sequences if sequence.kept != frozenset()],
        stills=data_set.stills[:: len(data_set.stills) // MOST_SCORED_STILLS + 1],
    )


def _shows_drone(sequence: LabelledSequence) -> bool:
    return any("drone" in truth.label for truth in sequence.labels().values())
