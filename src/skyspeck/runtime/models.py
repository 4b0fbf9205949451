"""Model files: ONNX, with the kind, format version and settings stored inside."""

import glob
import json
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from skyspeck.core.errors import InputError
from skyspeck.core.settings import Device
from skyspeck.runtime import devices

SHIPPED = Path(__file__).parents[1] / "weights"
METADATA_KEY = "skyspeck"
FORMAT_VERSION = 1
NEWER_FORMATS = {"tracks": 3}
"""The newest format that this release reads, for each kind whose format has changed."""
HINTS = {
    ("thermal-paper", "thermal"): "; use it with --recipe paper",
    ("thermal", "thermal-paper"): "; use it without --recipe paper",
}
"""Advice for a wrong model, by the kind that the file holds and the kind that is needed."""


@dataclass(frozen=True, slots=True)
class Model:
    session: devices.Session
    kind: str
    """`thermal`, `thermal-paper`, `visible`, `searcher`, `judge`, `tracks` or `appearance`."""
    settings: dict[str, Any]
    device: Device


def load_model(
    kind: str, path: Path | str | None = None, *, threads: int = 0, device: Device | None = "cpu"
) -> Model:
    """Open a model of this kind: the shipped one without a path.

    0 threads means every core, and no device the fastest that is installed.
    """
    path = Path(path or SHIPPED / f"{kind}.onnx")
    on_cpu = (device or devices.installed_devices()[0]) == "cpu"
    graph, model = _open(path, threads, optimised=on_cpu)
    if model.kind != kind:
        hint = HINTS.get((model.kind, kind), "")
        raise InputError(f"{path}: holds a {model.kind} model, but a {kind} one is needed{hint}")
    if on_cpu:
        return model
    session, device = devices.start(graph, kind, device, threads)
    return Model(session, kind, model.settings, device)


def named_file(weights: str, shipped: str) -> Path:
    """The file that a user means by a path, or by the word `shipped`."""
    return SHIPPED / shipped if weights == "shipped" else Path(weights)


def model_files(*named: Path | str | None) -> list[Path]:
    """Every file that a run may load when it is given these models.

    Those are the shipped ones, and each `NAME.onnx` with any `NAME.PART.onnx` that lies beside it.
    """
    files = sorted(SHIPPED.glob("*.onnx"))
    for path in map(Path, filter(None, named)):
        files += [path, *sorted(path.parent.glob(f"{glob.escape(path.stem)}.*.onnx"))]
    return list(filter(Path.is_file, files))


def fingerprint_of_models(*named: Path | str | None) -> str:
    """A hash that changes when any of their `model_files` changes, appears or goes."""
    digest = sha256()
    for path in model_files(*named):
        digest.update(ascii(path.name).encode() + sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def kind_of_model(path: Path) -> str:
    return _open(path, 1, optimised=False)[1].kind


def _open(path: Path, threads: int, *, optimised: bool) -> tuple[bytes, Model]:
    try:
        graph = path.read_bytes()
        session = devices.cpu_session(graph, threads, optimised=optimised)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise InputError(f"{path}: not an ONNX model") from error
    metadata = session.get_modelmeta().custom_metadata_map
    if METADATA_KEY not in metadata:
        raise InputError(f"{path}: an ONNX model, but not one that `skyspeck train` made")
    try:
        settings = json.loads(metadata[METADATA_KEY])
    except ValueError:
        settings = None
    match settings:
        case {"format": int(version)} if version > _newest_format(str(settings.get("kind"))):
            raise InputError(f"{path}: model format {version} needs a newer release of Skyspeck")
        case {"format": int(), "kind": str(kind)} if _are_whole(kind, settings):
            del settings["format"], settings["kind"]
            return graph, Model(session, kind, settings, "cpu")
    raise InputError(f"{path}: the settings stored in it are damaged")


def _newest_format(kind: str) -> int:
    return NEWER_FORMATS.get(kind, FORMAT_VERSION)


def _are_whole(kind: str, settings: dict[str, Any]) -> bool:
    names = settings.get("classes")
    return kind != "visible" or (isinstance(names, list) and set(map(type, names)) == {str})
