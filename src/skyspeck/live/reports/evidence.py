"""One incident as a zip that can be handed to the police."""

import bisect
import hashlib
import json
import math
import shutil
import tempfile
import time
import zipfile
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pymap3d

from skyspeck.core.detections import Detections, Result
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Frame
from skyspeck.live.reports.site import SiteFacts, compass_point, duration, write_csv
from skyspeck.live.storage.alert_folder import AlertFolder, Row
from skyspeck.live.storage.descriptions import Descriptions
from skyspeck.live.storage.incidents import Incident
from skyspeck.live.storage.store import Store
from skyspeck.outputs.files.annotation import Annotator
from skyspeck.outputs.files.video import VideoFile
from skyspeck.outputs.publishers.events import unix_time, utc_text
from skyspeck.outputs.reports.page import write_page
from skyspeck.sources import Source

EVIDENCE_VERSION = 1
EXPORTED = "exported evidence"
"""The action in the audit log."""
SAME_FRAME_S, HOLD_S = 0.005, 0.25
PLAN_PX = 560, 360


def write_evidence(
    store: Store, incident: Incident, site: SiteFacts, path: Path, user: str | None = None
) -> str:
    """Returns the zip's own SHA-256."""
    describe = Descriptions(store)
    told = describe.whole(incident)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        root = Path(scratch)
        views = [
            _gather(alert, describe.folder(alert["id"]), root / f"{place}-{alert['camera_id']}")
            for place, alert in enumerate(told["alerts"], 1)
        ]
        exported = {"time": utc_text(time.time()), "user": user, "release": version("skyspeck")}
        record = {"version": EVIDENCE_VERSION, "site": site.name, "exported": exported, **told}
        (root / "incident.json").write_text(json.dumps(record, indent=1))
        columns = "time", "user", "action", "detail"
        write_csv(root / "log.csv", [columns, *([x[key] for key in columns] for x in told["log"])])
        if told["trail"]:
            rows = ([utc_text(when), *place] for when, *place in told["trail"])
            columns_of_track = "time", "latitude", "longitude", "altitude", "error"
            write_csv(root / "track.csv", [columns_of_track, *rows])
        wording = {"duration": duration, "compass_point": compass_point, "unix_time": unix_time}
        parts = {"incident": record, "views": views, "plan": _plan(told), "sums": _sums(root)}
        write_page(root / "index.html", "live/reports/evidence.html", site=site, **parts, **wording)
        lines = "".join(f"{digest}  {name}\n" for name, digest in _sums(root).items())
        (root / "SHA256SUMS").write_bytes(lines.encode())
        with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
            for name, file in _files(root).items():
                archive.write(file, name)
    return _sha256(path)


def _gather(alert: dict[str, Any], folder: AlertFolder, out: Path) -> dict[str, Any]:
    """Copies first, since the quota may take the files, and a camera may still be writing."""
    out.mkdir()
    stored = folder.snapshot, folder.close_up, folder.clip, folder.tracks, folder.full_depth_clip
    for file in (*stored, *folder.originals(), *folder.unconverted()):
        with suppress(FileNotFoundError):
            shutil.copy2(file, out)
    copy, problem = AlertFolder(out), None
    if copy.clip.exists() and copy.tracks.exists():
        try:
            _annotate(copy, out / "annotated.mp4")
        except (InputError, ValueError) as error:
            (out / "annotated.mp4").unlink(missing_ok=True)
            problem = f"No annotated copy could be made: {str(error).replace(f'{out}/', '')}"
    elif copy.originals():
        problem = "The clip was not finished at the time of export. The original may be cut short."
    elif copy.unconverted():
        problem = "The recording could not be converted. A player such as VLC may still open it."
    else:
        problem = "No clip is kept of this alert."
    snapshot = copy.snapshot.read_bytes() if copy.snapshot.exists() else None
    return {"alert": alert, "folder": out.name, "snapshot": snapshot, "problem": problem}


def _annotate(folder: AlertFolder, path: Path) -> None:
    rows = sorted(folder.read_tracks()["rows"], key=lambda row: row[0])
    times, annotator = [row[0] for row in rows], Annotator()
    with closing(VideoFile(path)) as video:
        for frame in Source(folder.clip).frames(colour=True):
            first, last = (bisect.bisect(times, frame.time + x) for x in (-HOLD_S, SAME_FRAME_S))
            video.write(annotator.draw(Result(frame, _boxes(rows[first:last], frame))), frame.time)


def _boxes(rows: list[Row], frame: Frame) -> Detections:
    """The last of each track."""
    latest = list({row[1]: row for row in rows}.values())
    xywh = np.reshape([row[3:7] for row in latest], (-1, 2, 2)) * frame.size_wh
    labels, tracks = [row[2] for row in latest], [row[1] for row in latest]
    return Detections.of(xywh.cumsum(axis=1), np.ones(len(latest)), labels, tracks)


def _plan(told: dict[str, Any]) -> dict[str, Any] | None:
    """The trail and the cameras from above, in the pixels of a drawing with north at the top."""
    if not told["trail"]:
        return None
    places = {x["camera"]: x["camera_position"] for x in told["alerts"] if "camera_position" in x}
    cameras = [(place["latitude"], place["longitude"]) for place in places.values()]
    points = np.array([*cameras, *(point[1:3] for point in told["trail"])])
    east, north, _ = pymap3d.geodetic2enu(*points.T, 0, *points[0], 0)
    xy = np.column_stack([east, -north])
    scale = 0.75 * min(PLAN_PX / np.maximum(np.ptp(xy, axis=0), 20))
    pixels = ((xy - (xy.max(axis=0) + xy.min(axis=0)) / 2) * scale + np.divide(PLAN_PX, 2)).round(1)
    bar_m = 10 ** math.floor(math.log10(PLAN_PX[0] / 2 / scale))
    return {
        "size": PLAN_PX,
        "cameras": dict(zip(places, pixels.tolist(), strict=False)),
        "trail": pixels[len(cameras) :].tolist(),
        "bar": (bar_m, bar_m * scale),
    }


def _files(root: Path) -> dict[str, Path]:
    return {x.relative_to(root).as_posix(): x for x in sorted(root.rglob("*")) if x.is_file()}


def _sums(root: Path) -> dict[str, str]:
    return {name: _sha256(file) for name, file in _files(root).items()}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
