"""Fusion of the rows that `skyspeck detect` has written."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skyspeck.core.detections import NO_TRACK, Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.core.text import coordinate, expecting, read_table, whole_number
from skyspeck.fusion.cameras import Camera
from skyspeck.fusion.identity import LONGEST_ABSENCE_S
from skyspeck.fusion.incidents import MOST_RAYS, STEPS_A_SECOND, Fusion, Incident

LATEST_TIME = 1e10
"""In seconds. A Unix time in milliseconds lies beyond it."""

log = logging.getLogger(__name__)


class Rows(NamedTuple):
    """The boxes that are in a track, in order of time."""

    times: Array
    detections: Detections
    source: str = ""
    """The footage that they were found in."""


class Recording(NamedTuple):
    camera: Camera
    rows: Rows
    size_wh: tuple[int, int]

    @property
    def span(self) -> tuple[float, float]:
        """The times of its first and last rows, on the site's clock."""
        first, last = self.rows.times[[0, -1]] + self.camera.clock_offset
        return float(first), float(last)


def read_rows(path: Path) -> Rows:
    numbers, tracks, labels, certainties, sources = [], [], [], [], []
    columns = "time", "x", "y", "w", "h", "track"
    for line, row in read_table(path, columns, ("source", "label", "certainty")):
        if row["track"] in ("", str(NO_TRACK)):
            continue
        cells = [row[name] for name in columns]
        with expecting("numbers for time, x, y, w, h and track", f"{path}, line {line}", cells):
            if not abs(time := float(cells[0])) < LATEST_TIME:
                raise InputError(f"{path}, line {line}: expected a time in seconds, not {time:g}")
            numbers.append((time, *map(coordinate, cells[1:5])))
            tracks.append(whole_number(cells[5]))
        labels.append(row["label"].lower() or "drone")
        certainties.append(row["certainty"].lower())
        sources.append(row["source"])
    table = np.reshape(numbers, (-1, 5))
    _check_one_at_a_time(path, table[:, 0], sources)
    xyxy = np.hstack([table[:, 1:3], table[:, 1:3] + table[:, 3:]])
    found = Detections.of(xyxy, np.ones(len(table)), labels, tracks, certainties)
    order = np.argsort(table[:, 0], kind="stable")
    return Rows(table[order, 0], found[order], sources[0] if sources else "")


def _check_one_at_a_time(path: Path, times: Array, sources: list[str]) -> None:
    """Each recording has its own clock and track numbers."""
    spans: dict[str, tuple[float, float]] = {}
    for source, time in zip(sources, times.tolist(), strict=True):
        first, last = spans.get(source, (time, time))
        spans[source] = min(first, time), max(last, time)
    names = sorted(spans, key=spans.__getitem__)
    for earlier, later in pairwise(names):
        if spans[later][0] < spans[earlier][1]:
            raise InputError(
                f"{path}: holds rows of both {earlier} and {later} for the same times; "
                "give each camera a file with the rows of one recording"
            )


def check_overlap(recordings: Sequence[Recording]) -> None:
    """An error if no two cameras have rows at the same time, and a warning for each lone one."""
    spans = {recording.camera.name: recording.span for recording in recordings}
    lone = [
        name
        for name, (first, last) in spans.items()
        if sum(start <= last and first <= end for start, end in spans.values()) == 1
    ]
    told = [f"{name} from {spans[name][0]:.1f} to {spans[name][1]:.1f} s" for name in lone]
    advice = "if their recordings began at different moments, give each a recording_offset"
    if len(lone) == len(spans) > 1:
        raise InputError(f"the cameras' rows do not overlap in time: {', '.join(told)}; {advice}")
    for text in told if len(spans) > 1 else ():
        log.warning("the rows of %s do not overlap in time with any other camera's", text)


def check_crowding(recordings: Sequence[Recording]) -> None:
    """The work grows with the square of the tracks that are in view at once."""
    crowd = Counter[int]()
    for camera, (times, detections, _), _ in recordings:
        seconds = np.floor(times + camera.clock_offset).astype(int)
        crowd.update(np.unique([seconds, detections.track], axis=1)[0].tolist())
    for second, count in crowd.most_common(1):
        if count > MOST_RAYS:
            raise InputError(
                f"the rows hold {count:,} tracks in the second from {second} s, and the limit is "
                f"{MOST_RAYS} for all cameras together; ignore the areas that cause so many"
            )


def replay(fusion: Fusion, recordings: Sequence[Recording]) -> Iterator[Incident]:
    """Every incident at each step, as if the cameras were live. A drone's track is an alert."""
    steps = [
        np.ceil((x.rows.times + x.camera.clock_offset) * STEPS_A_SECOND).astype(int)
        for x in recordings
    ]
    done, step = [0] * len(recordings), 0
    for step in np.unique(np.concatenate([np.zeros(0, int), *steps])).tolist():
        yield from fusion.advance((step - 1) / STEPS_A_SECOND)
        for number, (camera, (times, detections, _), size_wh) in enumerate(recordings):
            part = slice(done[number], int(steps[number].searchsorted(step, "right")))
            done[number] = part.stop
            if part.start < part.stop:
                found = detections[part]
                fusion.observe(camera.name, times[part], found, size_wh)
                for track in dict.fromkeys(found.track[found.label == "drone"].tolist()):
                    if not fusion.has_incident(camera.name, track):
                        fusion.alert(camera.name, track)
    yield from fusion.advance(step / STEPS_A_SECOND)
    yield from fusion.advance(math.ceil(step / STEPS_A_SECOND + LONGEST_ABSENCE_S))
    yield from fusion.finish()


def locate(fusion: Fusion, recordings: Sequence[Recording]) -> list[Incident]:
    """The incidents at each step at which a camera shows them, in order of time.

    In hindsight, incidents that were merged have one id throughout, and ids count from 1.
    """
    shown, merged_into = [], {}
    for incident in replay(fusion, recordings):
        if incident.merged_into:
            merged_into[incident.id] = incident.merged_into
        elif incident.position and incident.position.time == incident.time:
            shown.append(incident._replace(trail=(), glimpses=()))
        elif incident.bearings and incident.time >= incident.start:
            shown.append(incident._replace(position=None, trail=(), glimpses=()))
    numbers: dict[str, str] = {}
    kept: dict[tuple[float, str], Incident] = {}
    for incident in shown:
        name = incident.id
        while name in merged_into:
            name = merged_into[name]
        number = numbers.setdefault(name, str(len(numbers) + 1))
        rival = kept.get((incident.time, number))
        if rival is None or _error(incident) < _error(rival):
            kept[incident.time, number] = incident._replace(id=number)
    return list(kept.values())


def _error(incident: Incident) -> float:
    return incident.position.error if incident.position else math.inf
