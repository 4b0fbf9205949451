"""A run's losses over time, as a table and a plot."""

import csv
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure


def write_curves(history: Sequence[dict[str, float]], table: Path, plot: Path) -> None:
    """Each row has `step` and `minutes`; every other column gets a panel."""
    with table.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(history[0]))
        writer.writeheader()
        writer.writerows(history)
    names = [name for name in history[0] if name not in ("step", "minutes")]
    figure = Figure(figsize=(3.2 * len(names), 3), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names)), names, strict=True):
        axes.plot([row["step"] for row in history], [row[name] for row in history], ".-")
        axes.set(title=name, xlabel="step", yscale="log")
    figure.savefig(plot)
