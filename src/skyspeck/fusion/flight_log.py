"""A drone's own record of its flight, as GPX or CSV."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.core.text import MOST_TITLE_LINES, expecting, filled_lines, read_table, read_xml
from skyspeck.fusion.adsb import FOOT_M

COLUMNS = {
    "time": ("time", "timestamp", "datetime"),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "lng", "long"),
    "altitude": ("altitude", "alt", "ele", "elevation", "height", "height_above_takeoff"),
}
"""The names that each goes by. A unit may follow in brackets."""
UNITS = {"ms": 1e-3, "millisecond": 1e-3, "milliseconds": 1e-3, "ft": FOOT_M, "feet": FOOT_M}
LONGEST_LOG_S = 24 * 3600


class FlightLog(NamedTuple):
    """Its clock and the zero of its altitudes may be any."""

    times: Array
    places: Array
    """Latitude, longitude and altitude."""


def read_flight_log(path: Path) -> FlightLog:
    points = _gpx_points(path) if path.suffix.lower() == ".gpx" else _csv_points(path)
    table = np.reshape(list(points), (-1, 4))
    table = table[table[:, 1:3].any(axis=1)]  # Loggers write 0, 0 until they have satellites.
    times, first = np.unique(table[:, 0], return_index=True)
    if len(times) < 10:
        raise InputError(f"{path}: {len(times)} points with a time and a place are too few")
    if times[-1] - times[0] > LONGEST_LOG_S:
        raise InputError(f"{path}: spans more than a day; expected one flight, timed in seconds")
    return FlightLog(times, table[first, 1:])


def _gpx_points(path: Path) -> Iterator[list[float]]:
    for number, point in enumerate(read_xml(path).iter("trkpt"), 1):
        cells = point.findtext("time"), point.get("lat"), point.get("lon"), point.findtext("ele")
        yield _point([cell or "" for cell in cells], [1.0] * 4, f"{path}, point {number}")


def _csv_points(path: Path) -> Iterator[list[float]]:
    names, scales = _columns(path)
    for line, row in read_table(path, names):
        if row[names[1]] or row[names[2]]:
            yield _point([row[name] for name in names], scales, f"{path}, line {line}")


def _columns(path: Path) -> tuple[list[str], list[float]]:
    """The header's own name for each of `COLUMNS`, and what turns its unit into ours."""
    for _, line in filled_lines(path)[:MOST_TITLE_LINES]:
        header = {}
        for cell in reversed(re.split(r"[,;\t|]", line.casefold())):
            name = cell.strip().strip("\"'# ")
            if parts := re.fullmatch(r"(\w+) ?(?:[(\[](.*)[)\]])?", name):
                header[parts[1]] = name, UNITS.get(parts[2], 1.0)
        found = [
            next((header[x] for x in names if x in header), None) for names in COLUMNS.values()
        ]
        if all(found):
            return [x[0] for x in found if x], [x[1] for x in found if x]
    raise InputError(f"{path}: expected a .gpx file, or CSV with the header {','.join(COLUMNS)}")


def _point(cells: list[str], scales: list[float], place: str) -> list[float]:
    with expecting("a time, latitude, longitude and altitude", place, cells):
        numbers = [_seconds(cells[0].strip()), *map(float, cells[1:])]
        point = [number * scale for number, scale in zip(numbers, scales, strict=True)]
        if not (np.abs(point) <= (1e15, 90, 180, 1e5)).all():
            raise ValueError
        return point


def _seconds(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
