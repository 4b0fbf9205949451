"""Looks for files near others, in any letter case, and lists each folder once."""

import os
from contextlib import suppress
from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.sources.names import is_image, is_video, list_folder


class Folders:
    def __init__(self) -> None:
        self._contents: dict[Path, dict[str, Path]] = {}

    def inside(self, folder: Path) -> dict[str, Path]:
        """By lower-case name. A folder above the data set may be closed to us, and is empty."""
        if folder not in self._contents:
            self._contents[folder] = {}
            with suppress(InputError):
                self._contents[folder] = {p.name.casefold(): p for p in list_folder(folder)}
        return self._contents[folder]

    def find(self, folder: Path, *names: str) -> Path | None:
        """`folder/name/name...`, if it is there."""
        for name in names:
            if (inner := self.inside(folder).get(name.casefold())) is None:
                return None
            folder = inner
        return folder

    def is_footage(self, path: Path) -> bool:
        """A video, or a folder of frames."""
        return is_video(path) or any(map(is_image, self.inside(path).values()))


def footage_name(path: Path) -> str:
    return path.name if path.is_dir() else path.stem


def absolute(path: Path) -> Path:
    """Links are not followed: a linked picture belongs where its link lies."""
    return Path(os.path.normpath(path.absolute()))


def above(path: Path, levels: int) -> tuple[Path, ...]:
    return tuple(absolute(path).parents)[:levels]
