"""The rows of the visible paper's tables, with its figures as printed."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from skyspeck.training.visible.options import Architecture, BoxLossName

FIGURES = "f1_50", "precision50", "recall50", "ap50", "ap50_95", "parameters", "gflops"


@dataclass(frozen=True, slots=True)
class Variant:
    """One network of the paper's tables. By default it is the baseline, YOLO11n with CIoU."""

    scsa: bool = False
    dysample: bool = False
    p2: bool = False
    loss: BoxLossName = "ciou"
    groups: int = Architecture().dysample_groups
    offset_range: float = Architecture().dysample_range
    seed: int = 0

    @property
    def architecture(self) -> Architecture:
        """The paper's extra SCSA block stands before the P2 head, so it comes only with both."""
        head = self.scsa and self.p2
        return Architecture(self.scsa, head, self.dysample, self.p2, self.groups, self.offset_range)

    @property
    def name(self) -> str:
        """Rows that several tables share have one name, and so are trained once."""
        modules = [name for name in ("scsa", "dysample", "p2") if getattr(self, name)]
        if (self.groups, self.offset_range) != (BASELINE.groups, BASELINE.offset_range):
            modules.append(f"groups{self.groups}-range{self.offset_range:g}")
        return "-".join([*(modules or ["baseline"]), self.loss, f"seed{self.seed}"])


class Entry(NamedTuple):
    variant: Variant
    published: dict[str, str]


class Ablation(NamedTuple):
    title: str
    reference: Variant
    rows: dict[str, Entry]


def _entry(variant: Variant, printed: str = "", order: tuple[str, ...] = FIGURES) -> Entry:
    return Entry(variant, dict(zip(order, printed.split(), strict=False)))


BASELINE = Variant()
ALL_MODULES = Variant(scsa=True, dysample=True, p2=True)
FULL = replace(ALL_MODULES, loss="wiou")

MODULES = {
    "Baseline": _entry(BASELINE, "89.71 95.6 84.5 89.6 58.4 2.58 6.3"),
    "+ WIoU v3": _entry(Variant(loss="wiou"), "90.77 97.0 85.3 91.1 58.9 2.58 6.3"),
    "+ SCSA": _entry(Variant(scsa=True), "90.29 96.4 84.9 90.3 59.0 2.67 6.8"),
    "+ DySample": _entry(Variant(dysample=True), "89.69 96.6 83.7 89.8 58.0 2.56 6.3"),
    "+ P2": _entry(Variant(p2=True), "91.83 96.6 87.5 91.9 61.0 1.94 9.7"),
    "+ SCSA + P2": _entry(Variant(scsa=True, p2=True), "92.14 97.3 87.5 92.1 61.4 2.11 11.0"),
    "+ DySample + P2": _entry(
        Variant(dysample=True, p2=True), "92.15 97.2 87.6 91.9 61.5 1.94 9.7"
    ),
    "+ SCSA + DySample + P2": _entry(ALL_MODULES, "90.94 96.1 86.3 91.0 60.5 2.11 11.0"),
    "All": _entry(FULL, "92.26 96.6 88.3 92.2 61.5 2.11 11.0"),
}
LOSSES = {
    "CIoU": _entry(BASELINE, "89.71 95.6 84.5 89.6 58.4"),
    "GIoU": _entry(Variant(loss="giou"), "89.90 96.7 84.0 89.6 58.2"),
    "DIoU": _entry(Variant(loss="diou"), "90.38 96.1 85.3 90.1 59.3"),
    "EIoU": _entry(Variant(loss="eiou"), "89.27 95.9 83.5 89.3 58.1"),
    "WIoU v3": _entry(Variant(loss="wiou"), "90.77 97.0 85.3 91.1 58.9"),
}
SEEDS = {f"seed {seed}": _entry(Variant(seed=seed)) for seed in range(3)}
GROUPS = {
    "G = 1": _entry(replace(FULL, groups=1), "91.95 96.4 87.9 92.0 59.2"),
    "G = 2": _entry(replace(FULL, groups=2), "91.80 95.7 88.2 92.1 59.4"),
    "G = 3": _entry(replace(FULL, groups=3), "92.12 97.0 87.7 92.1 59.5"),
    "G = 4": _entry(replace(FULL, groups=4), "92.26 96.6 88.3 92.2 61.5"),
    "G = 5": _entry(replace(FULL, groups=5), "92.15 96.6 88.1 92.1 59.2"),
}
RANGES = {
    "λ = 0": _entry(replace(FULL, offset_range=0), "91.90 96.4 87.8 92.0 59.7"),
    "λ = 0.15": _entry(replace(FULL, offset_range=0.15), "91.73 96.2 87.7 91.8 59.5"),
    "λ = 0.25": _entry(replace(FULL, offset_range=0.25), "92.26 96.6 88.3 92.2 61.5"),
    "λ = 0.35": _entry(replace(FULL, offset_range=0.35), "91.83 96.0 88.0 91.7 59.6"),
    "λ = 0.45": _entry(replace(FULL, offset_range=0.45), "91.98 96.1 88.2 92.0 59.5"),
}
ABLATIONS = {
    "modules": Ablation("Modules (table 3)", BASELINE, MODULES),
    "losses": Ablation("Box losses on the baseline (table 4)", BASELINE, LOSSES),
    "seeds": Ablation("The baseline under three seeds", BASELINE, SEEDS),
    "groups": Ablation("DySample's groups (table 5)", FULL, GROUPS),
    "range": Ablation("DySample's range (table 6)", FULL, RANGES),
}

TRANSFER_FIGURES = "precision50", "recall50", "f1_50", "ap50", "ap50_95"
TRANSFER = {
    "Det-Fly: Baseline": _entry(BASELINE, "88.63 60.40 71.84 67.13 37.67", TRANSFER_FIGURES),
    "Det-Fly: All": _entry(FULL, "92.32 66.15 77.07 71.95 42.04", TRANSFER_FIGURES),
    "LRDDv2: Baseline": _entry(BASELINE, "83.82 61.25 70.78 65.67 34.12", TRANSFER_FIGURES),
    "LRDDv2: All": _entry(FULL, "86.49 65.07 74.26 69.51 38.58", TRANSFER_FIGURES),
}
SPEED_FIGURES = "latency_ms", "fps", "memory_mb", "file_mb"
SPEED = {
    "Baseline": _entry(BASELINE, "4.35 45.21 144 8.3", SPEED_FIGURES),
    "All": _entry(FULL, "8.91 37.35 155 7.9", SPEED_FIGURES),
}
