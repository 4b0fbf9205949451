"""These need no GPU, so they hold only the refusals and the layout of the pictures."""

import av
import numpy as np
import pytest
from av.codec.hwaccel import hwdevices_available

from skyspeck.core.errors import InputError
from skyspeck.prepare.palettes import PaletteDecoder
from skyspeck.sources.streams.receiver import FrameCounts, Receiver, StreamSettings
from skyspeck.sources.video import open_video
from skyspeck.sources.video_pixels import pixels_of

pytestmark = pytest.mark.skipif("cuda" not in hwdevices_available(), reason="PyAV lacks CUDA")


@pytest.mark.parametrize(
    ("decoder", "complaint"),
    [
        ("quick", "decoder quick is not in this PyAV, which has .*cuda"),
        ("cuda:first", "named by its number"),
        ("cuda:99", "decoder cuda:99 does not start .*check the device"),
    ],
)
def test_a_decoder_that_is_not_there_is_named(decoder, complaint, write_video, noise, tmp_path):
    path = write_video(tmp_path / "a.mp4", noise(2, 64, 64), "libx264")
    with pytest.raises(InputError, match=complaint):
        Receiver(StreamSettings(path, decoder=decoder), FrameCounts())


def test_a_coding_that_it_cannot_decode_is_not_left_to_the_processor(write_video, noise, tmp_path):
    path = write_video(tmp_path / "a.mkv", noise(2, 64, 64), "ffv1")
    with (
        pytest.raises(InputError, match=r"a\.mkv: decoder cuda cannot decode its coding"),
        open_video(path, decoder="cuda"),
    ):
        pass


@pytest.mark.parametrize("colour", [True, False, None])
def test_the_layout_that_hardware_gives_is_read_as_the_processors_is(colour):
    rgb = np.full((32, 64, 3), 90, np.uint8)
    rgb[8:16, 48:56] = 250, 30, 30
    usual = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(format="yuv420p")
    pictures = (
        pixels_of(x, colour, PaletteDecoder()) for x in (usual, usual.reformat(format="nv12"))
    )
    expected, got = (pixels[4::8, 4::8].astype(int) for pixels in pictures)
    assert got == pytest.approx(expected, abs=3)
