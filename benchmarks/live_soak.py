"""Runs a site through every kind of trouble, then counts what was lost or left unsaid.

    python benchmarks/live_soak.py --minutes 60

Needs mediamtx and mosquitto. The servers and the detector are real. The cameras are simulated, and
so are the full disk and the clock (see live_faults.py). Three cameras drop and change size without
end, and a fourth goes blind in one way after another. Meanwhile the broker is killed, the disk
fills, the database is locked and the clock jumps. `watch` is killed only in the first and the last
tenth of the time, so that one life is long enough to show whether memory grows.
"""

import argparse
import itertools
import random
import sqlite3
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import live_faults
import numpy as np
import psutil
from live_rig import (
    Broker,
    RtspCamera,
    RtspServer,
    Subscriber,
    Watch,
    busy_seconds,
    record,
    wait_for,
)
from scipy import stats

from skyspeck.core.detections import Result
from skyspeck.live.cameras.health import NOT_OF_THE_PICTURE
from skyspeck.live.storage.database import FILE_NAME
from skyspeck.live.storage.store import Store
from skyspeck.simulation import Target, thermal_scene, weaving

DRONE_CAMERA, EMPTY_CAMERAS, BLINDED_CAMERA = "north", ("east", "west"), "south"
SIZES_WH = (160, 128), (192, 144)
SPELLS = "frozen", "black", "white", "gone"
TOLD_WITHIN_S, RECONNECTIONS_A_MINUTE, MOST_GROWTH = 20, 500 / 60, 0.03
STRETCHES = 10


class FaultyWatch(Watch):
    LAUNCHER = (Path(live_faults.__file__).absolute(),)


class Verdict(NamedTuple):
    holds: bool | None
    """None if the run cannot tell."""
    finding: str


