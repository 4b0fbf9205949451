"""Trains a network for each row of the visible paper's tables, and scores it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

from skyspeck.core.errors import InputError
from skyspeck.core.settings import Device
from skyspeck.datasets.data_set import DataSet, open_data_set
from skyspeck.evaluation.footage import LabelledFootage, labelled_footage
from skyspeck.experiments.choices import VisibleExperiment, chosen
from skyspeck.experiments.data import fingerprint, scored_on, short_name, training_split
from skyspeck.experiments.results import (
    ResultColumn,
    ResultFolder,
    ResultTable,
    Row,
    RowScores,
    change_from,
)
from skyspeck.experiments.visible import variants
from skyspeck.experiments.visible.measuring import (
    CONFIDENCE,
    Budget,
    measure_on_pictures,
    measure_speed,
    thinned,
)
from skyspeck.experiments.visible.variants import BASELINE, FULL, Ablation, Entry, Variant
from skyspeck.runtime.devices import usable_cores
from skyspeck.training.sizes import visible_size
from skyspeck.training.visible.trainer import CHECKPOINT, MODEL, train
from skyspeck.visible.network import Network

TRANSFER_PICTURES = 1000
ACCURACY = {
    "f1_50": ResultColumn("F1"),
    "precision50": ResultColumn("P"),
    "recall50": ResultColumn("R"),
    "ap50": ResultColumn("mAP50"),
    "ap50_95": ResultColumn("mAP50-95"),
}
SIZE = {"parameters": ResultColumn("parameters, M", ".2f"), "gflops": ResultColumn("GFLOPs")}
SPEED = {
    "latency_ms": ResultColumn("latency, ms"),
    "processor_ms": ResultColumn("processor time, ms"),
    "fps": ResultColumn("frames a second"),
    "memory_mb": ResultColumn("memory, MB", ".0f"),
    "file_mb": ResultColumn("file, MB"),
}
CHANGE = "change in mAP50 [95%]"
PROTOCOL = f"Hits are by overlap, as in COCO. F1, P and R count boxes from a score of {CONFIDENCE}."
PUBLISHED_DATA = "The paper trains for 200 epochs on DUT Anti-UAV's whole training split."


def reproduce_visible(
    data: Path,
    out: Path,
    *,
    only: Sequence[str] = (),
    transfer: Sequence[Path] = (),
    steps: int | None = None,
    device: Device = "cpu",
) -> Iterator[ResultTable]:
    """Each table as it is finished and saved in `out`, where a later run finds its rows.

    Every row is trained by the paper's recipe or, given `steps`, by that much of the default one.
    """
    names = chosen(get_args(VisibleExperiment), only, bool(transfer))
    others = [_TestSet.at(path, TRANSFER_PICTURES) for path in transfer]
    run = _VisibleRun(data, out, Budget(steps), device)
    for name in names:
        if name == "speed":
            table = run.speed()
        elif name == "transfer":
            table = run.transfer(others)
        else:
            table = run.ablation(variants.ABLATIONS[name], with_sizes=name == "modules")
        run.store.save(name, table)
        yield table


class _TestSet(NamedTuple):
    data_set: DataSet
    footage: list[LabelledFootage]
    fingerprint: str
    key: str
    """What stands for this test set in the file names of its rows."""

    @classmethod
    def at(cls, path: Path, most: int | None = None) -> "_TestSet":
        data_set = open_data_set(path, "test")
        footage, digest = labelled_footage(data_set), fingerprint(data_set)
        if most is None:
            return cls(data_set, footage, digest, digest)
        return cls(data_set, thinned(footage, most), digest, f"{most}-of-{digest}")


class _VisibleRun:
    def __init__(self, data: Path, out: Path, budget: Budget, device: Device) -> None:
        self._device = device
        self._data, self._budget, self._test = data, budget, _TestSet.at(data)
        conditions = {
            "method": "visible",
            "budget": str(budget),
            "training data": fingerprint(training_split(data, self._test.data_set)),
            "test data": self._test.fingerprint,
        }
        self.store = ResultFolder(out, conditions)
        self._origin = f"Each row had {budget}."

    def ablation(self, ablation: Ablation, with_sizes: bool) -> ResultTable:
        reference = self._measured(ablation.reference, self._test)
        rows = [
            self._row(*named, ablation.reference, self._test) for named in ablation.rows.items()
        ]
        data = scored_on(self._test.data_set, reference)
        notes = [f"{self._origin} {PUBLISHED_DATA}", f"{data} They leave out the seed's noise."]
        columns = ACCURACY | SIZE if with_sizes else ACCURACY
        return ResultTable(ablation.title, columns, rows, [*notes, PROTOCOL], CHANGE)

    def transfer(self, others: Sequence[_TestSet]) -> ResultTable:
        rows, notes = [], [self._origin]
        for test in others:
            for name, variant in ("Baseline", BASELINE), ("All", FULL):
                name = f"{short_name(test.data_set)}: {name}"
                rows.append(self._row(name, Entry(variant, {}), BASELINE, test))
            notes.append(scored_on(test.data_set, self._measured(BASELINE, test)))
        rows += [Row(name, published=entry.published) for name, entry in variants.TRANSFER.items()]
        return ResultTable("Transfer (table 9)", ACCURACY, rows, [*notes, PROTOCOL], CHANGE)

    def speed(self) -> ResultTable:
        """Measured anew each time, since it depends on the machine and on what else runs."""
        rows = [
            Row(
                name,
                measure_speed(self._model(variant), self._device, self._test.footage),
                published,
            )
            for name, (variant, published) in variants.SPEED.items()
        ]
        notes = [
            "The paper's are from TensorRT in FP16 on a Jetson Orin Nano Super, and its memory is "
            f"the GPU's. Ours are from `--device {self._device}`; cores in use: {usable_cores()}.",
            "Latency is the median pass at 640×640, and memory the RAM that loading and running "
            "the model adds. The frame rate includes reading, resizing and suppression.",
            "A latency above the processor time means that the machine was busy, or used a GPU.",
        ]
        return ResultTable("Latency and memory (table 10)", SPEED, rows, notes)

    def _row(self, name: str, entry: Entry, reference: Variant, test: _TestSet) -> Row:
        variant, published = entry
        try:
            parameters, flops = visible_size(variant.architecture)
        except InputError as refusal:
            return Row(name, published=published, refused=str(refusal))
        measured = self._measured(variant, test)
        ours = {key: measured.figures[key] for key in ACCURACY}
        ours |= {"parameters": parameters / 1e6, "gflops": flops / 1e9}
        if variant == reference:
            return Row(name, ours, published)
        change = change_from(self._measured(reference, test), measured, "ap50")
        return Row(name, ours, published, change)

    def _measured(self, variant: Variant, test: _TestSet) -> RowScores:
        def measure() -> RowScores:
            network = Network(self._model(variant), 0, self._device)
            return measure_on_pictures(network, self._budget, test.footage)

        return self.store.row(f"{variant.name}-on-{test.key}", measure)

    def _model(self, variant: Variant) -> Path:
        out = self.store.folder / "models" / variant.name
        if not (out / MODEL).exists():
            train(self._budget.options(variant, self._data, out, (out / CHECKPOINT).exists()))
        return out / MODEL
