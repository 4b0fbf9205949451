"""`skyspeck reproduce`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer
from typer import Argument, BadParameter, Option

from skyspeck.cli.messages import say
from skyspeck.core.settings import Device
from skyspeck.experiments.choices import ThermalExperiment, VisibleExperiment

if TYPE_CHECKING:
    from skyspeck.experiments.results import ResultTable

reproduce = typer.Typer(
    no_args_is_help=True, help="Run a paper's experiments, and print ours beside its figures."
)

Data = Annotated[Path, Argument(help="A data set with a training split and a held-out one.")]
Out = Annotated[Path, Option(help="Keeps the tables and finished rows. Name it again to go on.")]
Transfer = Annotated[
    list[Path] | None,
    Option(metavar="DATA", help="Another data set to score on. May be repeated."),
]
RunsOn = Annotated[Device, Option(help="What runs the trained networks.")]


def _only(experiments: Any) -> Any:
    names = get_args(experiments)

    def check(given: list[str] | None) -> list[str] | None:
        if unknown := set(given or ()) - set(names):
            raise BadParameter(f"{min(unknown)!r} is not one of {', '.join(names)}")
        return given

    text = f"One of {', '.join(names)}. May be repeated."
    return Option(metavar="NAME", help=text, show_default="all", callback=check)


@reproduce.command()
def thermal(
    data: Data,
    out: Out = Path("runs/reproduce-thermal"),
    only: Annotated[list[str] | None, _only(ThermalExperiment)] = None,
    transfer: Transfer = None,
    size_cut: Annotated[
        bool, Option(help="For transfer, keep only frames whose drones are of 1–10 px.")
    ] = True,
    hours: Annotated[
        float | None, Option(help="A short budget for training.", show_default="500 epochs")
    ] = None,
    weights: Annotated[
        str | None,
        Option(metavar="FILE", help="Train nothing: use this TCRNet, or `shipped`."),
    ] = None,
    device: RunsOn = "cpu",
) -> None:
    """TRX–TCRNet: its parts, the Gumbel fit, windows, peaks, cost and transfer."""
    from skyspeck.experiments.thermal.reproduction import reproduce_thermal
    from skyspeck.thermal.paper.network import named

    tables = reproduce_thermal(
        data,
        out,
        only=only or (),
        transfer=transfer or (),
        size_cut=size_cut,
        hours=hours,
        weights=named(weights) if weights else None,
        device=device,
    )
    _print(tables, out, is_transfer_left_out=not (only or transfer))


@reproduce.command()
def visible(
    data: Data,
    out: Out = Path("runs/reproduce-visible"),
    only: Annotated[list[str] | None, _only(VisibleExperiment)] = None,
    transfer: Transfer = None,
    steps: Annotated[
        int | None,
        Option(
            min=1,
            help="A short budget: this many batches of small crops for each row.",
            show_default="the paper's recipe, 200 epochs",
        ),
    ] = None,
    device: RunsOn = "cpu",
) -> None:
    """The colour network: modules, losses, seeds, DySample, transfer, latency and memory."""
    from skyspeck.experiments.visible.reproduction import reproduce_visible

    tables = reproduce_visible(
        data, out, only=only or (), transfer=transfer or (), steps=steps, device=device
    )
    _print(tables, out, is_transfer_left_out=not (only or transfer))


def _print(tables: Iterable["ResultTable"], out: Path, is_transfer_left_out: bool) -> None:
    for table in tables:
        typer.echo(table.markdown())
    if is_transfer_left_out:
        say("Transfer was not run: name a second data set with --transfer")
    say(f"The tables are in {out}, as JSON and Markdown")
