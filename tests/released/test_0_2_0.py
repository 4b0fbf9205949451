"""0.2.0's programs still run. The models that it shipped stand for those that its users made."""

import re

import numpy as np
import pytest

import skyspeck
from skyspeck.simulation import colour_scene, thermal_scene

RELEASE = "2e2b01a"
MODELS = "thermal", "tracks", "looks", "visible", "visible.searcher", "visible.judge"


@pytest.fixture(scope="module")
def models(from_release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name in MODELS:
        stored = from_release("show", f"{RELEASE}:src/skyspeck/weights/{name}.onnx")
        (folder / f"{name}.onnx").write_bytes(stored)
    return folder


@pytest.mark.parametrize(
    ("sensor", "scene", "classifier"),
    [("thermal", thermal_scene, "tracks"), ("visible", colour_scene, "looks")],
)
def test_its_models_raise_alerts(models, sensor, scene, classifier):
    frames, truths = zip(*scene(frames=75), strict=True)
    results = skyspeck.detect(
        np.stack([frame.pixels for frame in frames[: 40 if sensor == "visible" else None]]),
        weights=models / f"{sensor}.onnx",
        classifier=models / f"{classifier}.onnx",
    )
    *_, (frame, found) = results
    drones, truth = found[found.label == "drone"], truths[frame.index]
    assert np.abs(np.sort(drones.centre_xy, 0) - np.sort(truth.centre_xy, 0)).max() < 5


def test_the_programs_on_its_library_page_run(
    from_release, tmp_path, monkeypatch, capsys, write_video
):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "clip.mp4", [frame.pixels for frame, _ in thermal_scene(frames=60)])
    page = from_release("show", f"{RELEASE}:docs/library.md").decode()
    prints = (
        r"s: track \d, (possible|identified), at",
        r"track \d is a drone",
        "^$",
        r"89 \['drone'",
    )
    for program, printed in zip(
        re.findall(r"```python\n(.*?)```", page, re.DOTALL), prints, strict=True
    ):
        exec(program, {})
        assert re.search(printed, capsys.readouterr().out)
