"""How many cameras this machine carries, found by running them as `watch` would."""

import logging
import math
import multiprocessing
from collections.abc import Generator, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace
from itertools import count, islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Barrier
from time import perf_counter, process_time, sleep
from typing import NamedTuple

import numpy as np
import psutil

from skyspeck import simulation
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Frame
from skyspeck.core.settings import Sensor, Settings
from skyspeck.live.cameras.worker.warm_up import warm_up
from skyspeck.outputs.files.video import save_scene
from skyspeck.pipeline.camera import CameraPipeline, FrameResult
from skyspeck.pipeline.recordings import Plan
from skyspeck.runtime.devices import usable_cores
from skyspeck.runtime.models import load_model

SPARE_SHARE = 0.25
"""The share of the machine that is left for busier skies, the clips and the console."""
WARM_UP_FRAMES = 25
SIMULATED_SECONDS = 2
SWARM_CELL_WH, SWARM_FRAMES, SWARM_TIMED = (160, 128), 45, 20
"""Each cell of the frame holds a drone. The last frames are timed, once all are followed."""
NETWORK_SIDE, NETWORK_PASSES = 640, 10
SITE_CAMERAS, SITE_WH, SITE_FPS, SITE_SETTLED_FRAMES = 4, (160, 128), 25, 25


class Latency(NamedTuple):
    """In milliseconds."""

    mean: float
    median: float
    p95: float
    longest: float

    @classmethod
    def of(cls, seconds: list[float]) -> "Latency":
        figures = np.mean(seconds), *np.percentile(seconds, (50, 95, 100))
        return cls(*(round(1000 * float(figure), 2) for figure in figures))


@dataclass(frozen=True, slots=True)
class Capacity:
    sensor: Sensor
    size_wh: tuple[int, int]
    camera_fps: float
    device: str
    cores: int
    frame_ms: Latency
    """The time from a compressed frame to its tracks, with one camera running."""
    network_ms: Latency | None
    """One pass of the colour network at 640×640."""
    swarm_ms: Latency | None
    """A colour frame so full of drones that the detector works at its bounds, without decoding."""
    total_fps: float
    """The frames a second of all cameras together, with one running on each core."""
    memory_mb: int
    """The memory of a worker with one camera. A GPU's own is not counted."""
    memory_mb_for_each_more: int
    """What each further camera in that worker adds."""
    main_ms: float | None = None
    """What a frame with a drone in it costs the main process of `watch`."""

    @property
    def cameras(self) -> int:
        """The main process takes its time from the workers, and cannot use more than one core."""
        main_s = (self.main_ms or 0) / 1000
        frame_s = max(1 / self.total_fps + main_s / self.cores, main_s)
        return int((1 - SPARE_SHARE) / frame_s / self.camera_fps)


def simulate_camera(path: Path, sensor: Sensor, size_wh: tuple[int, int], fps: float) -> None:
    scene = simulation.thermal_scene if sensor == "thermal" else simulation.colour_scene
    frames = max(round(SIMULATED_SECONDS * fps), WARM_UP_FRAMES)
    save_scene(path, scene(frames=frames, size_wh=size_wh, fps=fps))


def measure(plan: Plan, settings: Settings, seconds: float) -> Capacity:
    """Runs one camera for half of the time, and then one on each core."""
    if not plan.is_tracked:  # One picture over and over is hardly looked at.
        raise InputError(f"{plan.source.name}: is stills or too few frames; give a recording")
    if plan.source.is_pipe:
        raise InputError(f"{plan.source.name}: a pipe cannot be played again; give a file")
    cores = usable_cores()
    with closing(_endless(plan, settings)) as frames:
        first, *_, last = islice(frames, WARM_UP_FRAMES)
    durations, memory, more = _alone(plan, settings, seconds / 2)
    spawning = multiprocessing.get_context("spawn")
    with spawning.Manager() as manager, ProcessPoolExecutor(cores, spawning) as pool:
        job = plan, settings, seconds / 2, manager.Barrier(cores)
        runs = [run.result() for run in [pool.submit(_together, *job) for _ in range(cores)]]
    is_colour = plan.sensor == "visible"
    device, network_ms = _network(settings) if is_colour else (settings.device or "cpu", None)
    camera_fps = float(f"{last.index / last.time:.4g}")
    return Capacity(
        sensor=plan.sensor,
        size_wh=first.size_wh,
        camera_fps=camera_fps,
        device=device,
        cores=cores,
        frame_ms=Latency.of(durations),
        network_ms=network_ms,
        swarm_ms=_swarm(settings, first.size_wh, camera_fps) if is_colour else None,
        total_fps=round(sum(len(own) / sum(own) for own in runs), 1),
        memory_mb=memory,
        memory_mb_for_each_more=more,
    )


