import json
import sys

import numpy as np
import onnxruntime
import pytest

import skyspeck
from skyspeck import InputError
from skyspeck.live.capacity import Capacity
from skyspeck.runtime import devices
from skyspeck.runtime.models import SHIPPED, load_model
from skyspeck.simulation import colour_scene, thermal_scene
from skyspeck.thermal import ThermalDetector
from skyspeck.visible import VisibleDetector

GPU_BUILD = [devices.PROVIDERS[name] for name in ("tensorrt", "cuda", "cpu")]


def test_openvino_gives_the_same_boxes_and_reports_to_nobody():
    picture = next(colour_scene(size_wh=(256, 192))).frame.pixels
    frames = [frame for frame, _ in thermal_scene(frames=4)]
    colour, thermal = [], []
    for device in ("cpu", "openvino"):
        colour.append(VisibleDetector(device=device).update(picture).xyxy)
        *_, (_, last) = ThermalDetector(device=device).scan(frames)
        thermal.append(last.xyxy[:2])
    assert len(colour[0]) == 1
    np.testing.assert_allclose(*colour, atol=0.05)
    np.testing.assert_allclose(*thermal, atol=0.05)
    assert sys.modules["openvino_telemetry"] is None


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_an_absent_device_is_an_error_before_any_footage_is_read(monkeypatch, device):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: GPU_BUILD[-1:])
    advice = r'pip uninstall onnxruntime, then pip install "onnxruntime-gpu\[cuda,cudnn]"'
    with pytest.raises(InputError, match=f"device {device} is not installed.*{advice}"):
        next(skyspeck.detect("missing.mp4", device=device))


@pytest.mark.parametrize(
    ("kind", "recipe", "word"),
    [("thermal-paper", "default", "with"), ("thermal", "paper", "without")],
)
def test_weights_of_the_other_thermal_recipe_name_the_option(kind, recipe, word):
    with pytest.raises(InputError, match=f"holds a {kind} model.*use it {word} --recipe paper"):
        next(skyspeck.detect("missing.mp4", weights=SHIPPED / f"{kind}.onnx", recipe=recipe))


@pytest.fixture
def gpu_build(monkeypatch, tmp_path):
    """A stand-in for ONNX Runtime's GPU build, which drops the providers that cannot start."""
    real, started, working = onnxruntime.InferenceSession, [], {GPU_BUILD[-1]}

    def session(graph, options, providers, **_):
        started.append(providers)
        names = [one if isinstance(one, str) else one[0] for one in providers]
        made = real(graph, options, GPU_BUILD[-1:])
        made.get_providers = lambda: [name for name in names if name in working] + GPU_BUILD[-1:]
        return made

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: GPU_BUILD)
    monkeypatch.setattr(onnxruntime, "InferenceSession", session)
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: started.append("libraries"))
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path))
    return working, started


@pytest.mark.parametrize(("first", "chosen"), [(0, "cuda"), (1, "cuda"), (2, "cpu")])
def test_cuda_is_the_default_if_it_starts_once_its_libraries_are_loaded(gpu_build, first, chosen):
    gpu_build[0].update(GPU_BUILD[first:])
    assert load_model("thermal", device=None).device == chosen
    assert gpu_build[1][gpu_build[1].index("libraries") + 1][0][0] == GPU_BUILD[1]


@pytest.mark.usefixtures("gpu_build")
def test_a_device_that_is_asked_for_never_falls_back():
    with pytest.raises(InputError, match="device cuda does not start"):
        load_model("thermal", device="cuda")


def test_no_two_models_share_a_tensorrt_engine(gpu_build, tmp_path):
    working, started = gpu_build
    working.update(GPU_BUILD)
    folders = set()
    for kind in ("thermal", "tracks", "thermal"):
        load_model(kind, device="tensorrt")
        _, options = started[-1][0]
        folders.add(options["trt_engine_cache_path"])
    assert folders == set(map(str, tmp_path.glob("tensorrt/*"))) and len(folders) == 2


@pytest.mark.parametrize("sensor", ["thermal", "visible"])
def test_bench_counts_cameras_from_what_it_measured(skyspeck_command, sensor):
    options = f"--sensor {sensor} --size 160x128 --fps 10 --seconds 0 --json"
    result = skyspeck_command("bench", *options.split())
    found = json.loads(result.stdout)
    assert (found["sensor"], found["size_wh"], found["camera_fps"]) == (sensor, [160, 128], 10)
    cores, main_s = found["cores"], found["main_ms"] / 1000
    fitting = min(cores / (cores / found["total_fps"] + main_s), 1 / main_s) * 0.75 / 10
    assert found["cameras"] == int(fitting)
    assert 0 < found["frame_ms"]["median"] <= found["frame_ms"]["longest"]
    assert (found["network_ms"] is None) == (found["swarm_ms"] is None) == (sensor == "thermal")


@pytest.mark.parametrize(("cores", "main_ms", "cameras"), [(2, None, 12), (2, 1, 10), (64, 1, 30)])
def test_the_main_process_takes_from_the_workers_and_is_a_limit_of_its_own(cores, main_ms, cameras):
    figures = None, None, None, 200 * cores, 0, 0, main_ms
    assert Capacity("thermal", (640, 512), 25, "cpu", cores, *figures).cameras == cameras


def test_bench_refuses_a_still_whose_repeats_would_cost_nothing(
    skyspeck_command, tmp_path, write_images, noise
):
    result = skyspeck_command("bench", write_images(tmp_path, noise(1, 64, 64)), "--seconds", 0)
    assert (result.status, result.stdout) == (1, "")
    assert "give a recording" in result.stderr


def test_bench_takes_a_time_lapse(skyspeck_command, tmp_path, write_images):
    folder = write_images(tmp_path, [frame.pixels for frame, _ in thermal_scene(frames=9)])
    result = skyspeck_command("bench", folder, "--fps", 0.002, "--seconds", 0, "--json")
    assert json.loads(result.stdout)["camera_fps"] == 0.002
