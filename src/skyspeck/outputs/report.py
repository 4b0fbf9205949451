"""One self-contained page on which an hour of footage is reviewed in a minute."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

import jinja2

from skyspeck.outputs.sightings import Sighting
from skyspeck.outputs.style import TIME_TO_ALERT_S, clock, colour_of, urgency_rank


@dataclass(slots=True)
class Reviewed:
    """One source, as the report lists it."""

    number: int
    name: str
    sensor: str
    is_sequence: bool
    is_tracked: bool
    frames: int = 0
    seconds: float = 0.0
    boxes: int = 0
    sightings: list[Sighting] = field(default_factory=list)
    stills: dict[str, Path] = field(default_factory=dict)
    """The annotated copy of each still, by `Sighting.source`."""
    video: Path | None = None

    @property
    def is_too_short(self) -> bool:
        return self.is_tracked and self.seconds < TIME_TO_ALERT_S


def write_report(path: Path, sources: Sequence[Reviewed], problems: Sequence[str]) -> None:
    """Drones come first. Links lead to the annotated copies, which lie beside the page."""
    cards = [(source, sighting) for source in sources for sighting in source.sightings]
    cards.sort(key=lambda card: (urgency_rank(card[1].label), card[1].label))
    groups = {label: list(group) for label, group in groupby(cards, lambda card: card[1].label)}
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        clock=clock,
        colour=lambda label: "#{:02x}{:02x}{:02x}".format(*colour_of(label)),
        embedded=lambda jpeg: "data:image/jpeg;base64," + base64.b64encode(jpeg).decode(),
        file_name=lambda name: Path(name).name,
        link=lambda file: "./" + quote(file.name),
    )
    template = templates.get_template("report.html")
    page = template.stream(sources=sources, groups=groups, problems=problems)
    page.dump(str(path), "utf-8", "backslashreplace")
