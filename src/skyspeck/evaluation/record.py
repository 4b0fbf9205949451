"""One run's result, as it is kept in JSON."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

from skyspeck.core.errors import InputError
from skyspeck.core.text import parse_json, read_text
from skyspeck.evaluation.protocols import PROTOCOLS
from skyspeck.evaluation.record_checks import REQUIRED, is_number

FORMAT = 1
FIGURE_KEYS = ("drones", "frames", "seconds", *(k for p in PROTOCOLS.values() for k in p.figures))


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
