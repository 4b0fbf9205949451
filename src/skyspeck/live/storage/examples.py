"""Marked alerts as labelled frames, for `skyspeck learn` and `skyspeck train`."""

import csv
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, cast

import cv2
import numpy as np

from skyspeck.core.detections import NO_TRACK, Detections
from skyspeck.core.frames import Array, Frame
from skyspeck.core.settings import Sensor
from skyspeck.datasets.csv_labels import COLUMNS
from skyspeck.live.storage.alert_folder import AlertFolder, ClipTracks, Row
from skyspeck.live.storage.incidents import Mark
from skyspeck.live.storage.store import Store
from skyspeck.sources import Source

LONGEST_GAP_S = 0.5
SAME_FRAME_S = 0.002

log = logging.getLogger(__name__)


class Example(NamedTuple):
    """A marked alert that still has its clip."""

    id: str
    mark: Mark
    sensor: Sensor
    folder: AlertFolder

    def frames(self, marks: Mapping[str, Mark] | None = None) -> Iterator[tuple[Frame, Detections]]:
        """Each frame with the alert's own box, labelled with its mark.

        Given every alert's `marks`, the other tracks have boxes too, and all have their numbers.
        """
        tracks = self.folder.read_tracks()
        classed = _classed(tracks, marks or {self.id: self.mark})
        paths = [(n, x, TrackPath(rows)) for n, x, rows in classed if marks or n == tracks["track"]]
        deep = self.folder.full_depth_clip
        source = Source(deep if deep.exists() else self.folder.clip)
        for frame in source.frames(colour=self.sensor == "visible", on_problem=log.warning):
            truth = Detections.of()
            for number, name, path in paths:
                if (box := path.box_in(frame)) is not None:
                    xyxy = *box[:2], *(box[:2] + box[2:])
                    truth += Detections.of(xyxy, [1], name, number if marks else NO_TRACK)
            yield frame, truth


def examples_in(state: Path) -> list[Example]:
    """The oldest first."""
    examples = []
    for alert in Store(state, read_only=True).marked_alerts():
        alert_id = alert.event["id"]
        folder = AlertFolder.of(state, alert_id)
        if alert.mark and folder.clip.is_file() and folder.tracks.is_file():
            examples.append(
                Example(alert_id, alert.mark, cast(Sensor, alert.event["sensor"]), folder)
            )
        else:
            log.warning("alert %s: left out, since it has no clip", alert_id)
    return examples


def export_examples(state: Path, out: Path) -> Counter[str]:
    """Adds to `out/thermal` and `out/visible` what is not there yet. Counts all, by sensor."""
    examples, marks = examples_in(state), Store(state, read_only=True).verdicts()
    for one in examples:
        place = out / one.sensor / f"{one.id}-{'not_drone' if one.mark == 'nothing' else one.mark}"
        for other in {*place.parent.glob(f"{one.id}-*.csv")} - {place.with_suffix(".csv")}:
            log.warning("%s: the alert has been marked anew; delete this and its folder", other)
        if not place.with_suffix(".csv").exists():
            _export(one, place, marks)
    return Counter(one.sensor for one in examples)


class TrackPath:
    """One track through a clip."""

    def __init__(self, rows: list[Row]) -> None:
        self._times = np.array([row[0] for row in rows])
        self._boxes = np.array([row[3:] for row in rows])

    def box_in(self, frame: Frame) -> Array | None:
        """The track's box in pixels, interpolated across a few dropped or missed frames."""
        first = np.searchsorted(self._times, frame.time + SAME_FRAME_S) - 1
        last = np.searchsorted(self._times, frame.time - SAME_FRAME_S)
        if first < 0 or last == len(self._times):
            return None
        if self._times[last] - self._times[first] > LONGEST_GAP_S:
            return None
        shares = [np.interp(frame.time, self._times, column) for column in self._boxes.T]
        return np.multiply(shares, frame.size_wh * 2)


def _export(example: Example, place: Path, marks: Mapping[str, Mark]) -> None:
    own, colour = example.folder.read_tracks()["track"], example.sensor == "visible"
    place.mkdir(parents=True, exist_ok=True)
    labels: list[list[object]] = [list(COLUMNS)]
    for frame, truth in example.frames(marks):
        # A frame from before the track shows the object without a box, and would mislead training.
        if example.mark != "nothing" and own not in truth.track:
            continue
        xywh = np.hstack([truth.xyxy[:, :2], truth.size_wh]).round(2)
        boxes = zip(xywh, truth.label, strict=True)
        labels += [[frame.index, *box, name] for box, name in boxes if name != "nothing"]
        suffix = ".jpg" if colour else ".png"
        pixels = cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2BGR) if colour else frame.pixels
        (place / f"{frame.index:05}{suffix}").write_bytes(cv2.imencode(suffix, pixels)[1].tobytes())
    with place.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(labels)


def _classed(tracks: ClipTracks, marks: Mapping[str, Mark]) -> Iterator[tuple[int, str, list[Row]]]:
    """Gives each track its class: a person's mark, or else the tracker's last label."""
    rows_of: dict[int, list[Row]] = defaultdict(list)
    for row in tracks["rows"]:
        rows_of[row[1]].append(row)
    judged = {track: marks[name] for name, track in tracks["alerts"].items() if name in marks}
    for track, rows in rows_of.items():
        name = judged.get(track, rows[-1][2])
        if name != "unknown":
            yield track, name, rows
