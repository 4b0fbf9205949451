"""Marked alerts as labelled sequences, in the layout that `skyspeck train` reads."""

import csv
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import cv2
import numpy as np

from skyspeck.core.frames import Array, Frame
from skyspeck.datasets.csv_labels import COLUMNS
from skyspeck.live.storage.alert_folder import AlertFolder, ClipTracks, Row
from skyspeck.live.storage.incidents import Mark
from skyspeck.live.storage.store import Store
from skyspeck.sources import Source

LONGEST_GAP_S = 0.5
SAME_FRAME_S = 0.002

log = logging.getLogger(__name__)


def export_examples(state: Path, out: Path) -> Counter[str]:
    """Adds to `out/thermal` and `out/visible` what is not there yet. Counts all, by sensor."""
    store, counts = Store(state, read_only=True), Counter[str]()
    marks = store.verdicts()
    for alert_id, mark in sorted(marks.items()):
        alert, folder = store.alert(alert_id), AlertFolder.of(state, alert_id)
        if not (alert and folder.clip.is_file() and folder.tracks.is_file()):
            log.warning("alert %s: left out, since it has no clip", alert_id)
            continue
        sensor = alert.event["sensor"]
        place = out / sensor / f"{alert_id}-{'not_drone' if mark == 'nothing' else mark}"
        for other in {*(out / sensor).glob(f"{alert_id}-*.csv")} - {place.with_suffix(".csv")}:
            log.warning("%s: the alert has been marked anew; delete this and its folder", other)
        if not place.with_suffix(".csv").exists():
            _export(folder, place, sensor == "visible", mark, marks)
        counts[sensor] += 1
    return counts


class TrackPath:
    """One track through a clip."""

    def __init__(self, rows: list[Row]) -> None:
        self._times = np.array([row[0] for row in rows])
        self._boxes = np.array([row[3:] for row in rows])

    def box_in(self, frame: Frame) -> Array | None:
        """In pixels. Frames that were dropped or missed are bridged, if they are few."""
        first = np.searchsorted(self._times, frame.time + SAME_FRAME_S) - 1
        last = np.searchsorted(self._times, frame.time - SAME_FRAME_S)
        if first < 0 or last == len(self._times):
            return None
        if self._times[last] - self._times[first] > LONGEST_GAP_S:
            return None
        shares = [np.interp(frame.time, self._times, column) for column in self._boxes.T]
        return np.multiply(shares, frame.size_wh * 2)


def _export(
    folder: AlertFolder,
    place: Path,
    colour: bool,
    mark: Mark,
    marks: Mapping[str, Mark],
) -> None:
    tracks = folder.read_tracks()
    paths = {track: (name, TrackPath(rows)) for track, name, rows in _classed(tracks, marks)}
    footage = folder.full_depth_clip if folder.full_depth_clip.exists() else folder.clip
    place.mkdir(parents=True, exist_ok=True)
    labels: list[list[object]] = [list(COLUMNS)]
    for frame in Source(footage).frames(colour=colour, on_problem=log.warning):
        boxes = {
            track: box
            for track, (_, path) in paths.items()
            if (box := path.box_in(frame)) is not None
        }
        # Before it was tracked the thing is there without a box, which would teach the opposite.
        if mark != "nothing" and tracks["track"] not in boxes:
            continue
        labels += [[frame.index, *box.round(2), paths[n][0]] for n, box in boxes.items()]
        suffix = ".jpg" if colour else ".png"
        pixels = cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2BGR) if colour else frame.pixels
        (place / f"{frame.index:05}{suffix}").write_bytes(cv2.imencode(suffix, pixels)[1].tobytes())
    with place.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(labels)


def _classed(tracks: ClipTracks, marks: Mapping[str, Mark]) -> Iterator[tuple[int, str, list[Row]]]:
    """A person's mark on a track holds. Failing one, the tracker's last belief does."""
    rows_of: dict[int, list[Row]] = defaultdict(list)
    for row in tracks["rows"]:
        rows_of[row[1]].append(row)
    judged = {track: marks[name] for name, track in tracks["alerts"].items() if name in marks}
    for track, rows in rows_of.items():
        name = judged.get(track, rows[-1][2])
        if name not in ("nothing", "unknown"):
            yield track, name, rows