class Soak:
    """`lasting_s` is the least time that a fault lasts. Each also lasts until it has had effect."""

    def __init__(self, running: ExitStack, folder: Path, lasting_s: float = 8.0) -> None:
        self._folder, self._lasting_s = folder, lasting_s
        self._server = running.enter_context(RtspServer(folder))
        self._broker = running.enter_context(Broker(folder))
        self._subscriber = running.enter_context(closing(Subscriber(self._broker)))
        self._recordings = _recordings(folder)
        self._blinded = self._camera(BLINDED_CAMERA, "sky")
        running.callback(lambda: self._blinded.close())
        # So small a quota that clips are being deleted for most of an hour.
        more = f'[mqtt]\nurl = "{self._broker.url}"\n[clips]\nquota_gb = 0.01'
        site = self._server.write_site((DRONE_CAMERA, *EMPTY_CAMERAS, BLINDED_CAMERA), more)
        self._watch = running.enter_context(FaultyWatch(folder, site))
        self._pool = running.enter_context(ThreadPoolExecutor(4))
        self._ending = threading.Event()
        running.callback(self._ending.set)
        self._droppers = [self._pool.submit(self._drop, x) for x in (DRONE_CAMERA, *EMPTY_CAMERAS)]
        self._spells, self._clock_errors = (
            itertools.cycle(SPELLS),
            itertools.cycle((-86400, 7200, 0)),
        )
        self._faults: Counter[str] = Counter()
        self._seen: set[str] = set()
        self._delays_s: list[tuple[str, float]] = []
        self._uses: list[tuple[float, int, int]] = []
        self._cores, self._lost_workers = 0.0, 0
        self._await_health()

    def run(self, seconds: float) -> None:
        started = time.monotonic()
        for end, is_long_life in ((0.1, False), (0.9, True), (1.0, False)):
            processes, since = self._watch.processes(), time.monotonic()
            busy_s = self._busy_seconds()
            while time.monotonic() < started + end * seconds:
                self.round(is_measured=is_long_life)
                if not is_long_life:
                    self.kill_watch()
            if is_long_life:
                self._cores = (self._busy_seconds() - busy_s) / (time.monotonic() - since)
                self._lost_workers = len(set(processes) - set(self._watch.processes()))

    def round(self, *, is_measured: bool = False) -> None:
        """One blind spell, and beside it each fault of the site once."""
        spell = self._pool.submit(self._blind_spell, next(self._spells))
        for fault in (self._dead_broker, self._full_disk, self._locked_database, self._wrong_clock):
            with fault():
                time.sleep(self._lasting_s)
            self._faults[fault.__name__.replace("_", " ").strip()] += 1
            if is_measured:
                self._measure()
        spell.result()
        self._seen |= {alert["id"] for alert in self._watch.get("api/alerts").json()}

    def kill_watch(self) -> None:
        """Waits until an alert is open and every event has reached the disk."""
        wait_for(lambda: self._is_storing() and self._is_alert_open())
        self._watch.kill()
        self._watch.start()
        self._faults["watch killed"] += 1
        self._await_health()

    def finish(self) -> list[Verdict]:
        """Ends the site, and judges all that does not depend on time."""
        self._ending.set()
        for dropper in self._droppers:
            dropper.result()
        wait_for(lambda: self._is_storing() and not any(x["problem"] for x in self._outlets()))
        wait_for(lambda: [x["state"] for x in self._status()["cameras"]].count("offline") == 3)
        wait_for(lambda: not any(outlet["waiting"] for outlet in self._outlets()))
        self._watch.process.terminate()
        status = self._watch.process.wait()
        store = Store(self._watch.state, read_only=True)
        events = [event for _, event in store.events_after(0, store.last_number)]
        stored, self._kinds = {x["id"] for x in events}, Counter(x["event"] for x in events)
        with suppress(TimeoutError):
            wait_for(lambda: stored <= {event["id"] for event in self._subscriber.events()}, 30)
        lost, unended = len(self._seen - stored), len(store.open_alerts())
        untold = sum(delay_s == np.inf for _, delay_s in self._delays_s)
        degraded = (x for x in events if x["event"] == "camera_degraded")
        reasons = [x["reason"] for x in degraded if x["camera"] != BLINDED_CAMERA]
        mistaken = Counter(reason for reason in reasons if reason not in NOT_OF_THE_PICTURE)
        verdicts = [
            Verdict(not mistaken, f"good pictures taken for blind: {dict(mistaken) or 'none'}"),
            Verdict(status == 0, f"watch ended with status {status}"),
            Verdict(
                bool(self._seen) and not lost, f"{lost} of {len(self._seen)} listed alerts lost"
            ),
            Verdict(not unended, f"{unended} of {self._kinds['alert']} alerts have no end"),
            Verdict(not untold, f"{untold} of {len(self._delays_s)} blind spells never reported"),
        ]
        for name, receiver in (("MQTT", self._subscriber), ("file", self._watch)):
            got = [event["id"] for event in receiver.events()]
            undelivered, unstored = len(stored - set(got)), len(set(got) - stored)
            finding = f"{undelivered} of {len(stored)} events undelivered, {unstored} not stored"
            repeats = len(got) - len(set(got))
            verdicts.append(
                Verdict(not undelivered + unstored, f"{name}: {finding}, {repeats} repeats")
            )
        return verdicts

    def figures(self, minutes: float) -> list[Verdict]:
        """After `finish`, prints what happened and judges the rest."""
        print(f"faults: {dict(self._faults)}\nstored: {dict(self._kinds)}")
        quarters = [np.median(uses, axis=0) for uses in np.array_split(self._uses, 4)]
        for number, (megabytes, threads, files) in enumerate(quarters, 1):
            use = f"{megabytes:.1f} MB, {threads:.0f} threads, {files:.0f} open files"
            print(f"longest life, quarter {number}: {use}")
        print(f"longest life: {self._cores:.2f} cores")
        slowest = {kind: round(delay_s, 1) for kind, delay_s in sorted(self._delays_s)}
        reconnections = self._kinds["camera_online"] - 4 * (1 + self._faults["watch killed"])
        return [
            Verdict(max(slowest.values()) <= TOLD_WITHIN_S, f"slowest reports in s: {slowest}"),
            Verdict(
                reconnections >= RECONNECTIONS_A_MINUTE * minutes, f"{reconnections} reconnections"
            ),
            Verdict(not self._lost_workers, f"{self._lost_workers} worker processes replaced"),
            judge_memory([megabytes for megabytes, *_ in self._uses]),
        ]

    def _measure(self) -> None:
        (sign := self._folder / live_faults.SETTLE).touch()
        wait_for(lambda: not sign.exists())
        with suppress(psutil.NoSuchProcess):  # A lost worker has a verdict of its own.
            processes = self._watch.processes()
            uses = [(x.memory_info().rss / 1e6, x.num_threads(), x.num_fds()) for x in processes]
            self._uses.append(tuple(np.sum(uses, axis=0)))

    def _busy_seconds(self) -> float:
        return busy_seconds(self._watch.processes())

    def _camera(self, name: str, scene: str, size: int = 0) -> RtspCamera:
        return RtspCamera(self._recordings[scene, size], self._server.url(name))

    def _drop(self, name: str) -> None:
        """Each connection outlasts `watch`'s longest pause, so that its next pause is short."""
        chance, scene = random.Random(name), "drone" if name == DRONE_CAMERA else "sky"
        for size in itertools.cycle(range(len(SIZES_WH))):
            with closing(self._camera(name, scene, size)):
                self._ending.wait(chance.uniform(12, 16))
            if self._ending.wait(chance.uniform(0.2, 1.2)):
                return

    def _blind_spell(self, kind: str) -> None:
        camera = self._blinded
        wait_for(lambda: len(camera.sent) > 20)  # It has shown what it usually sees.
        was_told, started = self._listener(), time.monotonic()
        if kind == "gone":
            camera.close()
            start, end, reason = "camera_offline", "camera_online", None
        else:
            camera.play(self._recordings[kind, 0])
            start, end, reason = "camera_degraded", "camera_recovered", kind
        try:
            wait_for(lambda: was_told(start, reason))
            self._delays_s.append((kind, time.monotonic() - started))
        except TimeoutError:
            self._delays_s.append((kind, np.inf))
        time.sleep(max(started + 3 * self._lasting_s - time.monotonic(), 0))
        if kind == "gone":
            self._blinded = self._camera(BLINDED_CAMERA, "sky")
        else:
            camera.play(self._recordings["sky", 0])
        with suppress(TimeoutError):  # A spell that was never told has no end to tell.
            wait_for(lambda: was_told(end, reason))
        self._blinded.sent.clear()

    def _listener(self) -> Callable[[str, str | None], bool]:
        """Gives a test of whether the blinded camera has sent such an event since now."""
        after, heard = self._status()["last_event"], set()

        def was_told(kind: str, reason: str | None) -> bool:
            nonlocal after
            for event in self._get(f"api/events?after={after}").json():
                after = event["number"]
                if event["camera"] == BLINDED_CAMERA:
                    heard.update({(event["event"], None), (event["event"], event.get("reason"))})
            return (kind, reason) in heard

        return was_told

    @contextmanager
    def _dead_broker(self) -> Iterator[None]:
        # Mosquitto acknowledges a message just before it saves it, so let the backlog go first.
        wait_for(lambda: not any(x["waiting"] for x in self._outlets()))
        self._broker.kill()
        yield
        self._broker.start()

    @contextmanager
    def _full_disk(self) -> Iterator[None]:
        (sign := self._folder / live_faults.DISK_FULL).touch()
        yield
        wait_for(lambda: not self._is_storing())
        sign.unlink()

    @contextmanager
    def _locked_database(self) -> Iterator[None]:
        with closing(sqlite3.connect(self._watch.state / FILE_NAME, timeout=60)) as outsider:
            outsider.execute("BEGIN EXCLUSIVE")
            yield

    @contextmanager
    def _wrong_clock(self) -> Iterator[None]:
        (self._folder / live_faults.CLOCK).write_text(str(next(self._clock_errors)))
        yield

    def _await_health(self) -> None:
        wait_for(lambda: self._status()["cameras"][-1]["frames_received"] > 20)
        self._blinded.sent.clear()

    def _is_storing(self) -> bool:
        return "\nskyspeck_store_up 1" in self._get("metrics").text

    def _is_alert_open(self) -> bool:
        return any(not alert["end"] for alert in self._get("api/alerts?limit=1").json())

    def _outlets(self) -> list[dict[str, Any]]:
        return self._status()["outlets"]

    def _status(self) -> dict[str, Any]:
        return self._get("api/status").json()

    def _get(self, path: str) -> httpx.Response:
        time.sleep(0.25)  # Or the asking would cost more than the cameras do.
        return self._watch.get(path)


