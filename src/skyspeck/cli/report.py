"""`skyspeck report`."""

import time
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from skyspeck.cli.messages import counted, say
from skyspeck.cli.options import StateArgument, refuse_existing
from skyspeck.core.errors import InputError

USUAL_DAYS = 30
DAY_S = 24 * 3600


def report(
    state: StateArgument,
    since: Annotated[
        str | None,
        Option(
            help="The first day, or a time, as in 2027-01-01 or 2027-01-01T18:00.",
            show_default=f"{USUAL_DAYS} days before the end",
        ),
    ] = None,
    until: Annotated[
        str | None, Option(help="The last day, which is included, or a time.", show_default="now")
    ] = None,
    out: Annotated[
        Path | None,
        Option(dir_okay=False, help="A new .html or .csv file.", show_default="one of each"),
    ] = None,
) -> None:
    """Sum up a period of watching, as a page and as a table."""
    from skyspeck.live.reports.period import LONGEST_PERIOD_DAYS, Period
    from skyspeck.live.reports.site import SiteFacts
    from skyspeck.live.storage.store import Store
    from skyspeck.outputs.files.new_files import claim

    if out and out.suffix.lower() not in (".html", ".csv"):
        raise typer.BadParameter("the name must end in .html or .csv", param_hint="--out")
    if out:
        refuse_existing(out)
    store = Store(state, read_only=True)
    site = SiteFacts.recall(store)
    end = site.unix_time(_moment(until, "--until", days_later=1)) if until else time.time()
    start = site.unix_time(_moment(since, "--since")) if since else end - USUAL_DAYS * DAY_S
    if not 0 < end - start <= LONGEST_PERIOD_DAYS * DAY_S:
        raise InputError(f"--since must come before --until, by {LONGEST_PERIOD_DAYS} days at most")
    period = Period(store, site, start, end)
    for path in [out] if out else claim(Path(), period.file_stem, ".html", ".csv"):
        path.parent.mkdir(parents=True, exist_ok=True)
        (period.write_csv if path.suffix.lower() == ".csv" else period.write_html)(path)
        say(f"Wrote {path}, with {counted(period.counts['total']['all'].total(), 'incident')}.")


def _moment(text: str, option: str, days_later: int = 0) -> datetime:
    """Reads a day or a time. A bare day stands for its start, moved on by `days_later`."""
    try:
        moment = datetime.fromisoformat(text := text.strip())
    except ValueError:
        moment = datetime.min
    if not 1970 < moment.year < 3000:
        raise typer.BadParameter(
            f"expected a day such as 2027-01-31, or 2027-01-31T18:00, not {text!r}",
            param_hint=option,
        )
    return moment + timedelta(days_later if len(text) <= len(str(date.max)) else 0)
