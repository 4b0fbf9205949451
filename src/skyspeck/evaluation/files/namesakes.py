"""Keeps the rows of other footage from a clip that merely has the same name."""

import filecmp
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

from skyspeck.core.errors import InputError
from skyspeck.evaluation.files.row_list import RowError


class Namesakes:
    """Gives each clip to one source at most."""

    def __init__(self) -> None:
        self._owners: dict[Path, PurePosixPath] = {}
        self._strangers: dict[PurePosixPath, Path] = {}
        self._folder_meant = cache(_folder_meant)

    def claim(self, source: str, clip: Path, *, is_frame: bool) -> bool:
        """False for a source that is found near the clip, and is no copy of it."""
        named = PurePosixPath(source.replace("\\", "/"))
        claimant, home = (named.parent, clip) if is_frame else (named, clip.parent)
        if _differ(self._folder_meant(named.parent, home) / named.name, home / named.name):
            self._strangers[claimant] = clip
            return False
        if (owner := self._owners.setdefault(clip, claimant)) != claimant:
            raise RowError(
                f"{str(claimant)!r} and {str(owner)!r} could both be {clip}; keep the rows of one"
            )
        return True

    def notes(self, file: Path) -> Iterator[str]:
        """Once all is read. A stranger that stands alone may be the clip, coded anew."""
        for stranger, clip in self._strangers.items():
            if clip not in self._owners:
                raise InputError(
                    f"{file}: {str(stranger)!r} has the name of {clip}, but other contents; "
                    "remove its rows or, if it is the same footage, give them that path"
                )
        if self._strangers:
            yield (
                "Rows are left out for footage that only shares a labelled clip's name: "
                f"{len(self._strangers):,}, such as {min(self._strangers)}."
            )


def _folder_meant(named: PurePosixPath, home: Path) -> Path:
    """The longest end of `named` that lies in or above `home`, the nearest first."""
    ends = (named.parts[start:] for start in range(len(named.parts)))
    folders = (above.joinpath(*end) for end in ends for above in (home, *home.parents))
    return next(filter(os.path.isdir, folders), home)


def _differ(one: Path, other: Path) -> bool:
    are_two_files = one != other and all(map(os.path.isfile, (one, other)))
    return are_two_files and not (one.samefile(other) or filecmp.cmp(one, other, shallow=False))
