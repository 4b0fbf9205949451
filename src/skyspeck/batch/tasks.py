"""What passes between the scheduler and its workers. It loads no library that starts threads."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from skyspeck.core.settings import Settings

if TYPE_CHECKING:
    from skyspeck.sources import Source


@dataclass(frozen=True, slots=True)
class Task:
    source: "Source"
    settings: Settings
    method: str
    """The fingerprint that the worker's own code and weights must have."""
    writes_copies: bool
    workspace: Path
    """An empty folder for the results."""
    working_folder: Path
    """Where relative paths start."""


class EndedTask(NamedTuple):
    workspace: Path
    has_died: bool


class Workers(Protocol):
    def capacity(self) -> int:
        """How many tasks to have under way."""

    def threads_each(self) -> int: ...

    def start(self, task: Task) -> None: ...

    def wait(self, timeout_s: float) -> list[EndedTask]:
        """The tasks that have ended.

        It raises what would end a single run too, such as a full disk.
        """

    def close(self) -> None:
        """Ends all work at once."""
