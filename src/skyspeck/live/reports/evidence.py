"""One incident as a zip that can be handed to the police."""

import bisect
import hashlib
import io
import json
import math
import os
import tempfile
import time
import zipfile
from contextlib import closing, suppress
from importlib.metadata import version
from typing import Any, BinaryIO, cast

import numpy as np
import pymap3d

from skyspeck.core.detections import Detections, Result
from skyspeck.core.frames import Frame
from skyspeck.core.geometry import compass_point
from skyspeck.core.text import duration
from skyspeck.fusion.landmarks import height_in_words
from skyspeck.fusion.story import unbroken
from skyspeck.live.reports.site import SiteFacts, csv_bytes
from skyspeck.live.storage.alert_folder import AlertFolder, Row
from skyspeck.live.storage.descriptions import Descriptions
from skyspeck.live.storage.incidents import IncidentRow
from skyspeck.live.storage.store import Store
from skyspeck.outputs.files.annotation import Annotator
from skyspeck.outputs.files.video import VideoFile
from skyspeck.outputs.publishers.events import unix_time, utc_text
from skyspeck.outputs.reports.page import page_bytes
from skyspeck.sources import Source

EVIDENCE_VERSION = 1
EXPORTED = "exported evidence"
"""The action in the audit log."""
SAME_FRAME_S, HOLD_S = 0.005, 0.25
PLAN_PX, PLAN_FILL, SMALLEST_PLAN_M = (560, 360), 0.75, 20
EARLIEST_IN_A_ZIP = 1980, 1, 1, 0, 0, 0


class SummedZip(zipfile.ZipFile):
    """Keeps the SHA-256 of each member."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file, "w")
        self.sums: dict[str, str] = {}

    def add(self, name: str, contents: BinaryIO | bytes, changed: float | None = None) -> None:
        source = io.BytesIO(contents) if isinstance(contents, bytes) else contents
        member = zipfile.ZipInfo(name, max(time.localtime(changed)[:6], EARLIEST_IN_A_ZIP))
        member.file_size, digest = source.seek(0, io.SEEK_END), hashlib.sha256()
        member.external_attr = 0o644 << 16
        source.seek(0)
        with self.open(member, "w") as stored:
            while block := source.read(1 << 20):
                stored.write(block)
                digest.update(block)
        self.sums[name] = digest.hexdigest()


def write_evidence(
    store: Store, incident: IncidentRow, site: SiteFacts, file: BinaryIO, user: str | None = None
) -> str:
    """Returns the zip's own SHA-256, and leaves `file` at its start.

    No footage goes to a file with a name, so an export that is killed leaves no copy behind.
    """
    describe = Descriptions(store)
    told = describe.whole(incident)
    with SummedZip(file) as archive:
        views = [
            _gather(
                alert, describe.folder(alert["id"]), archive, f"{place}-{alert['camera_id']}", site
            )
            for place, alert in enumerate(told["alerts"], 1)
        ]
        exported = {"time": utc_text(time.time()), "user": user, "release": version("skyspeck")}
        record = {"version": EVIDENCE_VERSION, "site": site.name, "exported": exported, **told}
        archive.add("incident.json", json.dumps(record, indent=1).encode())
        columns = "time", "user", "action", "detail"
        entries = ([entry[key] for key in columns] for entry in told["log"])
        archive.add("log.csv", csv_bytes([columns, *entries]))
        if told["trail"]:
            points = zip(told["trail"], told["heights"], strict=True)
            rows = ([utc_text(when), *place, height] for (when, *place), height in points)
            columns_of_track = "time", "latitude", "longitude", "altitude", "error", "height"
            archive.add("track.csv", csv_bytes([columns_of_track, *rows]))
        wording = {x.__name__: x for x in (duration, compass_point, unix_time, height_in_words)}
        parts = {"incident": record, "views": views, "plan": _plan(told), "sums": archive.sums}
        page = page_bytes("live/reports/evidence.html", site=site, **parts, **wording)
        archive.add("index.html", page)
        lines = "".join(f"{digest}  {name}\n" for name, digest in archive.sums.items())
        archive.add("SHA256SUMS", lines.encode())
    file.seek(0)
    digest = hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()
    file.seek(0)
    return digest


def _gather(
    alert: dict[str, Any], folder: AlertFolder, archive: SummedZip, name: str, site: SiteFacts
) -> dict[str, Any]:
    """Adds one alert's files, though the quota may take them or a camera may still be writing."""
    # An original comes before the clip that it may be turned into at any moment.
    originals, unconverted = folder.originals(), folder.unconverted()
    pictures = folder.snapshot, folder.update, folder.close_up
    stored = *pictures, folder.clip, folder.tracks, folder.full_depth_clip
    found, snapshot, problem = set(), None, None
    for path in (*originals, *unconverted, *stored):
        with suppress(FileNotFoundError), path.open("rb") as file:
            archive.add(f"{name}/{path.name}", file, os.fstat(file.fileno()).st_mtime)
            found.add(path)
            snapshot = path.read_bytes() if path == folder.snapshot else snapshot
    if found >= {folder.clip, folder.tracks}:
        try:
            with tempfile.TemporaryFile() as annotated:
                _annotate(alert, folder, annotated, site)
                archive.add(f"{name}/annotated.mp4", annotated)
        except (FileNotFoundError, ValueError) as error:
            cause = str(error).replace(f"{folder.path}/", "")
            problem = f"No annotated copy could be made: {cause}"
    elif found.intersection(originals):
        problem = "The clip was not finished at the time of export. The original may be cut short."
    elif found.intersection(unconverted):
        problem = "The recording could not be converted. A player such as VLC may still open it."
    else:
        problem = "No clip is kept of this alert."
    return {"alert": alert, "folder": name, "snapshot": snapshot, "problem": problem}


