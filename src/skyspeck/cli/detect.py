"""`skyspeck detect`."""

import io
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, TextIO

import typer
from typer import Argument, Option

from skyspeck.settings import DEFAULT_FPS, Recipe, Sensor, Settings


def detect(
    sources: Annotated[
        list[str], Argument(metavar="SOURCE...", help="Videos, images, folders or URLs.")
    ],
    sensor: Annotated[
        Sensor | None, Option(help="The camera's kind.", show_default="chosen from the footage")
    ] = None,
    csv: Annotated[
        Path | None,
        Option(dir_okay=False, help="Where the table goes.", show_default="standard output"),
    ] = None,
    out: Annotated[
        Path | None,
        Option(file_okay=False, help="A folder for annotated copies, MOT tracks and a report."),
    ] = None,
    min_score: Annotated[
        float | None,
        Option(
            metavar="S",
            help="Write boxes from this score up; 0 writes every candidate.",
            show_default="what is worth attention",
        ),
    ] = None,
    sensitivity: Annotated[
        float, Option(help="From 0 to 1. Higher sees farther, and raises more false alerts.")
    ] = 0.5,
    ignore: Annotated[
        list[str] | None,
        Option(
            metavar="AREA",
            help='Report nothing here: a polygon "x,y x,y x,y", a text file of polygons, or a '
            "mask image that is white there. May be repeated.",
        ),
    ] = None,
    track: Annotated[
        bool | None,
        Option(help="Follow targets from frame to frame.", show_default="on for sequences"),
    ] = None,
    fps: Annotated[float, Option(help="The frame rate of a folder of images.")] = DEFAULT_FPS,
    recipe: Annotated[Recipe, Option(help="`paper` is the method as published.")] = "default",
    weights: Annotated[
        Path | None, Option(help="A model from `skyspeck train`.", show_default="the shipped one")
    ] = None,
    classifier: Annotated[
        Path | None,
        Option(help="A model from `skyspeck train tracks`.", show_default="the shipped one"),
    ] = None,
) -> None:
    """Find drones in videos, images, folders or streams."""
    try:
        settings = Settings(
            sensor=sensor,
            recipe=recipe,
            weights=weights,
            classifier=classifier,
            min_score=min_score,
            track=track,
            sensitivity=sensitivity,
            ignore=ignore or (),
            fps=fps,
        )
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None

    from skyspeck.cli.run import Run

    run = Run(settings)
    if found := run.find(sources):
        with _table_file(csv) as table_file:
            run.process(found, table_file, out)
    if run.problems:
        raise typer.Exit(1)


def _table_file(path: Path | None) -> AbstractContextManager[TextIO]:
    from skyspeck.outputs.table import create_table_file

    if path and str(path) != "-":
        return create_table_file(path)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    return nullcontext(sys.stdout)
