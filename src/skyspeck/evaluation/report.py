"""What `--out` holds: JSON, and one self-contained page. Earlier files are never replaced."""

import io
import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skyspeck.evaluation import tables
from skyspeck.evaluation.footage import LabelledFootage
from skyspeck.evaluation.gallery import gallery
from skyspeck.evaluation.protocols import HEADLINES
from skyspeck.evaluation.record import Comparison, Evaluation
from skyspeck.evaluation.tally import MatchTally
from skyspeck.outputs.files.new_files import claim
from skyspeck.outputs.reports.page import write_page

# These can be told apart with every common kind of colour blindness (Okabe and Ito).
COLOURS = "#56b4e9", "#e69f00", "#2fc49b", "#cc79a7", "#f0e442", "#ff6f2c", "#e6eaf1"
INK, LINE = "#98a3b5", "#2c3442"
STYLE: dict[Any, Any] = {
    **dict.fromkeys(("axes.labelcolor", "xtick.color", "ytick.color"), INK),
    **dict.fromkeys(("axes.edgecolor", "grid.color"), LINE),
    "axes.grid": True,
    "font.size": 9,
    "svg.hashsalt": "skyspeck",
}
STAGE_COLOURS = {
    "alerted": COLOURS[2],
    "no_alert": COLOURS[1],
    "no_track": COLOURS[3],
    "no_box": INK,
}
PLOT_INCHES = 4, 3.3
MOST_CLIPS = 200

log = logging.getLogger(__name__)


def plots(runs: Sequence[Evaluation]) -> dict[str, bytes]:
    """Each plot as SVG, by its title."""
    with matplotlib.rc_context(STYLE):
        drawn = {
            "Precision and recall (centre distance)": _precision(runs, "centre"),
            "ROC (centre distance)": _roc(runs),
            "Precision and recall (overlap, IoU 0.5)": _precision(runs, "overlap"),
        }
        if len(runs) == 1 and runs[0].losses:
            drawn["Where drones are lost"] = _losses(runs[0])
        if any(run.by_sensitivity for run in runs):
            drawn["Drones alerted and false alerts, by sensitivity"] = _sweep(runs)
    return drawn


def _losses(run: Evaluation) -> bytes:
    axes = Figure(PLOT_INCHES, layout="constrained").add_subplot(xlabel="drones' time %")
    rows: list[Any] = list(run.losses.values())
    left = np.zeros(len(rows))
    for stage, colour in STAGE_COLOURS.items():
        shares = [row[stage] for row in rows]
        name = tables.LOSS_COLUMNS[stage].removesuffix(" %")
        axes.barh(list(run.losses), shares, left=left, color=colour, label=name)
        left += shares
    axes.set(xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5), axisbelow=True)
    tight: dict[str, Any] = {"columnspacing": 0.8, "handlelength": 0.8, "frameon": False}
    axes.figure.legend(loc="outside upper right", ncols=4, labelcolor=INK, **tight)
    return _svg(axes)


def _sweep(runs: Sequence[Evaluation]) -> bytes:
    axes = _axes("false alerts", "drones alerted %")
    for run, colour in zip(runs, cycle(COLOURS)):
        settings_at: dict[tuple[float, float], list[str]] = defaultdict(list)
        for row in run.by_sensitivity:
            point = row["false_alerts"], 100 * row["flights_alerted"] / max(row["flights"], 1)
            settings_at[point].append(f"{row['sensitivity']:g}")
        axes.plot(*zip(*settings_at, strict=True), "o-", color=colour)
        for point, settings in settings_at.items():
            text, offset = ", ".join(settings), (4, -13 if point[1] > 50 else 5)
            axes.annotate(text, point, offset, textcoords="offset points", color=colour)
    axes.set_xlim(-0.5, axes.get_xlim()[1] + 1)
    axes.locator_params("x", integer=True)
    return _svg(axes)


