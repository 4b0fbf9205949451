import cv2
import numpy as np
import pytest

import skyspeck
from skyspeck.prepare.palettes import PaletteDecoder, rainbow_of
from skyspeck.simulation import colour_scene
from skyspeck.sources import read_frames

RAMP = np.tile(np.arange(256, dtype=np.uint8), (32, 1))


def painted(grey, palette):
    return np.ascontiguousarray(cv2.applyColorMap(grey, palette)[..., ::-1])


@pytest.mark.parametrize("palette", [cv2.COLORMAP_JET, cv2.COLORMAP_TURBO])
@pytest.mark.parametrize("form", ["png", "ffv1", "libx264"])
def test_a_rainbow_is_read_as_heat(tmp_path, write_images, write_video, palette, form):
    pictures = [painted(RAMP, palette)]
    if form == "png":
        path = write_images(tmp_path, pictures)
    else:
        path = write_video(tmp_path / "clip.mkv", pictures, form)
    (frame,) = read_frames(path, colour=False)
    assert np.abs(frame.pixels - RAMP.astype(int)).mean() < 2


@pytest.mark.parametrize(
    "rgb",
    [
        pytest.param(painted(RAMP, cv2.COLORMAP_INFERNO), id="ironbow"),
        pytest.param(next(colour_scene(size_wh=(160, 120))).frame.pixels, id="natural"),
        pytest.param(np.dstack([RAMP] * 3), id="grey"),
        pytest.param(np.zeros((1, 1, 3), np.uint8), id="black"),
    ],
)
def test_other_pictures_are_left_alone(rgb):
    assert rainbow_of(rgb) is None


def test_a_drone_as_bright_as_the_rainbow_sky_raises_an_alert(data, tmp_path, write_video):
    frames = read_frames(data / "halmstad-thermal/val/IR_DRONE_011.mp4", colour=False)
    pictures = [painted(next(frames).pixels, cv2.COLORMAP_JET) for _ in range(90)]
    clip = write_video(tmp_path / "jet.mp4", pictures, "libx264")
    assert any("drone" in found.label for _, found in skyspeck.detect(clip))


def test_a_moment_of_other_colours_does_not_change_how_a_recording_is_read():
    reader, jet, grey = PaletteDecoder(), painted(RAMP, cv2.COLORMAP_JET), np.dstack([RAMP] * 3)

    def is_read_as_grey(rgb):
        return np.array_equal(reader.levels(rgb, RAMP), RAMP)

    assert not any(map(is_read_as_grey, [jet] * 8 + [grey] * 16 + [jet] * 8))
    assert [is_read_as_grey(grey) for _ in range(40)][-1]
