"""`skyspeck train searcher`."""

from pathlib import Path
from typing import Annotated

import typer

from skyspeck.cli.messages import stage_bar
from skyspeck.core.errors import InputError


def searcher(
    data: Annotated[list[Path], typer.Argument(help="The data sets that the model learnt from.")],
    weights: Annotated[
        Path, typer.Option(metavar="FILE", help="The colour model.onnx that it will serve.")
    ],
    steps: Annotated[int, typer.Option(min=1, help="Stop after this many batches.")] = 23_000,
    hours: Annotated[float | None, typer.Option(min=0, help="Stop in time for this.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Train the small network that tells your own colour model where to look, to speed it up."""
    from skyspeck.runtime.models import load_model
    from skyspeck.training.searcher.recipe import train_searcher
    from skyspeck.training.visible.pictures import read_pictures
    from skyspeck.visible.searcher import searcher_file

    load_model("visible", weights, threads=1)
    if (out := searcher_file(weights)).exists():
        raise InputError(f"{out}: exists already; move it away to train another")
    pictures = read_pictures(data)
    with stage_bar() as show:
        train_searcher(pictures, out, steps=steps, hours=hours, seed=seed, on_progress=show)
    typer.echo(out)
