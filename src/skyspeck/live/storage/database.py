"""The SQLite file of a state folder, which neither a full disk nor another program can stall."""

import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from skyspeck.core.errors import InputError

FILE_NAME = "events.sqlite"
RESERVE_BYTES = 4_000_000
# Each script leads from the version that is its index to the next. A new file takes them all.
MIGRATIONS = (
    """
    CREATE TABLE events (number INTEGER PRIMARY KEY, kind TEXT NOT NULL, alert TEXT,
        body TEXT NOT NULL);
    CREATE INDEX events_by_kind ON events (kind, number);
    CREATE INDEX events_by_alert ON events (alert, kind);
    CREATE TABLE reviews (alert TEXT PRIMARY KEY, acknowledged TEXT, verdict TEXT);
    CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE reserve (filler BLOB);
    """,
    """
    ALTER TABLE events RENAME alert TO subject;  -- The alert or incident that it is about.
    CREATE TABLE alerts (number INTEGER PRIMARY KEY, id TEXT UNIQUE, incident TEXT, time TEXT,
        ended TEXT, label TEXT, certainty TEXT, mark TEXT);
    CREATE INDEX alerts_by_incident ON alerts (incident);
    CREATE INDEX open_alerts ON alerts (number) WHERE ended IS NULL;
    CREATE TABLE incidents (number INTEGER PRIMARY KEY, id TEXT UNIQUE, time TEXT, ended TEXT,
        camera_ids TEXT, azimuth REAL, label TEXT, certainty TEXT, silenced TEXT,
        merged_into TEXT, acknowledged TEXT, acknowledged_by TEXT, mark TEXT, held INTEGER);
    CREATE INDEX incidents_by_time ON incidents (time);
    CREATE INDEX open_incidents ON incidents (number) WHERE ended IS NULL;
    CREATE INDEX merged_incidents ON incidents (merged_into) WHERE merged_into NOT NULL;
    CREATE TABLE audit (number INTEGER PRIMARY KEY, time TEXT, user TEXT, action TEXT,
        subject TEXT, detail TEXT);
    CREATE INDEX audit_by_subject ON audit (subject);
    CREATE TABLE uptime (number INTEGER PRIMARY KEY, start REAL, end REAL, events_before INTEGER);

    INSERT INTO alerts
        SELECT number, subject, subject, json_extract(body, '$.time'),
            (SELECT json_extract(body, '$.time') FROM events
                WHERE subject = alert.subject AND kind = 'track_end'),
            'drone', 'possible', replace(verdict, 'not_drone', 'nothing')
        FROM events AS alert LEFT JOIN reviews ON reviews.alert = subject WHERE kind = 'alert';
    INSERT INTO incidents
        SELECT number, id, time, ended, ' ' || json_extract(body, '$.camera_id') || ' ',
            json_extract(body, '$.azimuth'), label, certainty, NULL, NULL, acknowledged, NULL,
            mark, 0
        FROM alerts JOIN events USING (number) LEFT JOIN reviews ON alert = id;
    DROP TABLE reviews;
    """,
)
SCHEMA_VERSION = len(MIGRATIONS)
KEY_OF_TABLE = {
    **dict.fromkeys(("events", "alerts", "incidents", "audit", "uptime"), "number"),
    "notes": "key",
}
# With a write-ahead log, readers and writers do not wait for each other. The log is written over
# long before it outgrows the reserve, and a program that holds the write lock is not waited for.
WRITING = """
PRAGMA journal_mode = WAL;
PRAGMA wal_autocheckpoint = 200;
PRAGMA secure_delete = ON;
PRAGMA busy_timeout = 0;
"""

log = logging.getLogger(__name__)


