"""Results as tables of text, for the terminal and the report alike."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from skyspeck.evaluation.losses import ALL
from skyspeck.evaluation.protocols import HEADLINES, PROTOCOLS
from skyspeck.evaluation.record import Comparison, Evaluation, LossRow

CLIP_COLUMNS = {
    "frames": "frames",
    "drones": "drones",
    "ap_centre": "AP (centre) %",
    "f1": "F1 (centre) %",
    "false_alarms": "false alarms (centre)",
    "ap50": "mAP50 (overlap) %",
    "true_alerts": "true alerts",
    "false_alerts": "false alerts",
    "median_seconds_to_alert": "seconds to alert",
}
LOSS_COLUMNS = {
    "seconds": "seconds",
    "no_box": "no box %",
    "no_track": "no track %",
    "no_alert": "no alert %",
    "alerted": "alert %",
    "dismissed": "dismissed %",
}
DELAY_COLUMNS = {"median_seconds_to_alert": "median s to alert", "most_seconds_to_alert": "most"}


class Cell(NamedTuple):
    text: str
    interval: str = ""


class TextTable(NamedTuple):
    title: str
    caption: str
    header: list[str]
    rows: list[tuple[str, list[Cell]]]


def describe(run: Evaluation) -> str:
    """One line on the data that a run was judged on."""
    data, figures = run.data, run.figures
    where = ", ".join(filter(None, (data.get("layout"), data.get("split"))))
    counts = {"sequence": data.get("sequences"), "still": data.get("stills")}
    counts |= {
        "frame": data.get("sequences") and figures["frames"],
        "drone label": figures["drones"],
    }
    parts = [f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in counts.items() if n]
    if sizes := data.get("target_sizes"):
        parts.append(f"cut to targets of {sizes[0]:g} to {sizes[1]:g} px")
    return f"{data.get('path')} ({where}): {', '.join(parts)}"


def describe_intervals(run: Evaluation) -> str:
    if not run.intervals:
        return ""
    return (
        "In brackets: {confidence}% intervals, from {resamples:,} draws of {groups:,} whole clips "
        "or scenes (seed {seed})."
    ).format_map(run.resampling)


def protocol_tables(runs: Sequence[Evaluation]) -> Iterator[TextTable]:
    for protocol in PROTOCOLS.values():
        rows = [
            (name, [_cell(run.figures.get(key), name, run.intervals.get(key)) for run in runs])
            for key, name in protocol.figures.items()
            if any(key in run.figures for run in runs)
        ]
        if rows:
            header = [run.name for run in runs] if len(runs) > 1 else []
            yield TextTable(protocol.title, protocol.rule, header, rows)


def loss_table(rows: Mapping[str, LossRow]) -> TextTable:
    header = [*LOSS_COLUMNS.values(), "drones alerted", *DELAY_COLUMNS.values()]
    caption = (
        "shares of the drones' time, by how far they came; dismissed is the time called bird, "
        "aircraft or ground"
    )
    cells = [(name, loss_cells(row)) for name, row in rows.items()]
    return TextTable("Where drones are lost", caption, header, cells)


def loss_cells(row: Mapping[str, Any]) -> list[Cell]:
    shares, delays = (
        [_cell(row.get(key), name) for key, name in columns.items()]
        for columns in (LOSS_COLUMNS, DELAY_COLUMNS)
    )
    return [*shares, _flights_alerted(row), *delays]


def reason_table(rows: Mapping[str, LossRow]) -> TextTable:
    """Every reason for the drones as a whole, and each slice's commonest."""
    cells = [
        (f"{name}, {reason}", [_cell(share, "%")])
        for name, row in rows.items()
        for reason, share in list(row["reasons"].items())[: None if name == ALL else 1]
    ]
    return TextTable("Why a tracked drone had no alert", "% of the slice's time", [], cells)


def sensitivity_table(run: Evaluation) -> TextTable:
    header = ["drones alerted", "time under an alert %", "false alerts", "identified"]
    rows = [
        (
            f"{row['sensitivity']:g}",
            [
                _flights_alerted(row),
                _cell(row["alerted"], "%"),
                *map(_cell, (row["false_alerts"], row["false_identified"])),
            ],
        )
        for row in run.by_sensitivity
    ]
    return TextTable("By sensitivity", "", header, rows)


def detail_tables(run: Evaluation, most_clips: int) -> list[TextTable]:
    return [
        loss_table(run.losses),
        reason_table(run.losses),
        sensitivity_table(run),
        weather_table(run),
        size_table(run),
        clip_table(run, most_clips),
    ]


def size_table(run: Evaluation) -> TextTable:
    header = ["drones", "recall (centre) %", "at any score (centre) %", "recall (overlap) %"]
    rows = [
        (
            size,
            [
                _cell(row["drones"]),
                _cell(row["recall"], "%", row.get("recall_interval")),
                *(_cell(share, "%") for share in (row["best_recall"], row["recall50"])),
            ],
        )
        for size, row in run.by_size.items()
    ]
    return TextTable("By target size", "the label's longer side", header, rows)


