"""Events as lines of JSON, in a file or on standard output."""

import os
import sys
from pathlib import Path

from skyspeck.outputs.events import Event, Outlet, as_json


class JsonLinesFile(Outlet):
    """Opens the file anew for each event, so that it may be rotated at any time."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        self._path = path

    def send(self, event: Event) -> None:
        is_file = self._path.is_file()  # It may be a pipe, or the terminal.
        start = b"\n" if is_file and self._ends_in_mid_line() else b""
        with self._path.open("ab") as file:
            file.write(start + as_json(event) + b"\n")
            file.flush()
            if is_file:
                os.fsync(file.fileno())

    def _ends_in_mid_line(self) -> bool:
        """As it does when the disk filled up during a write."""
        with self._path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
            return file.read(1) not in (b"", b"\n")


class StandardOutput(Outlet):
    def send(self, event: Event) -> None:
        sys.stdout.write(as_json(event).decode() + "\n")
        sys.stdout.flush()
