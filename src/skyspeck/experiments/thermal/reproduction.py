"""Trains TCRNet, and runs the thermal experiments with it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import get_args

from skyspeck.core.errors import InputError
from skyspeck.core.settings import Device
from skyspeck.datasets.data_set import PAPER_SIZES, DataSet, open_data_set
from skyspeck.experiments.choices import ThermalExperiment, chosen
from skyspeck.experiments.data import (
    fingerprint,
    fingerprint_of_files,
    scored_on,
    short_name,
    training_split,
)
from skyspeck.experiments.results import (
    ResultColumn,
    ResultFolder,
    ResultTable,
    Row,
    RowScores,
    change_from,
)
from skyspeck.experiments.thermal import variants
from skyspeck.experiments.thermal.blocks import VariantPipeline, measure_on_blocks
from skyspeck.experiments.thermal.variants import WHOLE, Ablation, cost_table
from skyspeck.thermal.paper.network import Network
from skyspeck.thermal.paper.variant import Variant
from skyspeck.training.thermal.paper import train_paper

COLUMNS = {
    "ap_centre": ResultColumn("AP"),
    "best_f1": ResultColumn("best F1"),
    "pr_auc": ResultColumn("PR AUC"),
    "roc_auc": ResultColumn("ROC AUC"),
    "ap50": ResultColumn("AP at IoU 0.5"),
}
PROTOCOL = (
    "Centre frames of blocks only. Except in the last AP, a hit lies within 5 px of the label's "
    "centre, or within half its longer side if that is more. ROC ends at one false alarm a frame."
)
PUBLISHED_DATA = "The paper trains on 8,983 frames of DAUB and scores on 4,795."


def reproduce_thermal(
    data: Path,
    out: Path,
    *,
    only: Sequence[str] = (),
    transfer: Sequence[Path] = (),
    size_cut: bool = True,
    hours: float | None = None,
    weights: Path | None = None,
    device: Device = "cpu",
) -> Iterator[ResultTable]:
    """Each table as it is finished and saved in `out`, where a later run finds its rows.

    TCRNet is trained by the paper's whole schedule, unless `hours` shortens it or `weights`
    stands in. `size_cut` keeps the `transfer` sets' frames whose drones are of 1–10 px.
    """
    names = chosen(get_args(ThermalExperiment), only, bool(transfer))
    others = [_footage(path, PAPER_SIZES if size_cut else None) for path in transfer]
    run = _ThermalRun(data, out, hours, weights, device)
    for name in names:
        if name == "cost":
            table = cost_table()
        elif name == "transfer":
            table = run.transfer(others, size_cut)
        else:
            table = run.ablation(variants.ABLATIONS[name])
        run.store.save(name, table)
        yield table


class _ThermalRun:
    def __init__(
        self, data: Path, out: Path, hours: float | None, weights: Path | None, device: Device
    ) -> None:
        if hours is not None and weights:
            raise InputError("--hours is the time to train, but with --weights nothing is trained")
        if hours is not None and not 0 < hours < math.inf:
            raise InputError(f"--hours must be a number above 0, not {hours}")
        self._hours, self._weights, self._device = hours, weights, device
        self._test = _footage(data)
        self._fingerprint = fingerprint(self._test)
        conditions = {"method": "thermal", "test data": self._fingerprint}
        if weights:
            Network(weights, device=device)  # Unusable ones are refused before anything is written.
            conditions["network"] = f"the file {fingerprint_of_files([weights])}"
            self._origin = f"TCRNet is {weights.name}."
        else:
            self._train = training_split(data, self._test)
            budget = f"within {hours:g} hours" if hours else "by the published schedule"
            conditions["network"] = f"trained {budget}"
            conditions["training data"] = fingerprint(self._train)
            self._origin = f"TCRNet was trained {budget} on {len(self._train.sequences)} sequences."
        self.store = ResultFolder(out, conditions)

    def ablation(self, ablation: Ablation) -> ResultTable:
        rows, whole = self._rows(self._test, self._fingerprint, ablation.rows)
        rows = [
            replace(row, published=variants.PUBLISHED) if variant == WHOLE else row
            for row, variant in zip(rows, ablation.rows.values(), strict=True)
        ]
        notes = [f"{scored_on(self._test, whole)} {self._origin} {PUBLISHED_DATA}"]
        return _table(ablation.title, rows, ablation.claim, notes)

    def transfer(self, others: Sequence[DataSet], size_cut: bool) -> ResultTable:
        rows, notes = [], []
        for data_set in others:
            some, whole = self._rows(data_set, fingerprint(data_set), variants.PARTS)
            rows += [replace(row, name=f"{short_name(data_set)}: {row.name}") for row in some]
            notes.append(scored_on(data_set, whole))
        title = "Transfer" + ", to drones of {:g}–{:g} px".format(*PAPER_SIZES) * size_cut
        return _table(title, rows, variants.TRANSFER_CLAIM, [*notes, self._origin])

    @cached_property
    def _network(self) -> Network:
        model = self._weights or self.store.folder / "model.onnx"
        if not (self._weights or model.exists()):
            # With no limit, a slow machine cannot shorten the schedule.
            train_paper(self._train.sequences, model.parent, hours=self._hours or math.inf)
        return Network(model, device=self._device)

    def _rows(
        self, data_set: DataSet, key: str, named: dict[str, Variant]
    ) -> tuple[list[Row], RowScores]:
        """The variants' rows, and the whole pipeline's scores, which they are compared with."""

        def measure(variant: Variant) -> RowScores:
            pipeline = VariantPipeline(self._network, self.store.folder / "maps" / key)
            return measure_on_blocks(data_set, partial(pipeline.detect, variant))

        def kept(variant: Variant) -> RowScores:
            return self.store.row(f"{variant.name}-on-{key}", partial(measure, variant))

        whole, rows = kept(WHOLE), []
        for name, variant in named.items():
            measured = kept(variant)
            change = change_from(whole, measured, "ap_centre") if variant != WHOLE else {}
            rows.append(Row(name, {key: measured.figures[key] for key in COLUMNS}, change=change))
        return rows, whole


def _table(title: str, rows: list[Row], claim: str, notes: list[str]) -> ResultTable:
    notes = [f"The paper says that {claim}.", *notes, PROTOCOL]
    return ResultTable(title, COLUMNS, rows, notes, "change in AP [95%]")


def _footage(path: Path, target_sizes: tuple[float, float] | None = None) -> DataSet:
    data_set = open_data_set(path, "test", target_sizes=target_sizes)
    if not data_set.sequences:
        raise InputError(f"{path}: holds only stills, but the thermal method needs footage")
    return data_set
