import re

import av
import numpy as np
import pytest

from skyspeck.core.errors import InputError
from skyspeck.sources import Source, decoding, find_sources, read_frames


def read_with_problems(path):
    problems = []
    return list(Source(path).frames(on_problem=problems.append)), list(map(str, problems))


def test_grey_is_the_luma_plane_without_its_padding(tmp_path, write_video, noise):
    path = write_video(tmp_path / "a.mp4", noise(3, 34, 50), "libx264")
    with av.open(path) as container:
        pictures = list(container.decode(video=0))
        assert pictures[0].planes[0].line_size > 50
        luma = [picture.to_ndarray()[:34] for picture in pictures]
    grey = [frame.pixels for frame in read_frames(path, colour=False)]
    assert np.array_equal(grey, luma)
    assert grey[0].flags.c_contiguous and grey[0].flags.writeable


def test_16_bit_ffv1_keeps_every_level(tmp_path, write_video, noise):
    deep = noise(3, 333, 601).astype(np.uint16) + 7000
    frames = read_frames(write_video(tmp_path / "a.mkv", deep), colour=False)
    assert np.array_equal([frame.pixels for frame in frames], deep)


def test_colour_comes_as_rgb(tmp_path, write_video, noise):
    rgb = noise(2, 32, 48, 3)
    frames = read_frames(write_video(tmp_path / "a.mkv", rgb))
    assert np.array_equal([frame.pixels for frame in frames], rgb)


@pytest.mark.parametrize(
    ("codec", "pix_fmt"),
    [("rawvideo", "yuyv422"), ("rawvideo", "nv12"), ("ffv1", "yuv420p10le"), ("png", "rgb24")],
)
def test_grey_is_found_in_any_pixel_format(tmp_path, write_video, noise, codec, pix_fmt):
    grey = noise(1, 32, 48)
    (frame,) = read_frames(write_video(tmp_path / "a.avi", grey, codec, pix_fmt), colour=False)
    assert np.corrcoef(frame.pixels.ravel(), grey.ravel())[0, 1] > 0.999


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize(("anticlockwise", "corner"), [(90, (-4, 4)), (-90, (4, -4))])
def test_the_rotation_tag_is_applied(tmp_path, write_video, anticlockwise, corner, colour):
    stored = np.zeros((1, 32, 64), np.uint8)
    stored[:, :16, :16] = 255
    path = write_video(tmp_path / "a.mp4", stored, "libx264", rotation=anticlockwise)
    (frame,) = read_frames(path, colour=colour)
    assert frame.size_wh == (32, 64)
    assert frame.pixels[corner].min() > 200


@pytest.mark.parametrize("anticlockwise", [0, 90, 180, -90])
def test_a_mirror_in_the_display_matrix_is_applied(tmp_path, noise, anticlockwise):
    stored = noise(32, 64)
    with av.open(tmp_path / "a.mov", "w") as container:
        stream = container.add_stream("png", width=64, height=32, pix_fmt="gray")
        stream.set_display_rotation(anticlockwise, hflip=True)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(stored, "gray")) + stream.encode())
    (frame,) = read_frames(tmp_path / "a.mov", colour=False)
    assert np.array_equal(frame.pixels, np.rot90(stored, anticlockwise // 90)[:, ::-1])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_times_are_the_true_ones_from_the_first_frame(tmp_path, write_video, noise, name):
    times = [1000, 1040, 1080, 1500, 1540, 3000]
    frames = list(
        read_frames(write_video(tmp_path / name, noise(6, 32, 32), "libx264", times=times))
    )
    assert [frame.index for frame in frames] == list(range(6))
    assert [frame.time for frame in frames] == pytest.approx([0, 0.04, 0.08, 0.5, 0.54, 2])


def test_a_raw_stream_is_timed_by_its_rate(tmp_path, write_video, noise):
    frames = read_frames(write_video(tmp_path / "a.h264", noise(3, 32, 32), "libx264"))
    assert [frame.time for frame in frames] == pytest.approx([0, 0.04, 0.08])


def test_a_stream_that_states_no_rate_plays_at_the_one_given(tmp_path, write_video, noise):
    path = write_video(tmp_path / "a.mjpeg", noise(3, 32, 32), "mjpeg", "yuvj420p")
    assert [frame.time for frame in read_frames(path, fps=10)] == pytest.approx([0, 0.1, 0.2])


def test_joined_recordings_may_change_size_and_restart_their_clock(tmp_path, write_video, noise):
    parts = [write_video(tmp_path / f"{n}.ts", noise(5, n, n), "libx264") for n in (32, 64)]
    (tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    frames, _ = read_with_problems(tmp_path / "joined.ts")
    assert [frame.size_wh[0] for frame in frames] == [32] * 5 + [64] * 5
    assert np.diff([frame.time for frame in frames]) == pytest.approx([0.04] * 9)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mpeg4")]
)
def test_a_truncated_video_gives_what_it_holds_and_is_named(
    tmp_path, write_video, noise, name, codec
):
    path = write_video(tmp_path / name, noise(40, 48, 64), codec, movflags="+faststart")
    frames, problems = read_with_problems(path)
    assert (len(frames), problems) == (40, [])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    frames, (problem,) = read_with_problems(path)
    assert 10 < len(frames) < 40
    assert problem.startswith(f"{path}: cut short")


def wipe(path, first, last=None):
    """Zeros from the start of one packet to that of another, so that no picture is left broken."""
    with av.open(path) as container:
        starts = [packet.pos for packet in container.demux() if packet.size]
    content = bytearray(path.read_bytes())
    lost = slice(starts[first], last and starts[last])
    content[lost] = bytes(len(content[lost]))
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "codec", "last", "loss"),
    [
        ("a.mkv", "ffv1", 75, r"damaged: .* none from 0\.\d s to 3\.\d s"),
        ("a.ts", "mpeg2video", 75, r"damaged: .* none from 0\.\d s to 3\.\d s"),
        ("a.h264", "libx264", 75, "damaged: .* others are lost"),
        ("a.wmv", "wmv2", None, r"cut short: it ends at 0\.\d s of 4\.0 s"),
    ],
)
def test_a_wiped_stretch_is_named_and_the_frames_after_it_are_read(
    tmp_path, write_video, noise, name, codec, last, loss
):
    path = write_video(tmp_path / name, noise(100, 96, 128), codec)
    assert read_with_problems(path)[1] == []
    wipe(path, 12, last)
    frames, (problem,) = read_with_problems(path)
    assert re.search(loss, problem)
    assert len(frames) > (20 if last else 5)


