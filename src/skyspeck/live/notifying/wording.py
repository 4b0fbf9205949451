"""What a message to a person says."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import pymap3d

from skyspeck.live.config.site import Site
from skyspeck.live.storage.incidents import Incident
from skyspeck.outputs.publishers.events import Bearing, IncidentPosition, unix_time
from skyspeck.outputs.publishers.notify import Message

COMPASS = "north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west"
HOVERING_M_S = 1.5
MOST_LISTED = 5


class Report(NamedTuple):
    """All that is known of one incident."""

    incident: Incident
    cameras: list[str]
    position: IncidentPosition | None
    bearings: list[Bearing]
    is_live: bool
    """Whether the position and bearings are of this moment."""


class Wording:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._at_site = f" at {site.name}" if site.name else ""

    def drones(self, reports: Sequence[Report], delay: str) -> Message:
        """The first is told in full. `delay` says why the message comes only now, if it does."""
        first, *others = reports
        incident = first.incident
        lines = [f"{self._sighting(first)}.", *self._place(first)]
        if incident.ended:
            lines.append(f"It has been out of sight since {self._clock(incident.ended)}.")
        if incident.acknowledged:
            lines.append(f"{incident.acknowledged_by or 'Someone'} has acknowledged it.")
        lines += [delay, self._link(f"#incident={incident.id}")]
        if others:
            lines += ["Also:", *(f"{self._sighting(x)}." for x in others[:MOST_LISTED])]
        lines += self._crowds(others[MOST_LISTED:])
        more = f", and {len(others)} more" if others else ""
        return Message(f"{_what(incident)}{self._at_site}{more}", "\n".join(filter(None, lines)))

    def troubles(self, begun: Sequence[str], mended: Sequence[str]) -> Message:
        """Takes a sentence for each new trouble, and the name of each thing that works again."""
        lines = [*begun, *(f"{name} works again." for name in mended), self._link("")]
        title = f"{'Trouble' if begun else 'Working again'}{self._at_site}"
        return Message(title, "\n".join(filter(None, lines)), is_bad_news=bool(begun))

    def test(self, picture: bytes | None) -> Message:
        lines = "This is only a test. No drone was seen.", self._link("")
        title = f"TEST of Skyspeck{self._at_site}"
        return Message(title, "\n".join(filter(None, lines)), picture, is_bad_news=False)

    def _sighting(self, report: Report) -> str:
        *others, last = report.cameras or ["a camera"]
        cameras = f"{', '.join(others)} and {last}" if others else last
        incident = report.incident
        text = f"{_what(incident)} seen by {cameras} at {self._clock(incident.time)}"
        return f"{text}, and again after a gap" if incident.gaps else text

    def _crowds(self, reports: Sequence[Report]) -> list[str]:
        """A line for each camera and certainty, so that a flock fits a phone and hides nobody."""
        crowds = defaultdict[tuple[str, ...], list[Report]](list)
        for report in reports:
            crowds[_what(report.incident), *report.cameras[:1]].append(report)
        lines = []
        for crowd in crowds.values():
            first, *rest = sorted(crowd, key=lambda report: report.incident.time)
            more = rest and f", then {len(rest)} more until {self._clock(rest[-1].incident.time)}"
            lines.append(f"{self._sighting(first)}{more or ''}.")
        return lines

    def _place(self, report: Report) -> list[str]:
        verb = "It is" if report.is_live else "It was last"
        placed = [x for x in self._site.camera if x.position]
        if not ((at := report.position) and placed):
            return [
                f"{verb} {_compass(x['azimuth'])} of {x['camera']} (bearing "
                f"{round(x['azimuth']) % 360}°, {x['elevation']:z.0f}° up), at an unknown distance."
                for x in report.bearings[:MOST_LISTED]
            ]
        place = at["latitude"], at["longitude"]
        offsets = {
            x.name: pymap3d.geodetic2aer(*place, 0, x.latitude, x.longitude, 0) for x in placed
        }
        nearest, (azimuth, _, distance) = min(offsets.items(), key=lambda offset: offset[1][2])
        parts = [f"{verb} {distance:.0f} m {_compass(azimuth)} of {nearest}"]
        if "height" in at:
            parts.append(f"{at['height']:z.0f} m up")
        if (speed := at["speed"]) is not None:
            flying = f"flying {_compass(at['course'] or 0)} at {speed:.0f} m/s"
            parts.append("hovering" if speed < HOVERING_M_S else flying)
        error = math.ceil(at["error"])
        return [f"{', '.join(parts)}.", f"Position: {place[0]:.5f}, {place[1]:.5f}, ± {error} m."]

    def _clock(self, utc: str) -> str:
        moment = datetime.fromtimestamp(unix_time(utc)).astimezone(self._site.timezone)
        return f"{moment:%H:%M:%S %Z} on {moment.day} {moment:%B}"

    def _link(self, view: str) -> str:
        return f"{address}{view}" if (address := self._site.console_address) else ""


def span(seconds: float) -> str:
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}s"
    return f"{seconds:.0f} seconds"


def _what(incident: Incident) -> str:
    return "Drone" if incident.certainty == "identified" else "Possible drone"


def _compass(azimuth: float) -> str:
    return COMPASS[round(azimuth / 45) % 8]
