"""The SQLite file of a state folder, which no full disk, damage or other program can stall."""

import logging
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from skyspeck.core.errors import InputError
from skyspeck.live.storage import salvage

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
    """
    ALTER TABLE incidents ADD alarm INTEGER DEFAULT 0;
    ALTER TABLE incidents ADD sounded TEXT;
    ALTER TABLE incidents ADD gaps INTEGER DEFAULT 0;
    ALTER TABLE incidents ADD flight TEXT;
    ALTER TABLE incidents ADD call_sign TEXT;
    ALTER TABLE incidents ADD closer_look TEXT;
    ALTER TABLE incidents ADD is_fused INTEGER DEFAULT 0;
    ALTER TABLE incidents ADD has_unseen INTEGER DEFAULT 0;
    ALTER TABLE incidents ADD may_be_flight TEXT;
    UPDATE incidents SET ended = ifnull(
        (SELECT max(ended) FROM alerts WHERE incident = incidents.id), ended) WHERE ended NOT NULL;
    UPDATE incidents SET flight = (
        SELECT json_extract(body, '$.flight') FROM events
        WHERE subject = incidents.id AND kind LIKE 'incident%' ORDER BY +number DESC LIMIT 1)
    WHERE silenced = 'authorised';
    UPDATE incidents SET alarm = number;
    UPDATE incidents SET call_sign = (
        SELECT json_extract(body, '$.call_sign') FROM events
        WHERE subject = incidents.id AND kind LIKE 'incident%' ORDER BY +number DESC LIMIT 1)
    WHERE silenced = 'known_aircraft';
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

NO_ROOM = sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR
Unsaved: TypeAlias = Sequence[tuple[str, tuple[object, ...]]]
"""Rows that wait in memory, each with its table's name."""

log = logging.getLogger(__name__)


