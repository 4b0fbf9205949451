"""`skyspeck train searcher` and `skyspeck train judge`, which speed up a colour model."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from skyspeck.cli.messages import stage_bar
from skyspeck.core.errors import InputError

Data = Annotated[list[Path], typer.Argument(help="The data sets that the model learnt from.")]
Weights = Annotated[
    Path, typer.Option(metavar="FILE", help="The colour model.onnx that it will serve.")
]
Steps = Annotated[int, typer.Option(min=1, help="Stop after this many batches.")]
Hours = Annotated[float | None, typer.Option(min=0, help="Stop in time for this.")]
Seed = Annotated[int, typer.Option(min=0)]


def searcher(
    data: Data, weights: Weights, steps: Steps = 45_500, hours: Hours = None, seed: Seed = 0
) -> None:
    """Train the small network that tells your own colour model where to look, to speed it up."""
    from skyspeck.training.proposal_network.recipe import train_proposal_network
    from skyspeck.training.visible.pictures import read_pictures

    out, pictures = _new_file(weights, "searcher"), read_pictures(data)
    with stage_bar() as show:
        train_proposal_network(pictures, out, steps=steps, hours=hours, seed=seed, on_progress=show)
    typer.echo(out)


def judge(
    data: Data, weights: Weights, steps: Steps = 13_100, hours: Hours = None, seed: Seed = 0
) -> None:
    """Train the network that sifts the proposed places. It downloads ResNet-18 to start from."""
    from skyspeck.training.second_stage.recipe import train_second_stage
    from skyspeck.training.visible.pictures import read_pictures
    from skyspeck.visible.network import companion_file

    out, own = _new_file(weights, "judge"), companion_file(weights, "searcher")
    if not own.exists():
        raise InputError(f"{own}: does not exist; run `skyspeck train searcher` first")
    pictures = read_pictures(data)
    with stage_bar() as show:
        train_second_stage(
            pictures, own, out, steps=steps, hours=hours, seed=seed, on_progress=show
        )
    typer.echo(out)


def _new_file(weights: Path, kind: Literal["searcher", "judge"]) -> Path:
    from skyspeck.runtime.models import load_model
    from skyspeck.visible.network import companion_file

    load_model("visible", weights, threads=1)
    if (out := companion_file(weights, kind)).exists():
        raise InputError(f"{out}: exists already; move it away to train another")
    return out
