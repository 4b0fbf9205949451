import os
import subprocess
import sys

from skyspeck.simulation import colour_scene, thermal_scene

KERNEL = """
from skyspeck.runtime.kernels import kernel
from package.parts import step

@kernel
def advance(x):
    return x + step()
"""
PART = """
from skyspeck.runtime.kernels import part
from package.constants import STEP

@part
def step():
    return STEP
"""
PROGRAM = """
from package.kernel import advance
print(advance(0), advance.stats.cache_hits.total())
"""


def test_a_stored_kernel_is_used_until_anything_that_it_imports_changes(tmp_path):
    (tmp_path / "package").mkdir()
    (tmp_path / "package/kernel.py").write_text(KERNEL)
    (tmp_path / "package/parts.py").write_text(PART)

    def answer_and_loads(step):
        (tmp_path / "package/constants.py").write_text(f"STEP = {step}")
        return subprocess.check_output([sys.executable, "-Bc", PROGRAM], cwd=tmp_path, text=True)

    assert [answer_and_loads(step) for step in (1, 1, 2)] == ["1 0\n", "1 1\n", "2 0\n"]


def test_the_run_that_compiles_gives_the_very_rows_of_later_runs(tmp_path, write_images):
    for scene in thermal_scene, colour_scene:
        write_images(tmp_path / scene.__name__, [frame.pixels for frame, _ in scene(frames=12)])

    def run():
        command = [sys.executable, "-m", "skyspeck", "detect", "--min-score", "0"]
        return subprocess.run(
            [*command, "thermal_scene", "colour_scene"],
            cwd=tmp_path,
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")},
            capture_output=True,
            text=True,
            check=True,
        )

    first, later = run(), run()
    assert "Compiling" in first.stderr and "Compiling" not in later.stderr
    assert "thermal_scene" in first.stdout and "colour_scene" in first.stdout
    assert first.stdout == later.stdout
