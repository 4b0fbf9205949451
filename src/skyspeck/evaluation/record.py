"""A run's result and a comparison of several, as they are kept in JSON."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

from skyspeck.core.errors import InputError
from skyspeck.core.text import parse_json, read_text
from skyspeck.evaluation.protocols import PROTOCOLS

Check: TypeAlias = Callable[[Any], bool]
FORMAT = 1
FIGURE_KEYS = ("drones", "frames", "seconds", *(k for p in PROTOCOLS.values() for k in p.figures))


def is_number(value: Any) -> bool:
    """Not NaN, and not so large that an axis would overflow."""
    return isinstance(value, int | float) and abs(value) < 1e100


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_pair(value: Any) -> bool:
    """The ends of a range, which may be open."""
    return _list_of(lambda end: is_number(end) or end == math.inf)(value) and len(value) == 2


def _is_curve(value: Any) -> bool:
    columns = dict.fromkeys(("score", "recall", "precision", "false_alarms_per_frame"), _NUMBERS)
    return _with(**columns)(value) and len({len(value[name]) for name in columns}) == 1


def _list_of(check: Check) -> Check:
    return lambda value: isinstance(value, list) and all(map(check, value))


def _dict_of(check: Check) -> Check:
    return lambda value: isinstance(value, dict) and all(map(check, value.values()))


def _with(**checks: Check) -> Check:
    return lambda value: (
        isinstance(value, dict) and all(k in value and ok(value[k]) for k, ok in checks.items())
    )


_NUMBERS = _list_of(is_number)
_ALWAYS = "drones", "precision", "recall", "precision50", "recall50", "false_alarms_per_frame"
REQUIRED: dict[str, Check] = {
    **dict.fromkeys(_ALWAYS, is_number),
    "frames": lambda count: is_number(count) and count >= 1,
    "name": _is_text,
    "data": _with(
        **dict.fromkeys(("path", "layout", "split", "labels_sha256"), _is_text),
        sequences=is_number,
        stills=is_number,
        target_sizes=lambda sizes: sizes is None or _is_pair(sizes),
        square_degrees=lambda view: view is None or (is_number(view) and view > 0),
    ),
    "run": _with(),
    "resampling": _with(**dict.fromkeys(("confidence", "groups", "resamples", "seed"), is_number)),
    "intervals": _dict_of(_is_pair),
    "notes": _list_of(_is_text),
    "by_clip": _dict_of(_dict_of(is_number)),
    "by_size": _dict_of(_with(recall=is_number)),
    "weather": _dict_of(_with()),
    "curves": _with(centre=_is_curve, overlap=_is_curve),
    "resampled": _dict_of(_NUMBERS),
}


@dataclass(frozen=True, slots=True, repr=False)
class Evaluation:
    """`docs/evaluating.md` describes each part."""

    name: str
    figures: dict[str, float]
    data: dict[str, Any]
    run: dict[str, Any]
    resampling: dict[str, int]
    intervals: dict[str, Any]
    notes: list[str]
    by_clip: dict[str, dict[str, float]]
    by_size: dict[str, dict[str, Any]]
    weather: dict[str, dict[str, Any]]
    curves: dict[str, dict[str, list[float]]]
    resampled: dict[str, list[float]]

    def __repr__(self) -> str:
        return f"Evaluation({self.name!r}, {self.figures})"

    def to_json(self) -> str:
        """The figures lie at the top level."""
        parts = {field.name: getattr(self, field.name) for field in fields(self)[2:]}
        protocols = {
            name: {"rule": one.rule, "figures": [k for k in one.figures if k in self.figures]}
            for name, one in PROTOCOLS.items()
        }
        figures = {key: self.figures[key] for key in FIGURE_KEYS if key in self.figures}
        head = {"format": FORMAT, "skyspeck": version("skyspeck"), "name": self.name}
        return json_lines(head | figures | {"protocols": protocols} | parts)

    @classmethod
    def read(cls, path: Path) -> "Evaluation":
        document = parse_json(path, read_text(path))
        if not (isinstance(document, dict) and {"format", "protocols"} <= document.keys()):
            raise InputError(f"{path}: not a result of `skyspeck eval --json` or `--out`")
        if document["format"] != FORMAT:
            raise InputError(
                f"{path}: has format {document['format']!r}, but this version reads {FORMAT}"
            )
        document["figures"] = {key: document[key] for key in FIGURE_KEYS if key in document}
        for key, check in (dict.fromkeys(document["figures"], is_number) | REQUIRED).items():
            if not check(document.get(key)):
                raise InputError(f"{path}: {key} is missing or damaged")
        return cls(**{field.name: document[field.name] for field in fields(cls)})


def json_lines(document: Mapping[str, Any]) -> str:
    """One line a key: the figures can be read, and the curves do not fill the screen."""
    lines: Sequence[str] = [f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in document.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"
