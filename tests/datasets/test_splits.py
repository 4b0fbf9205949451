import json
import logging

import pytest

from skyspeck.core.errors import InputError
from skyspeck.datasets.data_set import open_data_set
from skyspeck.datasets.folders import split_named
from skyspeck.training.inputs import labelled_data_sets


def clips(*names):
    return {path: text for n in names for path, text in ((f"{n}/0.png", None), (f"{n}.csv", ""))}


def daub(*numbers):
    labels = {f"data_label/data{number}.txt": "" for number in numbers}
    return labels | {f"data{number}/0.bmp": None for number in numbers}


def stills(*names, labels=".xml"):
    return {f"{name}.png": None for name in names} | {name + labels: "" for name in names}


def coco(*names):
    images = [{"id": key, "file_name": f"{name}.png"} for key, name in enumerate(names)]
    return json.dumps({"images": images, "categories": [], "annotations": []})


def taken(root, split):
    found = open_data_set(root, split)
    names = [sequence.name for sequence in found.sequences]
    return " ".join(names + [still.path.stem for still in found.stills])


SETS = {
    "folders of clips": (clips("train/a", "Valid/b", "c"), "c a", "val", "b"),
    "a test split comes first": (stills("train/a", "val/b", "test/c"), "a", "test", "c"),
    "but not one without labels": (stills("a", "val/b") | {"test/c.png": None}, "a", "val", "b"),
    "clips named as splits": (clips("test1", "val"), "test1", "val", "val"),
    "DAUB": (daub(2, 5, 6, 8, 21), "data5 data8", "test", "data6 data21"),
    "VOC lists": (
        stills("a", "b.1", "c") | {"ImageSets/Main/test.txt": "b.1", "ImageSets/trainval.txt": "a"},
        "a c",
        "test",
        "b.1",
    ),
    "Darknet lists": (
        stills("obj/a", "obj/b", labels=".txt") | {"valid.txt": r"C:\data\obj\b.png"},
        "a",
        "val",
        "b",
    ),
    "data.yaml": (
        stills("all/a", "all/night/b", labels=".txt") | {"data.yaml": "train: all\nval: all/night"},
        "a",
        "val",
        "b",
    ),
    "COCO files, of which one picture is in both": (
        {"a.png": None, "b.png": None, "train.json": coco("a", "b"), "val.json": coco("b")},
        "a",
        "val",
        "b",
    ),
    "Det-Fly has none": (
        {"JPEGImages/010/a.jpg": None, "Annotations/010/a.xml": ""}
        | {"JPEGImages/020/b.jpg": None, "Annotations/020/b.xml": ""},
        "a b",
        "",
        "a b",
    ),
}


@pytest.mark.parametrize(("files", "trained", "name", "scored"), SETS.values(), ids=SETS)
def test_a_root_gives_each_purpose_its_split(data_set, files, trained, name, scored):
    root = data_set(files)
    assert (taken(root, "train"), taken(root, "test")) == (trained, scored)
    assert open_data_set(root, "test").split == name


def test_the_whole_of_daub_is_split_as_published(data_set):
    root = data_set(daub(*range(1, 23)))
    assert taken(root, "train").replace("data", "") == "5 8 9 10 13 14 16 17 19 22"
    assert taken(root, "test").replace("data", "") == "6 11 12 15 18 20 21"


def test_a_yolo_description_gives_each_split(data_set):
    root = data_set(SETS["data.yaml"][0] | stills("other/c", labels=".txt")) / "data.yaml"
    assert (taken(root, "train"), taken(root, "test")) == ("a", "b")


@pytest.mark.parametrize("split", ["train", "test"])
def test_a_part_that_is_named_is_taken_as_it_is(data_set, split, monkeypatch):
    root = data_set(clips("train/a", "val/b") | daub(5, 6))
    assert [taken(root / part, split) for part in ("val", "train", "data6")] == ["b", "a", "data6"]
    monkeypatch.chdir(root / "val")
    assert (taken(".", split), taken("../data6", split)) == ("b", "data6")


def test_the_choice_is_told(data_set, caplog):
    caplog.set_level(logging.INFO, "skyspeck")
    root = data_set(daub(5, 6) | clips("more/train/a", "more/val/b"))
    taken(root, "test"), taken(root / "more/val", "train")
    assert "taking the test split, and leaving out train and val" in caplog.text
    assert "named like a held-out split, and is trained on" in caplog.text


def test_scoring_on_training_data_is_warned_of(data_set, caplog):
    assert taken(data_set(daub(8)), "test") == "data8"
    assert "has no held-out split" in caplog.text


def test_a_broken_file_stops_only_the_work_on_its_split(data_set):
    root = data_set(stills("train/a", "val/b", "test/c") | {"test/c.xml": "<annot"})
    assert taken(root, "train") == "a"
    with pytest.raises(InputError, match=r"c\.xml: not well-formed"):
        taken(root, "test")


def test_a_trainer_of_motion_refuses_stills_and_bad_lines_at_once(data_set):
    root = data_set(stills("stills/a") | clips("video/b") | {"video/b.csv": "x,y"})
    with pytest.raises(InputError, match=r"only stills \(Pascal VOC\)"):
        labelled_data_sets([root / "stills"])
    with pytest.raises(InputError, match=r"b\.csv, line 1"):
        labelled_data_sets([root / "video"])


@pytest.mark.parametrize(
    ("split", "names"),
    [
        ("train", "train2017 Training obj_train_data"),
        ("val", "valid instances_val2017 obj_Validation_data val_images"),
        ("test", "test-dev2017 VisDrone2019-DET-test-dev track1_test testset Testing"),
        ("", "trainval train_val train_test_split valley contest festival test_flight_north"),
    ],
)
def test_what_a_name_says(split, names):
    assert {split_named(name) for name in names.split()} == {split}
