"""A drone's own record of its flight, as GPX or CSV."""

import csv
import logging
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.core.text import MOST_TITLE_LINES, SEPARATORS, expecting, read_xml
from skyspeck.fusion.adsb import FOOT_M

COLUMNS = {
    "time": ("time", "timestamp", "datetime", "flytime"),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "lng", "long"),
    "altitude": ("altitude", "alt", "ele", "elevation", "height", "height_above_takeoff"),
}
"""The names that each goes by, the best first."""
UNITS = {
    **dict.fromkeys(("s", "sec", "seconds", "m", "metres", "meters", "deg", "degrees", "utc"), 1.0),
    **dict.fromkeys(("ms", "millisecond", "milliseconds", "mm"), 1e-3),
    **{"us": 1e-6, "ns": 1e-9, "ft": FOOT_M, "feet": FOOT_M},
}
HEADING = re.compile(
    rf"(?P<part>\w+[.:]|gps[_ ])?(?P<name>\w+?)"
    rf"(?:[_ ](?P<unit>{'|'.join(UNITS)})| ?[(\[](?P<note>.*)[)\]])?"
)
"""As in `OSD.latitude`, `time_s` and `altitude (feet)`."""
NOT_THE_DRONE = re.compile(r"home|app|rc|pilot|operator")
SHORTEST_LOG_S, LONGEST_LOG_S, FEWEST_POINTS = 5, 24 * 3600, 10
METRES_A_DEGREE, FASTEST_M_S, WORST_FIX_M = 111_000, 100, 50

log = logging.getLogger(__name__)


class FlightLog(NamedTuple):
    """Its clock and the zero of its altitudes may be any."""

    times: Array
    places: Array
    """Latitude, longitude and altitude."""


class LogColumn(NamedTuple):
    place: int
    scale: float
    """What turns its unit into ours."""


def read_flight_log(path: Path) -> FlightLog:
    """Bad points are left out and counted, as long as most are good."""
    points, faults = [], []
    for place, cells, scales in (_gpx_rows if path.suffix.lower() == ".gpx" else _csv_rows)(path):
        try:
            points.append(_point(cells, scales, place))
        except InputError as fault:
            faults.append(str(fault))
    if len(faults) > len(points):
        raise InputError(f"{path}, {faults[0]}")
    table = np.reshape(points, (-1, 4))
    table = table[table[:, 1:3].any(axis=1)]  # Loggers write 0, 0 until they have satellites.
    table = table[np.unique(table[:, 0], return_index=True)[1]]
    if len(table) < FEWEST_POINTS:
        raise InputError(f"{path}: {len(table)} points with a time and a place are too few")
    is_stray = _strays(table)
    faults += [f"the point at {time:.1f} s: far from all others" for time in table[is_stray, 0]]
    times, places = table[~is_stray, 0], table[~is_stray, 1:]
    if is_stray.mean() > 0.1 or not SHORTEST_LOG_S <= np.ptp(times) <= LONGEST_LOG_S:
        raise InputError(
            f"{path}: spans {np.ptp(table[:, 0]):.3g} s; expected the path of one flight "
            f"of {SHORTEST_LOG_S} s to a day, timed in seconds"
        )
    if faults:
        log.warning("%s: bad rows left out: %d; the first is %s", path, len(faults), faults[0])
    return FlightLog(times, places)


def _strays(table: Array) -> Array:
    """A corrupt row may still read as numbers, but no drone gets there and back in time."""
    times, metres = table[:, 0], table[:, 1:] * (METRES_A_DEGREE, METRES_A_DEGREE, 1)
    astray_m = np.abs(metres - median_filter(metres, (5, 1), mode="mirror")).max(axis=1)
    reach_m = WORST_FIX_M + 2 * FASTEST_M_S * np.median(np.diff(times))
    return np.asarray((astray_m > reach_m) | (np.abs(times - np.median(times)) > LONGEST_LOG_S))


def _gpx_rows(path: Path) -> Iterator[tuple[str, list[str], list[float]]]:
    for number, point in enumerate(read_xml(path).iter("trkpt"), 1):
        cells = point.findtext("time"), point.get("lat"), point.get("lon"), point.findtext("ele")
        yield f"point {number}", [cell or "" for cell in cells], [1.0] * 4


def _csv_rows(path: Path) -> Iterator[tuple[str, list[str], list[float]]]:
    """Each line is parsed by itself, so that stray bytes or an open quote spoil no other."""
    lines = path.read_text("utf-8-sig", errors="replace").split("\n")
    header, separator, columns = _header(path, lines)
    scales, width = [column.scale for column in columns], len(_cells(lines[header], separator))
    for number, line in enumerate(lines[header + 1 :], header + 2):
        if line == lines[header]:  # Files that were joined repeat it.
            continue
        cells = _cells(line, separator)
        if any(cells[width:]) or (any(cells) and len(cells) <= max(columns).place):
            yield f"line {number}", [line], scales
        elif any(cells) and any(cells[column.place] for column in columns[1:3]):
            # Where the latitude has no decimal comma, a comma may part thousands, and is a fault.
            mark = "," if "," in cells[columns[1].place] else "."
            yield f"line {number}", [cells[x.place].replace(mark, ".") for x in columns], scales


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator), [])
    return [cell.strip().strip("\"'# ") for cell in cells]


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[LogColumn]]:
    """The header's line number, its separator, and where each of `COLUMNS` stands."""
    filled = (place for place, line in enumerate(lines) if line.strip(f"{SEPARATORS} "))
    for place, separator in product(islice(filled, MOST_TITLE_LINES), SEPARATORS):
        headings = [HEADING.fullmatch(x) for x in _cells(lines[place].casefold(), separator)]
        columns = [x for names in COLUMNS.values() if (x := _column(headings, names))]
        if len(columns) == len(COLUMNS):
            return place, separator, columns
    expected = f"a .gpx file, or CSV in UTF-8 with the header {','.join(COLUMNS)}"
    raise InputError(f"{path}: expected {expected}")


def _column(headings: list[re.Match[str] | None], names: tuple[str, ...]) -> LogColumn | None:
    """Among equals, one with a unit goes first: `OSD.flyTime` is text, unlike `OSD.flyTime [s]`."""
    choices = []
    for place, found in enumerate(headings):
        if found and found["name"] in names and not NOT_THE_DRONE.match(found["part"] or ""):
            unit = found["unit"] or found["note"]
            rank = bool(found["part"]), names.index(found["name"]), not unit
            choices.append((rank, LogColumn(place, UNITS.get(unit, 1.0))))
    return min(choices)[1] if choices else None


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
