"""`skyspeck watch`."""

import os
import signal
import sys
import time
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Annotated, NoReturn, TypeAlias

import typer
from typer import Argument, Option

from skyspeck.cli.messages import counted, say, say_error
from skyspeck.cli.options import DeviceOption
from skyspeck.core.settings import Sensor

if TYPE_CHECKING:
    from skyspeck.live.config.site import Site

Port: TypeAlias = Annotated[
    int | None,
    Option(min=0, max=65535, help="The console's port; 0 picks one.", show_default="8470"),
]


def watch(
    source: Annotated[
        str,
        Argument(
            metavar="SITE.toml|URL",
            help="A site file, or one camera: a URL, a V4L2 device or a video to replay.",
        ),
    ],
    sensor: Annotated[
        Sensor | None, Option(help="The one camera's kind.", show_default="chosen from the footage")
    ] = None,
    events: Annotated[
        Path | None,
        Option(dir_okay=False, help="Append JSON Lines here.", show_default="standard output"),
    ] = None,
    port: Port = None,
    state: Annotated[
        Path | None,
        Option(
            file_okay=False,
            help="The folder for stored events and clips.",
            show_default="SITE-state beside the site file, or skyspeck-state",
        ),
    ] = None,
    device: DeviceOption = None,
    check: Annotated[bool, Option("--check", help="Only read the site file.")] = False,
) -> None:
    """Watch live cameras, raise alerts and serve the console."""
    is_site_file = source.lower().endswith(".toml") and "://" not in source
    if is_site_file and sensor:
        raise typer.BadParameter("a site file names each camera's sensor", param_hint="--sensor")
    stop = StopRequest()

    from skyspeck.live.config.site_file import read_site, site_of_one_camera

    site = read_site(Path(source)) if is_site_file else site_of_one_camera(source, sensor)
    if check:
        say(f"No fault found in the settings of {counted(len(site.camera), 'camera')}.")
        return
    site = site.model_copy(
        update={"events": events or site.events, "device": device or site.device}
    )
    usual_state = Path(f"{source[:-5]}-state" if is_site_file else "skyspeck-state")
    run_site(site, state or usual_state, port, stop)


class StopRequest:
    """Notes Ctrl-C and SIGTERM. Until there is something to wind down, they end the process."""

    def __init__(self) -> None:
        self.is_made = self.is_awaited = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)

    def _on_signal(self, _number: int, _frame: FrameType | None) -> None:
        self.is_made = True
        if not self.is_awaited:
            os._exit(0)


def run_site(site: "Site", state: Path, port: int | None, stop: StopRequest) -> NoReturn:
    from skyspeck.live.console.server import Console
    from skyspeck.live.supervisor import Supervisor

    if port is not None:
        site = site.model_copy(update={"console": site.console.model_copy(update={"port": port})})
    supervisor = Supervisor(site, state)
    console = Console(supervisor)
    stop.is_awaited = True
    console.start()
    say(f"Watching {counted(len(site.camera), 'camera')}. Console: {console.url}", "bold")
    say(f"Events and clips are kept in {state}. Ctrl-C stops.", "dim")
    supervisor.start()
    stuck = []
    while not (stop.is_made or (stuck := supervisor.check())):
        time.sleep(supervisor.CHECK_EVERY_S)
    for camera in stuck:
        say_error(f"{camera.name}: its thread is stuck; stopping, so as to be started afresh")
    supervisor.stop()
    console.stop()
    sys.stderr.flush()
    # Threads may be waiting inside FFmpeg or a kernel, where Python's own exit would crash them.
    os._exit(1 if stuck else 0)
