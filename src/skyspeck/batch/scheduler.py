"""Deals sources out to workers, and hands their results on in the order of a single run."""

import logging
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from skyspeck.batch.progress import (
    ROWS,
    ProgressFolder,
    SourceOutcome,
    discard,
    method_fingerprint,
    source_fingerprint,
)
from skyspeck.batch.tasks import EndedTask, Task, Workers
from skyspeck.batch.worker import STALL_LIMIT_S, STALLED, WARM
from skyspeck.core.errors import InputError
from skyspeck.core.settings import Settings
from skyspeck.outputs.reports.review_folder import move_copies
from skyspeck.sources import Source

MOST_ATTEMPTS = 3
POLL_S = 0.2

log = logging.getLogger(__name__)


class SearchedSource(NamedTuple):
    source: Source
    outcome: SourceOutcome
    rows: Path | None
    """The file of its rows, which may be gone once the next source is asked for."""
    is_from_earlier_run: bool


@dataclass(frozen=True, slots=True)
class _Attempt:
    place: int
    fingerprint: str | None
    number: int = 1


class _Finished(NamedTuple):
    folder: Path | None
    is_kept: bool = False
    is_from_earlier_run: bool = False
    failure: str = ""
    """Why there is no folder."""


class Scheduler:
    """Results wait for their turn on disk, so a long recording holds up no worker."""

    def __init__(
        self,
        sources: Sequence[Source],
        settings: Settings,
        workers: Workers,
        progress: ProgressFolder,
        out: Path | None = None,
    ) -> None:
        """With `out`, the annotated copies go to that folder."""
        self._sources, self._workers, self._progress, self._out = sources, workers, progress, out
        threads = settings.threads or workers.threads_each()
        self._settings = replace(settings, ignore=tuple(settings.ignore), threads=threads)
        self._method = method_fingerprint(self._settings)
        self._dealt = 0
        self._running: dict[Path, _Attempt] = {}
        self._finished: dict[int, _Finished] = {}
        self._is_warm = False

    def results(self, on_count: Callable[[int], None]) -> Generator[SearchedSource, None, None]:
        """`on_count` is told how many sources are finished, in whatever order."""
        for place, source in enumerate(self._sources):
            self._advance(timeout_s=0)
            while place not in self._finished:
                on_count(place + len(self._finished))
                self._advance(POLL_S)
            finished = self._finished.pop(place)
            yield self._hand_on(source, finished)
            if finished.folder and not finished.is_kept:
                discard(finished.folder)

    def _advance(self, timeout_s: float) -> None:
        for ended in self._workers.wait(timeout_s) if self._running else ():
            self._settle(ended)
        # The first task runs alone for a moment, or every worker would compile the same kernels.
        self._is_warm = self._is_warm or any((folder / WARM).exists() for folder in self._running)
        capacity = self._workers.capacity() if self._is_warm else 1
        while self._dealt < len(self._sources) and len(self._running) < capacity:
            self._deal(self._dealt)
            self._dealt += 1

    def _deal(self, place: int) -> None:
        fingerprint = self._fingerprint(place)
        if self._sources[place].is_pipe:  # A second attempt would silently miss its start.
            self._finished[place] = _Finished(None, failure="a pipe is not for --jobs or --ray")
        elif folder := self._kept(fingerprint):
            self._finished[place] = _Finished(folder, is_kept=True, is_from_earlier_run=True)
        else:
            self._start(_Attempt(place, fingerprint))

    def _start(self, attempt: _Attempt) -> None:
        source, workspace = self._sources[attempt.place], self._progress.new_workspace()
        self._running[workspace] = attempt
        task = Task(source, self._settings, self._method, bool(self._out), workspace, Path.cwd())
        self._workers.start(task)

    def _settle(self, ended: EndedTask) -> None:
        attempt = self._running.pop(ended.workspace)
        if not ended.has_died:
            self._finished[attempt.place] = self._finish(attempt, ended.workspace)
            return
        has_stalled = (ended.workspace / STALLED).exists()
        discard(ended.workspace)
        if has_stalled:
            failure = f"no frame came for {STALL_LIMIT_S // 60} minutes"
            self._finished[attempt.place] = _Finished(None, failure=failure)
        elif attempt.number == MOST_ATTEMPTS:
            failure = f"its worker died {MOST_ATTEMPTS} times"
            self._finished[attempt.place] = _Finished(None, failure=failure)
        else:
            log.warning("%s: its worker died; trying again", self._sources[attempt.place].name)
            self._start(replace(attempt, number=attempt.number + 1))

    def _finish(self, attempt: _Attempt, workspace: Path) -> _Finished:
        """A problem may pass, as a lost mount does, so only a whole, unchanged source is kept."""
        outcome, fingerprint = self._load(workspace), attempt.fingerprint
        self._is_warm = self._is_warm or outcome.tally.frames > 0
        if outcome.problems or not fingerprint or fingerprint != self._fingerprint(attempt.place):
            return _Finished(workspace)
        if self._kept(fingerprint):  # Another run has kept it meanwhile, and may be reading it.
            return _Finished(workspace)
        return _Finished(self._progress.keep(workspace, fingerprint), is_kept=True)

    def _hand_on(self, source: Source, finished: _Finished) -> SearchedSource:
        if not (folder := finished.folder):
            problem = f"{source.name}: not searched: {finished.failure}"
            return SearchedSource(source, SourceOutcome(problems=[problem]), None, False)
        outcome = self._load(folder)
        if self._out and outcome.reviewed and not outcome.is_moved:
            outcome.reviewed = move_copies(outcome.reviewed, folder, self._out)
            outcome.is_moved = True
            outcome.save(folder, self._out)
        return SearchedSource(source, outcome, folder / ROWS, finished.is_from_earlier_run)

    def _fingerprint(self, place: int) -> str | None:
        return source_fingerprint(self._sources[place], self._method, self._out)

    def _kept(self, fingerprint: str | None) -> Path | None:
        folder = self._progress.place_of(fingerprint) if fingerprint else None
        return folder if folder and SourceOutcome.load(folder, self._out) else None

    def _load(self, folder: Path) -> SourceOutcome:
        if outcome := SourceOutcome.load(folder, self._out):
            return outcome
        raise InputError(f"{folder}: results were altered during the run; start it again")
