import ctypes
import io
from contextlib import closing
from dataclasses import replace

import av
import numpy as np
import pytest

from skyspeck.core.detections import Detections, Result
from skyspeck.core.frames import CameraMotion, Frame
from skyspeck.outputs.files.annotation import Annotator, display_scale
from skyspeck.outputs.files.style import clock, colour_of
from skyspeck.outputs.files.video import VideoFile
from skyspeck.outputs.files.views import Exposure
from skyspeck.simulation import colour_scene
from skyspeck.sources import read_frames


def speck(size_wh, xy, time=0.0):
    """A 2 px target at 7040 on a background of 7000."""
    (x, y), pixels = xy, np.full(size_wh[::-1], 7000, np.uint16)
    pixels[y : y + 2, x : x + 2] = 7040
    return Result(Frame(pixels, 0, time), Detections.of([(x, y, x + 2, y + 2)], [0.9], track=1))


def is_red(picture):
    return (picture == colour_of("drone")).all(axis=-1)


@pytest.mark.parametrize("size_wh", [(160, 120), (601, 333), (333, 601), (3840, 2160)])
@pytest.mark.parametrize("xy", [(80, 60), (0, 0)])
def test_a_2_px_drone_is_ringed_magnified_and_left_uncovered(size_wh, xy):
    picture, scale = Annotator().draw(speck(size_wh, xy)), display_scale(size_wh)
    x, y = (int((side + 1) * scale) for side in xy)
    strip = picture[:, round(size_wh[0] * scale) :]
    assert picture[y, x].tolist() == [255] * 3
    assert is_red(picture[y, x : x + 30]).any()
    assert (strip == 255).all(axis=2).sum() >= 8 * 8


def test_a_trail_follows_a_track_and_fades():
    annotator = Annotator()
    pictures = [annotator.draw(speck((640, 480), (50 + 50 * n, 200), n / 2)) for n in range(9)]
    assert is_red(pictures[3][201, 75]) and not is_red(pictures[8][201, 75])


def test_a_trail_shows_the_flight_and_not_the_cameras_movement():
    annotator = Annotator()
    for step in range(4):  # It flies 50 px to the right while the scene sinks by 30.
        frame, found = speck((640, 480), (50 + 50 * step, 200 + 30 * step), step / 2)
        picture = annotator.draw(Result(frame, replace(found, motion=CameraMotion(dy=30))))
    assert is_red(picture[291, 55:180]).all()


def test_a_passing_hot_object_does_not_make_deep_video_flicker(noise):
    scene, exposure = noise(64, 64).astype(np.uint16) + 7000, Exposure()
    warmer = scene.copy()
    warmer[:8] = 7350
    before, after = (exposure.show(pixels)[8:].mean() for pixels in (scene, warmer))
    assert abs(after - before) < 6 < abs(Exposure().show(warmer)[8:].mean() - before)


def test_video_is_what_browsers_play_with_true_times_at_any_size(tmp_path):
    path, times = tmp_path / "a:%d.mp4", [0, 0.04, 0.5, 90.0]
    with closing(VideoFile(path)) as video:
        for time, shape in zip(times, [(33, 61), (33, 61), (200, 90), (10, 20)], strict=True):
            video.write(np.full((*shape, 3), (200, 40, 40), np.uint8), time)
    with av.open(f"file:{path}") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == ("h264", "yuv420p", 62, 34)
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    frames = list(read_frames(path))
    assert [frame.time for frame in frames] == pytest.approx(times)
    assert all(np.allclose(frame.pixels[5, 5], (200, 40, 40), atol=8) for frame in frames)


def test_a_video_does_not_depend_on_what_was_in_memory_before():
    """glibc's M_PERTURB fills fresh memory. Only x264's AVX-512 code is known to read it."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None) or pytest.skip("needs glibc")
    annotator, videos = Annotator(), set()
    pictures = [annotator.draw(result) for result in colour_scene(frames=10)]
    for filling in 1, 0x55, 0:
        mallopt(-6, filling)
        with closing(VideoFile(file := io.BytesIO())) as video:
            for index, picture in enumerate(pictures):
                video.write(picture, index / 25)
        videos.add(file.getvalue())
    assert len(videos) == 1


@pytest.mark.parametrize(
    ("seconds", "shown"), [(0, "0:00.0"), (59.97, "1:00.0"), (3602.5, "1:00:02.5")]
)
def test_times_read_as_in_a_player(seconds, shown):
    assert clock(seconds) == shown
