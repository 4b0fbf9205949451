"""Scored rows, the tables that they make, and the folder that keeps both for a later run."""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import TypeAdapter

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.evaluation import Clip, score
from skyspeck.evaluation.resampling import RESAMPLES, differences
from skyspeck.outputs.files.new_files import write_whole

COMPARED = "ap_centre", "ap50"
NOTHING = "–"
FORMAT_VERSION = 1
CONDITIONS = "conditions.json"
Record = TypeVar("Record")

log = logging.getLogger(__name__)


class RowScores(NamedTuple):
    figures: dict[str, int | float]
    resampled: dict[str, list[float]]
    """The resampled figures, which give the interval of a change between two rows."""
    scenes: int
    """How many clips or scenes were resampled."""


def measure(
    clips: Sequence[Clip],
    found: Mapping[str, Mapping[int, Detections]],
    min_score: float | None = None,
) -> RowScores:
    scores = score(clips, found, min_score=min_score, resamples=RESAMPLES)
    resampled = {key: scores.resampled.get(key, []) for key in COMPARED}
    return RowScores(scores.figures, resampled, len(scores.tally.groups))


@dataclass(frozen=True, slots=True)
class ResultColumn:
    heading: str
    format: str = ".1f"


@dataclass(frozen=True, slots=True)
class Row:
    name: str
    ours: dict[str, float] = field(default_factory=dict)
    published: Mapping[str, str] = field(default_factory=dict)
    """The paper's figures, as text, so that every digit stays as printed."""
    change: dict[str, Any] = field(default_factory=dict)
    """The change from the reference row, in points, with an `interval` if the data allows one."""
    refused: str = ""
    """Why the row cannot be run."""


@dataclass(frozen=True, slots=True)
class ResultTable:
    title: str
    columns: Mapping[str, ResultColumn]
    rows: Sequence[Row]
    notes: Sequence[str]
    change_heading: str = ""

    def markdown(self) -> str:
        """The table in Markdown, padded so that it reads as well in a terminal."""
        lines = [["", *(column.heading for column in self.columns.values())]]
        lines += [[row.name, *(self._cell(row, key) for key in self.columns)] for row in self.rows]
        if self.change_heading:
            for line, cell in zip(
                lines, [self.change_heading, *map(_change, self.rows)], strict=True
            ):
                line.append(cell)
        widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        grid = [f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines]
        notes = [f"{row.name} is refused: {row.refused}." for row in self.rows if row.refused]
        if any(row.published for row in self.rows):
            notes.insert(0, "Published figures are in parentheses.")
        bullets = [f"- {note}" for note in (*notes, *self.notes)]
        return "\n".join([f"## {self.title}", "", *grid, "", *bullets, ""])

    def _cell(self, row: Row, key: str) -> str:
        if key in row.ours:
            ours = format(row.ours[key], self.columns[key].format)
        else:
            ours = "refused" if row.refused else NOTHING
        return f"{ours} ({row.published[key]})" if key in row.published else ours


def change_from(reference: RowScores, measured: RowScores, key: str) -> dict[str, Any]:
    return differences(measured, reference, paired=True)[key]


def _change(row: Row) -> str:
    if not row.change:
        return ""
    interval = row.change.get("interval")
    return f"{row.change['change']:+.1f}" + (
        " [{:+.1f}, {:+.1f}]".format(*interval) if interval else ""
    )


class _Conditions(NamedTuple):
    conditions: dict[str, str]


class ResultFolder:
    """Keeps the rows and tables of one set of `conditions`: the paper, the data and the budget."""

    def __init__(self, folder: Path, conditions: dict[str, str]) -> None:
        self.folder, self._conditions = folder, conditions
        if (folder / CONDITIONS).exists():
            self._check(_read(folder / CONDITIONS, _Conditions).conditions)
        elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder}: is in use for something else; choose another --out")
        else:
            _write(folder / CONDITIONS, {"conditions": conditions})

    def row(self, name: str, measure: Callable[[], RowScores]) -> RowScores:
        """A row's scores, which are measured only if no earlier run has kept them."""
        path = self.folder / "rows" / f"{name}.json"
        if not path.exists():
            log.info("Measuring %s", name)
            _write(path, measure()._asdict())
        return _read(path, RowScores)

    def save(self, name: str, table: ResultTable) -> None:
        _write(self.folder / f"{name}.json", {"conditions": self._conditions, **asdict(table)})
        write_whole(self.folder / f"{name}.md", table.markdown().encode())

    def _check(self, earlier: dict[str, str]) -> None:
        for name, value in self._conditions.items():
            if earlier.get(name) != value:
                raise InputError(
                    f"{self.folder}: holds rows for which the {name} was {earlier.get(name)}, "
                    f"not {value}; choose another --out"
                )


def _write(path: Path, record: dict[str, Any]) -> None:
    text = json.dumps({"format": FORMAT_VERSION, **record}, indent=1, ensure_ascii=False)
    write_whole(path, f"{text}\n".encode())


def _read(path: Path, form: type[Record]) -> Record:
    try:
        record = json.loads(path.read_bytes())
        if (version := record.pop("format")) == FORMAT_VERSION:
            return TypeAdapter(form).validate_python(record)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: damaged, or not from `skyspeck reproduce`") from error
    raise InputError(
        f"{path}: has format {version}, but this release reads {FORMAT_VERSION}; "
        "choose another --out"
    )
