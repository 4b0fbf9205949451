"""Dropped frames and the delay of alerts, with simulated cameras on a real RTSP server.

    python benchmarks/live.py [--colour]

Takes about a minute, and needs mediamtx and mosquitto. The cameras and both servers share the
machine with `watch`. The delay runs from when a camera sent the confirming frame, which is known
from where the drone is in it, to when a subscriber had the MQTT message. `--colour` plays the
1080p clips of `colour_clips.py` instead, which need SKYSPECK_DATA, and measures no delay.
"""

import argparse
import tempfile
import time
from contextlib import ExitStack, closing
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from colour_video import clips_in
from live_rig import Broker, RtspCamera, RtspServer, Subscriber, Watch, record, wait_for

from skyspeck.simulation import Target, thermal_scene, weaving

SIZE_WH, FPS = (640, 512), 25
LOOP_S = 5
START_X, SPEED = -10, 150
SETTLE_S = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cameras", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=50)
    parser.add_argument("--colour", action="store_true")
    parser.add_argument("--clips", type=Path, help="keeps the colour clips for the next run")
    options = parser.parse_args()
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        recordings = clips_in(options.clips or folder) if options.colour else [_thermal(folder)]
        server = running.enter_context(RtspServer(folder))
        broker = running.enter_context(Broker(folder))
        subscriber = running.enter_context(closing(Subscriber(broker)))
        cameras = {}
        for number, recording in zip(range(options.cameras), cycle(recordings)):
            name = f"camera-{number}"
            cameras[name] = running.enter_context(closing(RtspCamera(recording, server.url(name))))
            time.sleep(0.3)  # Real cameras' drones do not arrive in the very same frame.
        sensor = "visible" if options.colour else "thermal"
        site = server.write_site(cameras, f'[mqtt]\nurl = "{broker.url}"', sensor)
        watch = running.enter_context(Watch(folder, site))
        wait_for(lambda: watch.get("healthz").json()["online"] == len(cameras))
        time.sleep(SETTLE_S)
        started = time.time()
        _measure_frames(watch, cameras, options.seconds)
        if options.colour:
            return
        alerts = [alert for alert in subscriber.events("alert") if alert["heard"] > started]
        delays = [1000 * _delay(alert, cameras[alert["camera"]]) for alert in alerts]
    if not delays:
        raise SystemExit("No alert was raised.")
    median, slow, slowest = np.percentile(delays, (50, 95, 100))
    print(f"confirming frame to MQTT, {len(delays)} alerts: {slow:.0f} ms at the 95th percentile")
    print(f"  (median {median:.0f} ms, slowest {slowest:.0f} ms)")


def _thermal(folder: Path) -> Path:
    drone = Target(weaving((START_X, 150), (SPEED, 0), swing=25, period=2.5), size=4, contrast=60)
    scene = thermal_scene([drone], frames=LOOP_S * FPS, size_wh=SIZE_WH, fps=FPS)
    return record(folder / "scene.mp4", scene, FPS)


def _measure_frames(watch: Watch, cameras: dict[str, RtspCamera], seconds: float) -> None:
    process = psutil.Process(watch.process.pid)

    def totals() -> np.ndarray:
        states = watch.get("api/cameras").json()
        sent = sum(len(camera.sent) for camera in cameras.values())
        counts = (sum(x[key] for x in states) for key in ("frames_received", "frames_dropped"))
        return np.array([sent, *counts, sum(process.cpu_times()[:2])])

    before = totals()
    time.sleep(seconds)
    sent, received, dropped, busy_s = totals() - before
    print(f"{len(cameras)} simulated cameras at {FPS} Hz, {seconds:g} s")
    print(f"frames: {sent:.0f} sent, {received:.0f} received, {dropped:.0f} left out")
    print(f"dropped: {100 * (max(sent - received, 0) + dropped) / sent:.2f}%")
    print(f"watch: {busy_s / seconds:.2f} cores, {process.memory_info().rss / 1e6:.0f} MB")


def _delay(alert: dict[str, Any], camera: RtspCamera) -> float:
    x = alert["box"]["x"] + alert["box"]["w"] / 2
    place = round((x - START_X) / SPEED * FPS)
    return min(alert["heard"] - at for at, n in camera.sent if n == place and at < alert["heard"])


if __name__ == "__main__":
    main()
