"""What a user chooses for a run. The command line reads this without loading PyTorch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from skyspeck.core.errors import InputError

BoxLossName: TypeAlias = Literal["wiou", "ciou", "giou", "diou", "eiou"]
RecipeName: TypeAlias = Literal["default", "paper"]


@dataclass(frozen=True, slots=True)
class Architecture:
    """With the four switches off, this is plain YOLO11n."""

    scsa_blocks: bool = True
    """SCSA in every C3k2 whose unit is a plain bottleneck."""
    scsa_head: bool = True
    """An SCSA block before the finest head."""
    dysample: bool = True
    """Learnt upsampling instead of nearest neighbour."""
    p2_head: bool = True
    """Heads at strides 4, 8 and 16 instead of 8, 16 and 32."""
    dysample_groups: int = 4
    dysample_range: float = 0.25


@dataclass(frozen=True, slots=True)
class Options:
    data: tuple[Path, ...]
    out: Path
    recipe: RecipeName = "default"
    hours: float | None = None
    """For the whole run, reading and export included; with `resume`, its earlier parts too."""
    steps: int | None = None
    """With neither limit, the default recipe takes an hour and the paper's 200 epochs."""
    weights: Path | None = None
    """A model to fine-tune, which brings its own architecture."""
    resume: bool = False
    architecture: Architecture = Architecture()
    box_loss: BoxLossName = "wiou"
    batch: int | None = None
    device: Literal["cpu", "cuda"] | None = None
    seed: int = 0
    validate: bool = False
    """End with a score on held-out data. A resumed run keeps its own choice."""

    def __post_init__(self) -> None:
        for name in ("hours", "steps", "batch"):
            if (value := getattr(self, name)) is not None and not 0 < value < float("inf"):
                raise InputError(f"--{name} must be a number above 0, not {value}")
