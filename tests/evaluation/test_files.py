"""Detections as other programs, people and spreadsheets save them."""

import json
import re
import shutil
import unicodedata

import numpy as np
import pytest

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.datasets.data_set import open_data_set
from skyspeck.evaluation import evaluate

RIGHT = {"drones": 6, "frames": 7, "hits": 4, "false_alarms": 1, "alerts_on_drones": 2, "f1": 72.73}


def figures(data, detections, **options):
    every = evaluate(data, detections, resamples=0, **options).figures
    return {key: every.get(key) for key in RIGHT}


def with_decimal_commas(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";"))


SAME = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("set/", "D:/x/").replace("/", "\\"),
    "crlf-and-blanks": lambda text: text.replace("\n", " \r\n\r\n,,,\r\n").replace(",", ", "),
    "capitals": str.upper,
    "mac-accents": lambda text: unicodedata.normalize("NFD", text),
    "decimal-commas": with_decimal_commas,
    "titles": lambda text: "sep=,\nRun of Monday,,\n\n" + text,
    "joined": lambda text: text.replace("set/hill/11", text.split("\n")[0] + "\nset/hill/11"),
    "converted": lambda text: text.replace(".mkv", ".mp4").replace(".png", ".bmp"),
    "pandas": lambda text: text.replace(",1\n", ",1.0\n", 1).replace("drone,\n", "drone,NaN\n"),
    "uav": lambda text: text.replace("drone", "UAV"),
}


@pytest.mark.parametrize("change", SAME.values(), ids=SAME)
def test_a_table_saved_otherwise_scores_the_same(small_set, small_rows, change):
    small_rows.write_bytes(change(small_rows.read_text("utf-8")).encode())
    assert figures(small_set, small_rows) == RIGHT


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("café.mkv,1", "cafe2.mkv,1", "line 3: 'set/cafe2.mkv' is not in the labelled data"),
        ("hill/11", "dale/11", "line 5: 'set/dale/11.png' is not in the labelled data"),
        ("hill/11", "hill/12", "line 5: hill has no frame 12"),
        ("mkv,3", "mkv,4", "line 4: café has no frame 4: it has 4, numbered from 0 to 3"),
        ("mkv,3", "mkv,", "line 4: .* needs a frame number"),
        ("mkv,3", "mkv,1.000", "line 4: frame must be a whole number"),
        ("0.7", "70%", "line 4: score must be a plain number, not '70%'"),
        ("0.7", "nan", "line 4: the score must be a finite number"),
        ("40.25", '"1,040"', "line 4: x must be a plain number, not '1,040'"),
        ("40.25", "40,25,1", "line 4: 12 values under 10 columns"),
        ("30,8", "30,-8", "line 4: .* cannot be negative"),
        ("0.8,drone", '0.8,"drone', "line 3: a quote is not closed"),
        ("8,8,0.5,drone,1\n", "8", "line 6: h must be a plain number"),
        ("score", "confidence", "line 1: expected the header .* lacks score"),
        ("time", "x", "line 1: two columns are called x"),
    ],
)
def test_a_faulty_table_is_named_with_its_line(small_set, small_rows, old, new, message):
    small_rows.write_text(small_rows.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(InputError, match=f"rows.csv, {message}"):
        evaluate(small_set, small_rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        ("source".encode("utf-16"), "not text in UTF-8"),
        (b"source,frame,x,y,w,h,score\nhill,10,.3,.2,.1,.1,.9", "boxes are in pixels"),
        (b"1,1,21,11,8,8,0.9", "named after its sequence, but 'rows' is not in the labelled"),
        (b'[{"image_id": 7, "bbox": [1, 2, 8, 8], "score": 1}]', "box 1: '7' is not in the"),
        (b'[{"image_id": "hill/10.png", "bbox": [1, 2, 8, 8]}]', "box 1: score is missing"),
        (b'[{"image_id": 1,\n', "line 2: not valid JSON"),
    ],
)
def test_a_file_that_cannot_be_scored_is_refused(small_set, small_rows, content, message):
    small_rows.write_bytes(content)
    with pytest.raises(InputError, match=message):
        evaluate(small_set, small_rows)


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        ("", "no detections at all"),
        ("hill,10,50,40,8,8,1", "No detection lies on any drone"),
        ("hill,10,20,10,8,8,1,7", "No row has the label drone"),
        ("hill,10,20,10,8,8,1", "no row for café"),
        ("hill,10,20,10,8,8,1\nhill,11,20,10,8,8,1", "All scores are equal"),
    ],
)
def test_a_suspect_score_comes_with_a_note(small_set, small_rows, rows, note):
    small_rows.write_text(f"source,frame,x,y,w,h,score,track\n{rows}")
    assert note in " ".join(evaluate(small_set, small_rows, resamples=0).notes)