class Database:
    """Any thread may call it.

    A changed row goes to a table in memory, `unsaved_TABLE`, and from there to the file as soon
    as that can be written. Queries read the view `all_TABLE`, which joins the two.
    """

    def __init__(self, folder: Path, read_only: bool = False) -> None:
        self.lock = threading.RLock()
        self.problem: str | None = None
        self._path, self._depth = folder / FILE_NAME, 0
        if read_only and not self._path.is_file():
            raise InputError(
                f"{folder}: not a state folder of `skyspeck watch`, "
                "which keeps that of SITE.toml beside it, as SITE-state"
            )
        try:
            self.connection = _connect(self._path, read_only)
            _add_unsaved_tables(self.connection)
        except sqlite3.Error as error:
            raise InputError(f"{self._path}: {error}") from error

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.lock:
            return self.connection.execute(query, values).fetchall()

    def next_number(self, table: str) -> int:
        last = self.rows(f"SELECT number FROM all_{table} ORDER BY number DESC LIMIT 1")
        return int(last[0][0]) + 1 if last else 1

    def put(self, table: str, row: tuple[object, ...]) -> None:
        """Adds the row, or replaces the one with its key."""
        places = ", ".join("?" * len(row))
        with self.changing():
            self.connection.execute(f"REPLACE INTO unsaved_{table} VALUES ({places})", row)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """What is put within reaches the file together."""
        with self.lock:
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1
                if not self._depth:
                    self._save()

    def keep_up(self) -> None:
        """Writes what was held back, and sets room aside in the file and its log."""
        with self.lock, suppress(sqlite3.Error, OSError):
            if self.problem:
                self._save()
            query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
            log_bytes = Path(f"{self._path}-wal").stat().st_size
            if min(self.rows(query)[0][0], log_bytes) < RESERVE_BYTES / 2:
                self.rows("INSERT INTO reserve VALUES (zeroblob(?))", RESERVE_BYTES)
            if self.rows("SELECT 1 FROM reserve"):
                self.rows("DELETE FROM reserve WHERE true")

    def _save(self) -> None:
        try:
            with self.connection:
                self.connection.execute("BEGIN IMMEDIATE")
                for table in KEY_OF_TABLE:
                    self.connection.execute(f"REPLACE INTO {table} SELECT * FROM unsaved_{table}")
                    self.connection.execute(f"DELETE FROM unsaved_{table}")
            self.problem = None
        except sqlite3.Error as error:
            if self.problem is None:
                log.warning("events are kept in memory until they can be stored: %s", error)
            self.problem = f"Events are sent, but not stored: {error}"


def _connect(path: Path, read_only: bool) -> sqlite3.Connection:
    address = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}"
    connection = sqlite3.connect(address, uri=True, check_same_thread=False, isolation_level=None)
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > SCHEMA_VERSION:
        raise InputError(f"{path}: schema {version} needs a newer release of Skyspeck")
    if version < SCHEMA_VERSION:
        if read_only:  # The older release may still be running, so a copy is migrated.
            with closing(connection) as original:
                connection = sqlite3.connect("", check_same_thread=False, isolation_level=None)
                original.backup(connection)
        steps = "".join(MIGRATIONS[version:])
        connection.executescript(f"BEGIN; {steps} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT")
    if not read_only:
        connection.executescript(WRITING)
    return connection


def _add_unsaved_tables(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA temp_store = MEMORY")
    for table, key in KEY_OF_TABLE.items():
        query = "SELECT sql FROM sqlite_master WHERE name = ?"
        columns = connection.execute(query, [table]).fetchone()[0].partition("(")[2]
        connection.executescript(f"""
            CREATE TEMP TABLE unsaved_{table} ({columns};
            CREATE TEMP VIEW all_{table} AS SELECT * FROM unsaved_{table} UNION ALL
                SELECT * FROM {table} WHERE {key} NOT IN (SELECT {key} FROM unsaved_{table});
        """)


def add_to_audit(folder: Path, *entry: str | None) -> None:
    """From another process than `watch`. An older release's store is left as it is."""
    try:
        with closing(sqlite3.connect(folder / FILE_NAME, isolation_level=None)) as connection:
            connection.execute("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?)", entry)
    except sqlite3.Error as error:
        is_old = "no such table" in str(error)
        cause = "has none until this release's `watch` has run" if is_old else f"says: {error}"
        log.warning("this is not noted in the audit log, since %s %s", folder, cause)


def lock_folder(folder: Path) -> sqlite3.Connection:
    """Held until the result is closed, or the process ends in any way."""
    lock = sqlite3.connect(folder / "lock", timeout=1, check_same_thread=False)
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        raise InputError(
            f"{folder}: another `skyspeck watch` is using it; name another --state"
        ) from error
    return lock
