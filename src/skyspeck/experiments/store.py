"""The folder of one reproduction, which keeps finished rows so that a run can be taken up again."""

import json
import logging
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from skyspeck.core.errors import InputError
from skyspeck.experiments.measured import Measured
from skyspeck.experiments.table import Table
from skyspeck.outputs.files.new_files import write_whole

FORMAT_VERSION = 1
CONDITIONS = "conditions.json"

log = logging.getLogger(__name__)


class Store:
    """A folder serves one set of `conditions`: the paper, the data and the budget."""

    def __init__(self, folder: Path, conditions: dict[str, str]) -> None:
        self.folder, self._conditions = folder, conditions
        if (folder / CONDITIONS).exists():
            self._check(_read(folder / CONDITIONS, "conditions")["conditions"])
        elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder}: is in use for something else; choose another --out")
        else:
            _write(folder / CONDITIONS, {"conditions": conditions})

    def row(self, name: str, measure: Callable[[], Measured]) -> Measured:
        """Measures it only if no earlier run has."""
        path = self.folder / "rows" / f"{name}.json"
        if not path.exists():
            log.info("Measuring %s", name)
            _write(path, measure()._asdict())
        return Measured(**_read(path, *Measured._fields))

    def save(self, name: str, table: Table) -> None:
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


def _read(path: Path, *keys: str) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        if (version := record["format"]) == FORMAT_VERSION:
            return {key: record[key] for key in keys}
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: damaged, or not from `skyspeck reproduce`") from error
    raise InputError(
        f"{path}: has format {version}, but this release reads {FORMAT_VERSION}; "
        "choose another --out"
    )
