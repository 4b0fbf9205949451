"""A model's rows on labelled footage, from one pass: every candidate, and which are shown."""

import logging
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array, Frame
from skyspeck.evaluation.boxes import BoxTable
from skyspeck.evaluation.footage import LabelledFootage, as_drones
from skyspeck.pipeline.recordings import Plan, Runner
from skyspeck.sources import Source
from skyspeck.sources.names import natural_order

Effect: TypeAlias = Callable[[int], Callable[[Array], Array]]
"""A function from a seed to one that changes the pixels of a recording's frames."""

STILLS_A_MESSAGE = 50

log = logging.getLogger(__name__)


class ModelRun:
    """Chooses the sensors once, from the footage as it is, for any number of passes."""

    def __init__(
        self,
        runner: Runner,
        footage: Sequence[LabelledFootage],
        drone_classes: Collection[str] = (),
    ) -> None:
        self._runner, self._footage, self._drone_classes = runner, footage, drone_classes
        self._plans = [(self._plan(clips), clips) for clips in _played_together(footage)]
        self.sensors = sorted({plan.sensor for plan, _ in self._plans})

    def rows(self, effect: Effect | None = None, seed: int = 0) -> BoxTable:
        """Footage that cannot be read whole stops the run, since its figures would be wrong."""
        found: list[dict[int, Detections]] = [{} for _ in self._footage]
        shown: list[dict[int, Array]] = [{} for _ in self._footage]
        for count, (plan, clips) in enumerate(self._plans, 1):
            log.info("%d of %d: %s (%s)", count, len(self._plans), plan.source.name, plan.sensor)
            first = self._footage[clips[0]]
            # The seed comes from the name, so that a clip's weather does not depend on the others.
            change = effect(zlib.crc32(f"{seed} {first.clip.name!a}".encode())) if effect else None
            pace = self._runner.settings.fps / first.fps if first.fps else 1.0
            alter = partial(_altered, change, pace)
            still_at = {str(self._footage[clip].path): clip for clip in clips}
            for result in self._runner.run(plan, alter=alter):
                frame = result.frame
                if first.clip.is_still:
                    clip, number = still_at[frame.source], 0
                    if frame.index and not frame.index % STILLS_A_MESSAGE:
                        log.info("%d of %d stills", frame.index, len(clips))
                else:
                    clip, number = clips[0], _number(first, frame)
                found[clip][number] = as_drones(result.candidates, self._drone_classes)
                shown[clip][number] = result.shown
        return BoxTable.of(found, is_shown=(mask for masks in shown for mask in masks.values()))

    def _plan(self, clips: list[int]) -> Plan:
        first = self._footage[clips[0]]
        images = tuple(image for clip in clips for image in self._footage[clip].images)
        location = first.path.parent if len(clips) > 1 else first.path
        (plan,) = self._runner.plans([Source(location, images)])
        if first.clip.is_still and plan.sensor == "visible" and not self._runner.settings.track:
            # A split's stills are a sample of their recordings, however alike they look.
            return replace(plan, is_sequence=False, is_tracked=False)
        return plan


def _played_together(footage: Sequence[LabelledFootage]) -> list[list[int]]:
    """Each sequence alone, and the stills of one folder together, as `detect` takes them."""
    groups: dict[Path | int, list[int]] = defaultdict(list)
    for index, one in enumerate(footage):
        groups[one.path.parent if one.clip.is_still else index].append(index)
    return [sorted(g, key=lambda i: natural_order(footage[i].path)) for g in groups.values()]


def _number(footage: LabelledFootage, frame: Frame) -> int:
    if not footage.images:
        return frame.index
    if frame.index >= len(footage.images) or frame.source != str(footage.images[frame.index]):
        raise InputError(f"{frame.source}: holds several pages, but is labelled as one frame")
    return footage.played[frame.index]


def _altered(
    change: Callable[[Array], Array] | None, pace: float, frames: Iterator[Frame]
) -> Iterator[Frame]:
    for frame in frames:
        pixels = change(frame.pixels) if change else frame.pixels
        yield replace(frame, pixels=pixels, time=frame.time * pace)