class Database:
    """The store's tables. Any thread may call it.

    A changed row goes to a table in memory, `unsaved_TABLE`, and from there to the file as soon
    as that can be written. Queries read the view `all_TABLE`, which joins the two. While the
    file is damaged, or cannot be opened for want of room, a copy in memory stands in for it.
    """

    def __init__(self, folder: Path, read_only: bool = False) -> None:
        self.lock = threading.RLock()
        self.problem: str | None = None
        self._path, self._depth, self._is_read_only = folder / FILE_NAME, 0, read_only
        self._is_copy = self._is_damaged = False
        if read_only:
            store_file(folder)
        try:
            self._open(None if read_only else salvage.find_damage(self._path))
        except sqlite3.Error as error:
            raise InputError(f"{self._path}: {error}") from error

    @property
    def damage(self) -> str | None:
        """The problem to show, also after a restart, until a person removes the damaged store."""
        if kept := sorted(self._path.parent.glob(salvage.DAMAGED_FOLDERS)):
            return (
                "The store was damaged, and events may be missing. What could be read was saved. "
                f"To clear this, move {kept[-1].name} out of the state folder"
            )
        return "The store is damaged, and events may be missing" if self._is_damaged else None

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.lock:
            try:
                return self.connection.execute(query, values).fetchall()
            except sqlite3.Error as error:
                if not salvage.is_damage(error):
                    raise
                self._reopen(error)
                return self.connection.execute(query, values).fetchall()

    def next_number(self, table: str) -> int:
        last = self.rows(f"SELECT number FROM all_{table} ORDER BY number DESC LIMIT 1")
        return int(last[0][0]) + 1 if last else 1

    def put(self, table: str, row: tuple[object, ...]) -> None:
        """Adds the row, or replaces the one with its key."""
        places = ", ".join("?" * len(row))
        with self.changing():
            self.rows(f"REPLACE INTO unsaved_{table} VALUES ({places})", *row)

    def delete(self, matching: Mapping[str, Sequence[str]]) -> bool:
        """Deletes the rows with these values in each `table.column`, either all or none."""
        with self.lock:
            if self._is_copy or self.problem:  # Rows that wait in memory would come back.
                return False
            try:
                with self.connection:
                    self.connection.execute("BEGIN IMMEDIATE")
                    for column, values in matching.items():
                        query = f"DELETE FROM {column.partition('.')[0]} WHERE {column} = ?"
                        self.connection.executemany(query, zip(values))
            except sqlite3.Error as error:
                self._note_failure(error)
                return False
            return True

    @contextmanager
    def changing(self) -> Iterator[None]:
        """The rows that are put within this block reach the file in one transaction."""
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
            if self._is_copy:
                self._return_to_file()
            if self.problem:
                self._save()
            query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
            log_bytes = Path(f"{self._path}-wal").stat().st_size
            if min(self.rows(query)[0][0], log_bytes) < RESERVE_BYTES / 2:
                self.rows("INSERT INTO reserve VALUES (zeroblob(?))", RESERVE_BYTES)
            if self.rows("SELECT 1 FROM reserve"):
                self.rows("DELETE FROM reserve WHERE true")
            # A checkpoint limits what is lost if the write-ahead log is damaged.
            self.rows("PRAGMA wal_checkpoint(PASSIVE)")

    def _save(self) -> None:
        if self._is_copy:
            return
        try:
            with self.connection:
                self.connection.execute("BEGIN IMMEDIATE")
                # `add_to_audit` may have taken the same numbers, so the file gives new ones.
                for table in KEY_OF_TABLE:
                    columns = (
                        "NULL, time, user, action, subject, detail" if table == "audit" else "*"
                    )
                    self.connection.execute(
                        f"REPLACE INTO {table} SELECT {columns} FROM unsaved_{table} ORDER BY rowid"
                    )
                    self.connection.execute(f"DELETE FROM unsaved_{table}")
            self.problem = None
        except sqlite3.Error as error:
            self._note_failure(error)
            if salvage.is_damage(error):
                self._reopen(error)

    def _note_failure(self, error: Exception) -> None:
        if self.problem is None:
            log.warning("events are kept in memory until they can be stored: %s", error)
        self.problem = f"Events are sent, but not stored: {error}"

    def _open(self, damage: str | None) -> None:
        if not damage:
            try:
                self.connection = _with_unsaved(_connect(self._path, self._is_read_only), ())
                return
            except sqlite3.Error as error:
                if salvage.is_damage(error):
                    damage = str(error)
                elif salvage.error_code(error) not in NO_ROOM:
                    raise
        self._use_copy(_with_unsaved(_salvaged(self._path), ()), damage)

    def _reopen(self, damage: sqlite3.Error) -> None:
        copy = _with_unsaved(_salvaged(self._path), self._unsaved())
        self.connection.close()
        self._use_copy(copy, str(damage))

    def _use_copy(self, copy: sqlite3.Connection, damage: str | None) -> None:
        self.connection, self._is_copy, self._is_damaged = copy, True, bool(damage)
        if damage:
            count = self.rows("SELECT count(*) FROM events")[0][0]
            log.error("%s is damaged (%s); %d events could be read", self._path, damage, count)
        if not self._is_read_only:
            self._return_to_file()

    def _return_to_file(self) -> None:
        try:
            if self._is_damaged:
                folder = salvage.replace_damaged(self._path, self.connection)
                self._is_damaged = False
                log.error("Those events are saved, and the damaged file is kept in %s.", folder)
            file = _with_unsaved(_connect(self._path, read_only=False), self._unsaved())
        except (sqlite3.Error, OSError) as error:
            self._is_damaged |= isinstance(error, sqlite3.Error) and salvage.is_damage(error)
            self._note_failure(error)
        else:
            self.connection.close()
            self.connection, self._is_copy = file, False
            self._save()

    def _unsaved(self) -> Unsaved:
        query = "SELECT * FROM temp.unsaved_{}"
        return [(x, row) for x in KEY_OF_TABLE for row in self.connection.execute(query.format(x))]


