"""`skyspeck plan`."""

import json
from typing import Annotated

import typer
from typer import Option

from skyspeck.cli.messages import say
from skyspeck.cli.site_recordings import (
    ReportOption,
    SiteArgument,
    SpanOption,
    claim_report,
    protect_with,
)


def plan(
    site: SiteArgument,
    span: SpanOption = None,
    height: Annotated[
        float | None,
        Option(
            help="The drone's metres above the lowest camera.",
            show_default="protect.height, or 30",
        ),
    ] = None,
    out: ReportOption = None,
) -> None:
    """Draw where a site would alert and give positions, before any camera is bought."""
    from skyspeck.live.siting.layout import Layout
    from skyspeck.live.siting.plan import CoveragePlan

    layout = Layout(site)
    protect = protect_with(layout.site.protect, span=span, height=height)
    result = CoveragePlan(layout, protect.span, protect.height)
    page, areas = claim_report(out, site, "plan", ".geojson")
    result.write_html(page)
    areas.write_text(json.dumps(result.as_geojson()), "utf-8")
    typer.echo("\n".join(result.findings))
    say("The ranges are simulated, and nothing is known of what blocks the view.", "dim")
    say(f"Wrote {page} and {areas}.")
