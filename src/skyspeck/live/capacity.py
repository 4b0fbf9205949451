"""How many cameras this machine carries, found by running them as `watch` would."""

import math
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from itertools import count, islice
from pathlib import Path
from threading import Barrier
from time import perf_counter
from typing import NamedTuple

import numpy as np
import psutil

from skyspeck import simulation
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Frame
from skyspeck.core.settings import Sensor, Settings
from skyspeck.live.cameras.worker.warm_up import warm_up
from skyspeck.outputs.files.video import save_scene
from skyspeck.pipeline.camera import CameraPipeline
from skyspeck.pipeline.recordings import Plan
from skyspeck.runtime.devices import usable_cores
from skyspeck.runtime.models import load_model

SPARE_SHARE = 0.25
"""Of the machine, left for busier skies, the clips and the console."""
WARM_UP_FRAMES = 25
SIMULATED_SECONDS = 2
SWARM_CELL_WH, SWARM_FRAMES, SWARM_TIMED = (160, 128), 45, 20
"""Each cell of the frame holds a drone. The last frames are timed, once all are followed."""
NETWORK_SIDE, NETWORK_PASSES = 640, 10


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
    """From the compressed frame to its tracks, with one camera running."""
    network_ms: Latency | None
    """One pass of the colour network at 640×640."""
    swarm_ms: Latency | None
    """A colour frame so full of drones that the detector works at its bounds, without decoding."""
    total_fps: float
    """With a camera running for each core."""
    memory_mb: int
    """Of the whole process, with one camera. A GPU's own is not counted."""
    memory_mb_for_each_more: int | None

    @property
    def cameras(self) -> int:
        return int(self.total_fps * (1 - SPARE_SHARE) / self.camera_fps)


def simulate_camera(path: Path, sensor: Sensor, size_wh: tuple[int, int], fps: float) -> None:
    scene = simulation.thermal_scene if sensor == "thermal" else simulation.colour_scene
    frames = max(round(SIMULATED_SECONDS * fps), WARM_UP_FRAMES)
    save_scene(path, scene(frames=frames, size_wh=size_wh, fps=fps))


def measure(plan: Plan, settings: Settings, seconds: float) -> Capacity:
    """One camera for half of the time, and then one for each core."""
    if not plan.is_tracked:  # One picture over and over is hardly looked at.
        raise InputError(f"{plan.source.name}: is stills or too few frames; give a recording")
    if plan.source.is_pipe:
        raise InputError(f"{plan.source.name}: a pipe cannot be played again; give a file")
    cores = usable_cores()
    with closing(_endless(plan, settings)) as frames:
        first, *_, last = islice(frames, WARM_UP_FRAMES)
    durations, memory = _camera(plan, settings, seconds / 2, Barrier(1))
    together = Barrier(cores)
    with ThreadPoolExecutor(cores) as pool:
        runs = list(
            pool.map(lambda _: _camera(plan, settings, seconds / 2, together), range(cores))
        )
    more = max(0, max(megabytes for _, megabytes in runs) - memory)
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
        total_fps=round(sum(len(own) / sum(own) for own, _ in runs), 1),
        memory_mb=memory,
        memory_mb_for_each_more=more // (cores - 1) if cores > 1 else None,
    )


def _camera(
    plan: Plan, settings: Settings, seconds: float, together: Barrier
) -> tuple[list[float], int]:
    """Each frame's seconds, and the megabytes in use at the end."""
    try:
        pipeline = CameraPipeline(**asdict(replace(settings, sensor=plan.sensor, track=True)))
        warm_up(pipeline)
        tracked = map(pipeline.update, _endless(plan, settings))
        for _ in islice(tracked, WARM_UP_FRAMES):
            pass
    finally:
        together.wait()
    times = [perf_counter()]
    for _ in tracked:
        times.append(perf_counter())
        if times[-1] - times[0] >= seconds and len(times) > WARM_UP_FRAMES:
            break
    return np.diff(times).tolist(), round(psutil.Process().memory_info().rss / 1e6)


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
