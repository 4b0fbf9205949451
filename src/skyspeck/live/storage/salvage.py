"""Finds damage in the store's files, and reads what is left of them without changing them.

The layouts are those of https://sqlite.org/fileformat2.html.
"""

import sqlite3
import struct
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from skyspeck.outputs.files.new_files import appearing_whole

DAMAGED_FOLDERS = "damaged-*"
PAGE_BYTES, FILE_HEADER_BYTES, LOG_HEADER_BYTES = 4096, 100, 32
FRAME_HEADER = struct.Struct(">II8sII")
MOST_UNREADABLE_ROWS = 50_000
# What is known of alerts and incidents must agree with the events that are left.
RECONCILING = """
DELETE FROM alerts WHERE NOT EXISTS (
    SELECT 1 FROM events WHERE number = alerts.number AND subject = alerts.id AND kind = 'alert');
DELETE FROM incidents WHERE number > (SELECT ifnull(max(number), 0) FROM events);
INSERT OR IGNORE INTO alerts (number, id, incident, time, ended, label, certainty)
    SELECT number, subject, ifnull(json_extract(body, '$.incident'), subject),
        json_extract(body, '$.time'),
        (SELECT json_extract(body, '$.time') FROM events
            WHERE subject = alert.subject AND kind = 'track_end'),
        'drone', ifnull(json_extract(body, '$.certainty'), 'possible')
    FROM events AS alert WHERE kind = 'alert';
INSERT OR IGNORE INTO incidents
        (number, id, time, ended, camera_ids, label, certainty, mark, held, alarm)
    SELECT min(number), incident, min(time), iif(count(ended) = count(*), max(ended), NULL),
        ' ' || replace(group_concat(DISTINCT json_extract(body, '$.camera_id')), ',', ' ') || ' ',
        'drone', min(certainty), max(mark), 0,
        (SELECT ifnull(max(alarm), 0) FROM incidents) + min(number)
    FROM alerts JOIN events USING (number) GROUP BY incident;
"""


class LogFrame(NamedTuple):
    page_number: int
    is_commit: bool
    page: bytes
    follows_damage: bool


