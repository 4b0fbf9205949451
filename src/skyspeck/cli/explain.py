"""`skyspeck explain`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from skyspeck.cli import options


def explain(
    source: Annotated[str, Argument(help="A video, an image or a folder of frames.")],
    frame: Annotated[
        int | None,
        Option(min=0, help="Counts from 0, as in the CSV.", show_default="the first possible"),
    ] = None,
    out: Annotated[
        Path | None,
        Option(dir_okay=False, help="The PNG file.", show_default="named after SOURCE"),
    ] = None,
    sensor: options.SensorOption = None,
    weights: Annotated[
        str,
        Option(metavar="FILE", help="A colour model, or a thermal one from `--recipe paper`."),
    ] = "shipped",
    window: Annotated[
        int | None, Option(help="Thermal: local TRX's window.", show_default="the whole frame")
    ] = None,
    side: Annotated[
        int | None,
        Option(
            min=32,
            max=4096,
            help="Colour: resize the longer side to this.",
            show_default="its own, up to 1920",
        ),
    ] = None,
) -> None:
    """Draw what a detector saw in a frame: TRX, TCRNet and fused maps, or Grad-CAM."""
    from skyspeck.experiments import explanation

    path = explanation.explain(
        source, out, frame=frame, sensor=sensor, weights=weights, window=window, side=side
    )
    typer.echo(path)
