"""`skyspeck evidence`."""

import getpass
import shutil
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from skyspeck.cli.messages import printable, say
from skyspeck.cli.options import StateArgument, refuse_existing
from skyspeck.core.errors import InputError


def evidence(
    state: StateArgument,
    incident: Annotated[str, typer.Argument(help="An incident's id, or one of its alerts'.")],
    out: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="The new zip.", show_default="incident-ID.zip"),
    ] = None,
) -> None:
    """Export an incident as a zip, with its clips, a page to read and SHA-256 sums."""
    from skyspeck.live.reports.evidence import EXPORTED, write_evidence
    from skyspeck.live.reports.site import SiteFacts
    from skyspeck.live.storage.database import add_to_audit
    from skyspeck.live.storage.incidents import Search
    from skyspeck.live.storage.store import Store
    from skyspeck.outputs.files.new_files import appearing_whole
    from skyspeck.outputs.publishers.events import utc_text

    store = Store(state, read_only=True)
    if not (found := store.incidents.containing(printable(incident.strip()))):
        latest = ", ".join(x.id for x in store.incidents.search(Search(), 3)) or "none"
        raise InputError(f"{state} has no incident {incident!r}; the latest are: {latest}")
    out = out or Path(f"incident-{found.id}.zip")
    refuse_existing(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    user = command_user()
    with tempfile.TemporaryFile(dir=out.parent) as file:
        digest = write_evidence(store, found, SiteFacts.recall(store), file, user)
        # Noted first, so that no copy ever exists of which the log says nothing.
        add_to_audit(state, utc_text(time.time()), user, EXPORTED, found.id, f"SHA-256 {digest}")
        with appearing_whole(out) as unfinished, unfinished.open("wb") as copy:
            shutil.copyfileobj(file, copy)
    say(f"Wrote {out}, whose SHA-256 is {digest}")


def command_user() -> str:
    """The name under which the audit log lists whoever runs a command."""
    try:
        login = getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        login = "unnamed"
    return f"{login} (command line)"
