"""What runs a network: one of ONNX Runtime's providers, or OpenVINO."""

import logging
import os
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any, Protocol
from weakref import WeakValueDictionary

import cv2
import onnxruntime

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.core.settings import Device

PROVIDERS: dict[Device, str] = {
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
}
"""Those after `cpu` run only when named. TensorRT builds an engine for minutes at first, and
OpenVINO measured slower than `cpu`."""
GPU_BUILD = (
    "ONNX Runtime's GPU build: pip uninstall onnxruntime, "
    'then pip install "onnxruntime-gpu[cuda,cudnn]"'
)
NEEDS = {
    "tensorrt": f"TensorRT, and {GPU_BUILD}",
    "cuda": GPU_BUILD,
    "openvino": "OpenVINO: pip install openvino",
}
PICTURE_SHAPES = {"min": "32x32x3", "opt": "608x704x3", "max": "768x1152x3"}
"""The range of shapes that the colour detector asks for, so that TensorRT builds one engine."""

log = logging.getLogger(__name__)
_shared: WeakValueDictionary[tuple[bytes, bool], Any] = WeakValueDictionary()
_sharing = Lock()


class Session(Protocol):
    def run(self, outputs: None, feed: Mapping[str, Array], /) -> list[Array]: ...


def usable_cores() -> int:
    """The number of cores that `taskset` or a container allows."""
    return cv2.getNumberOfCPUs()


def installed_devices() -> list[Device]:
    """The devices in order of preference. A GPU's may be installed and still fail to start."""
    providers = onnxruntime.get_available_providers()
    devices = [device for device, provider in PROVIDERS.items() if provider in providers]
    return [*devices, "openvino"] if find_spec("openvino") else devices


def require(device: Device | None) -> None:
    if device and device not in installed_devices():
        raise InputError(
            f"device {device} is not installed, only {', '.join(installed_devices())}; "
            f"it needs {NEEDS[device]}"
        )


def cpu_session(graph: bytes, threads: int, *, optimised: bool = True) -> Any:
    """A session on the processor. Cameras share a single-threaded one, and so its weights."""
    if threads != 1:
        return _new_cpu_session(graph, threads, optimised)
    key = sha256(graph).digest(), optimised
    with _sharing:
        session = _shared[key] = _shared.get(key) or _new_cpu_session(graph, 1, optimised)
    return session


def _new_cpu_session(graph: bytes, threads: int, optimised: bool) -> Any:
    options = _options(threads)
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(graph, options, [PROVIDERS["cpu"]])


def start(graph: bytes, kind: str, device: Device | None, threads: int) -> tuple[Session, Device]:
    """A session on that device or, without one, on CUDA if it starts and else on the processor."""
    require(device)
    for choice in [device] if device else installed_devices():
        if choice == "cpu":
            break
        try:
            if choice == "openvino":
                return _OpenVino(graph, threads), choice
            return _gpu_session(graph, kind, choice, threads), choice
        except Exception as error:  # ONNX Runtime's errors share no base class.
            problem = f"device {choice} does not start: {str(error).strip().splitlines()[0]}"
            if device:
                raise InputError(problem) from error
            log.warning("%s, so the processor is used", problem)
    return cpu_session(graph, threads), "cpu"


def _options(threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    # Left to choose, ONNX Runtime pins threads to cores that `taskset` or a container forbids.
    options.intra_op_num_threads = threads or usable_cores()
    options.log_severity_level = 4
    # Idle threads that spin would take the core on which the next frame is decoded.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def _gpu_session(graph: bytes, kind: str, device: Device, threads: int) -> Session:
    # The CUDA and cuDNN that pip installs are on no search path. What it prints is not for rows.
    with redirect_stdout(sys.stderr):
        onnxruntime.preload_dlls()
    # Regions come in many widths, and trying every algorithm on each would take seconds.
    providers: list[Any] = [(PROVIDERS["cuda"], {"cudnn_conv_algo_search": "HEURISTIC"})]
    if device == "tensorrt":
        providers.insert(0, (PROVIDERS[device], _tensorrt_options(graph, kind)))
    session: Any = onnxruntime.InferenceSession(
        graph, _options(threads), providers, enable_fallback=0
    )
    if session.get_providers()[0] != PROVIDERS[device]:  # It falls back without an error.
        raise RuntimeError("its driver or libraries were not found")
    started: Session = session
    return started


def _tensorrt_options(graph: bytes, kind: str) -> dict[str, Any]:
    # TensorRT's provider names an engine without regard to the weights in it.
    folder = _cache_folder() / "tensorrt" / sha256(graph).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    options = {
        "trt_fp16_enable": True,
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(folder),
    }
    if kind == "visible":
        for end, shape in PICTURE_SHAPES.items():
            options[f"trt_profile_{end}_shapes"] = f"picture:{shape}"
    return options


def _cache_folder() -> Path:
    """A service may have no home to write to, but systemd gives it these folders."""
    for name in "SKYSPECK_CACHE_DIR", "CACHE_DIRECTORY", "STATE_DIRECTORY":
        if folder := os.environ.get(name):
            return Path(folder.split(os.pathsep)[0])
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "skyspeck"


class _OpenVino:
    _turn = Lock()
    """Its Python binding can deadlock when two threads hand it arrays at once."""

    def __init__(self, graph: bytes, threads: int) -> None:
        # Importing OpenVINO reports to its makers, unless this package seems to be missing.
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
        import openvino

        core = openvino.Core()
        settings = {
            "INFERENCE_NUM_THREADS": threads or usable_cores(),
            "INFERENCE_PRECISION_HINT": "f32",
            "ENABLE_CPU_PINNING": False,
        }
        compiled = core.compile_model(core.read_model(graph), "CPU", settings)
        self._request = compiled.create_infer_request()

    def run(self, _outputs: None, feed: Mapping[str, Array], /) -> list[Array]:
        with self._turn:
            return list(self._request.infer(feed).values())
