"""Opens the SQLite file of a state folder, in a way that outlasts a full disk."""

import sqlite3
from pathlib import Path

from skyspeck.core.errors import InputError

FILE_NAME = "events.sqlite"
SCHEMA_VERSION = 1
RESERVE_BYTES = 4_000_000
SCHEMA = f"""
BEGIN;
CREATE TABLE events (
    number INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    alert TEXT,  -- The id of the alert that this event is, or ends.
    body TEXT NOT NULL
);
CREATE INDEX events_by_kind ON events (kind, number);
CREATE INDEX events_by_alert ON events (alert, kind);
CREATE TABLE reviews (alert TEXT PRIMARY KEY, acknowledged TEXT, verdict TEXT);
CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE reserve (filler BLOB);
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""
# The journal keeps its size between writes, and `reserve_room` leaves pages that are free, so
# a write needs nothing more of the disk. Events that cannot be written all the same wait in memory.
SESSION = """
PRAGMA journal_mode = PERSIST;
PRAGMA secure_delete = ON;
PRAGMA temp_store = MEMORY;
CREATE TEMP TABLE unsaved (number INTEGER PRIMARY KEY, kind TEXT, alert TEXT, body TEXT);
CREATE TEMP VIEW all_events AS SELECT * FROM events UNION ALL SELECT * FROM unsaved;
"""


def open_database(folder: Path) -> sqlite3.Connection:
    path = folder / FILE_NAME
    try:
        database = sqlite3.connect(path, check_same_thread=False)
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > SCHEMA_VERSION:
            raise InputError(f"{path}: schema {version} needs a newer release of Skyspeck")
        database.executescript(SESSION if version else SCHEMA + SESSION)
    except sqlite3.Error as error:
        raise InputError(f"{path}: {error}") from error
    return database


def reserve_room(database: sqlite3.Connection) -> None:
    query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
    if database.execute(query).fetchone()[0] < RESERVE_BYTES / 2:
        with database:
            database.execute("INSERT INTO reserve VALUES (zeroblob(?))", (RESERVE_BYTES,))
        with database:
            database.execute("DELETE FROM reserve WHERE true")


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
