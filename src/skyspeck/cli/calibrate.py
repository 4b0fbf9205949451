"""`skyspeck calibrate`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from skyspeck.cli.messages import printable
from skyspeck.cli.site_recordings import RowsArgument, SiteArgument, SizeOption, read_recordings
from skyspeck.core.errors import InputError

logger = logging.getLogger(__name__)


def calibrate(
    site: SiteArgument,
    rows: RowsArgument,
    out: Annotated[
        Path, typer.Option(metavar="NEW.toml", dir_okay=False, help="The site file to write.")
    ],
    log: Annotated[
        Path | None,
        typer.Option(
            metavar="FLIGHT",
            help="The drone's own log, as GPX or CSV. Fewer than three cameras need it.",
        ),
    ] = None,
    size: SizeOption = None,
) -> None:
    """Find each camera's heading, tilt, roll and clock offset from a flight that it saw."""
    from skyspeck.fusion import calibration
    from skyspeck.fusion.flight_log import read_flight_log
    from skyspeck.fusion.recordings import check_overlap
    from skyspeck.live.config.survey import with_poses

    if out.is_file() and out.stat().st_size:
        raise InputError(f"{out}: exists already; name another file with --out")
    recordings = read_recordings(site, rows, size or ())
    if not recordings:
        raise InputError(f"no camera's rows hold a track. {calibration.HOW_TO_FLY}")
    if not log:
        check_overlap(recordings)
    results = calibration.calibrate(recordings, read_flight_log(log) if log else None)
    text = with_poses(site, [result.camera for result in results])
    out.parent.mkdir(parents=True, exist_ok=True)
    out.touch(site.stat().st_mode & 0o777 | 0o600)  # It holds the same passwords.
    out.write_bytes(text.encode())

    width = max(len("camera"), *(len(result.camera.name) for result in results))
    header = "heading     tilt     roll     clock  flight         residual  uncertainty"
    typer.echo(f"{'camera':{width}}   {header}")
    for camera, seconds, miss, miss_px, doubt, _ in results:
        assert camera.pose
        heading, tilt, _, roll, _ = camera.pose
        typer.echo(
            f"{printable(camera.name):{width}}  {heading:7.2f}° {tilt:7.2f}° {roll:7.2f}° "
            f"{camera.clock_offset:+7.3f} s {seconds:5.0f} s  "
            f"{miss:6.3f}° {miss_px:4.1f} px  {doubt:10.2f}°"
        )
    if out.parent.resolve() != site.parent.resolve():
        logger.info("Relative paths in %s now count from its own folder.", out)
