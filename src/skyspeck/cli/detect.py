"""`skyspeck detect`."""

import io
import sys
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Annotated, TextIO

import typer
from typer import Argument, Option

from skyspeck.cli import options
from skyspeck.core.settings import DEFAULT_FPS

PROGRESS = ".skyspeck-progress"


def detect(
    sources: Annotated[
        list[str], Argument(metavar="SOURCE...", help="Videos, images, folders or URLs.")
    ],
    sensor: options.SensorOption = None,
    csv: Annotated[
        Path | None,
        Option(dir_okay=False, help="Where the table goes.", show_default="standard output"),
    ] = None,
    out: Annotated[
        Path | None,
        Option(file_okay=False, help="A folder for annotated copies, MOT tracks and a report."),
    ] = None,
    min_score: options.MinScoreOption = None,
    sensitivity: options.SensitivityOption = 0.5,
    ignore: options.IgnoreOption = None,
    crop: options.CropOption = None,
    consecutive: Annotated[
        bool, Option("--consecutive", help="The videos of a folder follow on, as one recording.")
    ] = False,
    track: options.TrackOption = None,
    fps: options.FpsOption = DEFAULT_FPS,
    recipe: options.RecipeOption = "default",
    weights: options.WeightsOption = None,
    classifier: options.ClassifierOption = None,
    device: options.DeviceOption = None,
    ca: Annotated[
        Path | None, Option(help="A PEM file of the authority behind a URL's certificate.")
    ] = None,
    fingerprint: Annotated[
        str | None,
        Option(metavar="SHA256", help="Accept this certificate from a URL, and no other."),
    ] = None,
    jobs: Annotated[
        int | None, Option(min=1, metavar="N", help="Search N sources at a time on this machine.")
    ] = None,
    ray: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Spread the sources over a Ray cluster: HOST:PORT or auto."),
    ] = None,
    progress: Annotated[
        Path | None,
        Option(
            file_okay=False,
            help="Where --jobs and --ray keep finished sources, to skip them in a later run.",
            show_default=f"{PROGRESS} beside the results",
        ),
    ] = None,
) -> None:
    """Find drones in videos, images, folders or streams."""
    settings = options.settings_from(
        sensor=sensor,
        recipe=recipe,
        weights=weights,
        classifier=classifier,
        min_score=min_score,
        track=track,
        sensitivity=sensitivity,
        ignore=ignore,
        crop=crop,
        consecutive=consecutive,
        ca=ca,
        fingerprint=fingerprint,
        fps=fps,
        device=device,
    )
    if jobs and ray is not None:
        raise typer.BadParameter("give --jobs or --ray, not both")

    from skyspeck.cli.run import Run

    stdout = sys.stdout
    with ExitStack() as stack:
        if jobs or progress or ray is not None:
            from skyspeck.cli.archive_run import archive_run

            progress = progress or _folder_of_results(csv, out) / PROGRESS
            run: Run = stack.enter_context(archive_run(sources, settings, jobs, ray, progress))
        else:
            run = Run(settings)
        if found := run.find(sources):
            run.process(found, stack.enter_context(_table_file(csv, stdout)), out)
    if run.problems:
        raise typer.Exit(1)


def _folder_of_results(csv: Path | None, out: Path | None) -> Path:
    is_table_a_file = csv and (csv.is_file() or not csv.exists())  # Not a pipe or a device.
    return out or (csv.resolve().parent if csv and is_table_a_file else Path())


def _table_file(path: Path | None, stdout: TextIO) -> AbstractContextManager[TextIO]:
    from skyspeck.outputs.files.table import create_table_file

    if path and str(path) != "-":
        return create_table_file(path)
    if isinstance(stdout, io.TextIOWrapper):
        stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    return nullcontext(stdout)
