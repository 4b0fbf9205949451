"""Real servers on loopback, and simulated cameras that feed them, for benchmarks and tests."""

import base64
import getpass
import hashlib
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeVar

import av
import httpx
import psutil
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from skyspeck.core.detections import Result

LOOPBACK = "127.0.0.1"
PATIENCE_S = 180.0
NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
"""Spares each request the loading of every certificate authority."""
T = TypeVar("T")


def wait_for(condition: Callable[[], T], timeout_s: float = PATIENCE_S) -> T:
    deadline = time.monotonic() + timeout_s
    while not (outcome := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s:g} s in vain")
        time.sleep(0.05)
    return outcome


def busy_seconds(processes: Iterable[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


def find_program(name: str) -> str | None:
    """Debian puts mosquitto in /usr/sbin, and .ci/run puts mediamtx in .venv-programs."""
    places = os.environ["PATH"], "/usr/sbin", Path(__file__).parents[1] / ".venv-programs/bin"
    return shutil.which(name, path=os.pathsep.join(map(str, places)))


class Program:
    """Can be killed and started again. As a context, it runs."""

    def __init__(self, log: Path, *command: object) -> None:
        self.log, self._command = log, [str(word) for word in command]
        self._environment = os.environ | {"no_proxy": LOOPBACK}
        self.process: subprocess.Popen[bytes] | None = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                self._command, stdout=log, stderr=log, cwd=self.log.parent, env=self._environment
            )
        try:
            wait_for(lambda: self._is_ready() or self.process.poll() is not None)
            if self.process.poll() is not None:
                raise RuntimeError(f"{self._command[0]} ended: {self.log.read_text()}")
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def _is_ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0


class RtspServer(Program):
    def __init__(self, folder: Path, viewer_password: str | None = None) -> None:
        self.port = free_port()
        viewer = {"user": "any"}
        if viewer_password:  # As a hash, since mediamtx takes few characters in plain form.
            digest = base64.b64encode(hashlib.sha256(viewer_password.encode()).digest()).decode()
            viewer = {"user": "admin", "pass": f"sha256:{digest}"}
        settings = {
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
            "rtspAddress": f"{LOOPBACK}:{self.port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {**viewer, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": None},
        }
        (folder / "mediamtx.yml").write_text(json.dumps(settings))
        super().__init__(folder / "mediamtx.log", find_program("mediamtx"), "mediamtx.yml")

    def url(self, path: str, login: str = "") -> str:
        return f"rtsp://{login}{LOOPBACK}:{self.port}/{path}"

    def write_site(self, paths: Iterable[str], more: str, sensor: str = "thermal") -> Path:
        """A site file with a camera for each path."""
        table = '[[camera]]\nname = "{}"\nsource = "{}"\nsensor = "{}"\n'
        site = self.log.with_name("site.toml")
        site.write_text(
            "".join(table.format(path, self.url(path), sensor) for path in paths) + more
        )
        return site


class Broker(Program):
    """Keeps its subscribers' sessions and messages through `kill -9`."""

    def __init__(self, folder: Path, *more_settings: str) -> None:
        self.port = free_port()
        self.url = f"mqtt://{LOOPBACK}:{self.port}"
        settings = (
            f"user {getpass.getuser()}",
            "per_listener_settings true",
            "persistence true",
            "autosave_on_changes true",
            "autosave_interval 1",
            "set_tcp_nodelay true",
            f"listener {self.port} {LOOPBACK}",
            "allow_anonymous true",
            *more_settings,
        )
        (folder / "broker.conf").write_text("\n".join(settings) + "\n")
        super().__init__(folder / "broker.log", find_program("mosquitto"), "-c", "broker.conf")