def test_the_search_for_the_end_of_damage_is_bounded(tmp_path, write_video, noise, monkeypatch):
    monkeypatch.setattr(decoding, "MOST_RESUMPTIONS", 1)
    path = write_video(tmp_path / "a.ts", noise(100, 96, 128), "mpeg2video")
    wipe(path, 12, 75)
    frames, (problem,) = read_with_problems(path)
    assert len(frames) <= 12 and "damaged" in problem


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mkv", "libx264"), ("a.ts", "libx264"), ("a.wmv", "wmv2")]
)
def test_a_recorders_pause_is_no_error_but_is_named(
    tmp_path, write_video, noise, caplog, name, codec
):
    times = [40 * index + 6000 * (index >= 10) for index in range(20)]
    frames, problems = read_with_problems(
        write_video(tmp_path / name, noise(20, 256, 320), codec, times=times)
    )
    assert (len(frames), problems) == (20, [])
    assert "has no frame from 0.4 s to 6.4 s" in caplog.text


def test_frames_without_a_timestamp_make_no_gap(tmp_path, write_video, caplog):
    """A program stream stamps only the first of the pictures that share a pack."""
    path = write_video(tmp_path / "a.mpg", np.zeros((300, 32, 32), np.uint8), "libx264")
    assert (len(list(read_frames(path))), caplog.text) == (300, "")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.mp4", b"", "empty"),
        ("a.mp4", b"Just some notes.\n" * 200, "not a video"),
        ("a.txt", b"Just some notes.\n" * 200, "no video"),
        ("a.y4m", b"YUV4MPEG2 W13000 H13000 F25:1 Cmono\nFRAME\n", "160 megapixels"),
        ("a.y4m", b"YUV4MPEG2 W100000 H100000 F25:1 Cmono\nFRAME\n", "160 megapixels"),
    ],
    ids=["empty", "text as mp4", "text", "large", "huge"],
)
def test_what_is_no_usable_video_is_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        list(read_frames(tmp_path / name))


def test_a_container_that_claims_an_absurd_size_names_the_limit(tmp_path, write_video):
    path = write_video(tmp_path / "a.avi", np.zeros((2, 502, 502), np.uint8))
    true, claimed = (side.to_bytes(4, "little") for side in (502, 100_000))
    path.write_bytes(path.read_bytes().replace(true, claimed))
    with pytest.raises(InputError, match=r"a\.avi: .*160 megapixels"):
        list(read_frames(path))


@pytest.mark.parametrize("name", ["é 1.mkv", "%d.mkv", "a[1].mkv", "12:30.mkv", "concat:a.mkv"])
def test_a_name_is_only_a_name(tmp_path, write_video, noise, monkeypatch, name):
    write_video(tmp_path / name, noise(2, 16, 16))
    monkeypatch.chdir(tmp_path)
    assert [frame.source for frame in read_frames(name)] == [name] * 2


@pytest.mark.parametrize("name", ["a.ts", "a.m2ts"])
def test_a_transport_stream_that_is_cut_inside_a_packet_is_named(
    tmp_path, write_video, noise, name
):
    path = write_video(tmp_path / name, noise(20, 32, 32), "libx264")
    assert read_with_problems(path)[1] == []
    with av.open(path) as container:
        starts = [packet.pos for packet in container.demux() if packet.size]
    path.write_bytes(path.read_bytes()[: starts[-3] + 2])
    frames, (problem,) = read_with_problems(path)
    assert len(frames) > 10 and "cut short" in problem


