import json
import os
import threading
from contextlib import ExitStack, closing
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import get_args

import httpx
import live_rig
import numpy as np
import pytest
from live_rig import Broker, RtspServer, find_program, record
from playwright.sync_api import expect, sync_playwright

from skyspeck import Detector, Tracks
from skyspeck.core.detections import Detections
from skyspeck.core.pixels import as_grey
from skyspeck.core.tracks import Track
from skyspeck.live.cameras import pool
from skyspeck.live.cameras.worker.server import Server
from skyspeck.live.config.site_file import read_site
from skyspeck.live.console.server import Console
from skyspeck.live.storage.store import Store
from skyspeck.live.supervisor import Supervisor
from skyspeck.outputs.publishers.events import CameraKind, new_event
from skyspeck.pipeline import camera as pipeline
from skyspeck.simulation import Target, thermal_scene, weaving

FPS = 10
WHERE_FROM = {
    "mediamtx": "micromamba create -p .venv-programs -c conda-forge mediamtx",
    "mosquitto": "apt-get install mosquitto",
    "mosquitto_passwd": "apt-get install mosquitto",
    "chromium": "apt-get install chromium",
    "openssl": "apt-get install openssl",
}


@pytest.fixture(scope="session")
def program():
    def path_of(name):
        return find_program(name) or pytest.skip(f"needs {name}: {WHERE_FROM[name]}")

    return path_of


@pytest.fixture(scope="module")
def browser(program):
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", live_rig.LOOPBACK)


@pytest.fixture
def cleanup():
    """`cleanup(x)` gives x back, and closes it after the test."""
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(
            thing if hasattr(thing, "__enter__") else closing(thing)
        )


@pytest.fixture
def rtsp_server(program, cleanup, tmp_path):
    program("mediamtx")
    return lambda password=None: cleanup(RtspServer(tmp_path, password))


@pytest.fixture
def broker(program, cleanup, tmp_path):
    program("mosquitto")
    return cleanup(Broker(tmp_path))


@pytest.fixture(scope="session")
def flyby(tmp_path_factory):
    """Makes eight simulated seconds, in which a drone crosses the sky from left to right."""

    def make(scale=1):
        path = tmp_path_factory.getbasetemp() / f"flyby-{scale}.mp4"
        size = int(160 * scale), int(128 * scale)
        flight = weaving((-20 * scale, 36 * scale), (32 * scale, 0), swing=4)
        scene = thermal_scene([Target(flight, 4, 70)], frames=8 * FPS, size_wh=size, fps=FPS)
        return path if path.exists() else record(path, scene, FPS)

    return make


@pytest.fixture
def site_file(tmp_path):
    """Writes a site file: each camera is a dict of keys, and `more` is TOML."""

    def write(*cameras, more=""):
        tables = [
            "[[camera]]\n"
            + "".join(
                f"{key} = {json.dumps(value, default=os.fspath, ensure_ascii=False)}\n"
                for key, value in ({"name": "North", "sensor": "thermal"} | camera).items()
            )
            for camera in cameras
        ]
        path = tmp_path / "site.toml"
        path.write_text("\n".join([more, *tables]), "utf-8")
        return path

    return write


class SpotFinder(Detector):
    """Stands in for detector and tracker: the brightest spot is a drone, in the frame it is in."""

    min_score, certainty = 0.5, "identified"

    def verdict_at(self, x):
        return {"label": "drone", "certainty": self.certainty}

    def __init__(self, *_, **__):
        self.reset()

    def reset(self):
        self.tracks, self._number = Tracks(), 0

    def propose(self, frame, ignored):
        pass

    def detect(self, frame, proposals, expected_xyxy):
        grey = as_grey(frame.pixels).astype(float)
        spot = np.argwhere(grey > np.median(grey) + 80)[:, ::-1] + 0.5
        boxes = [[*spot.mean(axis=0) - 2, *spot.mean(axis=0) + 2]] if len(spot) else []
        return Detections.of(boxes, [0.9] * len(boxes))

    def expected_xyxy(self, _time):
        return self.tracks.xyxy

    def update(self, _frame, found):
        self._number += len(found) and not self.tracks
        told = self.verdict_at(found.centre_xy[:, 0].sum())
        self.tracks = Tracks(Track(self._number, xyxy, **told) for xyxy in found.xyxy)
        return Detections.of(found.xyxy, found.score, track=self._number, **told)


