"""`skyspeck accept`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, BadParameter, Option

from skyspeck.cli.messages import console, progress_bar, say
from skyspeck.cli.options import state_beside
from skyspeck.cli.site_recordings import (
    ReportOption,
    SiteArgument,
    SpanOption,
    check_free,
    claim_report,
    footage_of,
    paths_by_camera,
    protect_with,
    recording_of,
)
from skyspeck.core.errors import InputError

if TYPE_CHECKING:
    from skyspeck.fusion.recordings import Rows
    from skyspeck.live.siting.layout import Layout, Viewshed

DATED_FROM = 1e9
"""A log's times are Unix times if they are later than this."""


def accept(
    site: SiteArgument,
    log: Annotated[Path, Option(metavar="FLIGHT", help="The drone's own log, as GPX or CSV.")],
    recordings: Annotated[
        list[str] | None,
        Argument(
            metavar="[CAMERA=FILE]...",
            help="A camera's name, and its video or what `detect` wrote for it.",
            show_default="the state folder",
        ),
    ] = None,
    state: Annotated[
        Path | None,
        Option(
            file_okay=False,
            help="The state folder of a `watch` that ran during the flight.",
            show_default="SITE-state beside the site file",
        ),
    ] = None,
    start: Annotated[
        str | None,
        Option(
            help="When the log began: seconds into the recordings, or for a state folder a time "
            "such as 2027-05-01T14:00:05+02:00.",
            show_default="found from the flight",
        ),
    ] = None,
    span: SpanOption = None,
    out: ReportOption = None,
) -> None:
    """Judge a site by a test flight, on one page for the customer to sign."""
    from skyspeck.fusion.flight_log import read_flight_log
    from skyspeck.fusion.recordings import read_rows
    from skyspeck.live.config.survey import read_planned_site
    from skyspeck.live.siting import flight_record
    from skyspeck.live.siting.acceptance import Acceptance
    from skyspeck.live.siting.layout import Layout
    from skyspeck.outputs.publishers.events import utc_text
    from skyspeck.sources.names import is_video

    if recordings and state:
        raise BadParameter("give either recordings or a state folder", param_hint="--state")
    check_free(out)
    names = [camera.name for camera in read_planned_site(site).camera]
    paths = paths_by_camera(recordings or (), site, names)
    rows = {name: read_rows(path) for name, path in paths.items() if not is_video(path)}
    layout = Layout(site, paths | {name: footage_of(x, paths[name]) for name, x in rows.items()})
    protect, flight = protect_with(layout.site.protect, span=span), read_flight_log(log)
    if start:
        flight = flight._replace(times=flight.times - flight.times[0] + _seconds(start))
    began, ended = flight.times[[0, -1]].tolist()
    if paths:
        recorded = []
        for viewshed in (x for x in layout.viewsheds if x.name in paths):
            path = paths[viewshed.name]
            found = rows.get(viewshed.name) or _searched(path, viewshed, layout)
            recorded.append(recording_of(viewshed.config, found, path, viewshed.size_wh))
        record = flight_record.from_recordings(layout, recorded)
    elif began < DATED_FROM:
        raise InputError(f"{log}: has no dates; say with --start when it began")
    else:
        state = state or state_beside(site)
        record = flight_record.from_state(layout, state, (began, ended))
    report = Acceptance(layout, list(paths or names), record, flight, protect.span)
    (page,) = claim_report(out, site, "acceptance")
    day = f"{utc_text(began)[:19].replace('T', ' ')} UTC" if began >= DATED_FROM else None
    report.write_html(page, log.name, day)
    typer.echo("\n".join(report.findings))
    say(f"Wrote {page}.")


def _seconds(text: str) -> float:
    """Seconds, from a number or a date and time. One without an offset is in local time."""
    try:
        seconds = datetime.fromisoformat(text).timestamp() if ":" in text else float(text)
        if abs(seconds) < 10 * DATED_FROM:
            return seconds
    except ValueError:
        pass
    raise BadParameter(f"expected seconds or a day and a time, not {text!r}", param_hint="--start")


def _searched(video: Path, viewshed: "Viewshed", layout: "Layout") -> "Rows":
    """Searches a video with its camera's settings, and gives the rows."""
    from skyspeck.live.siting.flight_record import rows_in
    from skyspeck.sources.source import Source

    camera, sensor = viewshed.config, viewshed.range_model.sensor
    source, pipeline = Source(video, crop=camera.crop), camera.pipeline(sensor, layout.site.device)
    with progress_bar(camera.name, source.expected_frames(), shown=console.is_terminal) as show:
        return rows_in(source, pipeline, show)