def main_process_ms(seconds: float) -> float | None:
    """What a simulated camera's frame costs the main process, or None without the `live` extra."""
    try:
        from skyspeck.live.config.site import Site
        from skyspeck.live.supervisor import Supervisor
    except ModuleNotFoundError:
        return None
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        drone = simulation.Target(lambda time: (80 + 30 * math.sin(math.pi * time), 36), 4, 70)
        scene = simulation.thermal_scene([drone], frames=50, size_wh=SITE_WH, fps=SITE_FPS)
        save_scene(source := folder / "scene.mp4", scene)
        table = {"source": str(source), "sensor": "thermal", "loop": True}
        tables = [table | {"name": str(number)} for number in range(SITE_CAMERAS)]
        site = Site.model_validate({"camera": tables, "workers": 1, "events": folder / "events"})
        stack.callback(logging.disable, logging.NOTSET)
        logging.disable(logging.WARNING)  # Its alerts are of no interest.
        supervisor = Supervisor(site, folder / "state")
        stack.callback(supervisor.stop)
        supervisor.start()

        def spent_by(frames: float) -> tuple[float, int]:
            cameras = supervisor.cameras.values()
            while min(camera.statistics.examined for camera in cameras) < frames:
                if problem := next(filter(None, (camera.problem for camera in cameras)), None):
                    raise InputError(f"a simulated camera failed: {problem}")
                sleep(supervisor.CHECK_EVERY_S)
                supervisor.check()
            return process_time(), sum(camera.statistics.examined for camera in cameras)

        before = spent_by(SITE_SETTLED_FRAMES)
        after = spent_by(before[1] / SITE_CAMERAS + max(seconds, 1) * SITE_FPS)
    return round(1000 * (after[0] - before[0]) / (after[1] - before[1]), 3)


def _alone(plan: Plan, settings: Settings, seconds: float) -> tuple[list[float], int, int]:
    """Each frame's seconds, the megabytes in use, and those that a second camera adds."""
    first = _warm_camera(plan, settings)
    durations, memory = _timed(first, seconds), _megabytes()
    _second = _warm_camera(plan, settings)
    return durations, memory, max(_megabytes() - memory, 0)


def _together(plan: Plan, settings: Settings, seconds: float, start: Barrier) -> list[float]:
    try:
        camera = _warm_camera(plan, settings)
    finally:
        start.wait()
    return _timed(camera, seconds)


def _warm_camera(plan: Plan, settings: Settings) -> Iterator[FrameResult]:
    pipeline = CameraPipeline(**asdict(replace(settings, sensor=plan.sensor, track=True)))
    warm_up(pipeline)
    tracked = map(pipeline.update, _endless(plan, settings))
    for _ in islice(tracked, WARM_UP_FRAMES):
        pass
    return tracked


def _timed(camera: Iterator[FrameResult], seconds: float) -> list[float]:
    times = [perf_counter()]
    for _ in camera:
        times.append(perf_counter())
        if times[-1] - times[0] >= seconds and len(times) > WARM_UP_FRAMES:
            break
    return [later - earlier for earlier, later in pairwise(times)]


def _megabytes() -> int:
    return int(psutil.Process().memory_info().rss / 1e6)


def _endless(plan: Plan, settings: Settings) -> Generator[Frame, None, None]:
    """The footage over and over, with a clock that runs on."""
    indices, start = count(), 0.0
    while True:
        for frame in plan.source.frames(colour=plan.sensor == "visible", fps=settings.fps):
            yield replace(frame, index=next(indices), time=start + frame.time)
        start += frame.time + (frame.time / frame.index if frame.index else 1 / settings.fps)


def _swarm(settings: Settings, size_wh: tuple[int, int], fps: float) -> Latency:
    pipeline = CameraPipeline(**asdict(replace(settings, sensor="visible", track=True)))
    drone = simulation.Target(lambda time: (80 + 40 * math.sin(2 * time), 45), size=28)
    (width, height), (across, down) = size_wh, SWARM_CELL_WH
    durations = []
    for cell, _ in simulation.colour_scene(
        [drone], frames=SWARM_FRAMES, size_wh=SWARM_CELL_WH, fps=fps
    ):
        pixels = np.tile(cell.pixels, (height // down + 1, width // across + 1, 1))
        frame, start = replace(cell, pixels=pixels[:height, :width].copy()), perf_counter()
        pipeline.update(frame)
        durations.append(perf_counter() - start)
    return Latency.of(durations[-SWARM_TIMED:])


def _network(settings: Settings) -> tuple[str, Latency]:
    model = load_model("visible", settings.weights, device=settings.device)
    noise = np.random.default_rng(0).integers(0, 256, (NETWORK_SIDE, NETWORK_SIDE, 3), np.uint8)
    times = []
    for _ in range(1 + NETWORK_PASSES):
        model.session.run(None, {"picture": noise})
        times.append(perf_counter())
    return model.device, Latency.of(np.diff(times).tolist())