@pytest.fixture
def verdicts(monkeypatch):
    """Takes the `SpotFinder`'s label, certainty and reason by the frame from which each holds."""

    def script(by_frame):
        def verdict_at(_, x):
            told = by_frame[max(n for n in by_frame if n <= max(round(x) - 8, 0))]
            return dict(zip(("label", "certainty", "reason"), told, strict=True))

        monkeypatch.setattr(SpotFinder, "verdict_at", verdict_at)

    return script


@pytest.fixture
def spot_clip(write_video, tmp_path):
    """At 25 a second, a spot that is at (8 + n, 22) in frame n, for each n of `shown`."""

    def make(name="spot.mp4", codec="libx264", shown=range(20, 45), length=60, level=0, **options):
        pictures = np.full((length, 64, 80), 50 + level, np.uint16 if level else np.uint8)
        for n in shown:
            pictures[n, 20:24, 6 + n : 10 + n] += 150
        return write_video(tmp_path / name, pictures, codec, **options)

    return make


class WorkerInThread:
    """A worker with the same code and messages as in a process, but one that a test can patch."""

    pid, returncode = os.getpid(), None

    def __init__(self):
        (orders, stdin), (stdout, news) = os.pipe(), os.pipe()
        self.stdin, self.stdout = os.fdopen(stdin, "wb"), os.fdopen(stdout, "rb")
        threading.Thread(target=self._serve, args=(orders, news), daemon=True).start()

    def _serve(self, orders, news):
        with os.fdopen(orders, "rb") as lines, os.fdopen(news, "wb") as answers:
            Server(answers).serve(lines)

    def kill(self):
        """It ends with its orders."""

    def wait(self, timeout=None):
        pass


@pytest.fixture
def workers_in_threads(monkeypatch):
    monkeypatch.setattr(pool, "start_worker", WorkerInThread)


@pytest.fixture
def supervisor_of(site_file, tmp_path, monkeypatch, workers_in_threads):
    """Runs a site in this process, with a `SpotFinder` and with its console at `supervisor.web`."""
    monkeypatch.setattr(pipeline, "load_detector", SpotFinder)
    monkeypatch.setattr(pipeline, "load_tracker", SpotFinder)
    monkeypatch.setattr("skyspeck.sources.streams.feed.MOST_LAG_S", 60)
    monkeypatch.setattr("skyspeck.sources.streams.receiver.MOST_WAITING_S", 60)
    with ExitStack() as stack:

        def start(*cameras, more="", console="", running=True):
            path = site_file(*cameras, more=f"{more}\n[console]\nport = 0\n{console}")
            read = partial(read_site, path, may_lack_files=True)
            supervisor = Supervisor(read(), tmp_path / "state", read)
            stack.callback(supervisor.pool.close)
            server = Console(supervisor)
            server.start()
            stack.callback(server.stop)
            supervisor.url = server.url
            supervisor.web = stack.enter_context(httpx.Client(base_url=server.url, timeout=60))
            supervisor.events = lambda *kinds: [
                event
                for _, event in supervisor.store.events_after(0, 1000)
                if event["event"] in (kinds or get_args(CameraKind))
            ]
            if running:
                supervisor.start()
                stack.callback(supervisor.stop)
            return supervisor

        yield start


@pytest.fixture
def hook(cleanup):
    """Starts a server that gives `answer(event)` as its status. Gives its requests so far."""

    def start(port, answer, **headers):
        requests = []

        class Receiver(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = answer(body)
                requests.append((body, self.headers, status))
                self.send_response_only(status, f"for {self.path}")
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()

        server = cleanup(HTTPServer((live_rig.LOOPBACK, port), Receiver))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        cleanup(ExitStack()).callback(server.shutdown)
        return requests

    return start


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


@pytest.fixture
def event():
    """Makes an event, by default an alert with a bearing."""

    def make(kind="alert", camera="North", camera_id="north", when=1.8e9, **more):
        position = {"latitude": 51.5, "longitude": -0.25, "altitude": None}
        made = new_event(kind, camera, camera_id, when) | {"camera_position": position}
        if kind in ("alert", "alert_update", "track_end"):
            made |= {"track": 1, "label": "drone", "score": 0.9, "sensor": "thermal"}
            made |= {"box": {"x": 10, "y": 20, "w": 4, "h": 4}, "picture_wh": [160, 128]}
            made |= {"azimuth": 123.4, "elevation": 5.6}
        return made | more

    return make
