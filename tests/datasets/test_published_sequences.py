"""DAUB, Anti-UAV410 and MOT, laid out as their authors and labelling tools write them."""

import json
import shutil

import numpy as np
import pytest

from skyspeck.core.detections import Detections, Result
from skyspeck.core.errors import InputError
from skyspeck.datasets.data_set import PAPER_SIZES, open_data_set
from skyspeck.outputs.files.mot import mot_lines

TRUTH = [[(1, [11, 12, 19, 20])], [], [(1, [12, 9, 20, 17])]]
DAUB = (
    "0\tdata3\t\t3\t1\t\r\n"
    "frame:0\t1\tobject:1\t14.5\t15.5\r\n"
    "frame:1\t0\t\t\t\r\n"
    "frame:2\t1\tobject:1\t15.5\t12.5\r\n"
    "frame:3\t\t\t\t"
)
ANNOS = "11,12,8,8\n0,0,0,0\n12,9,8,8\n"
IR_LABEL = json.dumps({"exist": [1, 0, 1], "gt_rect": [[11, 12, 8, 8], [], [12, 9, 8, 8]]})
MOT = "1,1,12,13,8,8,1,1,0.9\n2,4,5,5,8,8,0,8,1\n3,1,13,10,8,8,1,1,1\n"
CVAT_MOT = "1,1,11.0,12.0,8.0,8.0,1,2,1.0\n3,1,12.0,9.0,8.0,8.0,1,2,1.0\n"


def frames(folder, first=1, form="{:06}.jpg"):
    return {f"{folder}/{form.format(first + step)}": None for step in range(3)}


def daub(text=DAUB, folder="data8"):
    return frames(folder, 0, "{}.bmp") | {"data_label/data8.txt": text}


def annos(text=ANNOS, first=1):
    return frames("train/clip", first) | {"annos/train/clip.txt": text}


def ir_label(text=IR_LABEL):
    return frames("clip") | {"clip/IR_label.json": text}


def mot(text=MOT, **naming):
    return frames("clip/img1", **naming) | {"clip/gt/gt.txt": text}


def from_windows(text):
    return "\ufeff" + text.replace("\r", "").replace("\n", " \r\n\r\n")


def truth_in(root):
    (sequence,) = open_data_set(root, "train").sequences
    labels, truth = sequence.labels(), []
    for frame, boxes in sequence.frames():
        listed = labels.get(sequence.number_of(frame), Detections.of())
        assert np.array_equal(listed.xyxy, boxes.xyxy)
        assert set(boxes.label) <= {"drone"}
        truth.append(list(zip(boxes.track, boxes.xyxy.tolist(), strict=True)))
    return truth


LAYOUTS = {
    "DAUB": daub(),
    "DAUB unpacked twice over": daub(folder="data8/data8"),
    "DAUB retyped": daub(from_windows(DAUB.upper().replace("\t", "  "))),
    "DAUB with no header": daub(DAUB.partition("\n")[2]),
    "IR_label.json": ir_label(),
    "IR_label.json with a box for an absent target": ir_label(IR_LABEL.replace("[]", "[1,1,5,5]")),
    "IR_label.json and annos": ir_label(from_windows(IR_LABEL)) | {"annos/train/clip.txt": ANNOS},
    "annos beside their attributes": annos() | {"annos/train/att/clip.txt": "0,1,0,0,0,0,1"},
    "annos with frames from 0": annos(first=0),
    "annos with tabs": annos(from_windows(ANNOS.replace(",", "\t"))),
    "annos from a spreadsheet": annos('"11";"12,0";8;8;\n0;0;0;0;\n12;9;8;8;\n;;;;\n'),
    "MOT": mot() | {"clip/det/det.txt": MOT},
    "MOT of 2015": mot("1, 1, 12, 13, 8, 8, 1, 4.5, -1, 0\n3, 1, 13, 10, 8, 8, 1, -1, -1, -1"),
    "MOT from NumPy": mot("1e0 1e0 1.2e1 1.3e1 8e0 8e0\n3e0 1e0 1.3e1 1e1 8e0 8e0"),
    "MOT from a spreadsheet": mot(from_windows(MOT.replace(",", ";").replace(";8;8", ";8,0;8"))),
    "MOT with frames from 0": mot(first=0),
    "MOT with a camera's names": mot(first=2031, form="IMG_{}.JPG"),
    "MOT from CVAT": mot(CVAT_MOT) | {"clip/gt/labels.txt": "bird\nUAV"},
    "MOT from CVAT with frames from 0": mot("0" + CVAT_MOT[1:].replace("\n3", "\n2"), first=0)
    | {"clip/gt/labels.txt": "bird\nUAV"},
}


@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_reads_the_same(data_set, files, caplog):
    assert truth_in(data_set(files)) == TRUTH
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.parametrize("layout", [daub, annos, ir_label, mot])
def test_an_empty_file_is_a_negative(data_set, layout):
    assert truth_in(data_set(layout(""))) == [[], [], []]


def test_daub_keeps_several_targets_apart(data_set):
    text = DAUB.replace("1\t0\t\t", "1\t2\tobject:1\t14.5\t15.5\tobject:2\t43\t8")
    assert truth_in(data_set(daub(text)))[1] == [*TRUTH[0], (2, [39.5, 4.5, 47.5, 12.5])]


def test_frames_that_a_cut_file_no_longer_lists_are_named(data_set, caplog):
    truth_in(data_set(annos("11,12,8,8\n")))
    assert "2 frames are not listed and taken to hold nothing, from frame 2" in caplog.text