def judge_memory(megabytes: Sequence[float]) -> Verdict:
    """By the 99% interval of a line's rise over the whole life, which must lie clear of the limit.

    The first fifth, in which caches fill, is left out of the fit. Neighbouring samples share their
    noise, so the line is fitted to the medians of long stretches.
    """
    settled = np.array(megabytes[len(megabytes) // 5 :])
    if len(settled) < STRETCHES:
        return Verdict(None, f"memory: {len(megabytes)} samples are too few")
    medians = [np.median(stretch) for stretch in np.array_split(settled, STRETCHES)]
    line = stats.linregress(np.arange(STRETCHES) * 0.8 / STRETCHES, medians / np.median(settled))
    low, high = line.slope + line.stderr * stats.t.ppf((0.005, 0.995), STRETCHES - 2)
    holds = True if high <= MOST_GROWTH else False if low > MOST_GROWTH else None
    return Verdict(holds, f"memory grew by {line.slope:+.1%} ({low:+.1%} to {high:+.1%})")


def _recordings(folder: Path) -> dict[tuple[str, int], Path]:
    """By scene and size. Only the drone needs more than 5 Hz."""
    drone, made = Target(weaving((-20, 36), (32, 0), swing=4), size=4, contrast=70), {}
    for size, size_wh in enumerate(SIZES_WH):
        scene = thermal_scene([drone], frames=100, size_wh=size_wh, fps=10)
        made["drone", size] = record(folder / f"drone-{size}.mp4", scene, 10)
        sky = list(thermal_scene([], frames=200, size_wh=size_wh, fps=5))
        made["sky", size] = record(folder / f"sky-{size}.mp4", sky, 5)
        still = sky[0].frame.pixels
        for kind, pixels in {"frozen": still, "black": 0 * still, "white": still | 255}.items():
            scene = [Result(replace(frame, pixels=pixels), found) for frame, found in sky[:5]]
            made[kind, size] = record(folder / f"{kind}-{size}.mp4", scene, 5)
    return made


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=60, help="5 or more")
    minutes = parser.parse_args().minutes
    with ExitStack() as running:
        soak = Soak(running, Path(running.enter_context(tempfile.TemporaryDirectory())))
        soak.run(60 * minutes)
        verdicts = soak.finish() + soak.figures(minutes)
    for holds, finding in verdicts:
        print(f"{'UNSURE' if holds is None else 'PASS' if holds else 'FAIL':6}  {finding}")
    raise SystemExit(0 if all(verdict.holds for verdict in verdicts) else 1)


if __name__ == "__main__":
    main()
