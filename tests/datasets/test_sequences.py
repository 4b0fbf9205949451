import pytest

from skyspeck.datasets.sequences import find_labelled_sequences
from skyspeck.errors import InputError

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
    (sequence,) = find_labelled_sequences(root)
    return [list(zip(b.label, b.xyxy.tolist(), strict=True)) for _, b in sequence.frames()]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", " \r\n\r\n"),
        CLEAN.upper().replace("DRONE", "UAV").replace("AIRCRAFT", "Helicopter"),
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
        (CLEAN.replace(",", ";"), "line 1: expected the header"),
        (CLEAN.removeprefix(HEADER), "line 1: expected the header"),
        (HEADER + "\n0,4,5,8,6,5,drone", "line 3: 7 values under 6"),
        (HEADER + "0,4,5,8,nan,drone", "line 2: expected"),
        (HEADER + "0.5,4,5,8,6,drone", "line 2: expected"),
        (HEADER + "0,4,5,8,6", "line 2: expected"),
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


def test_held_out_splits_are_taken_only_by_name(labelled, caplog):
    labelled(CLEAN, "set/train/a")
    root = labelled(CLEAN, "set/Val/b")
    assert [sequence.name for sequence in find_labelled_sequences(root)] == ["a"]
    assert "Val: left out" in caplog.text
    assert [sequence.name for sequence in find_labelled_sequences(root / "set/Val")] == ["b"]
