"""A period's figures for a manager: what flew, what people did, and what the cameras could see."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import get_args

import numpy as np

from skyspeck.core.geometry import COMPASS, compass_point
from skyspeck.core.text import duration
from skyspeck.live.reports.site import SiteFacts, csv_bytes
from skyspeck.live.storage.incidents import LARGEST_NUMBER, IncidentRow, Mark, Search
from skyspeck.live.storage.retention import DAY_S
from skyspeck.live.storage.sight import Span, camera_seconds, downtime, overlap, watched
from skyspeck.live.storage.store import ROWS_AT_A_TIME, Store
from skyspeck.outputs.publishers.events import unix_time, utc_text
from skyspeck.outputs.reports.page import write_page

REPORT_VERSION = 1
LONGEST_PERIOD_DAYS = 3660
CERTAINTIES = "identified", "possible", "withdrawn"


def span_of(store: Store, search: Search) -> Span:
    """A search with no start reaches back to the first thing stored, and one with no end to now."""
    end = unix_time(search.until) if search.until else time.time()
    if since := search.since or search.in_view_since:
        return unix_time(since), end
    firsts = [unix_time(x.time) for x in store.incidents.search(Search(), 1, after=0)]
    firsts += [span.start for span in store.uptime()]
    start = min((x for x in firsts if x < end), default=end - DAY_S)
    return max(start, end - LONGEST_PERIOD_DAYS * DAY_S), end


class Period:
    """The figures from `start` up to `end`, which are Unix times.

    It counts the incidents that `search` finds, or else all that began in that time.
    """

    def __init__(
        self,
        store: Store,
        site: SiteFacts,
        start: float,
        end: float,
        search: Search | None = None,
        camera_names: Mapping[str, str] | None = None,
    ) -> None:
        self.site, self.start, self.end = site, start, end
        search = search or Search(since=utc_text(start), until=utc_text(end))
        camera = (camera_names or {}).get(search.camera or "", search.camera)
        self.filters = _filters_of(replace(search, camera=camera))
        self.deleted_before = store.deleted_before if store.deleted_before > start else None
        first, last = site.local(start).date(), site.local(end - 0.001).date()
        self.file_stem = f"skyspeck-report-{first}-to-{last}"
        rows = {
            "total": ["all"],
            "day": [str(first + timedelta(n)) for n in range((last - first).days + 1)],
            "hour": [f"{hour:02}:00" for hour in range(24)],
            "direction": [*COMPASS, "no bearing"],
            "mark": [*get_args(Mark), "not marked"],
        }
        self.counts = {by: {row: Counter[str]() for row in names} for by, names in rows.items()}
        """For each way of dividing the incidents and each of its rows, a count by certainty."""
        self.acknowledged = self.waiting = self.silenced = 0
        waits = []
        for incident in _incidents(store, search):
            self._count(incident)
            # One that woke nobody may be acknowledged days later, which is no slow response.
            if incident.acknowledged and incident.certainty and not incident.silenced:
                sounded = unix_time(incident.sounded or incident.time)
                waits.append(max(unix_time(incident.acknowledged) - sounded, 0))
        self.waits = {
            name: round(float(np.percentile(waits, share)), 1)
            for name, share in (("median", 50), ("90th percentile", 90), ("longest", 100))
            if waits
        }
        uptime, past = store.uptime(), (start, max(min(end, time.time()), start))
        spans = watched(uptime)
        self.elapsed_s = round(past[1] - past[0])
        self.watched_s = round(sum(overlap(span, past) for span in spans))
        self.unrecorded_s = round(overlap((start, spans[0][0] if spans else end), past))
        self.down = [span for span in downtime(uptime) if overlap(span, past)]
        self.cameras = dict(sorted(camera_seconds(store, past).items()))

    def write_html(self, path: Path) -> None:
        parts = {"period": self, "site": self.site, "duration": duration}
        write_page(path, "live/reports/period.html", certainties=CERTAINTIES, **parts)

    def write_csv(self, path: Path) -> None:
        path.write_bytes(csv_bytes([("section", "item", "measure", "value"), *self._rows()]))

    def _count(self, incident: IncidentRow) -> None:
        local = self.site.local(max(unix_time(incident.time), self.start))
        azimuth, found = incident.azimuth, incident.certainty or "withdrawn"
        # A person's mark goes before what Skyspeck found, except where the two are compared.
        settled = {None: found, "drone": "identified"}.get(incident.mark, "withdrawn")
        for by, row in (
            ("total", "all"),
            ("day", str(local.date())),
            ("hour", f"{local.hour:02}:00"),
            ("direction", "no bearing" if azimuth is None else compass_point(azimuth)),
            ("mark", incident.mark or "not marked"),
        ):
            self.counts[by].setdefault(row, Counter())[found if by == "mark" else settled] += 1
        self.acknowledged += bool(incident.acknowledged)
        self.waiting += incident.is_waiting
        self.silenced += bool(incident.silenced)

    def _rows(self) -> Iterator[tuple[str, str, str, object]]:
        yield "report", "all", "version", REPORT_VERSION
        for name, when in (("since", self.start), ("until", self.end)):
            yield "report", "all", name, self.site.local(when).isoformat(timespec="seconds")
        if self.deleted_before:
            then = self.site.local(self.deleted_before).isoformat(timespec="seconds")
            yield "report", "all", "deleted before", then
        yield from (("filter", "all", key, value) for key, value in self.filters.items())
        for by, rows in self.counts.items():
            for row, counts in rows.items():
                yield from ((by, row, certainty, counts[certainty]) for certainty in CERTAINTIES)
        for name in ("acknowledged", "waiting", "silenced"):
            yield "response", "all", name, getattr(self, name)
        for name, seconds in self.waits.items():
            yield "response", name, "seconds to acknowledge", seconds
        for name in ("elapsed", "watched", "unrecorded"):
            yield "uptime", "all", f"seconds {name}", getattr(self, f"{name}_s")
        for camera, spent in self.cameras.items():
            for state in ("seeing", "reduced", "blind", "offline"):
                yield "camera", camera, f"seconds {state}", spent[state]


def _filters_of(search: Search) -> dict[str, str]:
    keys = "camera", "certainty", "mark", "acknowledged", "waiting", "held", "open"
    given = {key: value for key in keys if (value := getattr(search, key)) is not None}
    return {key: {True: "yes", False: "no"}.get(value, value) for key, value in given.items()}


def _incidents(store: Store, search: Search) -> Iterator[IncidentRow]:
    before = LARGEST_NUMBER
    while page := store.incidents.search(search, ROWS_AT_A_TIME, before):
        yield from page
        before = page[-1].number
