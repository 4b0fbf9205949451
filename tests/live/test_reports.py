import csv
import hashlib
import io
import json
import os
import subprocess
import sys
import time
import zipfile
from pathlib import Path
from zoneinfo import ZoneInfo

import av
import numpy as np
import pytest

from skyspeck.live.reports.period import Period
from skyspeck.live.reports.site import SiteFacts
from skyspeck.live.storage.store import Store
from skyspeck.outputs.publishers.events import utc_text

NAME = "=1+1 <script>é"
MIDNIGHT = 1_736_899_200  # 2025-01-15T00:00:00Z


@pytest.fixture
def state(tmp_path):
    """What release 0.1.0 left of four alerts on simulated footage."""
    zipfile.ZipFile(Path(__file__).with_name("site-0.1.0.zip")).extractall(tmp_path)
    return (tmp_path / "site-state").rename(tmp_path / "state")


def rows_of(contents):
    return list(csv.reader(io.StringIO(contents.decode("utf-8-sig"))))


def test_evidence_holds_the_originals_and_proves_them(state, supervisor_of, event):
    supervisor = supervisor_of({"source": "/dev/video99"}, more=f"name = '{NAME}'", running=False)
    store = supervisor.store
    alert = store.alerts(4)[-2].event
    told = {"incident": alert["id"], "label": "drone", "certainty": "identified"}
    trail = [[MIDNIGHT + n, 51.501, -0.25 + n / 1e4, 60.0, 1.5] for n in range(3)]
    store.append(event(camera=NAME, camera_id="other", **told))
    story = [{"time": utc_text(MIDNIGHT), "kind": "hovered", "text": f"Hovered over {NAME}."}]
    told |= {"trail": trail, "heights": [29.0] * 3, "story": story}
    store.append(event("incident_end", cameras=[NAME], **told))
    store.hold(alert["id"], True, NAME)

    reply = supervisor.web.get(f"api/incidents/{alert['id']}/evidence.zip")
    archive = zipfile.ZipFile(io.BytesIO(reply.content))
    files = {name: archive.read(name) for name in archive.namelist()}
    sums = [line.split("  ") for line in files.pop("SHA256SUMS").decode().splitlines()]
    assert sums == [[hashlib.sha256(data).hexdigest(), name] for name, data in files.items()]
    assert hashlib.sha256(reply.content).hexdigest() in store.audit(1)[0].detail
    stored = state / "alerts" / alert["id"] / "clip.mp4"
    assert files["1-north-fence/clip.mp4"] == stored.read_bytes()
    assert rows_of(files["track.csv"])[1][1:] == ["51.501", "-0.25", "60.0", "1.5", "29.0"]
    assert rows_of(files["track.csv"])[1][0] == utc_text(MIDNIGHT)
    assert rows_of(files["log.csv"])[1][1:3] == [f"'{NAME}", "held"]
    page = files["index.html"].decode()
    assert "<script>" not in page and "&lt;script&gt;é" in page
    assert "29 m up (60 m above the WGS 84 ellipsoid)" in page and "Hovered over =1+1" in page
    assert "Identified drone" in page and "No clip is kept" in page

    tracks = json.loads(files["1-north-fence/tracks.json"])
    when, _, _, x, y, w, h = next(row for row in tracks["rows"] if row[1] == tracks["track"])
    with av.open(io.BytesIO(files["1-north-fence/annotated.mp4"])) as video:
        frame = next(frame for frame in video.decode() if frame.time > when - 0.01)
        picture = frame.to_ndarray(format="rgb24")[:, :960].astype(int)
    ring = picture[..., 0] - picture[..., 2] > 100
    # Release 0.1.0 stored no certainty, so the ring is a possible drone's orange, and not red.
    assert np.median(picture[ring][:, 1] - picture[ring][:, 2]) > 50
    assert np.median(np.argwhere(ring)[:, ::-1], axis=0) == pytest.approx(
        [960 * (x + w / 2), 768 * (y + h / 2)], abs=35
    )


