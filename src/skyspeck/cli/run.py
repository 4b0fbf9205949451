"""A detection run as the terminal shows it: progress, a line for each source, and a summary."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from skyspeck.cli.messages import console, counted, printable, say, say_error
from skyspeck.detections import NO_TRACK, Result
from skyspeck.errors import InputError
from skyspeck.outputs.style import TIME_TO_ALERT_S, clock
from skyspeck.outputs.table import Table
from skyspeck.pipeline import Pipeline, Plan
from skyspeck.settings import Settings
from skyspeck.sources import Source, find_sources

if TYPE_CHECKING:
    from skyspeck.outputs.review_folder import ReviewFolder


class Run:
    def __init__(self, settings: Settings) -> None:
        self.problems: list[str] = []
        self._pipeline = Pipeline(settings)
        self._totals: Counter[str] = Counter()
        self._last_choice: tuple[str, str] | None = None

    def find(self, locations: Iterable[Path | str]) -> list[Source]:
        return find_sources(locations, self._report)

    def process(self, sources: list[Source], table_file: TextIO, out: Path | None) -> None:
        """After Ctrl-C, what was written so far is whole, and the report says where it ends."""
        folder = _review_folder(out) if out else None
        table, started = Table(table_file), time.perf_counter()
        try:
            for plan in self._pipeline.plans(sources, self._report):
                self._say_choice(plan)
                results = self._pipeline.run(plan, self._report)
                if folder:
                    results = folder.record(plan, results)
                with closing(results):  # Whatever stops us, the video is finished first.
                    # Rows on the terminal are their own progress, and a bar would break them up.
                    self._consume(plan, results, table, shows_bar=not table_file.isatty())
        except BaseException:
            self.problems.append("The run was stopped before the end of the footage.")
            raise
        finally:
            self._say_summary(time.perf_counter() - started)
            if folder:
                say(f"Report: {folder.write_report(self.problems)}")

    def _consume(
        self, plan: Plan, results: Iterator[Result], table: Table, *, shows_bar: bool
    ) -> None:
        frames, boxes, seconds = 0, 0, 0.0
        tracks: set[int] = set()
        alert_times: dict[int, float] = {}
        with _progress_bar(shown=shows_bar and console.is_terminal) as bar:
            total = None if bar.disable else plan.source.expected_frames()
            task = bar.add_task(printable(Path(plan.source.name).name[-40:]), total=total)
            for result in results:
                table.write(result)
                frame, found = result
                frames, boxes, seconds = frames + 1, boxes + len(found), frame.time
                for track, label in zip(found.track.tolist(), found.label, strict=True):
                    if track != NO_TRACK:
                        tracks.add(track)
                        if label == "drone":
                            alert_times.setdefault(track, frame.time)
                bar.update(task, completed=frames)
        if frames:
            self._totals.update(source=1, frame=frames, detection=boxes, alert=len(alert_times))
            counts = [counted(frames, "frame"), counted(boxes, "detection")]
            if plan.is_tracked:
                counts += [counted(len(tracks), "track"), counted(len(alert_times), "drone alert")]
            if alert_times:
                counts.append(f"the first at {clock(min(alert_times.values()))}")
            say(f"{plan.source.name}: {', '.join(counts)}", "bold" if alert_times else None)
            if plan.is_tracked and not alert_times and seconds < TIME_TO_ALERT_S:
                advice = "may be too short for an alert; --no-track lists what each frame shows"
                say(f"{plan.source.name}: {seconds:.1f} s {advice}", "yellow")

    def _say_choice(self, plan: Plan) -> None:
        if plan.reason and (plan.sensor, plan.reason) != self._last_choice:
            self._last_choice = plan.sensor, plan.reason
            other = "visible" if plan.sensor == "thermal" else "thermal"
            hint = "" if self._pipeline.settings.weights else f"; if wrong, add --sensor {other}"
            say(f"Sensor: {plan.sensor} ({plan.reason}){hint}", "dim")

    def _say_summary(self, seconds: float) -> None:
        totals = self._totals
        if totals["frame"]:
            alerts = f", {counted(totals['alert'], 'drone alert')}" if totals["alert"] else ""
            say(
                f"{counted(totals['source'], 'source')}, {counted(totals['frame'], 'frame')} in "
                f"{seconds:.1f} s ({totals['frame'] / seconds:,.1f} a second): "
                f"{counted(totals['detection'], 'detection')}{alerts}"
            )

    def _report(self, problem: InputError) -> None:
        self.problems.append(str(problem))
        say_error(str(problem))


def _review_folder(path: Path) -> "ReviewFolder":
    from skyspeck.outputs.review_folder import ReviewFolder

    return ReviewFolder(path)


def _progress_bar(*, shown: bool) -> Progress:
    name = TextColumn("{task.description}", markup=False)
    columns = name, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    return Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not shown
    )
