"""Copies a state folder, whether or not `watch` is running in it."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.live.storage import salvage
from skyspeck.live.storage.database import FILE_NAME, store_file

LEFT_OUT = "lock", f"{FILE_NAME}*"
SPARE_BYTES = 300_000_000
"""This much stays free, since `watch` may be recording to the same disk."""


def back_up(state: Path, out: Path) -> int:
    """`out` appears only when it is whole, and is then a state folder. Returns its size."""
    source = store_file(state)
    if out.exists():
        raise InputError(f"{out}: exists already; name another --out")
    if out.resolve().is_relative_to(state.resolve()):
        raise InputError(f"{out}: lies inside the state folder; name another --out")
    out.parent.mkdir(parents=True, exist_ok=True)
    if (size := _size(state)) + SPARE_BYTES > (free := shutil.disk_usage(out.parent).free):
        raise InputError(
            f"{out}: needs {(size + SPARE_BYTES) / 1e9:.1f} GB, but {free / 1e9:.1f} GB are free"
        )
    with tempfile.TemporaryDirectory(".part", f"{out.name}-", out.parent) as scratch:
        (copy := Path(scratch, "state")).mkdir(0o700)
        # The store first: an alert's pictures are written before its event, so none is missed.
        _copy_store(source, copy / FILE_NAME)
        for path in state.iterdir():
            if not any(map(path.match, LEFT_OUT)):
                _copy(path, copy / path.name)
        copy.rename(out)
    return _size(out)


def _copy_store(source: Path, target: Path) -> None:
    """Takes a snapshot in the store's own schema, so that the release that wrote it can open it."""
    try:
        with (
            closing(sqlite3.connect(f"{source.absolute().as_uri()}?mode=ro", uri=True)) as store,
            closing(sqlite3.connect(target)) as copy,
        ):
            store.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
    except sqlite3.Error as error:
        raise InputError(f"{source}: could not be copied: {error}") from error
    if damage := salvage.find_damage(target):
        raise InputError(
            f"{source}: is damaged ({damage}); restart `watch`, which saves what it can"
        )


def _copy(source: Path, target: Path) -> None:
    """The quota may take a file meanwhile, and a recording may turn into a clip."""
    try:
        if source.is_dir():
            target.mkdir()
            done = set[Path]()
            while waiting := {x for x in source.iterdir() if x.suffix != ".part"} - done:
                for path in waiting:
                    _copy(path, target / path.name)
                done |= waiting
            for path in done:  # A restored site must not make its clip from a cut recording.
                if path.stem == "original" and not path.exists():
                    (target / path.name).unlink(missing_ok=True)
        else:
            shutil.copyfile(source, target)
            with target.open("rb+") as file:
                os.fsync(file.fileno())
    except FileNotFoundError:
        if source.exists():
            raise


def _size(folder: Path) -> int:
    size = 0
    for parent, _, names in os.walk(folder, followlinks=True):
        for name in names:
            with suppress(FileNotFoundError):
                size += Path(parent, name).stat().st_size
    return size
