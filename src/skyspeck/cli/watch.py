"""`skyspeck watch`."""

import io
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, TypeAlias

import typer
from typer import Argument, Option

from skyspeck.cli.messages import RepeatLimit, counted, say, say_error
from skyspeck.cli.options import CropOption, DeviceOption, state_beside
from skyspeck.core.errors import InputError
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
    crop: CropOption = None,
    ca: Annotated[
        Path | None, Option(help="A PEM file of the authority behind the one camera's certificate.")
    ] = None,
    fingerprint: Annotated[
        str | None,
        Option(metavar="SHA256", help="Accept this certificate from the one camera, and no other."),
    ] = None,
    decoder: Annotated[
        str | None, Option(help="Hardware that decodes the one camera, such as cuda.")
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
    test: Annotated[
        bool, Option("--test", help="Try every camera, send a test to every outlet, and end.")
    ] = False,
) -> None:
    """Watch live cameras, raise alerts and serve the console."""
    is_site_file = source.lower().endswith(".toml") and "://" not in source
    keys = {"crop": crop, "ca": ca, "fingerprint": fingerprint, "decoder": decoder}
    for key, value in {"sensor": sensor, **keys}.items():
        if is_site_file and value:
            raise typer.BadParameter(
                f"a site file names each camera's {key}", param_hint=f"--{key}"
            )
    # A stopped `watch` exits with 0, but a test or check that is cut short has not passed.
    stop = None if test or check else StopRequest()

    from skyspeck.live.config.site_file import read_site, site_of_one_camera

    def read() -> "Site":
        if is_site_file:
            site = read_site(Path(source), may_lack_files=bool(stop))
            if check and site.survey_problem:  # Otherwise the cameras must watch all the same.
                raise InputError(f"{source}: {site.survey_problem}")
            problems = site.survey_problem, site.adsb_problem, site.link_problem
            for problem in filter(None, problems):
                say(problem, "yellow")
        else:
            site = site_of_one_camera(source, sensor, **keys)
        return _on_port(site, port).model_copy(
            update={"events": events or site.events, "device": device or site.device}
        )

    state = state or (state_beside(Path(source)) if is_site_file else Path("skyspeck-state"))
    if stop:
        run_site(read(), state, port, stop, read if is_site_file else None)
    elif test:
        _try_site(read(), state)
    else:
        say(f"No fault found in the settings of {counted(len(read().camera), 'camera')}.")


def _on_port(site: "Site", port: int | None) -> "Site":
    console = site.console.model_copy(update={} if port is None else {"port": port})
    return site.model_copy(update={"console": console})


def _try_site(site: "Site", state: Path) -> None:
    from skyspeck.live.cameras.camera import with_learnt_classifier
    from skyspeck.live.commissioning import try_site

    outcomes = []
    for subject, worked, finding in try_site(with_learnt_classifier(site, state)):
        say(f"{'ok' if worked else 'FAILED':6}  {subject}: {finding}", None if worked else "red")
        outcomes.append(worked)
    say(f"{sum(outcomes)} of {len(outcomes)} worked.", "bold")
    if not all(outcomes):
        raise typer.Exit(1)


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


class ForgivingFile(io.FileIO):
    """A log file that ignores errors, so that a full disk or a closed terminal breaks no thread."""

    def write(self, data: Any) -> int:
        with suppress(OSError):
            return super().write(data)
        return len(data)


def _harden_log() -> None:
    log = ForgivingFile(sys.stderr.fileno(), "w", closefd=False)
    sys.stderr = io.TextIOWrapper(log, sys.stderr.encoding, "backslashreplace", write_through=True)
    # The web server and asyncio log through Python's last-resort handler.
    for handler in filter(None, (*logging.getLogger("skyspeck").handlers, logging.lastResort)):
        handler.addFilter(RepeatLimit())


def run_site(
    site: "Site",
    state: Path,
    port: int | None,
    stop: StopRequest,
    reread: "Callable[[], Site] | None" = None,
) -> NoReturn:
    from skyspeck.live.console.server import Console
    from skyspeck.live.supervisor import Supervisor
    from skyspeck.live.systemd import notify

    def reload() -> None:
        with suppress(InputError):  # The supervisor has logged it, and shows it as a problem.
            supervisor.reload()

    supervisor = Supervisor(_on_port(site, port), state, reread)
    console = Console(supervisor)
    _harden_log()
    hang_ups: list[int] = []
    if reread and hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, lambda number, _frame: hang_ups.append(number))
    stop.is_awaited = True
    console.start()
    say(f"Watching {counted(len(site.camera), 'camera')}. Console: {console.url}", "bold")
    say(f"Events and clips are kept in {state}. Ctrl-C stops.", "dim")
    supervisor.start()
    notify("READY=1")
    lost: list[threading.Thread] = []
    while not (stop.is_made or lost):
        notify("WATCHDOG=1")
        if hang_ups:  # Loading a new camera's models must not hold up the checks.
            hang_ups.clear()
            threading.Thread(target=reload, daemon=True).start()
        time.sleep(supervisor.CHECK_EVERY_S)
        lost = [*supervisor.check(), *([] if console.is_alive() else [console])]
    for thread in lost:
        say_error(
            f"{thread.name}: its thread has died or hangs; exiting, so that it can be restarted"
        )
    notify("STOPPING=1")
    supervisor.stop()
    console.stop()
    sys.stderr.flush()
    # Threads may be waiting inside FFmpeg or a kernel, where Python's own exit would crash them.
    os._exit(1 if lost else 0)
