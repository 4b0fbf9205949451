"""What is skipped and what is searched again. The workers are this process, to save time."""

import gc
import logging
import os
import shutil
import threading
import tracemalloc
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from skyspeck import Detector
from skyspeck.batch import progress as fingerprints
from skyspeck.batch import worker
from skyspeck.batch.tasks import EndedTask
from skyspeck.cli import archive_run
from skyspeck.core.detections import Detections
from skyspeck.core.settings import Settings
from skyspeck.pipeline import camera as pipeline
from skyspeck.runtime import models
from skyspeck.runtime.models import SHIPPED

PROGRESS = Path(".skyspeck-progress")


class OneBox(Detector):
    min_score = 0.5

    def propose(self, frame, ignored):
        if "cursed" in frame.source:
            raise ZeroDivisionError

    def detect(self, frame, proposals, expected_xyxy):
        return Detections.of([(0, 0, frame.pixels.max(), 4)], [0.9])


@pytest.fixture
def searched(monkeypatch):
    """The names of the sources that reach a worker. Those started last end first."""
    names, tasks = [], []

    class InlineWorkers(archive_run.LocalWorkers):
        def start(self, task):
            names.append(Path(task.source.name).name)
            tasks.append(task)

        def wait(self, _timeout_s):
            worker.examine(task := tasks.pop())
            return [EndedTask(task.workspace, has_died=False)]

    monkeypatch.setattr(archive_run, "LocalWorkers", InlineWorkers)
    monkeypatch.setattr(pipeline, "load_detector", lambda *_, **__: OneBox())
    monkeypatch.setattr(worker, "log", logging.getLogger("worker under test"))
    monkeypatch.setattr(worker.cv2, "setNumThreads", lambda _: None)
    yield names
    worker._runner.cache_clear()


