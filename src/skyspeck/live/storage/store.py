"""Events, what people made of them, and what must be remembered across a restart."""

import json
import logging
import sqlite3
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from skyspeck.live.storage.database import open_database, reserve_room
from skyspeck.outputs.publishers.events import Event, summary, utc_text

Verdict: TypeAlias = Literal["drone", "not_drone"]
LARGEST_NUMBER = 2**63 - 1

log = logging.getLogger(__name__)


class Numbered(NamedTuple):
    number: int
    event: Event


class Alert(NamedTuple):
    number: int
    event: Event
    end: Event | None
    acknowledged: str | None
    verdict: Verdict | None


class Store:
    """Any thread may call it. Events are numbered from 1, without gaps."""

    def __init__(self, folder: Path) -> None:
        self._database = open_database(folder)
        self._changed = threading.Condition()
        self.last_number: int = self._rows("SELECT max(number) FROM events")[0][0] or 0
        self.revision = 0
        """Rises with each change that the console should show."""
        self.problem: str | None = None

    def append(self, event: Event) -> None:
        """Never fails for want of disk."""
        alert = event["id"] if event["event"] == "alert" else event.get("alert")
        with self._changed:
            row = self.last_number + 1, event["event"], alert, json.dumps(event)
            self._write("INSERT INTO unsaved VALUES (?, ?, ?, ?)", *row)
            self._save()
            self.last_number += 1
            self.revision += 1
            self._changed.notify_all()
        is_bad_news = event["event"] in ("alert", "camera_offline")
        log.log(logging.WARNING if is_bad_news else logging.INFO, "%s", summary(event))

    def events_after(self, number: int, limit: int, wait_s: float = 0.0) -> list[Numbered]:
        with self._changed:
            self._changed.wait_for(lambda: self.last_number > number, wait_s)
        query = "SELECT number, body FROM all_events WHERE number > ? ORDER BY number LIMIT ?"
        return [Numbered(n, json.loads(body)) for n, body in self._rows(query, number, limit)]

    def alerts(self, limit: int, before: int = LARGEST_NUMBER) -> list[Alert]:
        """The newest first."""
        query = """SELECT alert FROM all_events
            WHERE kind = 'alert' AND number < ? ORDER BY number DESC LIMIT ?"""
        rows = self._rows(query, before, limit)
        return [found for (alert_id,) in rows if (found := self.alert(alert_id))]

    def alert(self, alert_id: str) -> Alert | None:
        events = self._rows("SELECT number, body FROM all_events WHERE alert = ?", alert_id)
        if not events:
            return None
        (number, start), *ends = sorted(events)
        reviews = self._rows("SELECT acknowledged, verdict FROM reviews WHERE alert = ?", alert_id)
        end = json.loads(ends[0][1]) if ends else None
        return Alert(number, json.loads(start), end, *(reviews or [(None, None)])[0])

    def open_alerts(self) -> list[Event]:
        query = """SELECT body FROM events AS start WHERE kind = 'alert' AND NOT EXISTS
            (SELECT 1 FROM events WHERE alert = start.alert AND kind = 'track_end')"""
        return [json.loads(body) for (body,) in self._rows(query)]

    def count_unacknowledged(self) -> int:
        query = """SELECT (SELECT count(*) FROM events WHERE kind = 'alert')
            + (SELECT count(*) FROM unsaved WHERE kind = 'alert')
            - (SELECT count(*) FROM reviews)"""
        return max(int(self._rows(query)[0][0]), 0)

    def acknowledge(self, alert_id: str) -> None:
        self._review("INSERT OR IGNORE INTO reviews VALUES (?, ?, NULL)", alert_id)

    def acknowledge_through(self, number: int) -> None:
        self._review(
            """INSERT OR IGNORE INTO reviews
            SELECT alert, ?2, NULL FROM all_events WHERE kind = 'alert' AND number <= ?1""",
            number,
        )

    def judge(self, alert_id: str, verdict: Verdict | None) -> None:
        """Also acknowledges the alert."""
        self.acknowledge(alert_id)
        self._write("UPDATE reviews SET verdict = ? WHERE alert = ?", verdict, alert_id)
        self.note_change()

    def verdicts(self) -> dict[str, Verdict]:
        return dict(self._rows("SELECT alert, verdict FROM reviews WHERE verdict NOT NULL"))

    def recall(self, key: str, default: Any = None) -> Any:
        rows = self._rows("SELECT value FROM notes WHERE key = ?", key)
        return json.loads(rows[0][0]) if rows else default

    def remember(self, key: str, value: object) -> None:
        self._write("INSERT OR REPLACE INTO notes VALUES (?, ?)", key, json.dumps(value))

    def note_change(self) -> None:
        with self._changed:
            self.revision += 1

    def keep_up(self) -> None:
        """Writes what a full disk held back, and sets room aside against the next one."""
        with self._changed:
            if self.problem:
                self._save()
            with suppress(sqlite3.Error):
                reserve_room(self._database)

    def _save(self) -> None:
        try:
            with self._database:
                self._database.execute("INSERT INTO events SELECT * FROM unsaved")
                self._database.execute("DELETE FROM unsaved")
            self.problem = None
        except sqlite3.Error as error:
            if self.problem is None:
                log.warning("events are kept in memory until they can be stored: %s", error)
            self.problem = f"Events are sent, but not stored: {error}"

    def _review(self, statement: str, which: str | int) -> None:
        self._write(statement, which, utc_text(time.time()))
        self.note_change()

    def _write(self, statement: str, *values: object) -> None:
        with self._changed, self._database:
            self._database.execute(statement, values)

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._changed:
            return self._database.execute(query, values).fetchall()
