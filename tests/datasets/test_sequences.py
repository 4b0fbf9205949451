import re

import pytest

from skyspeck.core.errors import InputError
from skyspeck.datasets.data_set import open_data_set

HEADER = "frame,x,y,w,h,class\n"
CLEAN = HEADER + "0,4,5,8,6.5,drone\n2,1,2,3,4,aircraft\n"
TRUTH = [[("drone", [4, 5, 12, 11.5])], [], [("aircraft", [1, 2, 4, 6])]]


@pytest.fixture
def labelled(tmp_path, write_video, noise):
    def make(text, name="clip"):
        write_video(tmp_path / f"{name}.mkv", noise(3, 24, 32))
        (tmp_path / f"{name}.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path

    return make


def truth_in(root):
    (sequence,) = open_data_set(root, "train").sequences
    return [list(zip(b.label, b.xyxy.tolist(), strict=True)) for _, b in sequence.frames()]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", " \r\n\r\n"),
        CLEAN.upper().replace("DRONE", "UAV").replace("AIRCRAFT", "Helicopter"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace("\n", "\t\r"),
        "sep=,\nNorth fence\n\n" + CLEAN.replace("\n2", f"\n{HEADER}2"),
        CLEAN.replace(",", ", ") + ",,,,,\n",
        'class,note,frame,x,y,w,h\ndrone,"a, b",0,4,5,8,6.5\nairplane,,2.0,1,2,3,4',
    ],
)
def test_labels_as_people_save_them(labelled, text):
    assert truth_in(labelled(text)) == TRUTH


@pytest.mark.parametrize("text", ["", HEADER])
def test_an_empty_file_is_a_negative(labelled, text):
    assert truth_in(labelled(text)) == [[], [], []]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.removeprefix(HEADER), "line 1: expected the header"),
        (HEADER + "\n0,4,5,8,6,5,drone", "line 3: 7 values under 6"),
        (HEADER + "0,4,5,8,nan,drone", "line 2: expected"),
        (HEADER + "0.5,4,5,8,6,drone", "line 2: expected"),
        (HEADER + "0,4,5,8,6", "line 2: expected"),
        (HEADER + "0,4,5,8,1e39,drone", "line 2: expected"),
        (CLEAN.replace("drone", '"drone'), "line 2: .*quote is not closed"),
        (HEADER.replace(",", ";") + "0;1.234;5,5;8;6;drone", "line 2: .*one decimal mark"),
        (
            HEADER.replace(",", "\t") + "0\t1,234\t5\t8\t6\tdrone",
            "line 2: 1,234 could hold a thousands",
        ),
        ("x," + CLEAN, "line 1: two columns are called x"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_its_line(labelled, text, message):
    with pytest.raises(InputError, match=rf"clip\.csv.*{message}"):
        truth_in(labelled(text))


def test_boxes_are_clipped_or_dropped_and_counted(labelled, caplog):
    root = labelled(
        HEADER + "0,30,-2,8,6,drone\n1,4,5,8,0,drone\n1,90,5,8,6,drone\n7,1,1,1,1,drone"
    )
    assert truth_in(root) == [[("drone", [30, 0, 32, 4])], [], []]
    assert "1 boxes clipped to the picture, 2 with no area dropped" in caplog.text
    assert "1 labelled frames are not in the footage, the first being frame 7" in caplog.text


def test_a_folders_labels_go_by_file_number(tmp_path, write_images, noise):
    write_images(tmp_path / "day.1", noise(2, 24, 32), ["cam3_2.png", "cam3_10.png"])
    (tmp_path / "day.1.csv").write_text(HEADER + "10,1,2,3,4,bird")
    assert truth_in(tmp_path) == truth_in(tmp_path / "day.1") == [[], [("bird", [1, 2, 4, 6])]]


def test_frames_named_by_a_long_timestamp_keep_their_labels(tmp_path, write_images, noise):
    names = ["1700000000000000001", "1700000000000000002"]
    write_images(tmp_path / "day", noise(2, 24, 32), [f"{name}.png" for name in names])
    (tmp_path / "day.csv").write_text(f"{HEADER}{names[1]},1,2,3,4,bird")
    assert truth_in(tmp_path) == [[], [("bird", [1, 2, 4, 6])]]


def test_two_files_with_one_number_are_refused(tmp_path, write_images, noise):
    write_images(tmp_path / "day", noise(2, 24, 32), ["5.png", "5 - Copy.png"])
    (tmp_path / "day.csv").write_text(HEADER)
    with pytest.raises(InputError, match=r"5 - Copy\.png: is frame 5, and so is 5\.png"):
        truth_in(tmp_path)


def test_labels_that_could_be_for_a_video_or_its_frames_are_refused(labelled, write_images, noise):
    root = labelled(CLEAN)
    write_images(root / "clip", noise(3, 24, 32))
    with pytest.raises(InputError, match=r"clip\.csv: could be for"):
        truth_in(root)
    assert truth_in(root / "clip.mkv") == TRUTH


def test_a_clip_can_be_named_by_its_labels(labelled):
    labelled(HEADER, "other")
    assert truth_in(labelled(CLEAN) / "clip.csv") == TRUTH


def test_identities_survive_clipping(labelled):
    root = labelled("track," + HEADER + "7,0,30,2,8,6,drone\n,0,1,1,2,2,bird")
    (sequence,) = open_data_set(root, "test").sequences
    assert next(sequence.frames())[1].track.tolist() == [7, -1]


def test_footage_or_labels_that_lack_the_other_are_named(labelled, caplog):
    labelled(CLEAN, "bare"), labelled(CLEAN, "lost")
    root = labelled(CLEAN)
    (root / "bare.csv").unlink()
    (root / "lost.mkv").unlink()
    assert truth_in(root) == TRUTH
    assert re.search(r"for want of labels: 1, such as .*bare\.mkv", caplog.text)
    assert re.search(r"without their footage: 1, such as .*lost\.csv", caplog.text)
