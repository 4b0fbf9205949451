"""`skyspeck eval` and `skyspeck compare`."""

import io
import logging
import sys
from collections.abc import Iterable
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from skyspeck.cli import options
from skyspeck.cli.messages import printable, say

if TYPE_CHECKING:
    from skyspeck.evaluation.tables import TextTable

MOST_CLIPS = 20

JsonOption = Annotated[bool, Option("--json", help="Print one JSON object instead of tables.")]
OutOption = Annotated[
    Path | None, Option(file_okay=False, help="A folder for the JSON and an HTML report.")
]


def evaluate(
    data: Annotated[Path, Argument(help="A labelled data set, or one split of it.")],
    detections: Annotated[
        Path | None,
        Option(
            help="Our CSV, COCO JSON, or a file or folder of MOT or YOLO text.",
            show_default="a model is run",
        ),
    ] = None,
    as_json: JsonOption = False,
    out: OutOption = None,
    name: Annotated[str | None, Option(help="What to call this run in a comparison.")] = None,
    min_score: Annotated[
        float | None,
        Option(
            metavar="S",
            help="Precision, recall, F1 and alerts count rows from this score up.",
            show_default="what detect writes, or every row of a file",
        ),
    ] = None,
    fov: Annotated[
        tuple[float, float] | None,
        Option(metavar="W H", help="The view in degrees, for false alarms a square degree."),
    ] = None,
    target_sizes: Annotated[
        tuple[float, float] | None,
        Option(metavar="MIN MAX", help="Judge only frames whose drones are of these pixel sizes."),
    ] = None,
    drone_class: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Another class that counts as a drone. May be repeated."),
    ] = None,
    weather: Annotated[
        bool, Option("--weather", help="Run again in simulated fog, rain, noise and compression.")
    ] = False,
    weather_kind: Annotated[
        list[str] | None, Option(metavar="KIND", help="Only this weather. May be repeated.")
    ] = None,
    severity: Annotated[float, Option(min=0, max=1, help="The weather's severity.")] = 0.5,
    sweep: Annotated[
        bool, Option("--sweep", help="Run again at each --sensitivity from 0 to 1, in quarters.")
    ] = False,
    resamples: Annotated[int, Option(min=0, help="Draws for the intervals; 0 for none.")] = 1000,
    seed: Annotated[int, Option(min=0, help="Seeds the draws and the weather.")] = 0,
    sensor: options.SensorOption = None,
    sensitivity: options.SensitivityOption = 0.5,
    ignore: options.IgnoreOption = None,
    track: options.TrackOption = None,
    fps: Annotated[
        float | None,
        Option(help="The frame rate of folders of images.", show_default="the data set's, or 30"),
    ] = None,
    recipe: options.RecipeOption = "default",
    weights: options.WeightsOption = None,
    classifier: options.ClassifierOption = None,
    device: options.DeviceOption = None,
) -> None:
    """Score a model, or anyone's detections, against labelled footage."""
    from skyspeck.evaluation import evaluating, tables

    settings: dict[str, Any] = {
        "sensor": sensor,
        "recipe": recipe,
        "weights": weights,
        "classifier": classifier,
        "min_score": min_score,
        "track": track,
        "sensitivity": sensitivity,
        "ignore": ignore,
        "fps": fps,
        "device": device,
    }
    logging.getLogger("skyspeck").addHandler(logged := BufferingHandler(capacity=10_000))
    try:
        run = evaluating.evaluate(
            data,
            detections,
            out=out,
            name=name,
            fov=fov,
            target_sizes=target_sizes,
            drone_class=drone_class or (),
            weather=weather_kind or weather,
            severity=severity,
            sweep=sweep,
            resamples=resamples,
            seed=seed,
            **{option: value for option, value in settings.items() if value is not None},
        )
    except evaluating.UsageError as error:
        raise BadParameter(str(error)) from None
    if as_json:
        sys.stdout.write(run.to_json())
    else:
        heading = f"{run.name} on {tables.describe(run)}", tables.describe_intervals(run)
        _print(heading, [*tables.protocol_tables([run]), *tables.detail_tables(run, MOST_CLIPS)])
    # Notes on the data set were logged before the run, and are not repeated.
    said = {record.getMessage() for record in logged.buffer}
    for note in run.notes:
        if note not in said:
            say(note, "yellow")


def compare(
    runs: Annotated[
        list[Path],
        Argument(metavar="RUN...", help="What eval wrote: JSON files or --out folders."),
    ],
    as_json: JsonOption = False,
    out: OutOption = None,
) -> None:
    """Lay the results of eval side by side, with each one's change from the first."""
    from skyspeck.evaluation import comparing, tables

    comparison = comparing.compare(*runs, out=out)
    if as_json:
        sys.stdout.write(comparison.to_json())
    else:
        judged = dict.fromkeys(map(tables.describe, comparison.runs))
        heading = *judged, tables.describe_intervals(comparison.runs[0])
        clips = tables.compared_clips(comparison.runs, MOST_CLIPS)
        _print(heading, [*tables.comparison_tables(comparison), clips])
    for note in comparison.notes:
        say(note, "yellow")


def _print(heading: Iterable[str], shown: Iterable["TextTable"]) -> None:
    from skyspeck.evaluation.tables import as_text

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    blocks = [filter(None, heading), *(as_text(table) for table in shown if table.rows)]
    print("\n\n".join("\n".join(map(printable, block)) for block in blocks))