def _annotate(alert: dict[str, Any], folder: AlertFolder, file: BinaryIO, site: SiteFacts) -> None:
    """Each frame gets its time of day, and the verdict that held then."""
    tracks = folder.read_tracks()
    rows, start = (
        sorted(tracks["rows"], key=lambda row: row[0]),
        unix_time(alert["time"]) - tracks["alert_time"],
    )
    times, annotator = [row[0] for row in rows], Annotator(subject=tracks["track"])
    changes = [unix_time(update["time"]) - start - SAME_FRAME_S for update in alert["updates"]]
    with closing(VideoFile(file)) as video:
        for frame in Source(folder.clip).frames(colour=True):
            first, last = (bisect.bisect(times, frame.time + x) for x in (-HOLD_S, SAME_FRAME_S))
            verdict = [alert, *alert["updates"]][bisect.bisect(changes, frame.time)]
            found = _boxes(rows[first:last], frame, verdict.get("certainty") or "possible")
            video.write(
                annotator.draw(Result(frame, found), site.stamp(start + frame.time)), frame.time
            )


def _boxes(rows: list[Row], frame: Frame, certainty: str) -> Detections:
    """The last box of each track. Only the alert's own is drawn with its certainty."""
    latest = list({row[1]: row for row in rows}.values())
    xywh = np.reshape([row[3:7] for row in latest], (-1, 2, 2)) * frame.size_wh
    labels, tracks = [row[2] for row in latest], [row[1] for row in latest]
    certainties = [certainty if label == "drone" else "" for label in labels]
    return Detections.of(xywh.cumsum(axis=1), np.ones(len(latest)), labels, tracks, certainties)


def _plan(told: dict[str, Any]) -> dict[str, Any] | None:
    """The trail and the cameras from above, in the pixels of a drawing with north at the top."""
    if not told["trail"]:
        return None
    places = {x["camera"]: x["camera_position"] for x in told["alerts"] if "camera_position" in x}
    cameras = [(place["latitude"], place["longitude"]) for place in places.values()]
    points = np.array([*cameras, *(point[1:3] for point in told["trail"])])
    east, north, _ = pymap3d.geodetic2enu(*points.T, 0, *points[0], 0)
    xy = np.column_stack([east, -north])
    scale = PLAN_FILL * min(PLAN_PX / np.maximum(np.ptp(xy, axis=0), SMALLEST_PLAN_M))
    pixels = ((xy - (xy.max(axis=0) + xy.min(axis=0)) / 2) * scale + np.divide(PLAN_PX, 2)).round(1)
    times = np.array([point[0] for point in told["trail"]])
    bar_m = 10 ** math.floor(math.log10(PLAN_PX[0] / 2 / scale))
    return {
        "size": PLAN_PX,
        "cameras": dict(zip(places, pixels.tolist(), strict=False)),
        "stretches": [pixels[len(cameras) :][run].tolist() for run in unbroken(times)],
        "bar": (bar_m, bar_m * scale),
    }