def test_the_commands_read_a_state_folder_and_overwrite_nothing(state, skyspeck_command, tmp_path):
    unfinished = Store(state, read_only=True).alerts(1)[0].event
    out, day = tmp_path / "out.zip", unfinished["time"][:10]
    assert skyspeck_command("evidence", state, unfinished["id"], "--out", out).status == 0
    assert "1-north-fence/original.mp4" in zipfile.ZipFile(out).namelist()
    assert "exists" in skyspeck_command("evidence", state, unfinished["id"], "--out", out).stderr
    assert unfinished["id"] in skyspeck_command("evidence", state, "mistyped").stderr

    period = "--since", f"{day}T00:00Z", "--until", f"{day}T23:59Z"
    assert skyspeck_command("report", state, *period, "--out", tmp_path / "a.csv").status == 0
    totals = [row[2:] for row in rows_of((tmp_path / "a.csv").read_bytes()) if row[0] == "total"]
    # One of the four is marked as a drone, and one as none.
    assert totals == [["identified", "1"], ["possible", "2"], ["withdrawn", "1"]]
    assert "such as" in skyspeck_command("report", state, "--since", "01/02/2027").stderr
    assert "not a state folder" in skyspeck_command("report", tmp_path).stderr


def test_a_period_is_counted_in_the_time_of_its_site(store, event, tmp_path, monkeypatch):
    def add(kind, seconds, **more):
        store.append(made := event(kind, NAME, when=MIDNIGHT + seconds, **more))
        return made["id"]

    add("camera_online", 10)
    add("camera_degraded", 100, reason="moved")
    add("camera_degraded", 915, reason="frozen", since=utc_text(MIDNIGHT + 900))
    store.database.put("uptime", (1, MIDNIGHT, MIDNIGHT + 1000, 0))
    store.database.put("uptime", (2, MIDNIGHT + 2000, MIDNIGHT + 5000, store.last_number))
    add("camera_online", 2000)
    add("camera_recovered", 2100, reason="frozen")
    add("camera_offline", 4500)
    first = add("alert", 2200, certainty="identified", azimuth=350.0)
    add("alert", 4000, certainty="possible", azimuth=None)
    add("alert", 7200, certainty="possible")
    with monkeypatch.context() as clock:
        clock.setattr(time, "time", lambda: MIDNIGHT + 2230)
        store.mark(first, "drone")

    site = SiteFacts(NAME, ZoneInfo("Atlantic/Azores"))
    period = Period(store, site, MIDNIGHT - 600, MIDNIGHT + 7200)
    period.write_csv(tmp_path / "report.csv")
    rows = rows_of((tmp_path / "report.csv").read_bytes())[4:]
    assert {tuple(row[:3]): float(row[3]) for row in rows if float(row[3])} == {
        ("total", "all", "identified"): 1,
        ("total", "all", "possible"): 1,
        ("day", "2025-01-14", "identified"): 1,
        ("day", "2025-01-15", "possible"): 1,
        ("hour", "23:00", "identified"): 1,
        ("hour", "00:00", "possible"): 1,
        ("direction", "north", "identified"): 1,
        ("direction", "no bearing", "possible"): 1,
        ("mark", "drone", "identified"): 1,
        ("mark", "not marked", "possible"): 1,
        ("response", "all", "acknowledged"): 1,
        ("response", "all", "waiting"): 1,
        ("response", "median", "seconds to acknowledge"): 30,
        ("response", "90th percentile", "seconds to acknowledge"): 30,
        ("response", "longest", "seconds to acknowledge"): 30,
        ("uptime", "all", "seconds elapsed"): 7800,
        ("uptime", "all", "seconds watched"): 4000,
        ("uptime", "all", "seconds unrecorded"): 600,
        ("camera", f"'{NAME}", "seconds seeing"): 890 + 2400,
        ("camera", f"'{NAME}", "seconds blind"): 200,
        ("camera", f"'{NAME}", "seconds offline"): 500,
    }
    period.write_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<script>" not in page and "42.2%" in page


def test_an_export_by_command_is_in_the_audit_log_of_a_running_site(state, skyspeck_command):
    store = Store(state)
    (alert,) = store.alerts(1)
    store.record("Ann", "snoozed")
    outcome = skyspeck_command("evidence", state, alert.incident, "--out", state / "out.zip")
    store.record("Ann", "armed")
    _, export, _ = store.audit(9)
    assert (export.action, export.subject) == ("exported evidence", alert.incident)
    assert export.user.endswith("(command line)") and export.detail[-64:] in outcome.stderr


def test_an_export_that_is_killed_leaves_no_footage_behind(state, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    alert = Store(state, read_only=True).alerts(4)[-2]
    dying = "import os, skyspeck.live.reports.evidence as e; e._plan = lambda _: os._exit(9)"
    script = f"{dying}; from skyspeck.cli import main; main()"
    arguments = "evidence", state, alert.incident, "--out", scratch / "out.zip"
    command, place = [sys.executable, "-c", script, *arguments], {"TMPDIR": str(scratch)}
    assert subprocess.run(command, env=os.environ | place, check=False).returncode == 9
    assert list(scratch.iterdir()) == []
