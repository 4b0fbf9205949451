"""Kills and restarts the cameras, the broker and `watch`, then counts what was lost.

    python benchmarks/live_soak.py --minutes 20

Needs mediamtx and mosquitto; the cameras are simulated. `watch` is killed only in the first and
the last fifth of the time, so that one life is long enough to show whether memory grows.
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import psutil
from live_rig import Broker, RtspCamera, RtspServer, Subscriber, Watch, record, wait_for

from skyspeck.live.storage.store import Store
from skyspeck.simulation import Target, thermal_scene, weaving

CAMERAS = "north", "south"
SIZE_WH, FPS = (160, 128), 10


class Soak:
    def __init__(self, running: ExitStack) -> None:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        drone = Target(weaving((-20, 36), (32, 0), swing=4), size=4, contrast=70)
        scene = thermal_scene([drone], frames=8 * FPS, size_wh=SIZE_WH, fps=FPS)
        self._recording, self._running = record(folder / "scene.mp4", scene, FPS), running
        self._server = running.enter_context(RtspServer(folder))
        self._broker = running.enter_context(Broker(folder))
        self._subscriber = running.enter_context(closing(Subscriber(self._broker)))
        self._start_cameras()
        site = self._server.write_site(CAMERAS, f'[mqtt]\nurl = "{self._broker.url}"')
        self._watch = running.enter_context(Watch(folder, site))
        self._kills: Counter[str] = Counter()
        self._seen: set[str] = set()
        self._uses: list[tuple[float, int, int]] = []

    def run(self, seconds: float) -> None:
        chance, started = random.Random(0), time.monotonic()
        programs = {"cameras": self._server, "broker": self._broker, "watch": self._watch}
        while (progress := (time.monotonic() - started) / seconds) < 1:
            time.sleep(chance.uniform(8, 20))
            is_long_life = 0.2 < progress < 0.8
            if is_long_life:
                process = psutil.Process(self._watch.process.pid)
                megabytes = process.memory_info().rss / 1e6
                self._uses.append((megabytes, process.num_threads(), process.num_fds()))
            self._seen |= {x["id"] for x in self._watch.get("api/alerts").json()}
            spared = {"watch"} if is_long_life else set()
            victims = chance.sample(sorted(programs.keys() - spared), chance.choice((1, 1, 2)))
            for name in victims:
                programs[name].kill()
            time.sleep(chance.uniform(1, 8))
            for name in victims:
                programs[name].start()
            if "cameras" in victims:
                self._start_cameras()
            self._kills.update(victims)

    def report(self) -> bool:
        """Whether nothing was lost."""
        wait_for(
            lambda: not any(x["problem"] for x in self._watch.get("api/status").json()["outlets"])
        )
        self._watch.process.terminate()
        self._watch.process.wait()
        time.sleep(3)  # For the subscriber to connect again and catch up.
        store = Store(self._watch.state)
        events = [event for _, event in store.events_after(0, store.last_number)]
        stored, kinds = {event["id"] for event in events}, Counter(x["event"] for x in events)
        print(f"killed: {dict(self._kills)}")
        print(f"stored: {dict(kinds)}; alerts without an end: {len(store.open_alerts())}")
        print(f"alerts once listed by the API and now missing: {len(self._seen - stored)}")
        faults = len(self._seen - stored) + len(store.open_alerts())
        for name, receiver in (("MQTT", self._subscriber), ("file", self._watch)):
            got = [event["id"] for event in receiver.events()]
            undelivered, unstored = len(stored - set(got)), len(set(got) - stored)
            repeats = len(got) - len(set(got))
            print(f"{name}: {undelivered} undelivered, {unstored} not stored, {repeats} repeats")
            faults += undelivered + unstored
        for quarter, uses in enumerate(np.array_split(self._uses, 4), 1):
            megabytes, threads, files = np.median(uses, axis=0)
            print(
                f"longest life, quarter {quarter}: "
                f"{megabytes:.1f} MB, {threads:.0f} threads, {files:.0f} open files"
            )
        return not faults

    def _start_cameras(self) -> None:
        for name in CAMERAS:
            self._running.enter_context(
                closing(RtspCamera(self._recording, self._server.url(name)))
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=20, help="3 or more")
    minutes = parser.parse_args().minutes
    with ExitStack() as running:
        soak = Soak(running)
        soak.run(60 * minutes)
        raise SystemExit(0 if soak.report() else 1)


if __name__ == "__main__":
    main()