@pytest.mark.parametrize(("playlist", "form"), [("a.m3u8", "hls"), ("a.mpd", "dash")])
def test_a_folder_of_fragments_is_one_recording(tmp_path, noise, playlist, form):
    options = {"hls_segment_type": "fmp4", "hls_time": "0.2", "seg_duration": "0.2"}
    with av.open(tmp_path / playlist, "w", form, options) as container:
        stream = container.add_stream("libx264", 25, {"g": "5"}, width=32, height=32)
        for pixels in noise(60, 32, 32):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "gray")))
        container.mux(stream.encode())
    (tmp_path / playlist).unlink()
    (source,) = find_sources([tmp_path])
    assert len(source.videos) > 5 and source.name == str(tmp_path)
    assert [frame.time for frame in source.frames()] == pytest.approx(np.arange(60) / 25)


def test_consecutive_files_share_one_clock_and_keep_their_names(tmp_path, write_video, noise):
    for number in (9, 10, 12):
        write_video(tmp_path / f"{number}.mkv", noise(3, 32, 32))
    (tmp_path / "11.mkv").touch()
    assert len(find_sources([tmp_path])) == 4
    (source,), problems = find_sources([tmp_path], consecutive=True), []
    frames = list(source.frames(on_problem=problems.append))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(9) / 25)
    assert [frame.source for frame in frames[::3]] == [f"{tmp_path}/{n}.mkv" for n in (9, 10, 12)]
    assert list(map(str, problems)) == [f"{tmp_path}/11.mkv: the file is empty"]


@pytest.mark.parametrize("is_raw", [True, False])
def test_the_counts_below_an_infiray_picture_are_read(tmp_path, noise, is_raw):
    counts = (noise(192, 256) + np.linspace(18_000, 19_000, 256)).astype("<u2")
    picture = np.dstack([noise(192, 256), np.full((192, 256), 128, np.uint8)])
    grass = np.dstack([noise(192, 256), np.tile(np.uint8([100, 110]), (192, 128))])
    pairs = np.vstack([picture, counts[..., None].view(np.uint8) if is_raw else grass])
    with av.open(tmp_path / "a.nut", "w") as container:
        stream = container.add_stream("rawvideo", width=256, height=384, pix_fmt="yuyv422")
        container.mux(stream.encode(av.VideoFrame.from_ndarray(pairs, "yuyv422")))
    (frame,) = read_frames(tmp_path / "a.nut", colour=False)
    assert np.array_equal(frame.pixels, counts) if is_raw else frame.size_wh == (256, 384)


def test_tags_that_are_not_utf_8_do_no_harm(tmp_path, write_video, noise):
    path = write_video(tmp_path / "a.mkv", noise(3, 32, 32))
    assert b"Lavf" in path.read_bytes()
    (odd := tmp_path / "recording.001").write_bytes(path.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    assert [len(list(source.frames())) for source in find_sources([tmp_path])] == [3, 3]
    assert len(list(read_frames(odd))) == 3


def write_with_sound(path, pictures, codec, **options):
    """The sound outlasts the pictures, so that the file can be cut without breaking one."""
    with av.open(path, "w", **options) as container:
        video = container.add_stream(codec, 25, width=32, height=32)
        sound = container.add_stream("mp2" if path.suffix == ".mpg" else "wmav2", 44100)
        sound.bit_rate = 128_000
        for pixels in pictures:
            container.mux(video.encode(av.VideoFrame.from_ndarray(pixels, "gray")))
        container.mux(video.encode())
        silence = av.AudioFrame.from_ndarray(np.zeros((2, 88200), np.float32), "fltp", "stereo")
        silence.sample_rate, silence.pts = 44100, 0
        container.mux(sound.encode(silence))
        container.mux(sound.encode())
    return path


@pytest.mark.parametrize(
    ("name", "codec", "form"),
    [("a.mpg", "mpeg1video", "mpeg"), ("a.mpg", "libx264", "vob"), ("a.wmv", "wmv2", "asf")],
)
def test_a_file_that_is_cut_between_its_pictures_is_named(tmp_path, noise, name, codec, form):
    path = write_with_sound(tmp_path / name, noise(10, 32, 32), codec, format=form)
    whole = path.read_bytes()
    for padding in b"", bytes(5000):
        path.write_bytes(whole + padding)
        assert read_with_problems(path)[1] == []
    path.write_bytes(whole[:-9001])
    frames, (problem,) = read_with_problems(path)
    assert len(frames) == 10 and problem.startswith(f"{path}: cut short")


def test_a_wmv_that_was_written_as_a_stream_states_no_size_and_is_whole(tmp_path, noise):
    path = write_with_sound(
        tmp_path / "a.wmv", noise(10, 32, 32), "wmv2", options={"seekable": "0"}
    )
    assert read_with_problems(path)[1] == []