def test_labels_of_frames_that_a_folder_lacks_are_named_and_left_out(data_set, caplog):
    (sequence,) = open_data_set(data_set(annos(ANNOS * 2)), "test").sequences
    assert list(sequence.labels()) == [1, 3]
    assert "2 labelled frames are not in the footage, the first being frame 4" in caplog.text


def test_mot_gives_its_name_folder_and_rate(data_set):
    description = from_windows("[Sequence]\nname=other\nimDir=ir\nFrameRate = 12.5\n")
    root = data_set(frames("day/ir") | {"day/gt/gt.txt": MOT, "day/seqinfo.ini": description})
    (sequence,) = open_data_set(root, "test").sequences
    assert (sequence.name, sequence.numbers()) == ("day", [1, 2, 3])
    assert [frame.time for frame, _ in sequence.frames()] == [0, 0.08, 0.16]


def test_the_tracks_that_we_write_can_be_read_as_truth(data_set):
    (sequence,) = open_data_set(data_set(mot()), "test").sequences
    written = [line for pair in sequence.frames() for line in mot_lines(Result(*pair))]
    assert truth_in(data_set(mot("".join(written)))) == TRUTH


MISTAKES = {
    r"data8\.txt, line 2: expected a frame": daub(DAUB.replace("14.", "14,")),
    r"data8\.txt, line 3: expected .*count": daub(DAUB.replace("1\t0", "1\t2")),
    r"data8\.txt, line 4: frame 0 is listed twice": daub(DAUB.replace("frame:2", "frame:0")),
    r"data8\.txt, line 1: expected": daub("14 15"),
    r"data8\.txt: there is no video or frame folder": {"data_label/data8.txt": DAUB},
    r"clip\.txt, line 2: expected x, y": annos("11,12,8,8\n11,12,8,5,8"),
    r"IR_label\.json: expected `gt_rect`": ir_label('{"res": []}'),
    r"IR_label\.json: expected `exist` to list 3": ir_label(IR_LABEL.replace("1, 0, ", "")),
    r"IR_label\.json, frame 3: expected x, y": ir_label(IR_LABEL.replace("9", "null")),
    r"IR_label\.json, line 1: not valid JSON": ir_label(IR_LABEL[:-3]),
    r"gt\.txt, line 1: expected a frame from 1": mot("0" + MOT[1:]),
    r"gt\.txt, line 1: class 2 is not declared": mot(CVAT_MOT),
    r"seqinfo\.ini: expected frameRate": mot() | {"clip/seqinfo.ini": "[Sequence]\nframeRate=0"},
    r"seqinfo\.ini: not a valid INI": mot() | {"clip/seqinfo.ini": "frameRate=30"},
}


@pytest.mark.parametrize(("message", "files"), MISTAKES.items(), ids=list(range(len(MISTAKES))))
def test_a_mistake_is_named_with_its_file(data_set, message, files):
    with pytest.raises(InputError, match=message):
        truth_in(data_set(files))


def test_a_cut_by_size_keeps_only_frames_with_small_targets(data_set):
    large = frames("train/large") | {"annos/train/large.txt": "1,1,20,20\n" * 3}
    root = data_set(annos("11,12,10,4\n0,0,0,0\n12,9,4,11") | large)
    (sequence,) = open_data_set(root, "train", target_sizes=PAPER_SIZES).sequences
    assert sequence.kept == sequence.labels().keys() == {1}
    assert [frame.index for frame, _ in sequence.frames()] == [0]
    with pytest.raises(InputError, match="only drones of 30–40 px"):
        open_data_set(root, "train", target_sizes=(30, 40))


def corners_by_frame(sequence):
    return {number: boxes.xyxy.tolist() for number, boxes in sequence.labels().items()}


def test_real_daub_labels_and_bitmaps_match_their_conversion(data):
    (published,) = open_data_set(data / "as-published/daub", "train").sequences
    (converted,) = open_data_set(data / "daub/train/data8", "train").sequences
    ours = {number: [box.xyxy for box in boxes] for number, boxes in published.read().items()}
    theirs = corners_by_frame(converted)
    # The conversion's boxes lie on whole pixels. A frame's slip would show as a larger gap.
    gaps = [
        max(np.abs(np.subtract(ours[n + slip], theirs[n])).max() for n in theirs) for slip in (0, 1)
    ]
    assert gaps[0] == 0.5 < gaps[1]
    pairs = list(zip(published.frames(colour=False), converted.frames(colour=False), strict=False))
    assert len(pairs) == 9
    for (bitmap, _), (png, _) in pairs:
        assert np.array_equal(bitmap.pixels, png.pixels)
        assert published.number_of(bitmap) == converted.number_of(png)


def test_real_anti_uav_labels_equal_their_conversion(data, tmp_path):
    shutil.copytree(data / "as-published/anti-uav410/annos", tmp_path / "annos")
    for video in data.glob("anti-uav410/val/*.mp4"):
        (tmp_path / video.name).touch()
    published, converted = (
        open_data_set(root, "test") for root in (tmp_path, data / "anti-uav410")
    )
    assert (published.layout, published.split, len(published.sequences)) == (
        "Anti-UAV410",
        "test",
        2,
    )
    for one, other in zip(published.sequences, converted.sequences, strict=True):
        assert corners_by_frame(one) == corners_by_frame(other)
