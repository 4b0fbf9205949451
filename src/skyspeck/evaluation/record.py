"""A run's result and a comparison of several, as they are kept in JSON."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, NotRequired, TypeAlias

from pydantic import AfterValidator, Field, StrictFloat, StrictInt, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from skyspeck.core.errors import InputError
from skyspeck.core.text import parse_json, read_text
from skyspeck.evaluation.protocols import PROTOCOLS

FORMAT = 1
FIGURE_KEYS = ("drones", "frames", "seconds", *(k for p in PROTOCOLS.values() for k in p.figures))
ALWAYS = "drones", "precision", "recall", "precision50", "recall50", "false_alarms_per_frame"
CURVE_COLUMNS = "score", "recall", "precision", "false_alarms_per_frame"

Number: TypeAlias = Annotated[StrictInt | StrictFloat, Field(gt=-1e100, lt=1e100)]
"""A number that is not NaN, and not so large that a plot's axis would overflow."""


class JudgedData(TypedDict):
    path: str
    layout: str
    split: str
    sequences: Number
    stills: Number
    target_sizes: tuple[Number, Annotated[float, Field(le=math.inf)]] | None
    square_degrees: Annotated[Number, Field(gt=0)] | None
    labels_sha256: str


class Resampling(TypedDict):
    confidence: Number
    groups: Number
    resamples: Number
    seed: Number


class SizeRow(TypedDict):
    drones: Number
    recall: Number
    best_recall: Number
    recall50: Number
    recall_interval: NotRequired[tuple[Number, Number]]


class LossRow(TypedDict):
    seconds: Number
    no_box: Number
    no_track: Number
    no_alert: Number
    alerted: Number
    dismissed: Number
    reasons: dict[str, Number]
    flights: Number
    flights_alerted: Number
    median_seconds_to_alert: NotRequired[Number]
    most_seconds_to_alert: NotRequired[Number]


class SensitivityRow(TypedDict):
    sensitivity: Number
    flights: Number
    flights_alerted: Number
    alerted: Number
    false_alerts: Number
    false_identified: Number


def _whole_curves(curves: dict[str, dict[str, list[float]]]) -> dict[str, dict[str, list[float]]]:
    for curve in (curves.get(protocol, {}) for protocol in ("centre", "overlap")):
        if curve.keys() != set(CURVE_COLUMNS) or len(set(map(len, curve.values()))) > 1:
            raise ValueError("a column is missing or cut short")
    return curves


@dataclass(frozen=True, slots=True, repr=False)
class Evaluation:
    """`docs/evaluating.md` describes each part."""

    name: str
    figures: dict[str, Number]
    data: JudgedData
    run: dict[str, Any]
    resampling: Resampling
    intervals: dict[str, tuple[Number, Number]]
    notes: list[str]
    by_clip: dict[str, dict[str, Number]]
    by_size: dict[str, SizeRow]
    weather: dict[str, dict[str, Any]]
    curves: Annotated[dict[str, dict[str, list[Number]]], AfterValidator(_whole_curves)]
    resampled: dict[str, list[Number]]
    losses: dict[str, LossRow] = field(default_factory=dict)
    by_sensitivity: list[SensitivityRow] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"Evaluation({self.name!r}, {self.figures})"

    def to_json(self) -> str:
        """The figures lie at the top level."""
        parts = {part.name: getattr(self, part.name) for part in fields(self)[2:]}
        protocols = {
            name: {"rule": one.rule, "figures": [k for k in one.figures if k in self.figures]}
            for name, one in PROTOCOLS.items()
        }
        figures = {key: self.figures[key] for key in FIGURE_KEYS if key in self.figures}
        head = {"format": FORMAT, "skyspeck": version("skyspeck"), "name": self.name}
        return _json_lines(head | figures | {"protocols": protocols} | parts)

    @staticmethod
    def read(path: Path) -> "Evaluation":
        """Unknown keys are passed over, since a later release may add figures."""
        document = parse_json(path, read_text(path))
        if not (isinstance(document, dict) and {"format", "protocols"} <= document.keys()):
            raise InputError(f"{path}: not a result of `skyspeck eval --json` or `--out`")
        if document["format"] != FORMAT:
            raise InputError(
                f"{path}: has format {document['format']!r}, but this version reads {FORMAT}"
            )
        figures = {key: document[key] for key in FIGURE_KEYS if key in document}
        try:
            run = _STORED.validate_python(document | {"figures": figures})
            faulty = [key for key in ALWAYS if key not in figures]
            faulty += ["frames"] * (figures.get("frames", 0) < 1)
        except ValidationError as error:
            faulty = [str(part) for part in error.errors()[0]["loc"] if part != "figures"]
        if faulty:
            raise InputError(f"{path}: {faulty[0]} is missing or damaged")
        return run


_STORED = TypeAdapter(Evaluation)


@dataclass(frozen=True, slots=True)
class Comparison:
    runs: list[Evaluation]
    changes: dict[str, dict[str, dict[str, Any]]]
    """The changes from the first run to each later one, by that run's name and then by figure."""
    notes: list[str]

    def to_json(self) -> str:
        runs = {run.name: run.figures for run in self.runs}
        return _json_lines(
            {"format": FORMAT, "runs": runs, "changes": self.changes, "notes": self.notes}
        )


def _json_lines(document: Mapping[str, Any]) -> str:
    """JSON with one line a key, so that the figures can be read and the curves stay short."""
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in document.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"
