"""Everything that is not a result goes to standard error, above any progress bar."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from rich.console import Console

MOST_REPEATS, REPEATS_SPAN_S = 10, 60.0

console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(message: str, style: str | None = None) -> None:
    console.print(printable(message), style=style)


def say_error(message: str) -> None:
    say(f"error: {message}", "red")


def printable(text: str) -> str:
    """The text as one line, in which no character of a file's name can act on the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def progress_bar(name: str, total: int | None, *, shown: bool) -> Iterator[Callable[[int], None]]:
    """Gives a function that takes the count so far."""
    if not shown:
        yield lambda _count: None
        return

    from rich import progress

    label = progress.TextColumn("{task.description}", markup=False)
    counts = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    with progress.Progress(
        label, *counts, console=console, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(printable(name), total=total)
        yield lambda count: bar.update(task, completed=count)


class MessageHandler(logging.Handler):
    """Shows the library's log."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), "yellow" if record.levelno >= logging.WARNING else None)


class RepeatLimit(logging.Filter):
    """Keeps a line that comes again and again from filling a service's disk."""

    def __init__(self) -> None:
        super().__init__()
        self._counts: Counter[str] = Counter()
        self._since = -math.inf

    def filter(self, record: logging.LogRecord) -> bool:
        if abs(record.created - self._since) > REPEATS_SPAN_S:
            self._counts, self._since = Counter(), record.created
        line = record.getMessage().partition("\n")[0]
        self._counts[line] += 1
        if self._counts[line] == MOST_REPEATS:
            record.msg, record.args = f"{line} (for up to a minute, repeats are left out)", ()
        return self._counts[line] <= MOST_REPEATS


@contextmanager
def stage_bar() -> Iterator[Callable[[str, float], None]]:
    """Gives a function that takes the stage, and the share of it that is done."""
    current: dict[str, Callable[[int], None]] = {}

    def show(stage: str, share: float) -> None:
        if stage not in current:
            bar.close()
            current.clear()
            current[stage] = bar.enter_context(progress_bar(stage, 100, shown=console.is_terminal))
        current[stage](int(100 * min(share, 1)))

    with ExitStack() as bar:
        yield show
