"""Lines, numbers and tables in text files, as people and spreadsheets save them."""

import csv
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TextIO
from xml.etree import ElementTree

from skyspeck.core.errors import InputError

FARTHEST_PX = 1_000_000
SEPARATORS = ",;\t|"
MOST_TITLE_LINES = 20
DECIMAL = re.compile(r"[-+]?\d*([.,])\d+(?:[eE][-+]?\d+)?")
MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@contextmanager
def opened_text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path}: not text in UTF-8; save it as such") from error


def read_text(path: Path) -> str:
    with opened_text(path) as file:
        return file.read()


def parse_json(path: Path, text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: JSON nested too deeply, or with too long a number") from error


def read_xml(path: Path) -> ElementTree.Element:
    """An XML file, with its tags in lower case and no namespaces. An empty file has no labels."""
    try:
        root = ElementTree.fromstring(path.read_bytes().strip() or "<annotation/>")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path}: not well-formed XML: {error}") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].casefold()
    return root


def filled_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that hold anything, with their numbers. Bare separators are an empty row."""
    lines = enumerate(read_text(path).split("\n"), 1)
    return [(number, line.strip()) for number, line in lines if line.strip().strip(",; \t")]


def numbers_in(line: str) -> list[str]:
    """The cells of a line of numbers. Where semicolons part them, a comma is the decimal mark."""
    line = unicodedata.normalize("NFKC", line).replace('"', "").rstrip(",; \t")
    if ";" in line:
        return [cell.strip().replace(",", ".") for cell in line.split(";")]
    return [cell.strip() for cell in line.split(None if re.search(r"\d\s+\d", line) else ",")]


@contextmanager
def expecting(form: str, place: str, found: object) -> Iterator[None]:
    """Turns a value that does not convert, or is not there, into a message for the user."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, OverflowError):
        raise InputError(f"{place}: expected {form}, but found {repr(found)[:100]}") from None


def coordinate(value: str | float) -> float:
    if isinstance(value, bool) or not abs(number := float(value)) < FARTHEST_PX:
        raise ValueError(value)
    return number


def whole_number(text: str, least: int = 0) -> int:
    """Takes `2.0` too, as spreadsheets write it. Digits skip `float`, which rounds long ones."""
    number = int(text) if text.isdecimal() else float(text)
    if not (least <= number < 2**63 and number == int(number)):
        raise ValueError(text)
    return int(number)


def corners(x: str | float, y: str | float, width: str | float, height: str | float) -> list[float]:
    left, top = coordinate(x), coordinate(y)
    return [left, top, left + coordinate(width), top + coordinate(height)]


def read_table(
    path: Path, columns: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and its cells by column, in which numbers have a decimal point.

    An optional column that is not there is empty. An empty file has no rows.
    """
    with opened_text(path) as file:
        lines = (line.rstrip(" \n\xa0") + "\n" for line in file)
        header_line, separator, header = _find_header(path, lines, columns)
        places = {name: header.index(name) for name in (*columns, *optional) if name in header}
        if twice := [name for name in places if header.count(name) > 1]:
            raise InputError(f"{path}, line {header_line}: two columns are called {twice[0]}")
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        decimals, line = _Decimals(separator), header_line + 1
        try:
            for cells in ([cell.strip() for cell in raw] for raw in reader):
                if any(cells[len(header) :]):
                    raise csv.Error(f"{len(cells)} values under {len(header)} columns")
                cells += [""] * (len(header) - len(cells))
                # Files that were joined repeat the header.
                if any(cells) and any(_name(cells[places[name]]) != name for name in columns):
                    row = {name: decimals.with_point(cells[at]) for name, at in places.items()}
                    yield line, row | {name: "" for name in optional if name not in row}
                line = header_line + reader.line_num + 1
        except csv.Error as error:
            cause = str(error).replace("unexpected end of data", "a quote is not closed")
            raise InputError(f"{path}, line {line}: {cause}") from None


def _find_header(
    path: Path, lines: Iterator[str], columns: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The header's line number, its separator and its names. Titles above it are passed over."""
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip(",; \t\n"))
    misses = []
    for number, line in islice(filled, MOST_TITLE_LINES):
        for separator in SEPARATORS:
            names = list(map(_name, line.rstrip(f"{separator}\n").split(separator)))
            if not (missing := [name for name in columns if name not in names]):
                return number, separator, names
            misses.append((len(missing), number, missing))
    if not misses:
        return 0, ",", []
    _, number, missing = min(misses)
    raise InputError(
        f"{path}, line {number}: expected the header {','.join(columns)}, "
        f"but it lacks {', '.join(missing)}"
    )


def _name(cell: str) -> str:
    return cell.strip().strip("\"'#\ufeff ").casefold()


class _Decimals:
    """Takes a decimal comma where commas separate nothing, if the whole file keeps to it."""

    def __init__(self, separator: str) -> None:
        self._separator, self._mark = separator, ""

    def with_point(self, cell: str) -> str:
        if self._separator == "," or not (number := DECIMAL.fullmatch(cell)):
            return cell
        is_unclear = not self._mark and self._separator != ";" and MAY_BE_THOUSANDS.fullmatch(cell)
        if is_unclear or self._mark not in ("", number[1]):
            raise csv.Error(
                f"{cell} could hold a thousands separator; write numbers without one, "
                "and with one decimal mark throughout"
            )
        self._mark = number[1]
        return cell.replace(",", ".")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min"
