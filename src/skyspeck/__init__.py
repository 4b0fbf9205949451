"""Finds small drones in thermal and colour camera footage."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from skyspeck.runtime.environment import prepare_environment

if TYPE_CHECKING:
    from skyspeck.core.detections import Calibration, Detections, Result
    from skyspeck.core.errors import InputError
    from skyspeck.core.frames import Frame
    from skyspeck.core.settings import Settings
    from skyspeck.core.tracks import Alert, Tracks
    from skyspeck.detector import Detector
    from skyspeck.evaluation import compare, evaluate
    from skyspeck.pipeline.camera import CameraPipeline, FrameResult
    from skyspeck.pipeline.recordings import detect

__all__ = [
    "Alert",
    "Calibration",
    "CameraPipeline",
    "Detections",
    "Detector",
    "Frame",
    "FrameResult",
    "InputError",
    "Result",
    "Settings",
    "Tracks",
    "compare",
    "detect",
    "evaluate",
]

prepare_environment()

_MODULE_OF = {
    "Alert": "core.tracks",
    "Calibration": "core.detections",
    "CameraPipeline": "pipeline.camera",
    "Detections": "core.detections",
    "Detector": "detector",
    "Frame": "core.frames",
    "FrameResult": "pipeline.camera",
    "InputError": "core.errors",
    "Result": "core.detections",
    "Settings": "core.settings",
    "Tracks": "core.tracks",
    "compare": "evaluation",
    "detect": "pipeline.recordings",
    "evaluate": "evaluation",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `skyspeck --help` waits for no video or inference library."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
