"""Events as lines of JSON, in a file or on standard output."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from skyspeck.core.errors import InputError
from skyspeck.outputs.publishers.events import Event, Publisher, as_json

EVENT_START = b'{"event"'
LONGEST_LINE_BYTES = 1_000_000


class JsonLinesFile(Publisher):
    """Opens the file anew for each event, so that it may be rotated at any time."""

    def __init__(self, path: Path) -> None:
        if path.is_file() and not (_is_our_output(path) or _is_json_lines(path)):
            raise InputError(f"{path}: exists and is not JSON Lines; name another file for events")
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
        """It does if the disk filled up during a write."""
        with self._path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
            return file.read(1) not in (b"", b"\n")


class StandardOutput(Publisher):
    def send(self, event: Event) -> None:
        sys.stdout.write(as_json(event).decode() + "\n")
        sys.stdout.flush()


def _is_our_output(path: Path) -> bool:
    """Whether it is our standard output or error, which the shell may have sent to a log."""
    with suppress(OSError):
        return any(os.path.samestat(path.stat(), os.fstat(stream)) for stream in (1, 2))
    return False


def _is_json_lines(path: Path) -> bool:
    with path.open("rb") as file:
        first, _, rest = file.read(LONGEST_LINE_BYTES).lstrip().partition(b"\n")
    # A crash may cut an event at any byte. An indented document also starts with a lone brace.
    if EVENT_START.startswith((rest if first == b"{" else first)[: len(EVENT_START)]):
        return True
    # A document on one line, such as COCO labels, would be spoilt by a second.
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(first), dict) and path.suffix.lower() != ".json"
    return False
