"""`skyspeck range`."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, BadParameter, Option

from skyspeck.cli.messages import printable, say, say_error, stage_bar
from skyspeck.cli.options import SensorOption, state_beside
from skyspeck.cli.site_recordings import ReportOption, camera_named, check_free, claim_report
from skyspeck.core.errors import InputError

if TYPE_CHECKING:
    from skyspeck.core.settings import Sensor
    from skyspeck.live.config.site import Site
    from skyspeck.live.siting.reach import RangeMeasurement

NICENESS = 15
"""A `watch` on the same machine must not drop frames for it."""


def measure_range(
    source: Annotated[
        Path, Argument(metavar="SITE.toml|VIDEO", help="A site file, or one camera's recording.")
    ],
    field_of_view: Annotated[
        float | None, Option(help="The recording's view, in degrees from left to right.")
    ] = None,
    sensor: SensorOption = None,
    camera: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only this camera. May be repeated.", show_default="all"),
    ] = None,
    flights: Annotated[
        int, Option(min=1, max=1000, help="Flights of each size of drone against each backdrop.")
    ] = 10,
    state: Annotated[
        Path | None,
        Option(
            exists=True,
            file_okay=False,
            help="The state folder of `watch`, for its drawn zones and learnt classifier.",
            show_default="SITE-state beside the site file",
        ),
    ] = None,
    out: ReportOption = None,
) -> None:
    """Measure how far each camera sees, by flying simulated drones through its picture."""
    from skyspeck.live.siting.range_report import CameraSection, weak_places, write_range_report
    from skyspeck.live.siting.reach import read_measurements, write_measurements
    from skyspeck.live.siting.trials import RangeTest

    site = _site(source, field_of_view, sensor, state)
    names = [x.name for x in site.camera]
    chosen = [camera_named(name, source, names) for name in camera or names]
    read_measurements(site.protect.ranges)  # A file that is not ours is refused before the work.
    check_free(out)
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    sections, failures = {}, {}
    for config in (x for x in site.camera if x.name in chosen):
        say(f"Flying at {config.name}, which takes some minutes.", "dim")
        try:
            test = RangeTest.of(config, site.device)
        except InputError as error:
            failures[config.name] = str(error)
            say_error(f"{config.name}: {error}")
            continue
        with stage_bar() as show:
            measurement = test.run(flights, partial(show, config.name))
        sections[config.name] = CameraSection(measurement, weak_places(test, config.privacy))
        _print(config.name, measurement)
        if site.protect.ranges:
            write_measurements(site.protect.ranges, {config.name: measurement})
    if sections:
        (page,) = claim_report(out, source, "range")
        write_range_report(page, sections, failures, flights)
        say("These drones are simulated. Real ones that are tiny and faint are found later.", "dim")
        say(f"Wrote {' and '.join(map(str, filter(None, (page, site.protect.ranges))))}.")
    if failures:
        raise typer.Exit(1)


def _site(
    source: Path, field_of_view: float | None, sensor: "Sensor | None", state: Path | None
) -> "Site":
    from skyspeck.live.config.site_file import read_site, site_of_one_camera
    from skyspeck.live.siting.trials import as_watched

    if source.suffix.lower() == ".toml":
        if field_of_view or sensor:
            raise BadParameter("a site file names each camera's sensor and field_of_view")
        site = read_site(source, may_lack_files=True)
        return as_watched(site, state or state_beside(source))
    if field_of_view is None:
        raise BadParameter("a recording needs its field of view", param_hint="--field-of-view")
    return site_of_one_camera(str(source), sensor, heading=0, field_of_view=field_of_view)


def _print(name: str, measurement: "RangeMeasurement") -> None:
    from skyspeck.live.siting.reach import SPANS

    typer.echo(
        f"{printable(name)} (simulated)\nagainst   drone  tracked    alert  identified  warning"
    )
    for backdrop, reaches in measurement.reach.items():
        for span, reach in zip(SPANS, reaches, strict=True):
            tracked, alert, identified = (f"{x:,.0f} m" if x else "never" for x in reach)
            typer.echo(
                f"{backdrop:7} {span:5g} m {tracked:>8} {alert:>8} {identified:>11} "
                f"{reach.warning_s:6.0f} s"
            )
