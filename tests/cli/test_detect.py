"""Everything around the detectors, which are replaced by ones whose answers are known."""

import csv
import io
import subprocess
import sys

import numpy as np
import pytest

import skyspeck
from skyspeck import Detector, Tracks, cli
from skyspeck.core.detections import NO_TRACK, Detections
from skyspeck.core.errors import InputError
from skyspeck.core.tracks import Track
from skyspeck.outputs.files.table import DetectionTable
from skyspeck.pipeline import camera as pipeline
from skyspeck.pipeline import recordings
from skyspeck.simulation import colour_scene


class ThreeBoxes(Detector):
    """Holds every frame back until the end, as a detector that looks ahead holds a few."""

    min_score = 0.5

    def __init__(self, sensor, _settings, **_):
        self.sensor = sensor

    def reset(self):
        self.frames = 0

    def propose(self, frame, ignored):
        assert frame.pixels.ndim == (2 if self.sensor == "thermal" else 3)
        self.frames += 1

    def detect(self, frame, proposals, expected_xyxy):
        return Detections.of([(x, 4, x + 2, 6) for x in (0, 10, 20)], [0.9, 0.6, 0.1])

    def finish(self):
        if self.sensor == "thermal" and self.frames == 1:
            raise InputError("too few frames")


class TracksTheLastBox:
    """From its second frame on."""

    min_score, tracks = 0.8, Tracks([Track(1, np.zeros(4))])

    def __init__(self, _sensor, _settings, **_):
        self.frames = 0

    def reset(self):
        self.frames = 0

    def expected_xyxy(self, _time):
        return np.empty((0, 4))

    def update(self, _frame, found):
        self.frames += 1
        tracks = [NO_TRACK] * (len(found) - 1) + [1 if self.frames > 1 else NO_TRACK]
        return Detections.of(found.xyxy, found.score, track=tracks)


@pytest.fixture(autouse=True)
def known_answers(monkeypatch):
    monkeypatch.setattr(pipeline, "load_detector", ThreeBoxes)
    monkeypatch.setattr(recordings, "FEWEST_TRACKED", 0)
    monkeypatch.setattr(pipeline, "load_tracker", TracksTheLastBox)


@pytest.fixture
def clip(tmp_path, write_video, noise):
    return write_video(tmp_path / "clip.mkv", noise(2, 24, 32))


def rows(text, *columns):
    return [" ".join(row[c] for c in columns).strip() for row in csv.DictReader(io.StringIO(text))]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], ["0 0.9", "1 0.9", "1 0.1 1"]),
        (["--no-track"], ["0 0.9", "0 0.6", "1 0.9", "1 0.6"]),
        (["--recipe", "paper"], ["0 0.9", "0 0.6", "1 0.9", "1 0.6"]),
        (["--min-score", "0"], ["0 0.9", "0 0.6", "0 0.1", "1 0.9", "1 0.6", "1 0.1 1"]),
        (["--min-score", "0.9"], ["0 0.9", "1 0.9"]),
        (["--ignore", "15,0 32,0 32,24 15,24"], ["0 0.9", "1 0.9", "1 0.6 1"]),
    ],
)
def test_which_rows_are_written(skyspeck_command, clip, options, expected):
    status, table, _ = skyspeck_command("detect", clip, *options)
    assert (status, rows(table, "frame", "score", "track")) == (0, expected)


def test_each_source_gets_its_own_sensor_and_tracks(
    skyspeck_command, tmp_path, clip, write_video, write_images
):
    colour = [frame.pixels for frame, _ in colour_scene(frames=2, size_wh=(64, 48))]
    write_video(tmp_path / "colour.mkv", colour)
    write_images(tmp_path / "stills", colour)
    status, table, messages = skyspeck_command("detect", tmp_path)
    assert status == 0
    assert [row for row in rows(table, "source", "frame", "track") if row.endswith(" 1 1")] == [
        f"{clip} 1 1",
        f"{tmp_path / 'colour.mkv'} 1 1",
    ]
    assert f"{tmp_path / 'stills' / '1.png'} 0.6" in rows(table, "source", "score")
    assert messages.index("Sensor: thermal") < messages.index("Sensor: visible")
    assert "3 sources, 6 frames" in messages