class Subscriber:
    """Hears every topic."""

    def __init__(self, broker: Broker, name: str = "subscriber") -> None:
        self.messages: list[tuple[float, str, bytes]] = []
        subscribed = threading.Event()
        self._client = client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False)
        client.on_connect = lambda *_: client.subscribe("#", qos=1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _client, _data, message: self.messages.append(
            (time.time(), message.topic, message.payload)
        )
        client.reconnect_delay_set(1, 1)
        client.connect(LOOPBACK, broker.port)
        client.loop_start()
        wait_for(subscribed.is_set)

    @property
    def latest(self) -> dict[str, bytes]:
        return {topic: payload for _, topic, payload in self.messages}

    def events(self, kind: str | None = None) -> list[dict[str, Any]]:
        """Each with the Unix time at which it was `heard`."""
        every = [
            json.loads(payload) | {"heard": heard}
            for heard, topic, payload in self.messages
            if topic.endswith("/events")
        ]
        return [event for event in every if kind in (None, event["event"])]

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()


def record(path: Path, scene: Iterable[Result], fps: int) -> Path:
    """As an IP camera codes it: H.264 with a key frame each second, and no reordering."""
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "crf": "20", "g": str(fps), "bf": "0"}
        stream = container.add_stream("libx264", fps, options)
        for frame, _ in scene:
            if frame.index == 0:
                stream.width, stream.height = frame.size_wh
            layout = "gray" if frame.pixels.ndim == 2 else "rgb24"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.pixels, format=layout)))
        container.mux(stream.encode())
    return path


class RtspCamera(threading.Thread):
    """Sends a recording round and round at its own rate, until it is stopped or the server dies."""

    def __init__(self, recording: Path, url: str) -> None:
        super().__init__(daemon=True)
        self.sent: list[tuple[float, int]] = []
        """The Unix time at which each frame went out, and its place in the recording."""
        self._recording, self._url, self._stopping = recording, url, threading.Event()
        self.play(recording)
        self.start()
        wait_for(lambda: self.sent)

    def play(self, recording: Path) -> None:
        """Changes to another recording of the same size and rate, on the same connection."""
        with av.open(str(recording)) as source:
            self._coded = [(bytes(x), x.is_keyframe) for x in source.demux() if x.size]

    def run(self) -> None:
        with (
            suppress(av.FFmpegError),
            av.open(str(self._recording)) as source,
            av.open(self._url, "w", "rtsp", {"rtsp_transport": "tcp"}) as server,
        ):
            server.add_stream_from_template(source.streams.video[0])
            period = Fraction(1, round(source.streams.video[0].average_rate))
            started, count, coded = time.monotonic(), 0, None
            while not self._stopping.wait(max(started + count * period - time.monotonic(), 0)):
                if coded is not self._coded:
                    coded, first = self._coded, count
                data, is_keyframe = coded[place := (count - first) % len(coded)]
                packet = av.Packet(data)
                packet.pts = packet.dts = count
                packet.time_base, packet.is_keyframe = period, is_keyframe
                sending = time.time()
                server.mux(packet)
                self.sent.append((sending, place))
                count += 1

    def close(self) -> None:
        self._stopping.set()
        self.join()


class Served(Program):
    """A `skyspeck` command that serves the console."""

    LAUNCHER: tuple[object, ...] = "-m", "skyspeck"

    def __init__(self, folder: Path, *arguments: object) -> None:
        command = sys.executable, *self.LAUNCHER, *arguments, "--port", 0
        super().__init__(folder / "watch.log", *command)

    def get(self, path: str) -> httpx.Response:
        return httpx.get(self.url + path, timeout=PATIENCE_S, trust_env=False, verify=NO_TLS)

    def _is_ready(self) -> bool:
        found = re.search(r"Console: (\S+)\n", self.log.read_text())
        self.url = found and found[1]
        return bool(found)


class Watch(Served):
    """`skyspeck watch`, with its state and its events in `folder`."""

    def __init__(self, folder: Path, source: Path | str) -> None:
        self.state, self._events = folder / "state", folder / "events.jsonl"
        super().__init__(folder, "watch", source, "--state", self.state, "--events", self._events)

    def processes(self) -> list[psutil.Process]:
        """The main one, and then its workers."""
        main = psutil.Process(self.process.pid)
        return [main, *main.children()]

    def events(self, kind: str | None = None) -> list[dict[str, Any]]:
        whole_lines = self._events.read_text().split("\n")[:-1]
        return [event for event in map(json.loads, whole_lines) if kind in (None, event["event"])]
