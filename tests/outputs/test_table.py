import csv
import io
from pathlib import Path

import motmetrics
import numpy as np
import pytest

from skyspeck.core.detections import NO_TRACK, Detections, Result
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Frame
from skyspeck.outputs.files.mot import mot_lines
from skyspeck.outputs.files.table import DetectionTable, create_table_file


def result(source="a.mp4", label="drone"):
    boxes = [(10, 20, 13.5, 24), (1, 2, 3, 4)]
    found = Detections.of(
        boxes, [1 - 1e-12, 1 - 2e-12], [label, "unknown"], [7, NO_TRACK], ["possible", ""]
    )
    return Result(Frame(np.zeros((2, 2)), 3, 0.1, source), found)


def as_csv(result):
    file = io.StringIO()
    DetectionTable(file).write(result)
    return file.getvalue()


def test_rows_are_as_documented():
    assert as_csv(result()).splitlines() == [
        "source,frame,time,x,y,w,h,score,label,track,certainty",
        "a.mp4,3,0.1,10.00,20.00,3.50,4.00,0.999999999999,drone,7,possible",
        "a.mp4,3,0.1,1.00,2.00,2.00,2.00,0.999999999998,unknown,,",
    ]


@pytest.mark.parametrize("name", ["=1+1.mp4", "-a/1.png", '@b, "c".mp4', "+é.mp4"])
def test_a_name_is_no_formula_and_still_the_path(name):
    row = next(csv.DictReader(io.StringIO(as_csv(result(name, label="=cmd")))))
    assert row["source"].startswith("./") and Path(row["source"]) == Path(name)
    assert row["label"] == "'=cmd"


def test_earlier_tables_are_kept(tmp_path):
    for name in "abc":
        with create_table_file(tmp_path / "out.csv") as file:
            DetectionTable(file).write(result(name))
    held = {path.name: path.read_text().splitlines()[1][0] for path in tmp_path.iterdir()}
    assert held == {"out.csv.1": "a", "out.csv.2": "b", "out.csv": "c"}


def test_any_other_file_is_left_alone(tmp_path):
    labels = tmp_path / "clip.csv"
    labels.write_text("frame,x,y,w,h,class\n")
    with pytest.raises(InputError, match=r"clip\.csv: exists"):
        create_table_file(labels)
    assert labels.read_text() == "frame,x,y,w,h,class\n"


@pytest.mark.parametrize("footage", ["clip.mp4", "clip/1.png"])
def test_an_empty_file_is_taken_unless_it_labels_footage(tmp_path, footage):
    (tmp_path / footage).parent.mkdir(exist_ok=True)
    for name in footage, "clip.csv", "tmp.csv":
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=r"clip\.csv: exists, and as an empty label file"):
        create_table_file(tmp_path / "clip.csv")
    create_table_file(tmp_path / "tmp.csv").close()
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.filterwarnings("ignore:::motmetrics.io")
def test_the_reference_library_reads_mot_tracks_back():
    tracks = motmetrics.io.loadtxt(io.StringIO("".join(mot_lines(result()))), fmt="mot15-2D")
    assert tracks.index.tolist() == [(4, 7)]
    assert tracks[["X", "Y", "Width", "Height"]].to_numpy().tolist() == [[10, 20, 3.5, 4]]