def is_damage(error: sqlite3.Error) -> bool:
    return error_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def error_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def find_damage(path: Path) -> str | None:
    """Call it before the file is opened, which would discard a damaged log without a word."""
    commits = [frame for frame in _log_frames(path) if frame.is_commit]
    if sum(frame.follows_damage for frame in commits) > 1:  # A power cut may tear the last one.
        return "its write-ahead log is damaged"
    if not _size(path):
        return "it is empty, but its write-ahead log is not" if commits else None
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as file:
            if (finding := file.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                return str(finding).splitlines()[-1]
            query = """SELECT 1 FROM events WHERE NOT json_valid(body)
                UNION SELECT 1 FROM notes WHERE NOT json_valid(value)"""
            is_new = not file.execute("PRAGMA user_version").fetchone()[0]
            return None if is_new or not file.execute(query).fetchone() else "a record is garbled"
    except sqlite3.Error as error:
        return str(error) if is_damage(error) else None
    except UnicodeError:  # SQLite's complaint quotes it.
        return "its schema is garbled"


def remains_of(path: Path, first_page: bytes) -> sqlite3.Connection:
    """The file and its log, joined in memory. `first_page` stands in if its own is unreadable."""
    image = bytearray(path.read_bytes() if _size(path) else b"")
    image += bytes(-len(image) % PAGE_BYTES)
    frames = list(_log_frames(path))
    while frames and not frames[-1].is_commit:
        frames.pop()
    for frame in frames:
        end = frame.page_number * PAGE_BYTES
        image += bytes(max(end - len(image), 0))
        image[end - PAGE_BYTES : end] = frame.page
    for replaced in (0, FILE_HEADER_BYTES, PAGE_BYTES):
        image[:replaced] = first_page[:replaced]
        # Have the header say that there is no write-ahead log, and state no page count.
        image[18:20], image[28:32] = b"\1\1", bytes(4)
        remains = sqlite3.connect(":memory:")
        remains.text_factory = lambda text: text.decode(errors="replace")
        with suppress(sqlite3.Error, UnicodeError):
            remains.deserialize(image)
            remains.execute("PRAGMA writable_schema = ON")  # SQLite then overlooks a broken table.
            if ("events", "body") in columns_of(remains):
                break
    return remains


def columns_of(connection: sqlite3.Connection) -> set[tuple[str, str]]:
    """Every column's name, with its table's."""
    query = "SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c"
    return set(connection.execute(query))


def copy_rows(remains: sqlite3.Connection, copy: sqlite3.Connection) -> None:
    for table in {table for table, _ in columns_of(copy) & columns_of(remains)}:
        for row in _readable_rows(remains, table):
            with suppress(sqlite3.Error):
                copy.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
    copy.execute("DELETE FROM events WHERE NOT json_valid(body)")
    copy.execute("DELETE FROM notes WHERE NOT json_valid(value)")


def replace_damaged(path: Path, copy: sqlite3.Connection) -> Path:
    """The damaged files go to a folder of their own, once the copy is safely on the disk."""
    folder = path.with_name(DAMAGED_FOLDERS.replace("*", str(time.time_ns())))
    with appearing_whole(path) as unfinished:
        unfinished.unlink(missing_ok=True)
        with closing(sqlite3.connect(unfinished)) as file:
            copy.backup(file)
        folder.mkdir()
        for ending in ("", "-wal", "-shm", "-journal"):
            with suppress(FileNotFoundError):
                Path(f"{path}{ending}").rename(folder / f"{path.name}{ending}")
    return folder


def _readable_rows(remains: sqlite3.Connection, table: str) -> Iterator[list[Any]]:
    """Looks up each row afresh, since a scan ends at the first damaged page."""
    query = f"SELECT rowid, * FROM {table} WHERE rowid >= ? ORDER BY rowid LIMIT 1"
    wanted = misses = 0
    while misses < MOST_UNREADABLE_ROWS and wanted < 2**62:
        try:
            if not (found := remains.execute(query, [wanted]).fetchone()):
                return
        except (sqlite3.Error, UnicodeError, MemoryError):
            wanted, misses = wanted + 1 + misses // 1000, misses + 1
        else:
            number, *row = found
            misses = 0 if number >= wanted else misses + 1
            wanted = max(wanted, number) + 1
            yield row


def _log_frames(path: Path) -> Iterator[LogFrame]:
    """The log's current frames with right checksums. SQLite would stop at the first wrong one."""
    log = memoryview(Path(f"{path}-wal").read_bytes() if _size(Path(f"{path}-wal")) else b"")
    size = FRAME_HEADER.size + PAGE_BYTES
    if len(log) < LOG_HEADER_BYTES + size:
        return
    sums = struct.unpack(">II", log[24:32])
    is_whole = any(sums) and _checksum(log[:24], (0, 0)) == sums
    round_salt = bytes(log[16:24]) if is_whole else None
    for start in range(LOG_HEADER_BYTES, len(log) - size + 1, size):
        number, pages, salt, first, second = FRAME_HEADER.unpack_from(log, start)
        page = log[start + FRAME_HEADER.size : start + size]
        is_ours = number > 0 and round_salt in (None, salt)
        if is_ours and _checksum(page, _checksum(log[start : start + 8], sums)) == (first, second):
            round_salt = salt
            yield LogFrame(number, pages > 0, bytes(page), not is_whole)
        else:
            is_whole = False
        sums = first, second


def _checksum(data: memoryview, start: tuple[int, ...]) -> tuple[int, int]:
    """SQLite's checksum, over words in the byte order of this machine, which wrote the log."""
    first, second = start
    for even, odd in struct.iter_unpack("=II", data):
        first = (first + even + second) & 0xFFFFFFFF
        second = (second + odd + first) & 0xFFFFFFFF
    return first, second


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0