def test_mot_frames_and_pixels_count_from_one(small_set, small_rows, tmp_path):
    folder = tmp_path / "tracks"
    folder.mkdir()
    (folder / "café.mot.txt").write_text(
        "1,1,21.5,11,8,8,.9\n2,1,21.5,11,8,8,.8\n4,-1,41.25,31,8,8,.7"
    )
    (folder / "hill.txt").write_text("2 1 22 11 8 8 0.6 -1 -1 -1\n3 1 22 11 8 8 0.5 -1 -1 -1\n")
    as_mot, as_csv = (evaluate(small_set, path, resamples=0) for path in (folder, small_rows))
    assert as_mot.figures == as_csv.figures
    (folder / "hill.txt").write_text("0,1,22,11,8,8,0.6")
    with pytest.raises(InputError, match=r"hill\.txt, line 1: frames count from 1 to 3"):
        evaluate(small_set, folder)


def test_namesakes_are_told_apart_by_their_folders(small_set, small_rows, tmp_path):
    for day in "monday", "friday":
        shutil.copytree(small_set, tmp_path / "week" / day)
    with pytest.raises(InputError, match=r"line 2: .* could be .*friday.* or .*monday"):
        evaluate(tmp_path / "week", small_rows)
    small_rows.write_text(small_rows.read_text("utf-8").replace("set/", "monday/"), "utf-8")
    by_clip = evaluate(tmp_path / "week", small_rows, resamples=0).by_clip
    assert (by_clip["monday/hill"]["hits"], by_clip["friday/hill"]["hits"]) == (2, 0)


@pytest.mark.parametrize("scored", ["", "set"])
def test_rows_for_unlabelled_namesakes_are_left_out(
    small_set, small_rows, tmp_path, write_video, write_images, noise, scored
):
    own = small_rows.read_text("utf-8")
    header, rows = own.split("\n", 1)
    others = rows.replace("set/", "later/")
    small_rows.write_text(own + others, "utf-8")
    with pytest.raises(InputError, match=r"line 7: 'later/café.mkv' and 'set/café.mkv' could both"):
        evaluate(tmp_path / scored, small_rows)

    write_video(tmp_path / "later/café.mkv", noise(4, 48, 64))
    write_images(tmp_path / "later/hill", noise(2, 48, 64), ["11.png", "13.png"])
    assert figures(tmp_path / scored, small_rows) == RIGHT
    assert "2, such as later/café.mkv" in " ".join(evaluate(small_set, small_rows).notes)

    small_rows.write_text(f"{header}\n{others}", "utf-8")
    with pytest.raises(InputError, match=r"'later/café.mkv' has the name of .* other contents"):
        evaluate(tmp_path / scored, small_rows)
    shutil.copytree(small_set, tmp_path / "later", dirs_exist_ok=True)
    assert figures(small_set, small_rows) == RIGHT


def test_rows_for_a_namesake_in_another_split_are_refused(small_set, small_rows):
    val = small_set.rename(small_set.with_name("val"))
    small_rows.write_text(small_rows.read_text("utf-8").replace("set/", "train/"), "utf-8")
    assert figures(val, small_rows) == RIGHT
    shutil.copytree(val, val.with_name("train"))
    with pytest.raises(InputError, match=r"line 2: .* is in train, but .*val is being scored"):
        evaluate(val, small_rows)


def test_a_crowd_is_no_drone_and_rows_in_it_are_not_counted(tmp_path, write_images, noise):
    root = write_images(tmp_path / "set", noise(1, 48, 64, 3))
    single = {"image_id": 1, "category_id": 0, "bbox": [50, 2, 8, 8], "iscrowd": 0}
    labels = {
        "images": [{"id": 1, "file_name": "0.png"}],
        "categories": [{"id": 0, "name": "drone"}],
        "annotations": [single, single | {"bbox": [0, 0, 40, 12], "iscrowd": 1}],
    }
    (root / "labels.json").write_text(json.dumps(labels))
    corners = (50, 2), (0, 2), (30, 2), (16, 14)
    results = [{"image_id": 1, "bbox": [*corner, 8, 8], "score": 1} for corner in corners]
    (tmp_path / "results.json").write_text(json.dumps(results))
    found = evaluate(root, tmp_path / "results.json").figures
    assert [found[key] for key in ("drones", "false_alarms", "precision50")] == [1, 1, 50]
    (still,) = open_data_set(root, "train").stills
    assert still.read()[1].xyxy.tolist() == [[50, 2, 58, 10]]


