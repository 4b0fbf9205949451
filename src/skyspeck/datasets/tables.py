"""CSV files with a header, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.core.text import opened_text

SEPARATORS = ",;\t|"
MOST_TITLE_LINES = 20
DECIMAL = re.compile(r"[-+]?\d*([.,])\d+(?:[eE][-+]?\d+)?")
MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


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
    """Its line number, the separator and the names. Titles above it are passed over."""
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