def _precision(runs: Sequence[Evaluation], protocol: str) -> bytes:
    axes, suffix = _axes("recall %", "precision %"), "50" if protocol == "overlap" else ""
    for run, colour in zip(runs, cycle(COLOURS)):
        curve, shown = run.curves[protocol], run.figures
        axes.plot(curve["recall"], curve["precision"], color=colour)
        axes.plot(shown[f"recall{suffix}"], shown[f"precision{suffix}"], "o", color=colour)
    axes.set_xlim(-2, 102)
    return _svg(axes)


def _roc(runs: Sequence[Evaluation]) -> bytes:
    axes = _axes("false alarms a frame", "probability of detection %")
    rates = [run.curves["centre"]["false_alarms_per_frame"] for run in runs]
    rates += [[run.figures["false_alarms_per_frame"]] for run in runs]
    most = 1.5 * max([1, *(rate for some in rates for rate in some)])
    # No false alarm at all has no place on a logarithmic axis, so it lies on the left edge.
    least = 0.5 / max(run.figures["frames"] for run in runs)
    for run, colour in zip(runs, cycle(COLOURS)):
        curve, shown = run.curves["centre"], run.figures
        across = [least, *(max(rate, least) for rate in curve["false_alarms_per_frame"]), most]
        up = [0, *curve["recall"]]
        axes.step(across, [*up, up[-1]], where="post", color=colour)
        point = max(shown["false_alarms_per_frame"], least), shown["recall"]
        axes.plot(*point, "o", color=colour, clip_on=False)
    axes.set(xscale="log", xlim=(least, most))
    views = {run.data.get("square_degrees") for run in runs}
    if len(views) == 1 and (view := views.pop()):
        upper = axes.secondary_xaxis(
            "top", (lambda x: np.divide(x, view), lambda x: np.multiply(x, view))
        )
        upper.set_xlabel("false alarms a frame and square degree")
    return _svg(axes)


def _axes(across: str, up: str) -> Axes:
    figure = Figure(PLOT_INCHES, layout="constrained")
    return figure.add_subplot(xlabel=across, ylabel=up, ylim=(-2, 102))


def _svg(axes: Axes) -> bytes:
    file, figure = io.BytesIO(), axes.figure
    assert isinstance(figure, Figure)
    figure.savefig(file, format="svg", transparent=True, metadata={"Date": None})
    return file.getvalue()


def write_evaluation(
    folder: Path, run: Evaluation, tally: MatchTally, footage: Sequence[LabelledFootage]
) -> None:
    json_path, page_path = claim(folder, "evaluation", ".json", ".html")
    json_path.write_text(run.to_json(), "utf-8")
    _write_runs(
        page_path,
        [run],
        run.notes,
        tables.protocol_tables([run]),
        tables.detail_tables(run, MOST_CLIPS),
        mistakes=gallery(tally, footage),
        clips=[one.clip for one in footage],
    )


def write_comparison(folder: Path, comparison: Comparison) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    json_path, page_path = claim(folder, "comparison", ".json", ".html")
    json_path.write_text(comparison.to_json(), "utf-8")
    runs = comparison.runs
    details = *tables.comparison_tables(comparison), tables.compared_clips(runs, MOST_CLIPS)
    _write_runs(page_path, runs, comparison.notes, (), details, mistakes={})


def _write_runs(
    path: Path,
    runs: Sequence[Evaluation],
    notes: Sequence[str],
    protocols: Iterable[tables.TextTable],
    details: Iterable[tables.TextTable],
    **parts: Any,
) -> None:
    write_page(
        path,
        "evaluation/report.html",
        runs=runs,
        judged=dict.fromkeys(map(tables.describe, runs)),
        about_intervals=tables.describe_intervals(runs[0]),
        notes=notes,
        headlines=HEADLINES,
        colours=COLOURS,
        plots=plots(runs),
        protocols=list(protocols),
        details=[table for table in details if table.rows],
        **parts,
    )
    log.info("Report: %s", path)
