"""What `--out` holds: JSON, and one self-contained page. Earlier files are never replaced."""

import io
import logging
from collections.abc import Iterable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skyspeck.evaluation import tables
from skyspeck.evaluation.footage import Footage
from skyspeck.evaluation.gallery import gallery
from skyspeck.evaluation.protocols import HEADLINES
from skyspeck.evaluation.record import Comparison, Evaluation
from skyspeck.evaluation.tally import Tally
from skyspeck.outputs.files.new_files import claim
from skyspeck.outputs.reports.page import write_page

# Told apart with every common kind of colour blindness (Okabe and Ito).
COLOURS = "#56b4e9", "#e69f00", "#2fc49b", "#cc79a7", "#f0e442", "#ff6f2c", "#e6eaf1"
INK, LINE = "#98a3b5", "#2c3442"
STYLE: dict[Any, Any] = {
    **dict.fromkeys(("axes.labelcolor", "xtick.color", "ytick.color"), INK),
    **dict.fromkeys(("axes.edgecolor", "grid.color"), LINE),
    "axes.grid": True,
    "font.size": 9,
    "svg.hashsalt": "skyspeck",
}
MOST_CLIPS = 200

log = logging.getLogger(__name__)


def plots(runs: Sequence[Evaluation]) -> dict[str, bytes]:
    """By title."""
    with matplotlib.rc_context(STYLE):
        return {
            "Precision and recall (centre distance)": _precision(runs, "centre"),
            "ROC (centre distance)": _roc(runs),
            "Precision and recall (overlap, IoU 0.5)": _precision(runs, "overlap"),
        }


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
    figure = Figure((4, 3.3), layout="constrained")
    return figure.add_subplot(xlabel=across, ylabel=up, ylim=(-2, 102))


def _svg(axes: Axes) -> bytes:
    file, figure = io.BytesIO(), axes.figure
    assert isinstance(figure, Figure)
    figure.savefig(file, format="svg", transparent=True, metadata={"Date": None})
    return file.getvalue()


def write_evaluation(
    folder: Path, run: Evaluation, tally: Tally, footage: Sequence[Footage]
) -> None:
    json_path, page_path = claim(folder, "evaluation", ".json", ".html")
    json_path.write_text(run.to_json(), "utf-8")
    details = tables.weather_table(run), tables.size_table(run), tables.clip_table(run, MOST_CLIPS)
    _write_runs(
        page_path,
        [run],
        run.notes,
        tables.protocol_tables([run]),
        details,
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
    protocols: Iterable[tables.Table],
    details: Iterable[tables.Table],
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
