import numpy as np
import pytest
from PIL import Image

from skyspeck.core.errors import InputError
from skyspeck.experiments.explanation import explain, thermal_figure
from skyspeck.simulation import Target, colour_scene, straight, thermal_scene
from skyspeck.thermal.paper.network import named
from skyspeck.training.thermal.paper.tcrnet import stored_filters
from skyspeck.training.visible import storage
from skyspeck.training.visible.grad_cam import grad_cam


@pytest.fixture
def flight():
    drone = Target(straight((16, 18), (20, 4)), size=2, contrast=60)
    return list(thermal_scene([drone], frames=12, size_wh=(64, 40)))


@pytest.fixture
def clip(flight, write_video, tmp_path):
    return write_video(tmp_path / "clip.mkv", [frame.pixels for frame, _ in flight])


@pytest.fixture
def still():
    """Its sides are no multiples of 32."""
    return next(colour_scene([Target(straight((210, 50), (0, 0)), 28)], size_wh=(300, 170)))


def test_each_thermal_map_peaks_on_the_drone(flight):
    figure = thermal_figure([frame for frame, _ in flight[:9]], "shipped", None)
    drawn = {axes.get_title(): axes.images[0].get_array() for axes in figure.axes}
    for title in "TRX", "TCRNet, squared", "fused":
        y, x = np.unravel_index(drawn[title].argmax(), drawn[title].shape)
        assert np.linalg.norm(flight[4].detections.centre_xy[0] - (x, y)) < 4
    np.testing.assert_allclose(
        drawn["fused"] ** 2, drawn["TRX"] ** 2 + drawn["TCRNet, squared"] ** 2, atol=1e-5
    )


def test_the_stored_filters_are_the_first_layer():
    assert stored_filters(named("shipped")).shape == (300, 9, 11, 11)


def test_grad_cam_lies_on_the_drone(still):
    evidence = grad_cam(storage.load(storage.named("shipped")).network(), still.frame.pixels)

    true_xy = still.detections.centre_xy[0]
    assert evidence.label == "drone"
    assert np.linalg.norm(evidence.xyxy.reshape(2, 2).mean(0) - true_xy) < 4
    assert evidence.fine.shape == evidence.deep.shape == (170, 300)
    y, x = np.unravel_index(evidence.fine.argmax(), evidence.fine.shape)
    assert np.linalg.norm(true_xy - (x, y)) < 20


def test_the_command_chooses_the_sensor_and_overwrites_nothing(
    skyspeck_command, clip, still, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(still.frame.pixels).save("a $still$.png")
    (tmp_path / "clip-frame-7.png").write_text("mine")

    assert skyspeck_command("explain", clip, "--frame", 7)[:2] == (0, "clip-frame-7-2.png\n")
    assert skyspeck_command("explain", "a $still$.png", "--out", "why.png")[:2] == (0, "why.png\n")

    assert (tmp_path / "clip-frame-7.png").read_text() == "mine"
    assert Image.open("clip-frame-7-2.png").format == Image.open("why.png").format == "PNG"
    status, _, message = skyspeck_command("explain", clip, "--out", "why.png")
    assert status == 1 and "exists already" in message


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"frame": 3}, "first frame that can be drawn is 4, not 3"),
        ({"frame": 8}, "last frame that can be drawn is 7, not 8"),
        ({"frame": 12, "sensor": "visible"}, "last frame that can be drawn is 11, not 12"),
        ({"window": 41}, "smaller than the window"),
        ({"side": 640}, "--side does not apply to thermal"),
        ({"weights": str(named("shipped").with_name("thermal.onnx"))}, "thermal-paper one"),
    ],
)
def test_what_cannot_be_drawn_is_named(clip, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        explain(clip, tmp_path / "why.png", **options)
    assert not (tmp_path / "why.png").exists()