@pytest.fixture
def detect(skyspeck_command, searched, tmp_path, monkeypatch, write_images, noise):
    monkeypatch.chdir(tmp_path)
    for name in "abc":
        write_images(Path("archive", name), noise(2, 24, 32) // 2, ["0.bmp", "1.bmp"])

    def run(*options, jobs=("--jobs", 2)):
        searched.clear()
        return skyspeck_command("detect", "archive", "--sensor", "thermal", *jobs, *options)

    return run


def test_a_second_run_searches_only_what_is_new_or_was_bad(detect, searched):
    Path("archive/bad.mp4").touch()
    assert detect().status == 1
    shutil.copytree("archive/a", "archive/ab")
    status, table, messages = detect(jobs=("--jobs", 3))
    assert searched == ["ab", "bad.mp4"] and "bad.mp4: the file is empty" in messages
    assert (status, table) == detect(jobs=())[:2]


def test_a_video_without_a_known_suffix_is_searched_once(detect, searched, write_video, noise):
    write_video(Path("archive/clip.mkv"), noise(2, 24, 32)).rename("archive/MOV001.MOD")
    assert detect().status == 0 and "MOV001.MOD" in searched
    assert detect().status == 0 and not searched


def test_a_file_changed_with_its_size_and_time_kept_is_searched_again(detect, searched):
    before = detect().stdout
    frame = Path("archive/b/1.bmp")
    status = frame.stat()
    frame.write_bytes(frame.read_bytes()[:-1] + b"\xff")
    os.utime(frame, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = detect().stdout
    assert searched == ["b"] and before != after == detect(jobs=()).stdout


def test_a_file_that_changes_while_it_is_searched_is_not_kept(detect, monkeypatch):
    propose = OneBox.propose
    monkeypatch.setattr(
        OneBox, "propose", lambda *a: Path("archive/a/0.bmp").touch() or propose(*a)
    )
    assert detect().status == 0 and len(list(PROGRESS.glob("done/*"))) == 2


@pytest.mark.parametrize("option", [["--min-score", 0.95], ["--fps", 9], ["--out", "results"]])
def test_other_settings_reuse_nothing(detect, searched, option):
    detect()
    detect(*option, "--progress", PROGRESS)
    assert searched == list("abc")


@pytest.mark.parametrize("name", ["weights", "classifier", "ignore", "shipped.onnx", "code.py"])
def test_the_content_of_every_file_behind_the_rows_counts(tmp_path, monkeypatch, name):
    monkeypatch.setattr(fingerprints, "PACKAGE", tmp_path)
    monkeypatch.setattr(models, "SHIPPED", tmp_path)
    file = tmp_path / name
    settings = Settings() if file.suffix else Settings(**{name: file})
    prints = []
    for content in "one", "two", "one":
        file.write_text(content)
        prints.append(fingerprints.method_fingerprint(settings))
    assert prints[0] == prints[2] != prints[1]


@pytest.mark.parametrize("sensor", ["thermal", "visible"])
def test_every_model_that_a_pipeline_opens_counts(sensor, tmp_path, monkeypatch):
    """A copy of the shipped model, with all of its parts, stands for the user's own."""
    for shipped in SHIPPED.glob(f"{sensor}.*onnx"):
        shutil.copy(shipped, tmp_path / shipped.name.replace(sensor, "mine[1]", 1))
    settings, opened = Settings(weights=tmp_path / "mine[1].onnx"), set()
    real = models._open
    monkeypatch.setattr(models, "_open", lambda x, *a, **k: opened.add(x) or real(x, *a, **k))
    pipeline.CameraPipeline(sensor, weights=settings.weights)
    assert settings.weights in opened and opened <= set(models.model_files(settings.weights))

    prints = [fingerprints.method_fingerprint(settings)]
    for path in [*tmp_path.iterdir(), tmp_path / "mine[1].new.onnx"]:
        path.write_text("changed")
        prints.append(fingerprints.method_fingerprint(settings))
    assert len(set(prints)) == len(prints)


def test_a_worker_with_other_weights_ends_the_run(detect, monkeypatch):
    shutil.copy(SHIPPED / "tracks.onnx", "mine.onnx")
    examine = worker.examine
    monkeypatch.setattr(worker, "examine", lambda t: Path("mine.onnx").unlink() or examine(t))
    status, _, messages = detect("--classifier", "mine.onnx")
    assert status == 1 and "not those that this run started with" in messages


def test_a_worker_that_cannot_see_the_progress_folder_ends_the_run(detect, monkeypatch):
    examine = worker.examine
    monkeypatch.setattr(worker, "examine", lambda task: task.workspace.rmdir() or examine(task))
    status, _, messages = detect()
    assert status == 1 and f"{PROGRESS}: not found on" in messages


@pytest.mark.parametrize("name", ["rows.csv", "outcome.json"])
def test_progress_cut_short_by_a_power_cut_is_made_again(detect, searched, name):
    table = detect().stdout
    os.truncate(next(PROGRESS.glob(f"done/*/{name}")), 50)
    assert detect().stdout == table and len(searched) == 1


def test_a_name_that_is_no_unicode_is_kept_in_a_record(tmp_path):
    (tmp_path / fingerprints.ROWS).touch()
    fingerprints.SourceOutcome(warnings=["caf\udce9.mp4"]).save(tmp_path)
    assert fingerprints.SourceOutcome.load(tmp_path, None).warnings == ["caf\udce9.mp4"]


def test_a_second_report_is_whole_and_only_a_deleted_copy_is_made_again(detect, searched):
    detect("--out", "results")
    Path("results/b.skyspeck.mp4").unlink()
    detect("--out", "results")
    assert searched == ["b"] and len(list(Path("results").glob("*.mp4"))) == 3
    assert Path("results/report-2.html").read_text() == Path("results/report.html").read_text()


@pytest.mark.parametrize(
    ("name", "cause"), [("notes.txt", "other files"), ("skyspeck-progress-format-2", "release")]
)
def test_a_folder_that_is_not_ours_is_left_alone(detect, name, cause):
    PROGRESS.mkdir()
    (PROGRESS / name).touch()
    status, table, messages = detect()
    assert (status, table) == (1, "") and cause in messages
    assert list(PROGRESS.iterdir()) == [PROGRESS / name]


def test_work_is_cleared_once_it_is_too_old_to_be_a_running_runs(detect):
    detect()
    for name in "old", "recent":
        (PROGRESS / "work" / name).mkdir()
    os.utime(PROGRESS / "work" / "old", (0, 0))
    detect()
    assert [path.name for path in PROGRESS.glob("work/*")] == ["recent"]


def test_a_fault_of_ours_in_one_file_names_it_and_spares_the_rest(detect):
    table = detect(jobs=()).stdout
    shutil.copytree("archive/a", "archive/b-cursed")
    status, rows, messages = detect()
    assert (status, rows) == (1, table) and "b-cursed: not searched to its end" in messages


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_named_and_reaches_no_worker(detect, searched):
    os.mkfifo("camera")
    status, _, messages = detect("camera")
    assert (status, searched) == (1, list("abc")) and "camera: not searched: a pipe" in messages


def test_a_url_is_read_every_time_and_its_password_is_stored_nowhere(
    detect, searched, tmp_path, write_video, noise, monkeypatch
):
    write_video(tmp_path / "served" / "clip.mkv", noise(2, 24, 32))
    monkeypatch.setattr("skyspeck.batch.scheduler.discard", lambda _: None)
    monkeypatch.setattr("skyspeck.batch.progress.discard", lambda _: None)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://guard:hunter2@127.0.0.1:{server.server_port}/clip.mkv"
        tables = [detect(url, "--no-track", "--out", "results").stdout for _ in range(2)]
        server.shutdown()
    assert searched == ["clip.mkv"] and "clip.mkv,1" in tables[1]
    for path in Path("results").rglob("*"):
        assert "hunter2" not in path.name and (path.is_dir() or b"hunter2" not in path.read_bytes())


def test_memory_does_not_grow_with_the_results(detect, write_images, noise):
    def peak_bytes(folders):
        for number in range(folders):
            write_images(Path("archive", str(number)), noise(2, 144, 144))
        gc.collect()
        tracemalloc.start()
        detect("--sensor", "visible", "--out", f"results{folders}", "--csv", "rows.csv")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(1)  # Imports.
    growth = -peak_bytes(5) + peak_bytes(45)
    assert growth < Path("results45/report.html").stat().st_size / 4
