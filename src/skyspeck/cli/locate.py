"""`skyspeck locate`."""

import logging
import math
from pathlib import Path
from typing import Annotated

import typer

from skyspeck.cli.messages import counted, say
from skyspeck.cli.site_recordings import RowsArgument, SiteArgument, SizeOption, read_recordings
from skyspeck.core.errors import InputError

POOR_AIM = 0.3
"""Where rays miss each other by more degrees than this, calibration is worth a flight."""

log = logging.getLogger(__name__)


def locate(
    site: SiteArgument,
    rows: RowsArgument,
    csv: Annotated[
        Path | None,
        typer.Option(
            dir_okay=False,
            help="Write five rows a second for each incident.",
            show_default="standard output",
        ),
    ] = None,
    geojson: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write each incident's path as GeoJSON.")
    ] = None,
    kml: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write each incident's path as KML.")
    ] = None,
    size: SizeOption = None,
) -> None:
    """Join several cameras' rows into incidents, with positions."""
    from skyspeck.fusion import recordings as recorded
    from skyspeck.fusion.incidents import Fusion
    from skyspeck.outputs.files import positions

    if csv is None and not (geojson or kml):
        csv = Path("-")
    asked = (csv, positions.as_csv), (geojson, positions.as_geojson), (kml, positions.as_kml)
    outputs = {path: form for path, form in asked if path}
    if len(outputs) < sum(1 for path, _ in asked if path):
        raise typer.BadParameter("give --csv, --geojson and --kml a file each")
    for path, form in outputs.items():
        _check_free(path, form([]))
    recordings = read_recordings(site, rows, size or ())
    cameras = [recording.camera for recording in recordings]
    if lost := [x.name for x in cameras if x.pose and math.isnan(x.pose.heading)]:
        raise InputError(
            f"{site}: camera {lost[0]!r} has no heading; give it, or run `skyspeck calibrate`"
        )
    recorded.check_overlap(recordings)
    recorded.check_crowding(recordings)
    if cameras and cameras[0].altitude is None:
        log.warning("no camera has an altitude, so they are taken to stand at one height")
    fusion = Fusion(cameras)
    incidents = recorded.locate(fusion, recordings)
    for path, form in outputs.items():
        _write(path, form(incidents))

    located = [incident for incident in incidents if incident.position]
    say(
        f"{counted(len({x.id for x in incidents}), 'incident')}, "
        f"{len({x.id for x in located}):,} with a position; {counted(len(located), 'position')} "
        f"and {len(incidents) - len(located):,} with a bearing only"
    )
    if not incidents:
        log.warning("no track in these rows is labelled drone")
    elif len(cameras) == 1:
        say("One camera gives a bearing only. A position needs two, some way apart.")
    elif not located:
        log.warning(
            "no rays crossed: either they are nearly parallel, or the cameras saw different "
            "things, or their aims or clocks are wrong, which `skyspeck calibrate` can mend"
        )
    elif (worst := max(fusion.bearing_errors.values(), default=0)) > POOR_AIM:
        log.warning("the rays miss each other by up to %.1f°; try `skyspeck calibrate`", worst)


def _check_free(path: Path, empty: str) -> None:
    """Only an earlier result in the same format may be replaced."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            start = empty.encode()[: len(empty) - 4].partition(b"<Document")[0]
            if file.read(len(start)) != start:
                raise InputError(f"{path}: exists and is no result of locate; name another file")


def _write(path: Path, text: str) -> None:
    from skyspeck.outputs.files.new_files import set_aside, write_whole

    if path == Path("-"):
        typer.echo(text, nl=False)
    elif path.exists() and not path.is_file():  # It is a pipe or a device.
        path.write_bytes(text.encode())
    else:
        if path.is_file() and path.stat().st_size:
            set_aside(path)
        write_whole(path, text.encode())
