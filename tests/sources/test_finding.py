import threading

import numpy as np
import pytest
from PIL import Image

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Frame
from skyspeck.runtime.threads import BATCH_FRAMES, read_ahead
from skyspeck.sources import find_sources, finding, read_frames


def test_a_folder_plays_in_natural_order_without_strays(tmp_path, write_images, noise):
    names = ["é %d [1] 1.png", "é %d [1] 2.JPG", "é %d [1] 10.png"]
    write_images(tmp_path, noise(3, 8, 8), names)
    for stray in ("Thumbs.db", ".DS_Store", "._1.png", "1.txt", "1.xml", "1.skyspeck.jpg"):
        (tmp_path / stray).write_text("stray")
    assert [frame.source for frame in read_frames(tmp_path)] == [str(tmp_path / n) for n in names]


@pytest.mark.parametrize(
    ("stems", "times"),
    [
        ([7, 8, 9, 20, 21], [0, 1, 2, 13, 14]),
        ([0, 5, 10, 20, 25], [0, 1, 2, 4, 5]),
        ([1000, 1033, 1067, 1100, 1200], [0, 1, 2, 3, 6]),
        (["1.rf.a7", "2.rf.b9", "3.rf.c2", "4.rf.d9041", "5.rf.e3"], [0, 1, 2, 3, 4]),
        ([f"{n}_cam2" for n in (7, 8, 9, 20, 21)], [0, 1, 2, 13, 14]),
        (
            [f"20241231_2359{n}" for n in (57, 58, 59)] + ["20250101_000000", "20250101_000003"],
            [0, 1, 2, 3, 6],
        ),
        ([20249999999990 + n for n in (0, 1, 2, 3, 6)], [0, 1, 2, 3, 6]),
        (["a", "b", "c1", "c2", "d1"], [0, 1, 2, 3, 4]),
    ],
)
def test_a_gap_in_the_numbering_is_a_jump_in_time(tmp_path, write_images, noise, stems, times):
    write_images(tmp_path, noise(5, 8, 8), [f"{stem}.png" for stem in stems])
    frames = list(read_frames(tmp_path, fps=1))
    assert [(frame.index, frame.time) for frame in frames] == list(enumerate(times))


def test_frames_after_an_unreadable_one_keep_their_numbers(tmp_path, write_images, noise):
    (write_images(tmp_path, noise(3, 8, 8)) / "1.png").write_bytes(b"")
    problems = []
    (source,) = find_sources([tmp_path])
    assert [frame.index for frame in source.frames(on_problem=problems.append)] == [0, 2]
    assert list(map(str, problems)) == [f"{tmp_path / '1.png'}: the file is empty"]


def test_folders_are_searched_and_each_source_is_found_once(tmp_path, write_images, noise):
    for name in ("10.mp4", "2.MOV", "2.csv", "2.skyspeck.mp4"):
        (tmp_path / name).touch()
    write_images(tmp_path / "day" / "frames", noise(2, 8, 8))
    write_images(tmp_path / "__MACOSX", noise(2, 8, 8))
    (tmp_path / "day" / "loop").symlink_to(tmp_path)
    page = Image.fromarray(noise(8, 8))
    page.save(tmp_path / "day" / "frames" / "stack.tif", save_all=True, append_images=[page])
    found = find_sources([tmp_path, str(tmp_path / "10.mp4")])
    assert [source.location.relative_to(tmp_path).as_posix() for source in found] == [
        "2.MOV",
        "10.mp4",
        "day/frames/stack.tif",
        "day/frames",
    ]


def test_a_video_is_found_whatever_its_suffix(tmp_path, write_video, noise):
    forms = {"1": "mp4", "2.MOD": "vob", "3.qt": "mov", "4.TOD": "m2ts", "5.h264_": "h264"}
    forms |= {"6.rec": "mkv", "7.DAT": "mpg", "8.bak": "avi", "9.tp": "ts", "preview.LRV": "mp4"}
    for name, form in forms.items():
        write_video(tmp_path / f"a.{form}", noise(3, 32, 32), "libx264").rename(tmp_path / name)
    (tmp_path / "Thumbs.db").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(1000))
    (tmp_path / "labels.dat").write_text("G" * 1000)
    assert [source.location.name for source in find_sources([tmp_path])] == list(forms)[:-1]


