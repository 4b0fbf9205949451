"""What a message to a person says."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

from skyspeck.core.text import duration
from skyspeck.fusion.landmarks import bearing_in_words, flight_in_words, height_in_words
from skyspeck.live.config.site import Site
from skyspeck.live.storage.incidents import IncidentRow
from skyspeck.outputs.publishers.events import Bearing, Chapter, IncidentPosition, unix_time
from skyspeck.outputs.publishers.notify import Message

MOST_BEARINGS = 3
LONGEST_BODY = 1000
"""Some services cut a message at 1,024 characters."""
NOT_A_DRONE = {
    "bird": "a bird",
    "aircraft": "an aircraft",
    "ground": "something on the ground",
    "nothing": "no drone",
}


class IncidentReport(NamedTuple):
    """All that is known of one incident."""

    incident: IncidentRow
    cameras: list[str]
    position: IncidentPosition | None
    place: str
    bearings: list[Bearing]
    is_live: bool
    """Whether the position and bearings are of this moment."""


class Wording:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._at_site = f" at {site.name}" if site.name else ""

    def drones(self, reports: Sequence[IncidentReport], delay: str) -> Message:
        """Tells the first drone in full and lists the rest. `delay` says why it is late."""
        first, *others = reports
        incident = first.incident
        lines = [f"{self._sighting(first)}.", *self._place(first)]
        if incident.ended:
            lines.append(f"It has been out of sight since {self._clock(incident.ended)}.")
        if incident.acknowledged:
            lines.append(f"{incident.acknowledged_by or 'Someone'} has acknowledged it.")
        lines += [delay, self._link(f"#incident={incident.id}"), "Also:" if others else ""]
        listed = [f"{self._sighting(x, first)}{_where(x)}." for x in others]
        body = _fitted(lines, listed, lambda count: self._crowds(others[count:], first))
        more = f", and {len(others)} more" if others else ""
        return Message(f"{_what(incident)}{self._at_site}{more}", body)

    def follow_up(self, reports: Sequence[IncidentReport], story: Sequence[Chapter]) -> Message:
        """The closing message for drones that are gone or explained. `story` is the first one's."""
        first, *others = reports
        title, ending = self._outcome(first.incident)
        lines = [f"{self._sighting(first, noun=True)} {ending}."]
        # If the story is too long, its first and last sightings are kept.
        weighty = sorted(story, key=lambda chapter: chapter["kind"] not in ("first", "last"))
        told = {x["text"]: f"{self._local(x['time']):%H:%M:%S} {x['text']}" for x in story}
        link, room = self._link(f"#incident={first.incident.id}"), LONGEST_BODY * 2 // 3
        sizes = accumulate(len(told[chapter["text"]]) for chapter in weighty)
        kept = {x["text"] for x, size in zip(weighty, sizes, strict=True) if size < room}
        lines += [*(line for text, line in told.items() if text in kept), link]
        listed = [
            f"{self._sighting(x, first, True)} {self._outcome(x.incident)[1]}." for x in others
        ]

        def rest(count: int) -> list[str]:
            return [f"{len(others) - count} more are gone or explained."] * (count < len(others))

        more = f", and {len(others)} more" if others else ""
        body = _fitted([*lines, "Also:" if others else ""], listed, rest)
        return Message(f"{title}{self._at_site}{more}", body, is_bad_news=False)

    def troubles(self, begun: Sequence[str], mended: Sequence[str]) -> Message:
        """Takes a sentence for each new trouble, and the name of each thing that works again."""
        lines = [*begun, *(f"{name} works again." for name in mended), self._link("")]
        title = f"{'Trouble' if begun else 'Working again'}{self._at_site}"
        return Message(title, "\n".join(filter(None, lines)), is_bad_news=bool(begun))

    def test(self, picture: bytes | None) -> Message:
        lines = "This is only a test. No drone was seen.", self._link("")
        title = f"TEST of Skyspeck{self._at_site}"
        return Message(title, "\n".join(filter(None, lines)), picture, is_bad_news=False)

    def _outcome(self, incident: IncidentRow) -> tuple[str, str]:
        """How the incident ended, as a title and as the end of a sentence."""
        if incident.mark in NOT_A_DRONE:
            return "Not a drone", f"has been marked as {NOT_A_DRONE[incident.mark]}"
        if not incident.certainty:
            kind = NOT_A_DRONE.get(incident.label, "no drone")
            kind += f", {incident.call_sign}" if incident.call_sign else ""
            return "Not a drone", f"is now taken for {kind}"
        if incident.silenced == "authorised":
            return "Authorised flight", f"is within the authorised flight {incident.flight}"
        ended = incident.ended or incident.time
        seconds = max(unix_time(ended) - unix_time(incident.time), 0)
        since = f"{self._local(ended):%H:%M:%S}, after {duration(seconds)}"
        return f"{_what(incident)} out of sight", f"has not been seen since {since}"

    def _sighting(
        self, report: IncidentReport, beside: IncidentReport | None = None, noun: bool = False
    ) -> str:
        """Who saw it and when. The day and time zone are left out if `beside` has named them."""
        *others, last = report.cameras or ["a camera"]
        cameras = f"{', '.join(others)} and {last}" if others else last
        incident = report.incident
        when = self._clock(incident.time, beside and beside.incident.time)
        if noun:
            return f"What {cameras} first saw at {when}"
        text = f"{_what(incident)} seen by {cameras} at {when}"
        return f"{text}, and again after a gap" if incident.gaps else text

    def _crowds(self, reports: Sequence[IncidentReport], beside: IncidentReport) -> list[str]:
        """A line for each camera and certainty, so that a flock fits a phone and hides nobody."""
        crowds = defaultdict[tuple[str, ...], list[IncidentReport]](list)
        for report in reports:
            crowds[_what(report.incident), *report.cameras[:1]].append(report)
        lines = []
        for crowd in crowds.values():
            first, *rest = sorted(crowd, key=lambda report: report.incident.time)
            until = rest and self._clock(rest[-1].incident.time, beside.incident.time)
            more = f", then {len(rest)} more until {until}" if rest else ""
            lines.append(f"{self._sighting(first, beside)}{_where(first)}{more}.")
        return lines

    def _place(self, report: IncidentReport) -> list[str]:
        verb = "It is" if report.is_live else "It was last"
        if not (at := report.position):
            bearings = report.bearings[:MOST_BEARINGS]
            return [f"{verb} {bearing_in_words(**x)}, at an unknown distance." for x in bearings]
        where = _where(report).removeprefix(", ")
        if at["speed"] is not None:
            where += f", {flight_in_words(at['speed'], at['course'] or 0, at.get('climb', 0))}"
        numbers = f"{at['latitude']:.5f}, {at['longitude']:.5f}, ± {math.ceil(at['error'])} m"
        return [f"{verb} {where}.", f"Position: {numbers}."]

    def _local(self, utc: str) -> datetime:
        return datetime.fromtimestamp(unix_time(utc)).astimezone(self._site.timezone)

    def _clock(self, utc: str, beside: str | None = None) -> str:
        moment = self._local(utc)
        if beside and self._local(beside).date() == moment.date():
            return f"{moment:%H:%M:%S}"
        return f"{moment:%H:%M:%S %Z} on {moment.day} {moment:%B}"

    def _link(self, view: str) -> str:
        return f"{address}{view}" if (address := self._site.console_address) else ""


def rough_duration(seconds: float) -> str:
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}s"
    return f"{seconds:.0f} seconds"


def _what(incident: IncidentRow) -> str:
    return "Drone" if incident.certainty == "identified" else "Possible drone"


def _where(report: IncidentReport) -> str:
    if at := report.position:
        return f", {report.place}" + (
            f", {height_in_words(at['height'])}" if "height" in at else ""
        )
    return "".join(f", {bearing_in_words(**bearing)}" for bearing in report.bearings[:1])


def _fitted(lines: list[str], listed: list[str], rest: Callable[[int], list[str]]) -> str:
    """Lists as many as fit. `rest` sums up those after a given number."""
    body = ""
    for count in range(len(listed) + 1):
        longer = "\n".join(filter(None, [*lines, *listed[:count], *rest(count)]))
        if body and len(longer) > max(LONGEST_BODY, len(body)):
            break
        body = longer
    return body