def test_coco_ids_are_the_labels_own_or_else_the_pictures_names(tmp_path, write_images, noise):
    root = write_images(tmp_path / "set", noise(2, 48, 64, 3), ["0001.png", "0002.png"])
    labels = {
        "images": [{"id": 2, "file_name": "0001.png"}, {"id": 1, "file_name": "0002.png"}],
        "categories": [{"id": 0, "name": "kite"}],
        "annotations": [{"image_id": 2, "category_id": 0, "bbox": [16, 12, 16, 12]}],
    }
    (root / "labels.json").write_text(json.dumps(labels))
    results = tmp_path / "results.json"

    def hits(image_id, **more):
        results.write_text(
            json.dumps([{"image_id": image_id, "bbox": [16, 12, 16, 12], "score": 1} | more])
        )
        return figures(root, results, drone_class="Kite")["hits"]

    assert (hits(2), hits(1)) == (1, 0)
    assert (hits(2, file_name="0002.png"), hits(1, file_name="0001.png")) == (0, 1)
    with pytest.raises(InputError, match="box 1: no image has the id 3"):
        hits(3)
    with pytest.raises(InputError, match=r"--drone-class \(the classes are kite\)"):
        evaluate(root, results)
    (root / "labels.json").unlink()
    (root / "classes.txt").write_text("kite")
    np.savetxt(root / "0001.txt", [[0, 0.375, 0.375, 0.25, 0.25]], "%g")
    (root / "0002.txt").touch()
    assert (hits(1), hits("0001"), hits(2)) == (1, 1, 0)


def test_verdicts_go_by_certainty_and_an_older_table_counts_as_identified(small_set, small_rows):
    keys = "drone_clips_identified", "drone_time_alerted", "false_alerts", "false_identified"
    older = small_rows.read_text("utf-8").replace("drone,\n", "drone,2\n").splitlines()
    certainties = "certainty", "possible", "identified", "Possible", "possible", "possible"
    newer = map(",".join, zip(older, certainties, strict=True))
    for lines, expected in (older, [2, 66.67, 1, 1]), (newer, [1, 66.67, 1, 0]):
        small_rows.write_text("\n".join(lines), "utf-8")
        found = evaluate(small_set, small_rows, resamples=0).figures
        assert [found[key] for key in keys] == expected


def test_yolo_text_scores_as_the_same_boxes_in_a_table(small_set, small_rows, tmp_path):
    names = "café_1", "café_2", "café_4", "hill/11", "hill/13"
    folder = tmp_path / "predicted"
    (folder / "labels/hill").mkdir(parents=True)
    for name, line in zip(names, small_rows.read_text("utf-8").splitlines()[1:], strict=True):
        x, y, w, h, score, _, track = line.split(",")[3:]
        box = Detections.of([float(x), float(y), float(x) + int(w), float(y) + int(h)], [1])
        text = f"{box.to_yolo((64, 48)).strip()} {score} {track}\r\n"
        (folder / f"labels/{name}.txt").write_text(text)
    (folder / "labels/hill/10.txt").touch()
    as_yolo, as_csv = (evaluate(small_set, path, resamples=0) for path in (folder, small_rows))
    assert as_yolo.figures == as_csv.figures

    (folder / "labels/café_3.txt").write_text("0 24 14 8 8 0.9")
    with pytest.raises(InputError, match=r"café_3\.txt, line 1: expected class, centre x"):
        evaluate(small_set, folder)
    (folder / "labels/café_0.txt").touch()
    with pytest.raises(InputError, match=r"café_0\.txt: frames count from 1 to 4"):
        evaluate(small_set, folder)


def test_a_trackers_yolo_text_without_scores_is_read_as_tracks(small_set, tmp_path):
    def figures(*endings):
        (folder := tmp_path / "tracked").mkdir(exist_ok=True)
        for frame, ending in enumerate(endings, 1):
            (folder / f"café_{frame}.txt").write_text(f"0 0.375 0.29 0.125 0.17 {ending}")
        return evaluate(small_set, folder, resamples=0).figures

    assert figures(*["2"] * 4) == figures(*["1.0 2"] * 4) != figures(*["2.0"] * 4)
    with pytest.raises(InputError, match="may be scores or tracks"):
        figures("87", "91", "91", "85")


def test_yolo_labels_of_stills_score_full_marks_against_themselves(tmp_path, write_images, noise):
    root = write_images(tmp_path / "set", noise(2, 48, 64, 3), ["a.b.png", "c_1.png"])
    (root / "classes.txt").write_text("drone")
    (root / "a.b.txt").write_text("0 .5 0.5 5e-02 0.25\n")
    (root / "c_1.txt").write_text("0 0.5 0.5 1 1\n")
    assert evaluate(root, root).figures["ap50_95"] == 100
    assert evaluate(root, root / "c_1.txt").figures["recall"] == 50
