"""Model files: ONNX, with the kind, format version and settings stored inside."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import onnxruntime

from skyspeck.errors import InputError

SHIPPED = Path(__file__).parent / "weights"
METADATA_KEY = "skyspeck"
FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True)
class Model:
    session: onnxruntime.InferenceSession
    kind: str
    """`thermal`, `thermal-paper`, `visible` or `tracks`."""
    settings: dict[str, Any]


def load_model(kind: str, path: Path | str | None = None, *, threads: int = 0) -> Model:
    """Open a model of this kind: the shipped one without a path. 0 threads means every core."""
    path = Path(path or SHIPPED / f"{kind}.onnx")
    model = open_model(path, threads=threads)
    if model.kind != kind:
        raise InputError(f"{path}: holds a {model.kind} model, but a {kind} one is needed")
    return model


def open_model(path: Path, *, threads: int = 0) -> Model:
    """Open a model of any kind."""
    options = onnxruntime.SessionOptions()
    # Left to choose, ONNX Runtime pins threads to cores that `taskset` or a container forbids.
    options.intra_op_num_threads = threads or cv2.getNumberOfCPUs()
    options.log_severity_level = 4
    # Idle threads that spin would take the core on which the next frame is decoded.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise InputError(f"{path}: not an ONNX model") from error
    metadata = session.get_modelmeta().custom_metadata_map
    if METADATA_KEY not in metadata:
        raise InputError(f"{path}: an ONNX model, but not one that `skyspeck train` made")
    settings = json.loads(metadata[METADATA_KEY])
    if (version := settings.pop("format")) > FORMAT_VERSION:
        raise InputError(f"{path}: model format {version} needs a newer release of Skyspeck")
    return Model(session, settings.pop("kind"), settings)
