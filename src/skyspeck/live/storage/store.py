"""Events, what people made of them, and what must be remembered across a restart."""

import json
import logging
import threading
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from skyspeck.live.storage.alarms import Alarms
from skyspeck.live.storage.database import Database
from skyspeck.live.storage.incidents import LARGEST_NUMBER, AlertRow, Incidents, Mark, Search
from skyspeck.outputs.publishers.events import Chapter, Event, summary, utc_text

Verdict: TypeAlias = Mark | Literal["not_drone"]
"""The API's `not_drone` is stored as the mark `nothing`."""
BAD_NEWS = ("alert", "camera_offline", "camera_degraded")
ROWS_AT_A_TIME = 500
"""A long job lets go of the database after so many, so that no alert waits for it."""
HEARTBEAT_EVERY_S, LONGEST_SILENCE_S = 10.0, 60.0
DELETION_NOTE = "deleted"

log = logging.getLogger(__name__)


class Numbered(NamedTuple):
    number: int
    event: Event


class StoredAlert(NamedTuple):
    number: int
    event: Event
    updates: list[Event]
    end: Event | None
    incident: str
    acknowledged: str | None
    mark: Mark | None

    @property
    def latest(self) -> Event:
        """The event whose label, certainty and reason hold now."""
        return [self.event, *self.updates][-1]


class AlertValue(NamedTuple):
    """What decides how long an alert's files are kept."""

    id: str
    certainty: str | None
    mark: Mark | None
    held: bool
    """These three are its incident's, since every view of a drone is evidence of it. But an alert
    that was marked as a drone stays so if fusion moves it to another incident."""

    @property
    def is_pinned(self) -> bool:
        return self.held or self.mark == "drone"


class AuditEntry(NamedTuple):
    number: int
    time: str
    user: str | None
    """None where the console has no named users."""
    action: str
    subject: str | None
    """The id of an incident, a camera or a flight."""
    detail: str | None


class Uptime(NamedTuple):
    """A span of Unix time in which `watch` ran."""

    number: int
    start: float
    end: float
    events_before: int
    """How many events were stored when that run of `watch` began."""


