import os
import subprocess
import sys
from pathlib import Path

import pytest

from skyspeck.runtime import environment


def test_importing_skyspeck_turns_usage_reports_off_before_any_library_loads():
    names = "ORT_DISABLE_TELEMETRY", "OPENVINO_TELEMETRY_OPTOUT", "RAY_USAGE_STATS_ENABLED"
    program = f"import os, sys, skyspeck; print(*map(os.getenv, {names}), *sys.modules)"
    unset = {name: value for name, value in os.environ.items() if name not in names}
    words = subprocess.check_output([sys.executable, "-c", program], env=unset, text=True).split()
    assert words[:3] == ["1", "1", "0"] and not {"onnxruntime", "openvino", "ray"} & set(words)


@pytest.mark.skipif(sys.platform == "win32", reason="has no shared temporary folder")
@pytest.mark.parametrize("trap", ["open to all", "link"])
def test_kernels_are_not_loaded_from_a_folder_that_others_control(tmp_path, monkeypatch, trap):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(os, "access", lambda *_: False)

    def cache_folder():
        monkeypatch.setenv("NUMBA_CACHE_DIR", "")
        environment.prepare_environment()
        return Path(os.environ["NUMBA_CACHE_DIR"])

    usual = cache_folder()
    assert usual.parent == tmp_path and cache_folder() == usual
    if trap == "link":
        usual.symlink_to(usual.rename(tmp_path / "elsewhere"))
    else:
        usual.chmod(0o777)
    assert cache_folder().resolve() != usual.resolve()
