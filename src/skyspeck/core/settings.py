"""The choices that a user has when detecting."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias, get_args

Sensor: TypeAlias = Literal["thermal", "visible"]
Recipe: TypeAlias = Literal["default", "paper"]
Device: TypeAlias = Literal["cpu", "openvino", "cuda", "tensorrt"]

DEFAULT_FPS = 30.0
HALVES = "left", "right", "top", "bottom"


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    sensor: Sensor | None = None
    """Which detector runs. Without one, it is chosen for each source from its footage."""
    recipe: Recipe = "default"
    """`paper` runs the method as it was published."""
    weights: Path | str | None = None
    """A model from `skyspeck train`, instead of the shipped one."""
    classifier: Path | str | None = None
    """A model from `skyspeck train tracks`, to label tracks in place of the shipped one."""
    min_score: float | None = None
    """Keep boxes from this score up. Without one, keep what is worth a person's attention."""
    track: bool | None = None
    """Without a choice, sequences are tracked, but not stills and not the `paper` recipe."""
    sensitivity: float = 0.5
    """From 0 to 1. A higher one confirms fainter targets sooner, and raises more false alerts."""
    ignore: Sequence[Path | str] = ()
    """Polygons as `x,y x,y x,y`, text files of them, or mask images that are white to ignore."""
    crop: str | None = None
    """The only part to search: `left`, `right`, `top`, `bottom`, or `x,y,w,h` in pixels."""
    consecutive: bool = False
    """The videos of a folder follow on from one another, and are one recording."""
    ca: Path | str | None = None
    """A PEM file of the authorities that may vouch for a URL's certificate."""
    fingerprint: str | None = None
    """The SHA-256 of the one certificate that a URL may show."""
    fps: float = DEFAULT_FPS
    """The rate at which images are played. Video has its own timestamps."""
    device: Device | None = None
    """What runs the networks. Without a choice, CUDA if it starts, and otherwise the processor."""
    threads: int = 0
    """The cores that one source may use. 0 means all."""

    def __post_init__(self) -> None:
        if self.sensor not in (None, *get_args(Sensor)):
            raise ValueError(f"sensor must be thermal or visible, not {self.sensor!r}")
        if self.recipe not in get_args(Recipe):
            raise ValueError(f"recipe must be default or paper, not {self.recipe!r}")
        if self.device not in (None, *get_args(Device)):
            names = ", ".join(get_args(Device))
            raise ValueError(f"device must be one of {names}, not {self.device!r}")
        if self.threads < 0:
            raise ValueError(f"threads must be 0 or more, not {self.threads}")
        if not 0 <= (self.min_score or 0) <= 1:
            raise ValueError(f"the minimum score must be from 0 to 1, not {self.min_score}")
        if not 0 <= self.sensitivity <= 1:
            raise ValueError(f"sensitivity must be from 0 to 1, not {self.sensitivity}")
        if not 0 < self.fps < math.inf:
            raise ValueError(f"fps must be above 0, not {self.fps}")
        if isinstance(self.ignore, str | Path):
            object.__setattr__(self, "ignore", (self.ignore,))
        if self.crop is not None:
            object.__setattr__(self, "crop", tidy_crop(self.crop))
        if self.fingerprint is not None:
            object.__setattr__(self, "fingerprint", tidy_fingerprint(self.fingerprint))


def tidy_crop(crop: object) -> str:
    """A crop in its standard form, from text as people type it or from four numbers."""
    parts = crop if isinstance(crop, list | tuple) else re.split(r"[\s,]+", str(crop).strip())
    text = ",".join(map(str, parts)).lower()
    if text in HALVES or re.fullmatch(r"[0-9]+,[0-9]+,[1-9][0-9]*,[1-9][0-9]*", text):
        return text
    raise ValueError(f"crop must be {', '.join(HALVES)}, or x,y,w,h in pixels, not {crop!r}")


def tidy_fingerprint(fingerprint: str) -> str:
    """A fingerprint as 64 hexadecimal digits, from the forms that browsers and OpenSSL show."""
    digits = re.sub(r"^\s*sha-?256(\s*fingerprint)?=?|[\s:]", "", fingerprint.lower())
    if not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise ValueError("a fingerprint is a certificate's SHA-256, in 64 hexadecimal digits")
    return digits
