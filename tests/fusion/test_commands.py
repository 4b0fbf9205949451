import csv
import io
import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from fusion_sites import filmed, local, misaimed, ring, wandering, write_site

FLIGHT = wandering(1)
SITE = Path("site.toml")


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_site(Path(), filmed(ring(2), [FLIGHT], 6))


def edit(path, old, new, count=-1):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new, count))


def misses(text):
    located = [row for row in csv.DictReader(io.StringIO(text)) if row["fix"] == "position"]
    table = np.array(
        [[x[k] for k in ("time", "latitude", "longitude", "altitude")] for x in located], float
    )
    return np.linalg.norm(local(*table.T[1:]) - FLIGHT(table[:, 0]), axis=1)


def test_locate_writes_csv_geojson_and_kml(skyspeck_command, rows):
    outputs = "--csv", "out/a.csv", "--geojson", "a.json", "--kml", "a.kml"
    for _ in range(2):
        outcome = skyspeck_command("locate", SITE, *rows, *outputs)
        assert outcome.status == 0
    text = Path("out/a.csv").read_text()
    assert text == Path("out/a.csv.1").read_text()
    assert text.startswith("time,incident,latitude,longitude,altitude,error,")
    assert misses(text).max() < 0.5
    (feature,) = json.loads(Path("a.json").read_text())["features"]
    (line,) = feature["geometry"]["coordinates"]
    assert len(line) == len(misses(text)) > 20
    assert line[0] == pytest.approx((8.5, 47.4, 485), abs=20)
    kml = ElementTree.parse("a.kml")
    points = np.loadtxt(kml.findtext(".//{*}coordinates").split(), delimiter=",")
    assert kml.findtext(".//{*}altitudeMode") == "absolute"
    # EGM96's sea level lies about 48 m above the ellipsoid at Zürich.
    assert np.subtract(line, points)[:, 2] == pytest.approx(48, abs=1)
    assert "1 incident, 1 with a position" in outcome.stderr


def test_one_camera_is_a_bearing_and_says_so(skyspeck_command, rows):
    outcome = skyspeck_command("locate", SITE, rows[0])
    found = list(csv.DictReader(io.StringIO(outcome.stdout)))
    assert {(x["fix"], x["latitude"], x["error"], x["camera"]) for x in found} == {
        ("bearing", "", "", "c0")
    }
    assert "bearing only" in outcome.stderr


def test_rows_saved_by_a_spreadsheet_or_without_certainty_give_the_same(skyspeck_command, rows):
    expected = skyspeck_command("locate", SITE, *rows).stdout
    head, *lines = (x.rpartition(",")[0] for x in Path("c0.csv").read_text().splitlines())
    text = "\r\n".join([head.title(), *lines[::-1], ",,,"]).replace(",", ";").replace(".", ",")
    Path("c0.csv").write_bytes(text.encode("utf-8-sig"))
    assert skyspeck_command("locate", SITE, "C0=c0.csv", rows[1]).stdout == expected


def test_locating_needs_no_camera_password_or_live_extra(rows):
    edit(SITE, "rtsp://127.0.0.1/c0", "rtsp://me:${NOT_SET}@127.0.0.1")
    edit(SITE, "rtsp://127.0.0.1/c1", "gone.mp4")
    extra = "apprise", "argon2", "fastapi", "httpx", "paho", "prometheus_client", "uvicorn"
    script = f"import sys; sys.modules.update(dict.fromkeys({extra})); "
    script += "from skyspeck.cli import main; main()"
    command = [sys.executable, "-c", script, "locate", SITE, *rows]
    assert misses(subprocess.check_output(command, text=True)).max() < 0.5


def test_a_field_of_view_takes_the_size_from_the_footage_or_an_option(
    skyspeck_command, rows, write_video
):
    lens = next(line for line in SITE.read_text().splitlines() if line.startswith("lens"))
    edit(SITE, lens, "field_of_view = 72")
    assert "--size c0=1920x1080" in skyspeck_command("locate", SITE, *rows).stderr
    assert (
        "outside a picture of 320x180"
        in skyspeck_command("locate", SITE, *rows, "--size", "320x180").stderr
    )
    expected = skyspeck_command("locate", SITE, *rows, "--size", "1280x720").stdout
    assert misses(expected).max() < 2
    write_video(Path("c0.mkv"), [np.zeros((720, 1280), np.uint8)])
    assert skyspeck_command("locate", SITE, *rows, "--size", "c1=1280x720").stdout == expected


@pytest.mark.parametrize(
    ("path", "old", "new", "cause"),
    [
        (SITE, '"c1"', '"gate"', "has no camera 'c1', only c0, gate"),
        (SITE, "\naltitude", "\n#altitude", "'c0' has no altitude"),
        (SITE, "\nheading", "\nheadng", "did you mean heading"),
        (SITE, "\nheading", "\nclock_offset = 50\nheading", "do not overlap in time"),
        ("c0.csv", "c0.mkv,7,", "other.mkv,7,", "rows of both c0.mkv and other.mkv"),
        ("c0.csv", "c0.mkv,7,", "c0.mkv,7,x", "line 9"),
        ("c0.csv", ",track", ",trak", "lacks track"),
    ],
)
def test_faults_are_named(skyspeck_command, rows, path, old, new, cause):
    edit(path, old, new, 1)
    outcome = skyspeck_command("locate", SITE, *rows, "--csv", "out.csv")
    assert outcome.status == 1
    assert cause in outcome.stderr
    assert not Path("out.csv").exists()


