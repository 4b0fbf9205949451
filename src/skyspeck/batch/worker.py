"""What a worker does with a task: the same as a single run, into the task's workspace."""

import logging
import os
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import TextIO

import cv2

from skyspeck.batch.progress import ROWS, SourceOutcome, method_fingerprint
from skyspeck.batch.tasks import Task
from skyspeck.core.errors import InputError
from skyspeck.core.settings import Settings
from skyspeck.outputs.files.table import DetectionTable, create_table_file
from skyspeck.outputs.reports.review_folder import write_copies
from skyspeck.outputs.reports.summaries import SourceSummary
from skyspeck.pipeline.recordings import Runner

WARM = "warm"
"""The file that a worker leaves in its workspace once the kernels are compiled."""
STALLED = "stalled"
"""The file that a worker leaves in its workspace when it ends itself for lack of progress."""
STALL_LIMIT_S = 30 * 60
"""This is far longer than compiling for a GPU takes, or one frame on a busy core."""
WARM_AFTER_FRAMES = 30

log = logging.getLogger("skyspeck")


@contextmanager
def watched(progress: Callable[[], object], mark: Path) -> Iterator[None]:
    """If `progress()` stays the same for too long, leaves the file `mark` and ends the process."""
    done = threading.Event()

    def watch() -> None:
        # Seconds are counted, since a clock would run on while the process is suspended.
        last, idle_s = progress(), 0
        while not done.wait(1):
            now = progress()
            last, idle_s = now, idle_s + 1 if now == last else 0
            if idle_s >= STALL_LIMIT_S:
                try:
                    mark.touch()
                finally:
                    os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def examine(task: Task) -> None:
    outcome = SourceOutcome()
    with watched(lambda: (outcome.tally.frames, len(outcome.problems)), task.workspace / STALLED):
        _examine(task, outcome)


def _examine(task: Task, outcome: SourceOutcome) -> None:
    if not task.workspace.is_dir():
        raise InputError(
            f"{task.workspace.parents[2]}: not found on {platform.node()}; "
            "name a folder that all nodes share with --progress"
        )
    with suppress(OSError):  # A node needs this folder only if a path is relative.
        os.chdir(task.working_folder)
    log.handlers, log.propagate = [logging.NullHandler()], False
    runner = _runner(task.settings, task.method)
    log.handlers = [_WarningKeeper(outcome.warnings)]
    with create_table_file(task.workspace / ROWS) as table_file:
        try:
            _search(runner, task, table_file, outcome)
        except (InputError, OSError):
            raise
        except Exception as error:  # One odd file in thousands must not end a night's work.
            outcome.problems.append(f"{task.source.name}: not searched to its end: {error!r}")
    outcome.save(task.workspace)


@lru_cache(maxsize=1)
def _runner(settings: Settings, method: str) -> Runner:
    if method_fingerprint(settings) != method:
        raise InputError(
            f"Skyspeck, the weights or the ignored area on {platform.node()} "
            "are not those that this run started with"
        )
    cv2.setNumThreads(settings.threads)
    return Runner(settings)


def _search(runner: Runner, task: Task, table_file: TextIO, outcome: SourceOutcome) -> None:
    def report(problem: InputError) -> None:
        outcome.problems.append(str(problem))

    table = DetectionTable(table_file)
    for plan in runner.plans([task.source], report):
        outcome.sensor, outcome.reason = plan.sensor, plan.reason
        outcome.tally = SourceSummary(plan.is_tracked, plan.is_sequence)
        results = runner.run(plan, report)
        if task.writes_copies:
            keep = partial(setattr, outcome, "reviewed")
            results = write_copies(task.workspace, plan, results, keep)
        with closing(results):
            for result in results:
                table.write(result)
                outcome.tally.add(result)
                if outcome.tally.frames == WARM_AFTER_FRAMES:
                    (task.workspace / WARM).touch()


class _WarningKeeper(logging.Handler):
    def __init__(self, warnings: list[str]) -> None:
        super().__init__(logging.WARNING)
        self._warnings = warnings

    def emit(self, record: logging.LogRecord) -> None:
        self._warnings.append(record.getMessage())
