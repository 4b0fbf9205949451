"""A detection run as the terminal shows it: progress, a line for each source, and a summary."""

import time
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from skyspeck.cli.messages import console, counted, progress_bar, say, say_error
from skyspeck.core.errors import InputError
from skyspeck.core.settings import Settings
from skyspeck.outputs.files.style import TIME_TO_ALERT_S, clock, urgency_rank
from skyspeck.outputs.files.table import DetectionTable
from skyspeck.outputs.reports.summaries import SourceSummary
from skyspeck.pipeline.recordings import Runner
from skyspeck.sources import Source, find_sources

if TYPE_CHECKING:
    from skyspeck.outputs.reports.review_folder import ReviewFolder


class Run:
    def __init__(self, settings: Settings) -> None:
        self.problems: list[str] = []
        self._runner = Runner(settings)
        self._totals: Counter[str] = Counter()
        self._last_choice: tuple[str, str] | None = None

    def find(self, locations: Iterable[Path | str]) -> list[Source]:
        return find_sources(locations, self._report, consecutive=self._runner.settings.consecutive)

    def process(self, sources: list[Source], table_file: TextIO, out: Path | None) -> None:
        """After Ctrl-C, what was written so far is whole, and the report says where it ends."""
        folder = _review_folder(out) if out else None
        table, started = DetectionTable(table_file), time.perf_counter()
        # Rows on the terminal are their own progress, and a bar would break them up.
        shows_bar = console.is_terminal and not table_file.isatty()
        try:
            self._search(sources, table, folder, shows_bar=shows_bar)
        except BaseException:
            self.problems.append("The run was stopped before the end of the footage.")
            raise
        finally:
            self._say_summary(time.perf_counter() - started)
            if folder:
                say(f"Report: {folder.write_report(self.problems)}")

    def _search(
        self,
        sources: list[Source],
        table: DetectionTable,
        folder: "ReviewFolder | None",
        *,
        shows_bar: bool,
    ) -> None:
        for plan in self._runner.plans(sources, self._report):
            self._say_choice(plan.sensor, plan.reason)
            results = self._runner.run(plan, self._report)
            tally = SourceSummary(plan.is_tracked, plan.is_sequence)
            if folder:
                results = folder.record(plan, results)
            total = plan.source.expected_frames() if shows_bar else None
            bar = progress_bar(Path(plan.source.name).name[-40:], total, shown=shows_bar)
            with closing(results), bar as show_count:  # Whatever stops us, the video is finished.
                for result in results:
                    table.write(result)
                    tally.add(result)
                    show_count(tally.frames)
            self._say_tally(plan.source.name, tally)

    def _say_tally(self, name: str, tally: SourceSummary) -> None:
        if not tally.frames:
            return
        alerts = len(tally.alerts)
        self._totals.update(source=1, frame=tally.frames, detection=tally.boxes, alert=alerts)
        counts = [counted(tally.frames, "frame"), counted(tally.boxes, "detection")]
        if tally.is_tracked:
            counts += [counted(len(tally.tracks), "track"), counted(alerts, "drone alert")]
        if tally.first_alert_time is not None:
            counts.append(f"the first at {clock(tally.first_alert_time)}")
        sure = len(tally.identified)
        certainties = f" ({sure} identified, {alerts - sure} possible)" * bool(alerts)
        self._totals.update(identified=sure, blind=len(tally.blind))
        say(f"{name}: {', '.join(counts)}{certainties}", "bold" if alerts else None)
        self._say_verdicts(tally)
        for reason, start, end in tally.blind:
            say(f"{name}: blind from {clock(start)} to {clock(end)}: {reason}", "yellow")
        if tally.is_tracked and not alerts and tally.seconds < TIME_TO_ALERT_S:
            advice = "may be too short for an alert; --no-track lists what each frame shows"
            say(f"{name}: {tally.seconds:.1f} s {advice}", "yellow")

    def _say_verdicts(self, tally: SourceSummary) -> None:
        """Prints what the tracks were taken for in the end, and why."""
        words = Counter(
            (verdict, reason, int(track) in tally.alerts and not verdict.endswith("drone"))
            for track, (verdict, reason) in tally.last_words.items()
            if reason
        )
        for (verdict, reason, withdrawn), count in sorted(
            words.most_common(), key=lambda one: urgency_rank(one[0][0])
        ):
            say(f"  {count} × {verdict}: {reason}{', alert withdrawn' * withdrawn}", "dim")

    def _say_choice(self, sensor: str, reason: str) -> None:
        if reason and (sensor, reason) != self._last_choice:
            self._last_choice = sensor, reason
            other = "visible" if sensor == "thermal" else "thermal"
            hint = "" if self._runner.settings.weights else f"; if wrong, add --sensor {other}"
            say(f"Sensor: {sensor} ({reason}){hint}", "dim")

    def _say_summary(self, seconds: float) -> None:
        totals = self._totals
        if totals["frame"]:
            alerts = f", {counted(totals['alert'], 'drone alert')}" if totals["alert"] else ""
            alerts += f" ({totals['identified']} identified)" * bool(alerts)
            alerts += f"; blind {counted(totals['blind'], 'time')}" * bool(totals["blind"])
            rate = "" if totals["skipped"] else f" ({totals['frame'] / seconds:,.1f} a second)"
            say(
                f"{counted(totals['source'], 'source')}, {counted(totals['frame'], 'frame')} in "
                f"{seconds:.1f} s{rate}: {counted(totals['detection'], 'detection')}{alerts}"
            )

    def _report(self, problem: InputError | str) -> None:
        self.problems.append(str(problem))
        say_error(str(problem))


def _review_folder(path: Path) -> "ReviewFolder":
    from skyspeck.outputs.reports.review_folder import ReviewFolder

    return ReviewFolder(path)