@pytest.mark.parametrize("sensor", [[], ["--sensor", "thermal"]])
def test_each_bad_input_gets_a_line_and_the_rest_is_processed(
    skyspeck_command, tmp_path, write_images, noise, sensor
):
    frames = write_images(tmp_path / "frames", [noise(24, 32)] * 3)
    still = write_images(tmp_path / "still", noise(1, 24, 32)) / "0.png"
    (frames / "2.png").write_bytes(b"")
    (tmp_path / "a\x1b[2J.mp4").touch()
    status, table, messages = skyspeck_command(
        "detect", tmp_path / "gone", tmp_path, "--fps", 4, *sensor
    )
    assert status == 1
    assert rows(table, "time") == ["0.0", "0.25", "0.25", "0.0"]
    assert [line for line in messages.splitlines() if line.startswith("error")] == [
        f"error: {tmp_path}/gone: no such file or folder",
        f"error: {tmp_path}/a\\x1b[2J.mp4: the file is empty",
        f"error: {frames}/2.png: the file is empty",
        f"error: {still}: too few frames",
    ]


@pytest.mark.parametrize(("fps", "is_warned"), [(30, True), (0.5, False)])
def test_footage_too_short_for_an_alert_says_so(
    skyspeck_command, tmp_path, write_images, noise, monkeypatch, fps, is_warned
):
    frames = write_images(tmp_path, [noise(24, 32)] * 3)
    monkeypatch.setattr(TracksTheLastBox, "update", lambda *_: Detections.of())
    status, _, messages = skyspeck_command("detect", frames, "--fps", fps)
    assert (status, "too short for an alert" in messages) == (0, is_warned)


def test_results_beside_the_footage_are_not_taken_for_footage(skyspeck_command, tmp_path, clip):
    for _ in range(2):
        outcome = skyspeck_command(
            "detect", tmp_path, "--out", tmp_path, "--csv", tmp_path / "t.csv"
        )
        assert outcome[:2] == (0, "")
    assert set(rows((tmp_path / "t.csv").read_text(), "source")) == {str(clip)}
    assert {"report-2.html", "clip-2.skyspeck.mp4"} < {path.name for path in tmp_path.iterdir()}


def test_an_input_is_never_the_table(skyspeck_command, clip):
    before = clip.read_bytes()
    status, _, messages = skyspeck_command("detect", clip, "--csv", clip)
    assert (status, clip.read_bytes()) == (1, before) and "exists" in messages


def test_ctrl_c_leaves_a_playable_video_and_a_report_that_says_so(
    skyspeck_command, tmp_path, clip, monkeypatch
):
    def interrupted(_self, frame, *_):
        if frame.index:
            raise KeyboardInterrupt
        return Detections.of()

    monkeypatch.setattr(ThreeBoxes, "detect", interrupted)
    assert skyspeck_command("detect", clip, "--out", tmp_path).status == 130
    assert "stopped before the end" in (tmp_path / "report.html").read_text()
    assert len(list(skyspeck.sources.read_frames(tmp_path / "clip.skyspeck.mp4"))) == 1


def test_a_full_disk_under_the_table_keeps_the_tracks_so_far(
    skyspeck_command, tmp_path, clip, monkeypatch
):
    def write(_self, result):
        if result.frame.index == 1:
            raise OSError("No space left on device")

    monkeypatch.setattr(DetectionTable, "write", write)
    status, _, messages = skyspeck_command("detect", clip, "--out", tmp_path)
    assert status == 1 and "error: No space left" in messages
    assert "1 drone sighting" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    "options",
    [["--fps", "0"], ["--min-score", "50"], ["--sensitivity", "nan"], ["--sensor", "radar"]],
)
def test_wrong_usage_is_status_2(skyspeck_command, clip, options):
    assert skyspeck_command("detect", clip, *options)[:2] == (2, "")


def test_a_missing_extra_gives_the_install_command(skyspeck_command, clip, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr(pipeline, "load_detector", lambda *_, **__: __import__("torch"))
    status, _, messages = skyspeck_command("detect", clip)
    assert status == 1 and f"{sys.executable} -m pip install" in messages
    assert '"torch>=' in messages and "fastapi" not in messages


def test_the_library_yields_what_it_can_before_it_raises(tmp_path, clip):
    results = skyspeck.detect(tmp_path / "gone.mp4", clip, track=False)
    for index in range(2):
        frame, found = next(results)
        assert frame.index == index and np.array_equal(found.score, [0.9, 0.6])
    with pytest.raises(skyspeck.InputError, match=r"gone\.mp4"):
        next(results)


def test_the_help_lists_every_command_and_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "skyspeck", "--help"]
    run = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    loaded = run.stderr.split()
    assert "typer" in loaded and set(cli.COMMANDS) < set(run.stdout.split())
    assert not {"av", "cv2", "numba", "onnxruntime", "scipy", "torch"}.intersection(loaded)
