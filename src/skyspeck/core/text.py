"""Lines and numbers, as every label file holds them."""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO
from xml.etree import ElementTree

from skyspeck.core.errors import InputError

FARTHEST_PX = 1_000_000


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
    """With tags in lower case and without namespaces. An empty file is an empty annotation."""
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
    """With their numbers. A spreadsheet saves an empty row as its separators."""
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
    """Also `2.0`, as spreadsheets and NumPy write it. A float would round a long timestamp."""
    number = int(text) if text.isdecimal() else float(text)
    if not (least <= number < 2**63 and number == int(number)):
        raise ValueError(text)
    return int(number)


def corners(x: str | float, y: str | float, width: str | float, height: str | float) -> list[float]:
    left, top = coordinate(x), coordinate(y)
    return [left, top, left + coordinate(width), top + coordinate(height)]