def test_a_host_of_labels_is_not_opened_one_by_one(tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(finding, "_holds_video", opened.append)
    monkeypatch.setattr(finding, "MOST_MISSES", 3)
    for name in [*(f"{number}.txt" for number in range(20)), "a.mp4", "b.dat"]:
        (tmp_path / name).touch()
    find_sources([tmp_path])
    assert [path.name for path in opened] == ["0.txt", "1.txt", "2.txt", "b.dat"]


def test_footage_in_a_format_that_is_not_read_is_named(tmp_path):
    for name in ("a.mp4", "a.seq", "b.HEIC", "c.seq", "notes.txt"):
        (tmp_path / name).touch()
    problems = []
    assert len(find_sources([tmp_path], problems.append)) == 1
    (problem,) = problems
    assert str(problem).startswith(f"{tmp_path / 'b.HEIC'} and 1 more: this format is not read")


@pytest.mark.parametrize(
    ("patterns", "lengths"),
    [
        (["{}_left.png", "{}_right.png"], [10, 10]),
        (["{}_cam1.png", "{}_cam2.png"], [10, 10]),
        (["{}.jpg", "{}.tif"], [10, 10]),
        (["ir{}.png", "rgb{}.png", "cover.png"], [10, 10, 1]),
        (["1{}.png", "2{}.JPG"], [20]),
        (["12-59-59-{}.png", "13-00-00-{}.png"], [20]),
        (["{}.png", "cover.png"], [11]),
    ],
)
def test_a_folder_holds_a_source_for_each_camera(tmp_path, patterns, lengths):
    for pattern in patterns:
        for number in range(10):
            (tmp_path / pattern.format(number)).touch()
    found = find_sources([tmp_path])
    assert [len(source.images) for source in found] == lengths
    assert len({source.name for source in found}) == len(found)


def test_images_named_by_a_shell_pattern_are_one_sequence(tmp_path, write_images, noise):
    write_images(tmp_path, noise(11, 8, 8))
    (source,) = find_sources(sorted(map(str, tmp_path.iterdir())))
    assert [path.stem for path in source.images] == [str(number) for number in range(11)]


def test_missing_and_empty_places_are_named_and_the_rest_is_found(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "a.mp4").touch()
    problems = []
    found = find_sources([tmp_path / n for n in ("gone.png", "empty", "a.mp4")], problems.append)
    assert [source.location.name for source in found] == ["a.mp4"]
    assert list(map(str, problems)) == [
        f"{tmp_path / 'gone.png'}: no such file or folder",
        f"{tmp_path / 'empty'}: holds no videos or images",
    ]


def test_reading_ahead_is_bounded_and_stops_with_its_reader():
    threads = []

    def endless():
        while True:
            threads.append(threading.current_thread())
            yield Frame(np.zeros((4, 4), np.uint8), len(threads) - 1)

    frames = read_ahead(endless(), lambda frame: 1)
    assert [next(frames).index for _ in range(20)] == list(range(20))
    frames.close()
    assert len(threads) <= 20 + 3 * BATCH_FRAMES
    assert not any(thread.is_alive() for thread in threads)


def test_reading_ahead_raises_an_error_after_the_frames_before_it():
    def failing():
        yield from (Frame(np.zeros((4, 4), np.uint8), index) for index in range(3))
        raise InputError("damaged")

    frames = read_ahead(failing(), lambda frame: 1)
    assert [next(frames).index for _ in range(3)] == [0, 1, 2]
    with pytest.raises(InputError, match="damaged"):
        next(frames)


@pytest.mark.parametrize("header", ["init.mp4", "camera-1.mp4"])
def test_fragments_are_one_recording_whatever_their_header_is_called(
    tmp_path, write_video, noise, header
):
    options = {"hls_segment_type": "fmp4", "hls_fmp4_init_filename": header}
    write_video(tmp_path / "a.m3u8", noise(5, 32, 32), "libx264", **options).unlink()
    (source,) = find_sources([tmp_path])
    assert len(list(source.frames())) == 5