def test_too_many_tracks_at_once_are_refused(skyspeck_command, rows):
    crowd = "".join(f"1.5,{n},9,4,4,{n}\n" for n in range(640))
    Path("c0.csv").write_text(f"time,x,y,w,h,track\n{crowd}")
    outcome = skyspeck_command("locate", SITE, *rows)
    assert outcome.status == 1
    assert "641 tracks in the second from 1 s, and the limit is 640" in outcome.stderr


def test_a_camera_without_a_place_is_named(skyspeck_command, rows):
    edit(SITE, "\nlatitude", "\n#", 1)
    edit(SITE, "\nlongitude", "\n#", 1)
    assert "'c0' has no place" in skyspeck_command("locate", SITE, *rows).stderr


def test_rows_without_a_track_are_no_silent_nothing(skyspeck_command, rows):
    for name in ("c0.csv", "c1.csv"):
        edit(name, "drone,0,", "drone,,")
    outcome = skyspeck_command("locate", SITE, *rows)
    assert outcome.status == 0
    assert "c1.csv: no row is in a track" in outcome.stderr


@pytest.mark.parametrize(
    "command", [("locate", "--csv"), ("locate", "--kml"), ("calibrate", "--out")]
)
@pytest.mark.parametrize("victim", [SITE, Path("c0.csv")])
def test_an_input_is_never_overwritten(skyspeck_command, rows, command, victim):
    before = victim.read_bytes()
    assert "exists" in skyspeck_command(command[0], SITE, *rows, command[1], victim).stderr
    assert victim.read_bytes() == before


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_calibrate_changes_only_the_aims_and_clocks(skyspeck_command, rows, newline):
    recordings = filmed(ring(3), [FLIGHT], 60, fps=10)
    rows = write_site(
        Path(), [misaimed(x, 5 - 4 * n, 3, 0, 0.2 * (n == 1)) for n, x in enumerate(recordings)]
    )
    edit(SITE, "roll = 0\n", "")
    edit(SITE, "\ntilt", "  # by compass\ntilt")
    before = SITE.read_text()
    SITE.write_bytes(before.replace("\n", newline).encode())
    outcome = skyspeck_command("calibrate", SITE, *rows, "--out", "new.toml")
    assert (outcome.status, outcome.stdout.count(" px")) == (0, 3)
    after = Path("new.toml").read_bytes().decode()

    def rest(text, newline):
        changed = "heading", "tilt", "roll", "clock_offset"
        return [line for line in text.split(newline) if not line.startswith(changed)]

    assert rest(after, newline) == rest(before, "\n")
    assert after.count("# by compass") == 3
    assert f"# c1{newline}[[camera]]" in after
    assert tomllib.loads(after)["camera"][1]["clock_offset"] == pytest.approx(-0.2, abs=0.01)
    assert np.median(misses(skyspeck_command("locate", "new.toml", *rows).stdout)) < 0.3


def test_recordings_that_began_apart_leave_the_live_clocks_alone(skyspeck_command, rows):
    recordings = filmed(ring(3), [FLIGHT], 60, fps=10)
    rows = write_site(Path(), recordings)
    table = list(csv.DictReader(io.StringIO(Path("c1.csv").read_text())))
    with Path("c1.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, table[0])
        writer.writeheader()
        writer.writerows(row | {"time": float(row["time"]) + 1.5} for row in table)
    assert skyspeck_command("calibrate", SITE, *rows, "--out", "new.toml").status == 0
    cameras = tomllib.loads(Path("new.toml").read_text())["camera"]
    assert [x["recording_offset"] for x in cameras] == pytest.approx([0, -1.5, 0], abs=0.02)
    assert not any(x.get("clock_offset") for x in cameras)
    assert np.median(misses(skyspeck_command("locate", "new.toml", *rows).stdout)) < 0.3


def test_calibrate_needs_only_places_and_lenses_however_the_file_is_laid_out(
    skyspeck_command, rows
):
    rows = write_site(Path(), filmed(ring(3), [FLIGHT], 60, fps=10))
    text = re.sub(r"(heading|tilt|roll) = .*\n", "", SITE.read_text())
    text = re.sub(r"lens = { (.*) }", r"[camera.lens]\n\1", text)
    text = re.sub(r", (?=[a-z])", "\n", text).replace("# c1", "[clips]\nbefore = 3\n\n# c1")
    SITE.write_text(text)
    assert "'c0' has no heading" in skyspeck_command("locate", SITE, *rows).stderr
    assert skyspeck_command("calibrate", SITE, *rows, "--out", "new.toml").status == 0
    assert np.median(misses(skyspeck_command("locate", "new.toml", *rows).stdout)) < 0.3
    after = Path("new.toml").read_text()
    assert set(text.splitlines()) < set(after.splitlines())
