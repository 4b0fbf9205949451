"""A data set as clips to judge, each with the files that it came from."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import accumulate, islice
from pathlib import Path

import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.datasets.data_set import DataSet
from skyspeck.datasets.labels import SYNONYMS, normalise_class
from skyspeck.datasets.scenes import scene_names
from skyspeck.datasets.sequences import LabelledSequence
from skyspeck.evaluation.boxes import Clip
from skyspeck.sources import Source, read_image
from skyspeck.sources.names import list_images
from skyspeck.sources.series import missing_before
from skyspeck.sources.video import open_video


@dataclass(frozen=True, slots=True)
class LabelledFootage:
    clip: Clip
    path: Path
    """The video, the frame folder or the still."""
    played: Sequence[int] = (0,)
    """The frame numbers in the order played."""
    images: tuple[Path, ...] = ()
    """The file of each of those frames. A video has none."""
    fps: float | None = None
    """The rate at which a frame folder is played."""
    coco_id: int | str | None = None

    def pictures(self, wanted: set[int], *, colour: bool = True) -> Iterator[tuple[int, Array]]:
        """The pixels of the frames with these numbers."""
        if self.images:
            for number, file in zip(self.played, self.images, strict=True):
                if number in wanted:
                    yield number, read_image(file, colour=colour)
            return
        with closing(Source(self.path).frames(colour=colour)) as frames:
            for frame in islice(frames, max(wanted) + 1):
                if frame.index in wanted:
                    yield frame.index, frame.pixels


def labelled_footage(
    data_set: DataSet, fps: float | None = None, drone_classes: Collection[str] = ()
) -> list[LabelledFootage]:
    """The clips to judge, with labels unclipped as other scorers take them.

    `fps` overrides the data set's own rate.
    """
    footage = [sequence_footage(sequence, fps) for sequence in data_set.sequences]
    for still, scene in zip(data_set.stills, scene_names(data_set.stills), strict=True):
        clip = Clip(still.path.stem, {0: still.truth()}, scene=scene, crowds={0: still.crowds})
        footage.append(
            LabelledFootage(clip, still.path, images=(still.path,), coco_id=still.coco_id)
        )
    names = dict(zip((str(one.path) for one in footage), _distinct_names(footage), strict=True))
    for index, one in enumerate(footage):
        truth = {frame: as_drones(boxes, drone_classes) for frame, boxes in one.clip.truth.items()}
        # A scene that is named by a picture's path would differ from machine to machine.
        name, scene = names[str(one.path)], names.get(one.clip.scene, one.clip.scene)
        footage[index] = replace(one, clip=replace(one.clip, name=name, scene=scene, truth=truth))
    classes = {str(c) for one in footage for boxes in one.clip.truth.values() for c in boxes.label}
    if "drone" not in classes and (classes - SYNONYMS.keys() or drone_classes):
        sought = " or ".join(map(repr, drone_classes or ["drone"]))
        raise InputError(
            f"{data_set.path}: no box is labelled {sought}; name the drones' class with "
            f"--drone-class (the classes are {', '.join(sorted(classes)) or 'none'})"
        )
    return footage


def as_drones(boxes: Detections, drone_classes: Collection[str]) -> Detections:
    if not drone_classes:
        return boxes
    is_drone = np.isin(boxes.label, [normalise_class(name) for name in drone_classes])
    return replace(boxes, label=np.where(is_drone, "drone", boxes.label))


def sequence_footage(sequence: LabelledSequence, fps: float | None = None) -> LabelledFootage:
    fps = fps or sequence.fps
    images = tuple(list_images(sequence.path)) if sequence.path.is_dir() else ()
    if images:
        played: Sequence[int] = sequence.numbers()
        skipped = accumulate(missing_before(images))
        times = [(index + missing) / fps for index, missing in enumerate(skipped)]
    else:
        times = _video_times(sequence.path, fps)
        played = range(len(times))
    time_of = dict(zip(played, times, strict=True))
    judged = sorted(time_of.keys() if sequence.kept is None else time_of.keys() & sequence.kept)
    if not judged:
        raise InputError(f"{sequence.path}: holds none of the frames that its labels are for")
    clip = Clip(sequence.name, sequence.labels(), judged, [time_of[number] for number in judged])
    return LabelledFootage(clip, sequence.path, played, images, fps if images else None)


def _video_times(path: Path, fps: float) -> list[float]:
    """Each frame's time, from the packets, so that nothing is decoded."""
    with open_video(path) as (container, stream):
        stamps = [p.pts for p in container.demux(stream) if p.size and not p.is_discard]
        period, tick = 1 / float(stream.guessed_rate or fps), float(stream.time_base or 0)
    if not stamps:
        raise InputError(f"{path}: holds no frames")
    known = sorted({stamp for stamp in stamps if stamp is not None})
    if len(known) == len(stamps) and tick:
        return [(stamp - known[0]) * tick for stamp in known]
    return [index * period for index in range(len(stamps))]


def _distinct_names(footage: Sequence[LabelledFootage]) -> list[str]:
    """The clips' names. Clips that share a name are named by their paths instead."""
    uses = Counter(one.clip.name for one in footage)
    paths = [one.path.absolute() for one in footage]
    root = os.path.commonpath([path.parent for path in paths])
    return [
        one.clip.name if uses[one.clip.name] == 1 else path.relative_to(root).as_posix()
        for one, path in zip(footage, paths, strict=True)
    ]
