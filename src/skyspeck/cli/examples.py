"""`skyspeck examples`."""

from pathlib import Path
from typing import Annotated

import typer

from skyspeck.cli.messages import counted, say
from skyspeck.cli.options import StateArgument


def examples(
    state: StateArgument,
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder for the data set.")],
) -> None:
    """Export the alerts that were marked in the console as a data set for `skyspeck train`."""
    from skyspeck.live.storage.examples import export_examples

    counts = export_examples(state, out)
    for sensor, count in counts.items():
        say(f"{counted(count, 'example')}: skyspeck train {sensor} {out / sensor} --out DIR")
    if not counts:
        say("Nothing to export. Mark what the incidents were in the console first.")
