"""`skyspeck bench`."""

import json
import re
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from skyspeck.cli.messages import counted, say
from skyspeck.cli.options import DeviceOption, SensorOption, WeightsOption, settings_from

if TYPE_CHECKING:
    from skyspeck.live.capacity import Capacity, Latency


def bench(
    footage: Annotated[
        Path | None,
        Argument(help="A recording from the camera.", show_default="a simulated scene"),
    ] = None,
    sensor: SensorOption = None,
    size: Annotated[
        str | None,
        Option(
            metavar="WxH",
            help="The size of the simulated scene.",
            show_default="640x512 or 1920x1080",
        ),
    ] = None,
    fps: Annotated[
        float,
        Option(max=1000, help="The frame rate of the simulated scene, or of a folder of images."),
    ] = 25,
    seconds: Annotated[float, Option(min=0, help="How long to measure.")] = 10,
    weights: WeightsOption = None,
    device: DeviceOption = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure how many cameras this machine carries."""
    if footage and size:
        raise typer.BadParameter("a recording has its own size", param_hint="--size")
    if not (footage or weights):
        sensor = sensor or "thermal"
    settings = settings_from(sensor=sensor, weights=weights, device=device, fps=fps)

    from skyspeck.live.capacity import main_process_ms, measure, simulate_camera
    from skyspeck.pipeline.recordings import Runner
    from skyspeck.sources import find_sources

    runner = Runner(settings)
    with TemporaryDirectory() as folder:
        if footage is None:
            assert runner.fixed_choice
            sensor = runner.fixed_choice.sensor
            size_wh = _size_wh(size or ("640x512" if sensor == "thermal" else "1920x1080"))
            say("The scene is simulated. A recording from the camera gives a truer figure.", "dim")
            simulate_camera(footage := Path(folder, "scene.mp4"), sensor, size_wh, fps)
        capacity = measure(next(runner.plans(find_sources([footage]))), settings, seconds)
    capacity = replace(capacity, main_ms=main_process_ms(seconds / 4))
    typer.echo(_as_json(capacity) if as_json else "\n".join(_as_lines(capacity)))


def _size_wh(text: str) -> tuple[int, int]:
    sides = re.fullmatch(r"(\d{2,4})\s*[x×]\s*(\d{2,4})", text.strip().lower())
    if not sides or min(map(int, sides.groups())) < 32:
        message = f"expected sides of 32 to 9999 px, as in 640x512, not {text!r}"
        raise typer.BadParameter(message, param_hint="--size")
    return int(sides[1]), int(sides[2])


def _as_json(capacity: "Capacity") -> str:
    latencies = {name: getattr(capacity, name) for name in ("frame_ms", "network_ms", "swarm_ms")}
    named = {name: latency and latency._asdict() for name, latency in latencies.items()}
    return json.dumps({"cameras": capacity.cameras} | asdict(capacity) | named, indent=2)


def _as_lines(capacity: "Capacity") -> list[str]:
    width, height = capacity.size_wh
    main_ms = capacity.main_ms
    return [
        f"{counted(capacity.cameras, f'{capacity.sensor} camera')} of {width}×{height} at "
        f"{capacity.camera_fps:g} Hz, on {capacity.device} with {counted(capacity.cores, 'core')}",
        f"all cores:     {capacity.total_fps:.0f} frames a second",
        f"a frame:       {_spread(capacity.frame_ms)}",
        *([f"busiest scene: {_spread(capacity.swarm_ms)}"] if capacity.swarm_ms else []),
        *([f"network alone: {_spread(capacity.network_ms)}"] if capacity.network_ms else []),
        f"main process:  {main_ms:.2f} ms for a frame with a drone"
        if main_ms
        else "main process:  not counted, since the live extra is not installed",
        f"memory:        {capacity.memory_mb} MB for each worker with one camera, "
        f"and {capacity.memory_mb_for_each_more} MB for each further camera",
    ]


def _spread(ms: "Latency") -> str:
    return (
        f"mean {ms.mean:.1f} ms, median {ms.median:.1f}, 95% {ms.p95:.1f}, longest {ms.longest:.1f}"
    )