def clip_table(run: Evaluation, most: int) -> TextTable:
    """The figures of each clip or, if there are over `most`, of those with the most errors."""
    clips, caption = run.by_clip, "stills of one scene are one row" * bool(run.data["stills"])
    names = list(clips)
    if len(names) > most:
        names.sort(key=lambda n: clips[n]["hits"] - clips[n]["drones"] - clips[n]["false_alarms"])
        names, caption = names[:most], f"the {most} of {len(clips):,} with the most errors"
    shown = {name: clips[name] for name in names}
    columns = {k: v for k, v in CLIP_COLUMNS.items() if any(k in row for row in shown.values())}
    rows = [
        (name, [_cell(row.get(k), v) for k, v in columns.items()]) for name, row in shown.items()
    ]
    return TextTable("By clip", caption, list(columns.values()), rows)


def weather_table(run: Evaluation) -> TextTable:
    keys = [key for key in HEADLINES if key in run.figures]
    counts = [k for k in ("false_alarms", "false_alerts") if k in run.figures]

    def cells(figures: Mapping[str, float]) -> list[Cell]:
        return [_cell(figures.get(key)) for key in counts]

    rows = [("as filmed", [_cell(run.figures[key], "%") for key in keys] + cells(run.figures))]
    for kind, one in run.weather.items():
        changes = [_change(one["changes"].get(key)) for key in keys]
        rows.append((f"{kind} {one['severity']:g}", changes + cells(one["figures"])))
    header = [HEADLINES[key] for key in keys] + [CLIP_COLUMNS[key] for key in counts]
    caption = "simulated, at the severity named; shares change by so many points"
    return TextTable("Weather", caption, header, rows if run.weather else [])


def comparison_tables(comparison: Comparison) -> Iterator[TextTable]:
    runs, changes = comparison.runs, comparison.changes
    rows = [
        (name, [_change(change.get(key)) for change in changes.values()])
        for key, name in HEADLINES.items()
        if any(key in change for change in changes.values())
    ]
    caption = "in points; where the interval holds 0, these clips cannot tell the runs apart"
    yield TextTable(f"Change from {runs[0].name}", caption, list(changes), rows)
    yield from protocol_tables(runs)
    slices = dict.fromkeys(name for run in runs for name in run.losses)
    shares = [{name: row["alerted"] for name, row in run.losses.items()} for run in runs]
    rows = [(name, [_cell(share.get(name), "%") for share in shares]) for name in slices]
    yield TextTable("By slice", "drones' time under an alert %", [run.name for run in runs], rows)
    sizes = dict.fromkeys(size for run in runs for size in run.by_size)
    recalls = [{size: row["recall"] for size, row in run.by_size.items()} for run in runs]
    rows = [(size, [_cell(recall.get(size), "%") for recall in recalls]) for size in sizes]
    yield TextTable("By target size", "recall (centre) %", [run.name for run in runs], rows)


def compared_clips(runs: Sequence[Evaluation], most: int) -> TextTable:
    """The clips on which the runs differ most come first."""
    names = dict.fromkeys(name for run in runs for name in run.by_clip)
    values = {n: [run.by_clip.get(n, {}).get("ap_centre") for run in runs] for n in names}
    known = {name: [ap for ap in aps if ap is not None] for name, aps in values.items()}
    order = sorted(filter(known.get, names), key=lambda name: min(known[name]) - max(known[name]))
    rows = [(name, [_cell(ap, "%") for ap in values[name]]) for name in order[:most]]
    caption = "AP (centre) %, the largest difference first"
    return TextTable("By clip", caption, [run.name for run in runs], rows)


def as_text(table: TextTable) -> list[str]:
    columns = []
    for index, title in enumerate(table.header or [""]):
        cells = [row[index] for _, row in table.rows]
        width = max(len(cell.text) for cell in cells)
        texts = [f"{cell.text:>{width}} {cell.interval}".rstrip() for cell in cells]
        columns.append([title, *texts])
    columns.insert(0, ["", *(name for name, _ in table.rows)])
    padded = [[text.ljust(max(map(len, column))) for text in column] for column in columns]
    lines = [("  " + "  ".join(line)).rstrip() for line in zip(*padded, strict=True)]
    return [": ".join(filter(None, (table.title, table.caption))), *filter(None, lines)]


def _cell(value: float | None, name: str = "", interval: Sequence[float] | None = None) -> Cell:
    if value is None:
        return Cell("-")
    form = ".2f" if name.endswith("%") else "," if isinstance(value, int) else "g"
    ends = "g" if form == "," else form
    return Cell(
        f"{value:{form}}", f"[{interval[0]:{ends}}, {interval[1]:{ends}}]" if interval else ""
    )


def _flights_alerted(row: Mapping[str, Any]) -> Cell:
    return Cell(f"{row['flights_alerted']} of {row['flights']}" if row.get("flights") else "-")


def _change(change: Mapping[str, Any] | None) -> Cell:
    if not change:
        return Cell("-")
    ends = change.get("interval")
    return Cell(f"{change['change']:+.2f}", f"[{ends[0]:+.1f}, {ends[1]:+.1f}]" if ends else "")
