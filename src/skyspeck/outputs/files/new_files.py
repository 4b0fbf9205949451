"""Results that overwrite nothing, and files that are never half written."""

import itertools
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LONGEST_STEM_BYTES = 200

log = logging.getLogger(__name__)


def claim(folder: Path, stem: str, *endings: str) -> list[Path]:
    """Makes new, empty files with one stem: `stem`, or else `stem-2`, `stem-3` and so on."""
    stem = stem.encode(errors="replace")[:LONGEST_STEM_BYTES].decode(errors="ignore")
    stems = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    choices = ([folder / (stem + ending) for ending in endings] for stem in stems)
    paths = next(paths for paths in choices if not any(p.exists() or p.is_symlink() for p in paths))
    for path in paths:
        path.touch(exist_ok=False)
    return paths


def set_aside(path: Path) -> None:
    """Renames an earlier result to `path.1`, or else `path.2` and so on."""
    names = (path.with_name(f"{path.name}.{number}") for number in itertools.count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    log.warning("%s: the earlier result is kept as %s", path, kept.name)


@contextmanager
def appearing_whole(path: Path) -> Iterator[Path]:
    """Gives a file to write, which takes the name `path` only if the writing ends well."""
    unfinished = path.with_name(f"{path.name}.part")
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_whole(path: Path, contents: bytes) -> None:
    """Writes so that a kill or a power cut leaves either the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with appearing_whole(path) as unfinished, unfinished.open("wb") as file:
        file.write(contents)
        file.flush()
        os.fsync(file.fileno())
