"""What a live site costs and what it loses, with simulated cameras on a real RTSP server.

    python benchmarks/live.py                          # the delay of alerts
    python benchmarks/live.py --small --cameras 16     # the main process's share; also --empty 13
    python benchmarks/live.py --colour --cameras 5     # 1080p with nothing dropped, and memory
    python benchmarks/live.py --colour --cameras 10    # the drones that still alert at twice that

Each takes under a minute, and needs mediamtx and mosquitto. The cameras and both servers share the
machine with `watch`. Every camera repeats five seconds with one drone, and each repeat is a pass.
The delay runs from when a camera sent the confirming frame, which is known from where the drone is
in it, to when a subscriber had the MQTT message. `--colour` plays the clips of `colour_clips.py`,
which need SKYSPECK_DATA and are slow to make, so keep them with `--clips`.
"""

import argparse
import tempfile
import time
from contextlib import ExitStack, closing
from itertools import chain, cycle, islice, pairwise
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from colour_video import clips_in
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

from skyspeck.outputs.publishers.events import unix_time
from skyspeck.simulation import Target, thermal_scene, weaving

SIZE_WH, SMALL_SCALE, FPS = (640, 512), 0.25, 25
LOOP_S = 5
START_X, SPEED = -10, 150
SETTLE_S = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cameras", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--colour", action="store_true")
    parser.add_argument("--small", action="store_true", help="thermal cameras of 160×128")
    parser.add_argument("--empty", type=int, default=0, help="thermal cameras without a drone")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--clips", type=Path, help="keeps the colour clips for the next run")
    options = parser.parse_args()
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        (options.clips or folder).mkdir(exist_ok=True)
        scale = SMALL_SCALE if options.small else 1
        recordings = (
            clips_in(options.clips or folder) if options.colour else [_thermal(folder, scale)]
        )
        server = running.enter_context(RtspServer(folder))
        broker = running.enter_context(Broker(folder))
        subscriber = running.enter_context(closing(Subscriber(broker)))
        cameras = {}
        empty = [_thermal(folder, scale, has_drone=False)] if options.empty else []
        played = chain(empty * options.empty, cycle(recordings))
        for number, recording in enumerate(islice(played, options.cameras)):
            name = f"camera-{number}"
            cameras[name] = running.enter_context(closing(RtspCamera(recording, server.url(name))))
            time.sleep(0.3)  # Real cameras' drones do not arrive in the very same frame.
        sensor = "visible" if options.colour else "thermal"
        site = server.write_site(cameras, f'[mqtt]\nurl = "{broker.url}"', sensor)
        if options.workers:
            site.write_text(f"workers = {options.workers}\n{site.read_text()}")
        watch = running.enter_context(Watch(folder, site))
        wait_for(lambda: watch.get("healthz").json()["online"] == len(cameras))
        time.sleep(SETTLE_S)
        started = time.time()
        _measure_frames(watch, cameras, options.seconds)
        _count_passes(watch, dict(islice(cameras.items(), options.empty, None)), started)
        if options.colour:
            return
        alerts = [alert for alert in subscriber.events("alert") if alert["heard"] > started]
        delays = [1000 * _delay(alert, cameras[alert["camera"]], scale) for alert in alerts]
    if not delays:
        raise SystemExit("No alert was raised.")
    median, slow, slowest = np.percentile(delays, (50, 95, 100))
    print(f"confirming frame to MQTT, {len(delays)} alerts: {slow:.0f} ms at the 95th percentile")
    print(f"  (median {median:.0f} ms, slowest {slowest:.0f} ms)")


def _thermal(folder: Path, scale: float, *, has_drone: bool = True) -> Path:
    flight = weaving((START_X, 150 * scale), (SPEED * scale, 0), swing=25 * scale, period=2.5)
    size_wh = round(SIZE_WH[0] * scale), round(SIZE_WH[1] * scale)
    drones = [Target(flight, 4, 60)] if has_drone else []
    scene = thermal_scene(drones, frames=LOOP_S * FPS, size_wh=size_wh, fps=FPS)
    return record(folder / f"{len(drones)}-drones.mp4", scene, FPS)


def _measure_frames(watch: Watch, cameras: dict[str, RtspCamera], seconds: float) -> None:
    main, *workers = processes = watch.processes()

    def totals() -> np.ndarray:
        states = watch.get("api/cameras").json()
        keys = "frames_received", "frames_dropped"
        return np.array([[len(cameras[x["name"]].sent), *(x[key] for key in keys)] for x in states])

    before, busy_s = totals(), np.array([busy_seconds([main]), busy_seconds(workers)])
    time.sleep(seconds)
    main_s, workers_s = [busy_seconds([main]), busy_seconds(workers)] - busy_s
    sent, received, dropped = (totals() - before).T
    print(f"{len(cameras)} simulated cameras at {FPS} Hz, {seconds:g} s")
    print(f"frames: {sent.sum()} sent, {received.sum()} received, {dropped.sum()} left out")
    print("left out, by camera:", *(f"{share:.0%}" for share in dropped / received))
    print(f"main process: {main_s / seconds:.3f} cores")
    print(f"{len(workers)} workers: {workers_s / seconds:.2f} cores")
    resident, own = np.sum([_memory(process) for process in processes], axis=0) / 1e6
    print(f"memory: {own:.0f} MB, or {resident:.0f} MB with shared pages counted in each process")


def _memory(process: psutil.Process) -> tuple[int, int]:
    memory = process.memory_full_info()
    return memory.rss, memory.pss


def _count_passes(watch: Watch, cameras: dict[str, RtspCamera], started: float) -> None:
    """A pass counts if an alert was raised in it, or if an earlier one lasted all through it."""
    ends = {end["alert"]: unix_time(end["time"]) for end in watch.events("track_end")}
    alerts, counts = watch.events("alert"), []
    for name, camera in cameras.items():
        own = [
            (unix_time(x["time"]), ends.get(x["id"], inf)) for x in alerts if x["camera"] == name
        ]
        passes = list(pairwise(at for at, place in camera.sent if place == 0 and at > started))
        alerted = [
            any(raised < end and (raised > start or ended > end) for raised, ended in own)
            for start, end in passes
        ]
        counts.append((sum(alerted), len(passes)))
    print("passes with an alert: {} of {}".format(*np.sum(counts, axis=0)))
    print("  by camera:", *(f"{alerted}/{passes}" for alerted, passes in counts))


def _delay(alert: dict[str, Any], camera: RtspCamera, scale: float) -> float:
    x = alert["box"]["x"] + alert["box"]["w"] / 2
    place = round((x - START_X) / (SPEED * scale) * FPS)
    return min(alert["heard"] - at for at, n in camera.sent if n == place and at < alert["heard"])


if __name__ == "__main__":
    main()
