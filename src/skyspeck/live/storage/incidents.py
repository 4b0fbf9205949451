"""The present state of every alert and incident, and the search of it.

Times are UTC texts as events have them, which sort as the times do.
"""

import json
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from skyspeck.live.storage.database import Database
from skyspeck.outputs.publishers.events import Event

Mark: TypeAlias = Literal["drone", "bird", "aircraft", "ground", "nothing"]
LARGEST_NUMBER = 2**63 - 1
WAITING = "acknowledged IS NULL AND certainty NOT NULL AND silenced IS NULL"


class AlertRow(NamedTuple):
    number: int
    id: str
    incident: str
    time: str
    ended: str | None
    label: str
    certainty: str | None
    mark: Mark | None = None


class IncidentRow(NamedTuple):
    number: int
    """The number of its first event."""
    id: str
    time: str
    ended: str | None = None
    camera_ids: str = " "
    """Each id has a space on either side, so that SQL can search for it."""
    azimuth: float | None = None
    """The direction in which it was first seen."""
    label: str = "drone"
    certainty: str | None = None
    """It is None once the incident has been withdrawn."""
    silenced: str | None = None
    merged_into: str | None = None
    acknowledged: str | None = None
    acknowledged_by: str | None = None
    mark: Mark | None = None
    held: bool = False
    alarm: int = 0
    """Alarms are numbered across the site, and it takes a new one whenever it sounds anew."""
    sounded: str | None = None
    """When it began to wait, or to wait again after an acknowledgement."""
    gaps: int = 0
    flight: str | None = None
    call_sign: str | None = None
    closer_look: str | None = None
    """These four are fusion's latest findings, as its events give them."""
    is_fused: bool = False
    """Whether fusion is following it."""
    has_unseen: bool = False
    """Whether it was still waiting when a track that may be something else took it up."""
    may_be_flight: str | None = None
    """The authorised flight that it may prove to be, once it has a position."""

    @property
    def is_waiting(self) -> bool:
        """Whether it still asks for someone's attention. `WAITING` says the same in SQL."""
        return bool(self.certainty and not self.acknowledged and not self.silenced)


@dataclass(frozen=True, slots=True)
class Search:
    """A filter of incidents. A key that is None matches every incident."""

    since: str | None = None
    until: str | None = None
    camera: str | None = None
    certainty: Literal["identified", "possible", "withdrawn"] | None = None
    mark: Mark | Literal["none"] | None = None
    acknowledged: bool | None = None
    waiting: bool | None = None
    open: bool | None = None
    held: bool | None = None
    in_view_since: str | None = None
    """Unlike `since`, it also finds those that began before, and had not yet ended."""
    through: int | None = None
    """The highest incident number that is found."""

    def as_sql(self) -> tuple[str, list[object]]:
        """Returns an SQL condition and the values for its placeholders."""
        compared = {
            "time >= ?": self.since,
            "time < ?": self.until,
            "(ended IS NULL OR ended >= ?)": self.in_view_since,
            "number <= ?": self.through,
            "instr(camera_ids, ?)": self.camera and f" {self.camera} ",
            "ifnull(certainty, 'withdrawn') = ?": self.certainty,
            "ifnull(mark, 'none') = ?": self.mark,
        }
        flags = {
            "acknowledged NOT NULL": self.acknowledged,
            WAITING: self.waiting,
            "ended IS NULL": self.open,
            "held": self.held,
        }
        given = {test: value for test, value in compared.items() if value is not None}
        tests = [test if x else f"NOT ({test})" for test, x in flags.items() if x is not None]
        return " AND ".join(["merged_into IS NULL", *given, *tests]), [*given.values()]


class Incidents:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, incident_id: str) -> IncidentRow | None:
        """The incident with this id, or the one that it was merged into."""
        rows = self._database.rows("SELECT * FROM all_incidents WHERE id = ?", incident_id)
        found = IncidentRow(*rows[0]) if rows else None
        return self.get(found.merged_into) if found and found.merged_into else found

    def containing(self, some_id: str) -> IncidentRow | None:
        """Takes the id of an incident, or of any of its alerts."""
        alert = self.alert(some_id)
        return self.get(alert.incident if alert else some_id)

    def merged_into(self, incident: IncidentRow) -> list[IncidentRow]:
        query = "SELECT * FROM all_incidents WHERE merged_into = ?"
        return [IncidentRow(*row) for row in self._database.rows(query, incident.id)]

    def search(
        self, search: Search, limit: int, before: int = LARGEST_NUMBER, after: int | None = None
    ) -> list[IncidentRow]:
        """The page just above the number `after`, or else just below `before`, newest first."""
        test, values = search.as_sql()
        query = f"""SELECT * FROM all_incidents WHERE {test} AND number < ? AND number > ?
            ORDER BY number {"DESC" if after is None else ""} LIMIT ?"""
        rows = self._database.rows(query, *values, before, after or 0, limit)
        return sorted((IncidentRow(*row) for row in rows), reverse=True)

    def count(self, search: Search) -> int:
        test, values = search.as_sql()
        query = f"SELECT count(*) FROM (SELECT 1 FROM all_incidents WHERE {test})"
        return int(self._database.rows(query, *values)[0][0])

    def count_by_time(self, search: Search, step_s: int) -> list[tuple[int, str, int]]:
        """Each row has a step's number from `search.since`, a certainty and a count."""
        test, values = search.as_sql()
        query = f"""SELECT CAST((julianday(time) - julianday(?)) * 86400 + 0.0005 AS INTEGER) / ?,
            ifnull(certainty, 'withdrawn'), count(*) FROM all_incidents
            WHERE {test} GROUP BY 1, 2"""
        return self._database.rows(query, search.since, step_s, *values)

    def alert(self, alert_id: str) -> AlertRow | None:
        rows = self._database.rows("SELECT * FROM all_alerts WHERE id = ?", alert_id)
        return AlertRow(*rows[0]) if rows else None

    def alerts_of(self, incident_id: str) -> list[AlertRow]:
        """The oldest first."""
        query = "SELECT * FROM all_alerts WHERE incident = ? ORDER BY +number"
        return [AlertRow(*row) for row in self._database.rows(query, incident_id)]

    def event_of(self, alert: AlertRow) -> Event:
        ((body,),) = self._database.rows(
            "SELECT body FROM all_events WHERE number = ?", alert.number
        )
        event: Event = json.loads(body)
        return event