def store_file(folder: Path) -> Path:
    if not (path := folder / FILE_NAME).is_file():
        raise InputError(
            f"{folder}: not a state folder of `skyspeck watch`, "
            "which keeps that of SITE.toml beside it, as SITE-state"
        )
    return path


def _new_connection(address: str) -> sqlite3.Connection:
    connection = sqlite3.connect(address, uri=True, check_same_thread=False, isolation_level=None)
    connection.text_factory = lambda text: text.decode(errors="replace")  # It may be damaged.
    return connection


def _version(connection: sqlite3.Connection, path: Path) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > SCHEMA_VERSION:
        raise InputError(f"{path}: schema {version} needs a newer release of Skyspeck")
    return version


def _migrate(connection: sqlite3.Connection, start: int, end: int = SCHEMA_VERSION) -> None:
    if steps := "".join(MIGRATIONS[start:end]):
        connection.executescript(f"BEGIN; {steps} PRAGMA user_version = {end}; COMMIT")


def _connect(path: Path, read_only: bool) -> sqlite3.Connection:
    connection = _new_connection(f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}")
    try:
        version = _version(connection, path)
        if read_only and version < SCHEMA_VERSION:
            # The older release may still be running, so a copy is migrated.
            with closing(connection) as original:
                original.backup(connection := _new_connection(""))
        _migrate(connection, version)
        if not read_only:
            connection.executescript(WRITING)
    except BaseException:
        connection.close()
        raise
    return connection


def _salvaged(path: Path) -> sqlite3.Connection:
    """A store in memory, with every row that can be read. It needs no room on the disk."""
    blanks = [_new_connection(":memory:") for _ in MIGRATIONS]
    for version, blank in enumerate(blanks, 1):
        _migrate(blank, 0, version)
    # Every store has its events and notes on the same pages as the first version had.
    with closing(salvage.remains_of(path, blanks[0].serialize())) as remains:
        _version(remains, path)
        # The header that states the version may be gone, so the columns must tell it.
        columns = salvage.columns_of(remains)
        copy = min(reversed(blanks), key=lambda blank: len(salvage.columns_of(blank) ^ columns))
        salvage.copy_rows(remains, copy)
    _migrate(copy, _version(copy, path))
    copy.executescript(salvage.RECONCILING)
    return copy


def _with_unsaved(connection: sqlite3.Connection, unsaved: Unsaved) -> sqlite3.Connection:
    connection.execute("PRAGMA temp_store = MEMORY")
    for table, key in KEY_OF_TABLE.items():
        query = "SELECT sql FROM sqlite_master WHERE name = ?"
        columns = connection.execute(query, [table]).fetchone()[0].partition("(")[2]
        connection.executescript(f"""
            CREATE TEMP TABLE unsaved_{table} ({columns};
            CREATE TEMP VIEW all_{table} AS SELECT * FROM unsaved_{table} UNION ALL
                SELECT * FROM {table} WHERE {key} NOT IN (SELECT {key} FROM unsaved_{table});
        """)
    for table, row in unsaved:
        connection.execute(f"INSERT INTO unsaved_{table} VALUES ({', '.join('?' * len(row))})", row)
    return connection


def add_to_audit(folder: Path, *entry: str | None) -> None:
    """Adds an entry from outside `watch`. An older release's store is left as it is."""
    try:
        with closing(sqlite3.connect(folder / FILE_NAME, isolation_level=None)) as connection:
            connection.execute("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?)", entry)
    except sqlite3.Error as error:
        is_old = "no such table" in str(error)
        cause = "has none until this release's `watch` has run" if is_old else f"says: {error}"
        log.warning("this is not noted in the audit log, since %s %s", folder, cause)


def lock_folder(folder: Path) -> sqlite3.Connection:
    """Locks the state folder until the result is closed, or the process ends in any way."""
    lock = sqlite3.connect(folder / "lock", timeout=1, check_same_thread=False)
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        raise InputError(
            f"{folder}: another `skyspeck watch` is using it; name another --state"
        ) from error
    return lock
