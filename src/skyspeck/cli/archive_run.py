"""A run with `--jobs` or `--ray`, which the terminal shows as it shows a single one."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path

from skyspeck.batch.local_workers import LocalWorkers
from skyspeck.batch.progress import ProgressFolder
from skyspeck.batch.scheduler import Scheduler, SearchedSource
from skyspeck.batch.tasks import Workers
from skyspeck.cli.messages import counted, progress_bar, say
from skyspeck.cli.run import Run
from skyspeck.core.errors import InputError
from skyspeck.core.settings import Settings
from skyspeck.outputs.files.table import DetectionTable
from skyspeck.outputs.reports.review_folder import ReviewFolder
from skyspeck.sources import Source
from skyspeck.sources.urls import is_url, without_secrets


class ArchiveRun(Run):
    def __init__(self, settings: Settings, workers: Workers, progress: ProgressFolder) -> None:
        # Here the settings are only checked, and only the workers need have the device.
        super().__init__(replace(settings, device="cpu"))
        self._settings, self._workers, self._progress = settings, workers, progress

    def _search(
        self,
        sources: list[Source],
        table: DetectionTable,
        folder: ReviewFolder | None,
        *,
        shows_bar: bool,
    ) -> None:
        say(f"Progress: {self._progress.path}", "dim")
        out = folder.path if folder else None
        scheduler = Scheduler(sources, self._settings, self._workers, self._progress, out)
        with progress_bar("sources", len(sources), shown=shows_bar) as show_count:
            for searched in scheduler.results(show_count):
                if searched.rows:
                    table.append(searched.rows)
                if folder and searched.outcome.reviewed:
                    folder.add(searched.outcome.reviewed)
                self._say_outcome(searched)
        if skipped := self._totals["skipped"]:
            say(f"Skipped {counted(skipped, 'source')} that an earlier run had finished.")

    def _say_outcome(self, searched: SearchedSource) -> None:
        outcome = searched.outcome
        self._say_choice(outcome.sensor, outcome.reason)
        for warning in outcome.warnings:
            say(warning, "yellow")
        for problem in outcome.problems:
            self._report(problem)
        self._say_tally(searched.source.name, outcome.tally)
        self._totals["skipped"] += searched.is_from_earlier_run


@contextmanager
def archive_run(
    locations: Sequence[str], settings: Settings, jobs: int | None, ray: str | None, progress: Path
) -> Iterator[ArchiveRun]:
    """Starts the workers.

    Ray prints to standard output, so that is redirected meanwhile: the caller must keep the real
    one for the rows.
    """
    with redirect_stdout(sys.stderr), ExitStack() as stack:
        workers = LocalWorkers(jobs or 1) if ray is None else _cluster(ray, locations, settings)
        with closing(workers):  # They end before their workspaces are cleared.
            folder = stack.enter_context(closing(ProgressFolder(progress)))
            yield ArchiveRun(settings, workers, folder)


def _cluster(address: str, locations: Sequence[str], settings: Settings) -> Workers:
    from skyspeck.batch.ray_workers import RayWorkers

    for url in filter(is_url, locations):
        if (shown := without_secrets(url)) != url:
            cause = "Ray would log this command with the URL's login or query; use --jobs"
            raise InputError(f"{shown}: {cause}")
    return RayWorkers(address, settings.device)
