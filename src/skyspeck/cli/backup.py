"""`skyspeck backup`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from skyspeck.cli.evidence import command_user
from skyspeck.cli.messages import say
from skyspeck.cli.options import StateArgument


def backup(
    state: StateArgument,
    out: Annotated[
        Path | None, typer.Option(help="The new folder.", show_default="skyspeck-backup-TIME")
    ] = None,
) -> None:
    """Copy a site's events and clips to a new state folder, even while it runs."""
    from skyspeck.live.storage.backup import back_up
    from skyspeck.live.storage.database import add_to_audit
    from skyspeck.outputs.publishers.events import utc_text

    out = out or Path(time.strftime("skyspeck-backup-%Y%m%dT%H%M%SZ", time.gmtime()))
    size = back_up(state, out)
    add_to_audit(state, utc_text(time.time()), command_user(), "made a backup", None, None)
    say(f"Wrote {out}, of {size / 1e6:,.0f} MB. It does not hold the site file.")
    say("To restore it, stop `watch`, and put a copy of it in place of the state folder.", "dim")
