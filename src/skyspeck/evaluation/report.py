"""What `--out` holds: JSON, and one self-contained page. Earlier files are never replaced."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from skyspeck.evaluation import tables
from skyspeck.evaluation.comparing import Comparison
from skyspeck.evaluation.footage import Footage
from skyspeck.evaluation.gallery import gallery
from skyspeck.evaluation.plots import COLOURS, plots
from skyspeck.evaluation.protocols import HEADLINES
from skyspeck.evaluation.record import Evaluation
from skyspeck.evaluation.tally import Tally
from skyspeck.outputs.files.new_files import claim
from skyspeck.outputs.reports.page import write_page

MOST_CLIPS = 200

log = logging.getLogger(__name__)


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
