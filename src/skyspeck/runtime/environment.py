"""What our libraries must find in the environment before they are imported."""

import os
import stat
import sys
import tempfile
from pathlib import Path

NO_USAGE_REPORTS = {
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}
"""Left alone, ONNX Runtime, OpenVINO and Ray each report their use to their makers."""


def prepare_environment() -> None:
    for name, value in NO_USAGE_REPORTS.items():
        os.environ.setdefault(name, value)
    if not os.environ.get("NUMBA_CACHE_DIR") and not _numba_has_a_cache_folder():
        os.environ["NUMBA_CACHE_DIR"] = str(_private_temporary_folder())


def _numba_has_a_cache_folder() -> bool:
    """Numba tries the install folder, then the user's cache, and without either it will not run."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    user_folder = cache if os.path.exists(cache) else cache.parent  # noqa: PTH110
    return os.access(Path(__file__).parent, os.W_OK) or os.access(user_folder, os.W_OK)


def _private_temporary_folder() -> Path:
    """Compiled kernels are code, so they are never loaded from a folder that others control."""
    if sys.platform == "win32":  # There each user has a temporary folder of their own.
        return Path(tempfile.gettempdir(), "skyspeck-kernels")
    folder = Path(tempfile.gettempdir(), f"skyspeck-kernels-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid == os.getuid() and found.st_mode & ~stat.S_ISGID == stat.S_IFDIR | 0o700:
        return folder
    return Path(tempfile.mkdtemp(prefix="skyspeck-kernels-"))