class Store:
    """A site's events, numbered from 1. Only age or damage leaves gaps. Any thread may call it.

    No change fails for want of disk: it waits in memory, and `problem` says so.
    """

    def __init__(self, folder: Path, read_only: bool = False) -> None:
        self.folder, self.database = folder, Database(folder, read_only)
        self.incidents = Incidents(self.database)
        self.alarms = Alarms(self.database, self.incidents)
        self._rows = self.database.rows
        # The numbers of what was deleted are not given out again.
        self.deleted_before, event_number, alarm_number = self.recall(DELETION_NOTE, (0.0, 0, 0))
        """Incidents that ended before this Unix time may have been deleted for their age."""
        self.alarms.last = max(self.alarms.last, alarm_number)
        self.last_number: int = max(self.database.next_number("events") - 1, event_number)
        self._events_at_start = self.last_number
        self.revision = 0
        """Rises with each change that the console should show."""
        self.story_so_far: Callable[[str], list[Chapter]] = lambda _incident_id: []
        """Gives the story of an open incident, which is stored only when the incident ends."""
        self._changed = threading.Condition(self.database.lock)
        self._uptime: Uptime | None = None
        self._waiting_at = -1, 0
        if not read_only:
            self.alarms.end_abandoned()

    @property
    def problem(self) -> str | None:
        return self.database.problem

    def append(self, event: Event) -> None:
        """Stores the event, and writes into it what was decided about its incident."""
        kind = event["event"]
        subject = event["id"] if kind == "alert" else event.get("alert") or event.get("incident")
        with self.database.changing():
            number = self.last_number + 1
            try:
                self.alarms.fold(number, event)
            finally:  # Whatever becomes of its incident, the event must go out.
                self.database.put("events", (number, kind, subject, json.dumps(event)))
                self.last_number, self.revision = number, self.revision + 1
                self._changed.notify_all()
        log.log(logging.WARNING if kind in BAD_NEWS else logging.INFO, "%s", summary(event))

    def events_after(self, number: int, limit: int, wait_s: float = 0.0) -> list[Numbered]:
        with self._changed:
            self._changed.wait_for(lambda: self.database.next_number("events") > number + 1, wait_s)
        return self._events("number > ? ORDER BY number LIMIT ?", number, limit)

    def events_about(self, subject: str) -> list[Numbered]:
        """An alert's events or an incident's `incident_` events, the oldest first."""
        return self._events("subject = ? ORDER BY +number", subject)

    def last_incident_event(self, incident_id: str) -> Event | None:
        condition = "subject = ? AND kind LIKE 'incident%' ORDER BY +number DESC LIMIT 1"
        return next((event for _, event in self._events(condition, incident_id)), None)

    def events_of_kind(self, kind: str) -> list[Numbered]:
        return self._events("kind = ?", kind)

    def alerts(self, limit: int, before: int = LARGEST_NUMBER) -> list[StoredAlert]:
        """The newest first."""
        return self._alerts("number < ? ORDER BY number DESC LIMIT ?", before, limit)

    def alert(self, alert_id: str) -> StoredAlert | None:
        return next(iter(self._alerts("id = ?", alert_id)), None)

    def alerts_of(self, incident_id: str) -> list[StoredAlert]:
        """The oldest first."""
        return [self._whole(row) for row in self.incidents.alerts_of(incident_id)]

    def open_alerts(self) -> list[Event]:
        return [alert.event for alert in self._alerts("ended IS NULL ORDER BY number")]

    def marked_alerts(self) -> list[StoredAlert]:
        """The alerts that a person has marked, the oldest first."""
        return self._alerts("mark NOT NULL ORDER BY number")

    def verdicts(self) -> dict[str, Mark]:
        """The class of each marked alert, by its id."""
        return dict(self._rows("SELECT id, mark FROM all_alerts WHERE mark NOT NULL"))

    def alert_values(self, among: Collection[str] | None = None) -> list[AlertValue]:
        """Lists alerts in the order of storing, whatever the clock said. `among` limits the ids."""
        if among is None:
            among = [alert_id for (alert_id,) in self._rows("SELECT id FROM all_alerts")]
        rows, ids = [], iter(among)
        while batch := list(islice(ids, ROWS_AT_A_TIME)):
            # Each length would be another statement, and SQLite's cache keeps them all.
            batch += [""] * (ROWS_AT_A_TIME - len(batch))
            query = f"""SELECT a.number, a.id, i.certainty,
                    iif(a.mark = 'drone', a.mark, i.mark), held
                FROM all_alerts AS a CROSS JOIN all_incidents AS i ON i.id = a.incident
                WHERE a.id IN ({", ".join("?" * len(batch))})"""
            rows += self._rows(query, *batch)
        return [AlertValue(*row[1:]) for row in sorted(rows)]

    def count_unacknowledged(self) -> int:
        """Counts the unacknowledged incidents that are neither withdrawn nor silenced."""
        with self._changed:
            if self._waiting_at[0] != self.revision:
                self._waiting_at = self.revision, self.incidents.count(Search(waiting=True))
            return self._waiting_at[1]

    def acknowledge(
        self, some_id: str, user: str | None = None, seen: int = LARGEST_NUMBER
    ) -> bool:
        """Takes the id of an incident, or of any of its alerts.

        `seen` is the latest alarm that the person was shown. If the incident has sounded since,
        nothing changes, and the result is False.
        """
        with self.database.changing():
            incident = self.incidents.containing(some_id)
            if not incident or incident.alarm > seen:
                return False
            if not incident.acknowledged:
                now = utc_text(time.time())
                changed = incident._replace(
                    acknowledged=now, acknowledged_by=user, has_unseen=False
                )
                self.database.put("incidents", changed)
                self.record(user, "acknowledged", incident.id)
            return True

    def acknowledge_many(
        self, ids: Iterable[str], user: str | None = None, seen: int = LARGEST_NUMBER
    ) -> None:
        remaining, seen = iter(ids), min(seen, self.alarms.last)
        while batch := list(islice(remaining, ROWS_AT_A_TIME)):
            with self.database.changing():
                for some_id in batch:
                    self.acknowledge(some_id, user, seen)
            time.sleep(0)  # Python's locks are not fair to those who wait.

    def acknowledge_through(
        self,
        number: int,
        user: str | None = None,
        search: Search | None = None,
        seen: int = LARGEST_NUMBER,
    ) -> None:
        """Acknowledges every incident that `search` finds, up to the one with this number."""
        test, values = replace(search or Search(), through=number).as_sql()
        query = f"SELECT id FROM all_incidents WHERE {test} AND acknowledged IS NULL"
        self.acknowledge_many([x for (x,) in self._rows(query, *values)], user, seen)

    def judge(self, alert_id: str, verdict: Verdict | None, user: str | None = None) -> None:
        """Marks one alert, and acknowledges its incident."""
        with self.database.changing():
            if alert := self.incidents.alert(alert_id):
                self.acknowledge(alert.incident, user)
                self._mark(alert.incident, [alert], verdict, user)

    def mark(
        self,
        incident_id: str,
        verdict: Verdict | None,
        user: str | None = None,
        seen: int = LARGEST_NUMBER,
    ) -> bool:
        """Marks the incident with all its alerts, if it can be acknowledged."""
        with self.database.changing():
            incident = self.incidents.get(incident_id)
            if not (incident and self.acknowledge(incident.id, user, seen)):
                return False
            self._mark(incident.id, self.incidents.alerts_of(incident.id), verdict, user)
            return True

    def hold(self, incident_id: str, held: bool, user: str | None = None) -> None:
        """A held incident and its files are deleted neither by age nor for the quota."""
        with self.database.changing():
            if (incident := self.incidents.get(incident_id)) and incident.held != held:
                self.database.put("incidents", incident._replace(held=held))
                self.record(user, "held" if held else "released", incident.id)

    def record(
        self, user: str | None, action: str, subject: str | None = None, detail: str | None = None
    ) -> None:
        """Adds to the log of who did what."""
        with self.database.changing():
            number, now = self.database.next_number("audit"), utc_text(time.time())
            self.database.put("audit", AuditEntry(number, now, user, action, subject, detail))
            self.revision += 1

    def audit(self, limit: int, before: int = LARGEST_NUMBER) -> list[AuditEntry]:
        """The newest first."""
        query = "SELECT * FROM all_audit WHERE number < ? ORDER BY number DESC LIMIT ?"
        return [AuditEntry(*row) for row in self._rows(query, before, limit)]

    def audit_of(self, subjects: Iterable[str]) -> list[AuditEntry]:
        """The oldest first."""
        query = "SELECT * FROM all_audit WHERE subject = ?"
        return sorted(AuditEntry(*row) for x in subjects for row in self._rows(query, x))

    def heartbeat(self) -> None:
        """Notes that `watch` is running. Call it every few seconds."""
        now, span = time.time(), self._uptime
        if span and 0 <= now - span.end < HEARTBEAT_EVERY_S:
            return
        with self.database.changing():
            if span and 0 <= now - span.end < LONGEST_SILENCE_S:
                self._uptime = span._replace(end=now)
            else:  # It has just started, the machine slept, or the clock was set.
                number = self.database.next_number("uptime")
                self._uptime = Uptime(number, now, now, self._events_at_start)
            self.database.put("uptime", self._uptime)

    def uptime(self) -> list[Uptime]:
        """The oldest first. A span ends up to `HEARTBEAT_EVERY_S` early."""
        return [Uptime(*row) for row in self._rows("SELECT * FROM all_uptime ORDER BY number")]

    def recall(self, key: str, default: Any = None) -> Any:
        rows = self._rows("SELECT value FROM all_notes WHERE key = ?", key)
        return json.loads(rows[0][0]) if rows else default

    def remember(self, key: str, value: object) -> None:
        self.database.put("notes", (key, json.dumps(value)))

    def note_change(self) -> None:
        with self._changed:
            self.revision += 1

    def note_deletion(self, ended_before: float) -> None:
        self.deleted_before = max(self.deleted_before, ended_before)
        self.remember(DELETION_NOTE, (self.deleted_before, self.last_number, self.alarms.last))
        self.note_change()

    def keep_up(self) -> None:
        """Saves what waited in memory, and ends expired silences. Call it every few seconds."""
        with self._changed:
            self.database.keep_up()
            self.revision += self.alarms.end_snoozes() + self.alarms.end_locating()

    def _mark(
        self, incident_id: str, alerts: list[AlertRow], verdict: Verdict | None, user: str | None
    ) -> None:
        mark = "nothing" if verdict == "not_drone" else verdict
        changed = [alert._replace(mark=mark) for alert in alerts if alert.mark != mark]
        for alert in changed:
            self.database.put("alerts", alert)
        marks = [mark, *(alert.mark for alert in self.incidents.alerts_of(incident_id))]
        whole: Mark | None = "drone" if "drone" in marks else next(filter(None, marks), None)
        if (incident := self.incidents.get(incident_id)) and (changed or incident.mark != whole):
            self.database.put("incidents", incident._replace(mark=whole))
            self.record(user, "marked" if mark else "unmarked", incident_id, mark)

    def _events(self, condition: str, *values: object) -> list[Numbered]:
        rows = self._rows(f"SELECT number, body FROM all_events WHERE {condition}", *values)
        return [Numbered(number, json.loads(body)) for number, body in rows]

    def _alerts(self, condition: str, *values: object) -> list[StoredAlert]:
        rows = self._rows(f"SELECT * FROM all_alerts WHERE {condition}", *values)
        return [self._whole(AlertRow(*row)) for row in rows]

    def _whole(self, row: AlertRow) -> StoredAlert:
        events = [event for _, event in self.events_about(row.id)]
        (start, *_), updates, ends = (
            [event for event in events if event["event"] == kind]
            for kind in ("alert", "alert_update", "track_end")
        )
        incident = self.incidents.get(row.incident)
        seen = incident.acknowledged if incident else None
        return StoredAlert(
            row.number, start, updates, next(iter(ends), None), row.incident, seen, row.mark
        )
