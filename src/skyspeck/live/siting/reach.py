"""How far a camera finds a drone: as `skyspeck range` measured it, or else as is usual."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypeAlias

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from skyspeck.core.errors import InputError
from skyspeck.core.settings import Sensor
from skyspeck.live.config.camera import CameraSetup
from skyspeck.outputs.files.new_files import write_whole

Backdrop: TypeAlias = Literal["sky", "ground"]
Metres: TypeAlias = Annotated[float, Field(ge=0, allow_inf_nan=False)]

SPANS = 0.25, 0.35, 0.9
"""In metres: a drone that folds into a pocket, a usual camera drone, and one that lifts a load."""
INBOUND_SPEED = 15.0
FARTHEST_M = 3000.0
"""Beyond this the air limits a range more than the lens does, and none is promised."""
NEVER = math.inf
USUAL_PX: dict[tuple[Sensor, Backdrop], tuple[float, float, float]] = {
    # The width at which nine drones in ten are tracked, alert and are identified.
    # `benchmarks/ranges.py usual` measures it.
    ("thermal", "sky"): (1.8, 3.5, NEVER),
    ("thermal", "ground"): (NEVER, NEVER, NEVER),
    ("visible", "sky"): (8.6, 15.6, NEVER),
    ("visible", "ground"): (NEVER, NEVER, NEVER),
}


class Reach(NamedTuple):
    """The ranges in metres at which a drone reaches each stage. A range of 0 means never."""

    tracked: Metres = 0.0
    alert: Metres = 0.0
    identified: Metres = 0.0

    @property
    def warning_s(self) -> float:
        return self.alert / INBOUND_SPEED


class RangeMeasurement(BaseModel):
    """What `range` found for one camera."""

    sensor: Sensor
    size_wh: tuple[int, int]
    fps: float = Field(gt=0)
    focal_px: float = Field(gt=0)
    reach: dict[Backdrop, Annotated[list[Reach], Field(min_length=3, max_length=3)]]
    """For each of `SPANS`, against each backdrop that the picture has."""


class RangeFile(BaseModel):
    version: Literal[1] = 1
    simulated: Literal[True] = True
    cameras: dict[str, RangeMeasurement]


def read_measurements(path: Path | None) -> dict[str, RangeMeasurement]:
    """The measurements by camera name. There are none until `range` has run."""
    if not (path and path.exists()):
        return {}
    try:
        return RangeFile.model_validate_json(path.read_bytes()).cameras
    except ValidationError:
        raise InputError(
            f"{path}: is not what this release's `skyspeck range` writes; move it away"
        ) from None


def latest_measurements(path: Path | None) -> dict[str, RangeMeasurement]:
    """Gives none if the file is bad, since that must not disturb a running site."""
    with suppress(InputError, OSError):
        return _read_once(path, path.stat().st_mtime_ns) if path else {}
    return {}


@lru_cache(maxsize=1)
def _read_once(path: Path, _changed: int) -> dict[str, RangeMeasurement]:
    return read_measurements(path)


def picture_size(
    camera: CameraSetup, measurement: RangeMeasurement | None
) -> tuple[int, int] | None:
    """The size of a camera's pictures, when none is at hand."""
    known = measurement or camera.lens
    return camera.resolution or (known.size_wh if known else None)


def write_measurements(path: Path, cameras: Mapping[str, RangeMeasurement]) -> None:
    """The file's measurements of other cameras are kept."""
    kept = RangeFile(cameras={**read_measurements(path), **cameras})
    write_whole(path, json.dumps(kept.model_dump(), indent=1).encode())


class RangeModel(NamedTuple):
    """What a camera's range depends on."""

    sensor: Sensor
    size_wh: tuple[int, int]
    focal_px: float
    measurement: RangeMeasurement | None = None

    @property
    def measured(self) -> Mapping[Backdrop, list[Reach]]:
        """A measurement holds for another lens, but not for another sensor or size of picture."""
        found = self.measurement
        is_same = found and (found.sensor, found.size_wh) == (self.sensor, self.size_wh)
        return found.reach if found and is_same else {}

    def reach(self, span: float, backdrop: Backdrop = "sky") -> Reach:
        """The ranges for nine in ten of the drones that are so many metres wide."""
        per_px = 1 / np.array(USUAL_PX[self.sensor, backdrop])
        if self.measurement and (measured := self.measured.get(backdrop)):
            stages = np.transpose(measured) / SPANS / self.measurement.focal_px
            per_px = np.array([np.interp(span, SPANS, stage) for stage in stages])
        return Reach(*np.minimum(per_px * span * self.focal_px, FARTHEST_M).tolist())
