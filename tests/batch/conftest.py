import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from PIL import Image

from skyspeck.simulation import thermal_scene

# Every Python process loads this. A file `mishaps/NAME` says what happens to a worker that opens
# a frame in the folder NAME, and `opened/` records which did.
MISHAPS = """
import fcntl, os, pathlib, signal, sys, threading, time

HERE = pathlib.Path(__file__).parent

def end_with_the_tests():  # They hold this lock until they end, in whatever way.
    fcntl.flock(open(HERE / "lock"), fcntl.LOCK_SH)
    os.killpg(0, signal.SIGKILL)

threading.Thread(target=end_with_the_tests, daemon=True).start()

def on_open(event, arguments):
    if event != "open" or not str(arguments[0]).endswith("/5.png"):
        return
    worker = sys.modules.get("skyspeck.batch.worker")
    if not (worker and worker._runner.cache_info().currsize):
        return
    name = pathlib.Path(arguments[0]).parent.name
    (HERE / "opened" / f"{name} {os.getpid()} {os.environ.get('NODE')}").touch()
    order = HERE / "mishaps" / name
    mishap = order.read_text() if order.exists() else ""
    if mishap == "die once":
        order.unlink()
    if mishap.startswith("die"):
        os.kill(os.getpid(), signal.SIGKILL)
    if mishap == "hang too long":  # Only here, so that no slow worker runs into the limit.
        worker.STALL_LIMIT_S = 1
    while mishap.startswith("hang") and order.exists():
        time.sleep(0.05)

sys.addaudithook(on_open)
"""


class Stage:
    """Runs the command in processes of its own, to which mishaps can be made to happen."""

    def __init__(self, folder):
        self.folder = folder
        for name in "opened", "mishaps":
            (folder / name).mkdir()
        (folder / "sitecustomize.py").write_text(MISHAPS)
        path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
        self.environment = os.environ | {"PYTHONPATH": path}
        self.prefix = []
        self._started = []

    def plan(self, **mishaps):
        """Forgets what came before."""
        for file in [*self.folder.glob("opened/*"), *self.folder.glob("mishaps/*")]:
            file.unlink()
        for name, mishap in mishaps.items():
            (self.folder / "mishaps" / name).write_text(mishap)

    def release(self, name):
        (self.folder / "mishaps" / name).unlink()

    def opened(self, name="*"):
        """The source, process and node of each opening."""
        return sorted(file.name.split() for file in self.folder.glob(f"opened/{name} *"))

    def launch(self, *command, cwd=None, output=subprocess.PIPE):
        process = psutil.Popen(
            [*self.prefix, sys.executable, *map(str, command)],
            cwd=cwd,
            env=self.environment,
            stdout=output,
            stderr=output,
            text=True,
            start_new_session=True,
        )
        self._started.append(process)
        return process

    def detect(self, archive, *options):
        return self.launch("-m", "skyspeck", "detect", archive.name, *options, cwd=archive.parent)

    def wait_until(self, condition):
        for _ in range(4000):
            if condition():
                return
            time.sleep(0.05)
        pytest.fail("it never happened")

    def wait_for_end_of(self, processes):
        self.wait_until(lambda: not any(map(_is_alive, processes)))

    def kill_tree(self, process):
        with suppress(psutil.NoSuchProcess):
            for member in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()

    def close(self):
        for process in self._started:
            if process.poll() is None:
                self.kill_tree(process)
                process.communicate()


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    fcntl = pytest.importorskip("fcntl", reason="sends POSIX signals")
    stage = Stage(tmp_path_factory.mktemp("stage"))
    with (stage.folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield stage
        stage.close()


@pytest.fixture(scope="session")
def pictures():
    return [frame.pixels for frame, _ in thermal_scene(frames=50)]


@pytest.fixture
def archive(tmp_path, pictures, monkeypatch):
    """Four sequences, `a` to `d`, each with other rows. The command is run from beside it."""
    for start, name in enumerate("abcd"):
        folder = tmp_path / "archive" / name
        folder.mkdir(parents=True)
        for index, pixels in enumerate(pictures[start * 4 :][:34]):
            Image.fromarray(pixels).save(folder / f"{index}.png", compress_level=0)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "archive"


@pytest.fixture
def single_run(archive, skyspeck_command):
    """The table's lines for the sequences named, from a run without workers."""

    def run(names="abcd"):
        table = skyspeck_command("detect", *(f"archive/{name}" for name in names)).stdout
        assert all(f"archive{os.sep}{name}" in table for name in names)
        return table

    return run
