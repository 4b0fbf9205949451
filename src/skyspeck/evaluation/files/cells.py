"""The numbers in a row of text, with a message that names the faulty one."""

import re
from contextlib import suppress

from skyspeck.core.text import whole_number
from skyspeck.evaluation.files.row_list import RowError

MAY_BE_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}\.000")


def real(name: str, cell: str) -> float:
    try:
        return float(cell.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise RowError(f"{name} must be a plain number, not {cell!r}") from None


def whole(name: str, cell: str) -> int:
    if not MAY_BE_THOUSANDS.fullmatch(cell):
        with suppress(ValueError):
            return whole_number(cell)
    raise RowError(f"{name} must be a whole number without separators, not {cell!r}")
