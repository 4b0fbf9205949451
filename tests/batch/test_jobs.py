"""`--jobs`, with real worker processes and the shipped models."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from skyspeck.simulation import colour_scene


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}


def test_jobs_give_the_rows_messages_and_files_of_a_single_run(
    skyspeck_command, archive, pictures, write_images, write_video
):
    shutil.rmtree(archive / "d")
    colour = [frame.pixels for frame, _ in colour_scene(frames=10)]
    write_video(archive / "colour.mkv", colour)
    write_images(archive / "stills", colour[::5], ["x.png", "x.jpg"])
    write_video(archive / "a" / "same name" / "a.mkv", pictures[:20])
    (archive / "b" / "7.png").write_bytes(b"")
    (archive / "bad.mp4").write_text("no video")

    single = skyspeck_command("detect", "archive", "--min-score", 0, "--out", "one")
    spread = skyspeck_command("detect", "archive", "--min-score", 0, "--out", "two", "--jobs", 2)

    assert spread[:2] == single[:2] and single.status == 1
    assert all(name in single.stdout for name in ("colour.mkv", "x.jpg", "a.mkv", "33.png"))
    assert spread.stderr.splitlines()[1:-2] == single.stderr.splitlines()[:-2]
    assert files_in("two") == files_in("one")
    assert {"a-2.skyspeck.mp4", "x-2.skyspeck.jpg", "report.html"} < set(files_in("two"))


def test_a_killed_worker_is_replaced_and_a_file_that_always_kills_is_named(
    stage, archive, single_run
):
    stage.plan(b="die once", c="die always")
    run = stage.detect(archive, "--jobs", 2)
    table, messages = run.communicate()

    assert (run.returncode, table) == (1, single_run("abd"))
    assert "error: archive/c: not searched: its worker died 3 times" in messages
    assert [name for name, _, _ in stage.opened()] == list("abbcccd")


def test_a_read_that_hangs_is_given_up_and_the_rest_are_searched(stage, archive, single_run):
    stage.plan(b="hang too long")
    run = stage.detect(archive, "--jobs", 1)
    stage.wait_until(lambda: run.poll() is not None or stage.opened("d"))
    table, messages = run.communicate()

    assert (run.returncode, table) == (1, single_run("acd"))
    assert "error: archive/b: not searched: no frame came for 30 minutes" in messages
    assert [name for name, _, _ in stage.opened()] == list("abcd")


@pytest.mark.parametrize("stop", ["Ctrl-C", "kill -9"])
def test_a_stopped_run_leaves_no_worker_and_is_taken_up_again(stage, archive, single_run, stop):
    stage.plan(b="hang", d="hang")
    run = stage.detect(archive, "--jobs", 2, "--csv", "rows.csv")
    stage.wait_until(lambda: (stage.opened("b") and stage.opened("d")) or run.poll() is not None)
    workers = run.children(recursive=True)
    if stop == "Ctrl-C":
        os.killpg(run.pid, signal.SIGINT)
    else:
        run.kill()
    _, messages = run.communicate()
    stage.wait_for_end_of(workers)
    assert len(workers) >= 2 and "Traceback" not in messages
    assert run.returncode == (130 if stop == "Ctrl-C" else -signal.SIGKILL)
    assert Path("rows.csv").read_text() == single_run("a")

    stage.plan()
    run = stage.detect(archive, "--jobs", 1, "--csv", "rows.csv")
    assert "Skipped 2 sources" in run.communicate()[1] and run.returncode == 0
    assert [name for name, _, _ in stage.opened()] == ["b", "d"]
    assert Path("rows.csv").read_text() == single_run()


@pytest.mark.parametrize("options", [["--jobs", 0], ["--jobs", 2, "--ray", "auto"]])
def test_wrong_usage_is_status_2(skyspeck_command, options):
    assert skyspeck_command("detect", "archive", *options)[:2] == (2, "")


def test_a_worker_sets_its_thread_limits_before_any_library_loads():
    script = "import sys, skyspeck.batch.local_workers; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
