import logging
import os
import signal
import subprocess
import sys
import threading
from fractions import Fraction
from pathlib import Path
from subprocess import PIPE
from typing import NamedTuple

import av
import numpy as np
import pytest
from PIL import Image

from skyspeck import cli


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_in_ci((yield))


def _fail_skip_in_ci(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[2]} (in CI a skip is a failure)"
    return report


@pytest.fixture(scope="session")
def data():
    """The folder of real footage."""
    if "SKYSPECK_DATA" not in os.environ:
        pytest.skip("needs real footage: set SKYSPECK_DATA to its folder")
    return Path(os.environ["SKYSPECK_DATA"])


@pytest.fixture
def write_video():
    """Saves grey or RGB arrays, by default without loss. `times` are in milliseconds."""

    def write(path, pictures, codec="ffv1", pix_fmt=None, times=None, rotation=0, **options):
        pictures = list(pictures)
        first = pictures[0]
        layout = "rgb24" if first.ndim == 3 else "gray16le" if first.itemsize == 2 else "gray"
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(f"file:{path}", "w", options=options) as container:
            stream = container.add_stream(codec, rate=25)
            stream.thread_count = 1  # Otherwise what is lost depends on the machine's cores.
            stream.height, stream.width = first.shape[:2]
            lossless = "bgr0" if layout == "rgb24" else layout
            stream.pix_fmt = pix_fmt or (lossless if codec == "ffv1" else "yuv420p")
            tick = stream.codec_context.time_base = Fraction(1, 1000 if times else 25)
            if rotation:
                stream.set_display_rotation(rotation)
            for index, pixels in enumerate(pictures):
                picture = av.VideoFrame.from_ndarray(pixels, format=layout)
                picture.pts, picture.time_base = times[index] if times else index, tick
                container.mux(stream.encode(picture))
            container.mux(stream.encode())
        return path

    return write


@pytest.fixture
def write_images():
    """Saves arrays in a folder, as `0.png`, `1.png`... unless they are given names."""

    def write(folder, pictures, names=None):
        folder.mkdir(parents=True, exist_ok=True)
        for index, pixels in enumerate(pictures):
            Image.fromarray(pixels).save(folder / (names[index] if names else f"{index}.png"))
        return folder

    return write


@pytest.fixture
def noise():
    """Makes random pictures: `noise(10, 48, 64)` is ten grey ones."""
    random = np.random.default_rng(0)
    return lambda *shape: random.integers(0, 256, shape, np.uint8)


class Outcome(NamedTuple):
    status: int
    stdout: str
    stderr: str


@pytest.fixture
def skyspeck_command(monkeypatch, capsys):
    """Runs the command in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["skyspeck", *map(str, arguments)])
        monkeypatch.setattr(cli.log, "handlers", [])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def write_labelled_video(write_video):
    """Saves a simulated scene as `NAME.mkv`, with its true boxes in `NAME.csv`."""

    def write(name, scene, label="drone"):
        scene, lines = list(scene), ["frame,x,y,w,h,class"]
        write_video(name.with_suffix(".mkv"), [frame.pixels for frame, _ in scene])
        for frame, truth in scene:
            for corner, size in zip(truth.xyxy[:, :2] - 3, truth.size_wh + 6, strict=True):
                lines.append(",".join(map(str, (frame.index, *corner, *size, label))))
        name.with_suffix(".csv").write_text("\n".join(lines))

    return write


@pytest.fixture(scope="module")
def offline():
    """Put before a command, runs it in a network that has only loopback. Commands share it."""
    if sys.platform != "linux":
        pytest.skip("needs a Linux network namespace")
    is_root = os.geteuid() == 0
    create = ["unshare", "--net", "--uts", *([] if is_root else ["--map-root-user"])]
    # With this host name, a program that looks up its own machine asks no name server.
    script = "ip link set lo up && hostname localhost && echo ready && exec cat"
    with subprocess.Popen([*create, "sh", "-c", script], stdin=PIPE, stdout=PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("needs iproute2, and the right to make a network namespace")
        as_user = [] if is_root else ["--user", "--preserve-credentials"]
        yield ["nsenter", f"--target={holder.pid}", "--net", "--uts", *as_user]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "data" in item.fixturenames:
            item.add_marker("footage")


def pytest_configure(config):
    config.addinivalue_line("markers", "footage: reads real footage, by the fixture `data`")
    # Only the first test to need a kernel would be told that it is being compiled.
    logging.getLogger("skyspeck.runtime.kernels").setLevel(logging.WARNING)
    # A shell starts a background job with Ctrl-C ignored, which our commands would inherit.
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, signal.default_int_handler)
