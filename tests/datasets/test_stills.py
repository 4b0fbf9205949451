"""One small data set, saved as each labelling tool saves it, must always read the same."""

import json
import re

import numpy as np
import pytest
from PIL import Image

from skyspeck.core.errors import InputError
from skyspeck.datasets.data_set import open_data_set

TRUTH = {"a": [("drone", [8, 4, 24, 12]), ("bird", [32, 16, 48, 32])], "b": []}
PICTURE = None

VOC = """<annotation>
  <filename>a.jpg</filename>
  <size><width>64</width><height>32</height></size>
  <object><name>drone</name>
    <bndbox><xmin>8</xmin><ymin>4</ymin><xmax>24</xmax><ymax>12</ymax></bndbox></object>
  <object><name>bird</name>
    <bndbox><xmin>32</xmin><ymin>16</ymin><xmax>48</xmax><ymax>32</ymax></bndbox></object>
</annotation>
"""
EMPTY_VOC = "<annotation></annotation>"
YOLO = "0 0.25 0.25 0.25 0.25\n1 0.625 0.75 0.25 0.5\n"
NAMES = "drone\nbird\n"
COCO = json.dumps(
    {
        "images": [
            {"id": 7, "file_name": "a.jpg", "width": 64, "height": 32},
            {"id": 0, "file_name": "b.jpg"},
        ],
        "categories": [{"id": 3, "name": "bird"}, {"id": 1, "name": "drone"}],
        "annotations": [
            {"image_id": 7, "category_id": 1, "bbox": [8, 4, 16, 8]},
            {"image_id": 7, "category_id": 3, "bbox": [32, 16, 16, 16]},
        ],
    },
    indent=1,
)
CVAT = """<?xml version="1.0" encoding="utf-8"?>
<annotations>
  <version>1.1</version>
  <meta><task><labels><label><name>drone</name></label></labels></task></meta>
  <image id="0" name="a.jpg" width="64" height="32">
    <box label="drone" occluded="0" xtl="8.00" ytl="4.00" xbr="24.00" ybr="12.00" z_order="0">
      <attribute name="rotors">4</attribute></box>
    <polygon label="bird" occluded="0" points="32.00,16.00;48.00,20.00;40.00,32.00"/>
    <tag label="dusk"/>
  </image>
  <image id="1" name="b.jpg" width="64" height="32"/>
</annotations>
"""
UPRIGHT_BOX = 'xtl="8.00" ytl="4.00" xbr="24.00" ybr="12.00"'
CVAT_VIDEO = f"""<annotations><version>1.1</version>
  <track id="0" label="drone"><box frame="0" outside="0" {UPRIGHT_BOX}/></track>
</annotations>
"""
RECTANGLE = {"x": 12.5, "y": 12.5, "width": 25, "height": 25, "rectanglelabels": ["drone"]}
MOVING_RECTANGLE = {"sequence": [{"frame": 1, "x": 12.5, "enabled": True}], "labels": ["drone"]}


def label_studio(value):
    result = {"value": value, "from_name": "label", "to_name": "image"}
    return json.dumps([{"annotations": [{"result": [result]}], "data": {"image": "/up/a.jpg"}}])


def pictures(folder="."):
    return {f"{folder}/a.jpg": PICTURE, f"{folder}/b.jpg": PICTURE}


def voc(text=VOC, folder="."):
    return {f"{folder}/a.xml": text, f"{folder}/b.xml": EMPTY_VOC}


def yolo(text=YOLO, folder="."):
    return {f"{folder}/a.txt": text, f"{folder}/b.txt": ""}


def from_windows(text):
    return "\ufeff" + text.replace("\n", " \r\n\r\n")


def truth_in(root):
    found = [(image.path.stem, image.read()[1]) for image in open_data_set(root, "train").stills]
    assert len(found) == len(dict(found)), "a picture was read twice"
    return {name: list(zip(b.label, b.xyxy.tolist(), strict=True)) for name, b in found}


LAYOUTS = {
    "VOC beside the pictures": pictures() | voc(),
    "VOC in img and xml": pictures("img") | voc(folder="xml"),
    "VOC devkit with masks and split lists": pictures("JPEGImages")
    | voc(folder="Annotations")
    | {
        "SegmentationClass/a.png": PICTURE,
        "JPEGImages/c.jpg": PICTURE,
        "Annotations/c.xml": EMPTY_VOC,
        "ImageSets/Main/trainval.txt": "a\nb\nc\n",
        "ImageSets/Main/val.txt": "c\r\n",
    },
    "VOC from Windows": pictures() | voc(from_windows(VOC.replace("drone", " UAV "))),
    "VOC typed in full-width letters": pictures() | voc(VOC.replace("drone", "\uff35AV")),
    "VOC with a stale file name": pictures() | voc(VOC.replace("a.jpg", r"C:\old\b.jpg")),
    "VOC with decimals and no size": pictures()
    | voc(VOC.replace(">8<", ">8.0<").replace(">64<", ">0<")),
    "YOLO beside the pictures": pictures() | yolo() | {"classes.txt": NAMES},
    "YOLO from Windows": pictures()
    | yolo(from_windows(YOLO.replace(" ", "\t")))
    | {"classes.txt": from_windows("UAV\nBirds\n")},
    "YOLO with no file for a background": pictures() | {"a.txt": YOLO, "classes.txt": NAMES},
    "YOLO in images/train": pictures("images/train")
    | yolo(folder="labels/train")
    | {"images/val/c.jpg": PICTURE, "data.yaml": "names:\n  0: drone\n  1: bird\n"},
    "YOLO in train/images": pictures("train/images")
    | yolo(folder="train/labels")
    | {"valid/images/c.jpg": PICTURE, "data.yaml": "names: ['drone', 'bird']"},
    "YOLO for Darknet": pictures("obj_train_data")
    | yolo(folder="obj_train_data")
    | {"obj.names": NAMES, "train.txt": "data/obj_train_data/a.jpg\n"},
    "COCO beside the pictures": pictures("train") | {"train/_annotations.coco.json": COCO},
    "COCO in annotations": pictures("train2017")
    | {
        "annotations/instances_train2017.json": COCO,
        "annotations/instances_val2017.json": COCO.replace("a.jpg", "c.jpg").replace("b.j", "d.j"),
        "annotations/captions_train2017.json": '{"images": [], "annotations": []}',
        "val2017/c.jpg": PICTURE,
        "val2017/d.jpg": PICTURE,
    },
    "COCO from Windows": pictures("images")
    | {"result.json": from_windows(COCO.replace('"a.jpg', r'"D:\\shots\\A.JPG'))},
    "COCO with ids as text": pictures()
    | {"labels.json": COCO.replace('"image_id": 7', '"image_id": "7"')},
    "CVAT for images": pictures("images") | {"annotations.xml": CVAT},
    "CVAT for images, with a turned box": pictures()
    | {"x.xml": CVAT.replace(UPRIGHT_BOX, 'xtl="12" ytl="0" xbr="20" ybr="16" rotation="90.00"')},
    "CVAT for images, of a project": pictures("images/Train")
    | {"images/Test/a.jpg": PICTURE}
    | {
        "annotations.xml": CVAT.replace(" width=", ' subset="Train" width=').replace(
            "</annotations>", '<image name="a.jpg" subset="Test"/></annotations>'
        )
    },
    "CVAT's VOC": pictures("JPEGImages")
    | voc(folder="Annotations")
    | {"ImageSets/Main/default.txt": "a\nb\n", "labelmap.txt": "# label\ndrone:1,2,3::\n"},
    "CVAT's COCO": pictures("images/Train")
    | pictures("images/Validation")
    | {"annotations/instances_Train.json": COCO, "annotations/instances_Validation.json": COCO},
    "CVAT's YOLO with data.yaml": pictures("images/train")
    | yolo(folder="labels/train")
    | {
        "train.txt": "data/images/train/a.jpg\ndata/images/train/b.jpg\n",
        "data.yaml": "names:\n  0: drone\n  1: bird\npath: .\ntrain: train.txt\n",
    },
    "Label Studio's YOLO": pictures("images")
    | yolo(folder="labels")
    | {"classes.txt": NAMES, "notes.json": '{"categories": [{"id": 0, "name": "drone"}]}'},
    "Roboflow's YOLO with an outline": pictures("train/images")
    | yolo("0 0.25 0.25 0.25 0.25\n1 0.5 0.5 0.75 0.6 0.7 1 0.5 0.9", "train/labels")
    | {
        "README.dataset.txt": "# Drones",
        "data.yaml": "train: ../train/images\ntest: ../test/images\nnames: ['Drone.', 'bird']",
    },
    "YOLO with its training pictures as val": pictures("images")
    | yolo(folder="labels")
    | {"data.yaml": "train: images\nval: images\nnames: [drone, bird]"},
    "three layouts at once": pictures() | voc() | yolo() | {"coco.json": COCO},
    "strays": pictures()
    | voc()
    | {"._a.xml": b"\0\5", "__MACOSX/a.jpg": b"", "Thumbs.db": b"\xd0", "notes.xml": "<notes/>"}
    | {"log.json": "{}\n{}", "run.yaml": "a: [", "images.csv": "file,licence"},
}


@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_reads_the_same(data_set, files):
    assert truth_in(data_set(files)) == TRUTH


@pytest.mark.parametrize(
    "train",
    [
        "train/images",
        "../train/images",
        r"train\images",
        "[train/images]",
        "listed.txt",
        "/gone/train/images",
    ],
)
def test_a_yolo_description_gives_its_training_split(data_set, train):
    files = pictures("train/images") | yolo(folder="train/labels") | {"more/c.jpg": PICTURE}
    files["listed.txt"] = "./train/images/a.jpg\n\ntrain/images/b.jpg\n"
    files["data.yaml"] = f"path: /on/another/machine\ntrain: {train}\nnames: [drone, bird]"
    assert truth_in(data_set(files) / "data.yaml") == TRUTH


def test_a_held_out_split_is_read_only_when_it_is_named(data_set):
    root = data_set(pictures("val2017") | {"annotations/instances_val2017.json": COCO})
    with pytest.raises(InputError, match="holds only val data"):
        truth_in(root)
    assert truth_in(root / "annotations" / "instances_val2017.json") == TRUTH


def test_yolo_without_names_holds_drones(data_set):
    root = data_set(pictures() | yolo(YOLO.splitlines()[0]))
    assert truth_in(root) == {"a": TRUTH["a"][:1], "b": []}


def test_a_picture_that_nobody_labelled_is_no_background(data_set, caplog):
    assert truth_in(data_set(pictures() | voc() | {"c.jpg": PICTURE})) == TRUTH
    assert "for want of labels: 1" in caplog.text


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
def test_boxes_belong_to_the_upright_picture(data_set, name):
    root = data_set({"b.jpg": PICTURE, "classes.txt": NAMES} | yolo())
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.new("RGB", (32, 64)).save(root / name, exif=turned)
    assert truth_in(root) == TRUTH
    assert open_data_set(root, "test").stills[0].truth().xyxy[0].tolist() == [8, 4, 24, 12]


MISTAKES = {
    r"a\.txt, line 1: expected a class number": yolo(YOLO.replace(" ", ",")),
    r"a\.txt, line 1: expected .*'0 0,25": yolo(YOLO.replace(".", ",")),
    r"a\.txt, line 2: looks like pixels": yolo("\n0 16 8 16 8"),
    r"a\.txt, line 2: class 1 is not declared": yolo(),
    r"a\.txt: not text in UTF-8": yolo(YOLO.encode("utf-16")),
    r"data\.yaml, line 1: not valid YAML": yolo() | {"data.yaml": "names: [drone"},
    r"a\.xml: not well-formed": voc(VOC[:-9]),
    r"a\.xml: object 1: expected a number .*xmin.*'8,5'": voc(VOC.replace(">8<", ">8,5<")),
    r"a\.xml: object 2 has no <name>": voc(VOC.replace("bird", "")),
    r"a\.xml: labels a picture of 128×32.*resized": voc(VOC.replace(">64<", ">128<")),
    r"c\.xml: there is no picture": {"c.xml": EMPTY_VOC},
    r"c\.txt: there is no picture": yolo("") | {"c.txt": YOLO},
    r"a\.jpg: is labelled in .*old.*keep one": voc() | voc(folder="old"),
    r"c\.json: entry 2 .*has the id 7 too": {"c.json": COCO.replace('"id": 0', '"id": 7')},
    r"no picture named c": {"train/c.xml": EMPTY_VOC, "val/c.jpg": PICTURE},
    r"data\.yaml: lists gone/images": yolo("") | {"data.yaml": "train: gone/images"},
    r"images\.csv, line 2: .*lacks image": voc() | {"images.csv": "Title\nfile,scene"},
    r"holds no labelled pictures": {"cvat.xml": "<annotations/>"},
    r"c\.xml: lists the picture z\.jpg": {"c.xml": CVAT.replace("b.jpg", "z.jpg")},
    r"c\.xml: a\.jpg: expected .*'xtl': '8,5'": {"c.xml": CVAT.replace("8.00", "8,5", 1)},
    r"c\.xml: a\.jpg: expected a label, and corners": {"c.xml": CVAT.replace("<tag", "<mask")},
    r"c\.xml: labels a picture of 128×32": {"c.xml": CVAT.replace('"64"', '"128"')},
    r"a\.jpg: could be for .*rename": {"x/a.jpg": PICTURE, "y/a.xml": VOC},
    r"c\.json, line \d+: not valid JSON": {"c.json": COCO[:-9]},
    r"c\.json: lists the picture z\.jpg": {"c.json": COCO.replace("b.jpg", "z.jpg")},
    r"c\.json: entry 2 .*category 3 is used": {"c.json": COCO.replace('"id": 3', '"id": 2')},
    r"c\.json: .*category 3 .* no name": {"c.json": COCO.replace('"bird"', "null")},
    r"data\.yaml: class 0 has no name": yolo() | {"data.yaml": "names:\n  0:\n  1: bird"},
    r"c\.json: image 7 has annotations": {"c.json": COCO.replace('"id": 7', '"id": 8')},
    r"c\.json: entry 1 .*expected .*bbox": {"c.json": COCO.replace("bbox", "box")},
}


@pytest.mark.parametrize(("message", "files"), MISTAKES.items(), ids=list(range(len(MISTAKES))))
def test_a_mistake_is_named_with_its_file(data_set, message, files):
    with pytest.raises(InputError, match=message):
        truth_in(data_set(pictures() | files))


def test_cvats_file_may_be_named_itself(data_set):
    root = data_set(pictures("images") | {"annotations.xml": CVAT})
    assert truth_in(root / "annotations.xml") == TRUTH


NOT_READ = {
    "CVAT for video.*MOT 1.1": ("annotations.xml", CVAT_VIDEO),
    "Label Studio's JSON.*COCO": ("project-1.json", label_studio(RECTANGLE)),
    "Label Studio's JSON.*YOLO": ("min.json", json.dumps([{"label": [RECTANGLE], "lead_time": 2}])),
    "Label Studio's JSON for video.*NAME.csv": ("project-2.json", label_studio(MOVING_RECTANGLE)),
}


@pytest.mark.parametrize("message", NOT_READ)
def test_a_format_that_is_not_read_is_named_with_the_export_to_choose(
    data_set, skyspeck_command, caplog, message
):
    name, text = NOT_READ[message]
    root = data_set(pictures("images") | {name: text})
    for given in root, root / name:
        with pytest.raises(InputError, match=f"{name}: {message}"):
            truth_in(given)

    # Beside labels that are read, it may be an older export or hold the only boxes.
    assert truth_in(data_set({"images/b.txt": ""})) == {"a": [], "b": []}
    assert re.search(message, caplog.text)
    (root / "images/b.txt").unlink()
    status, _, errors = skyspeck_command("data", root)
    assert status == 1 and re.search(message, errors)


def test_coco_ids_are_kept_for_detection_files(data_set):
    found = open_data_set(data_set(pictures() | voc() | {"a.json": COCO}), "test")
    assert [still.coco_id for still in found.stills] == [7, 0]
    assert found.coco_categories == {1: "drone", 3: "bird"}


def test_namesakes_in_many_folders_keep_their_own_labels(data_set):
    files = {f"JPEGImages/{day}/a.jpg": PICTURE for day in range(12)}
    files |= {f"Annotations/{day}/a.xml": VOC.replace(">8<", f">{day}<") for day in range(12)}
    stills = open_data_set(data_set(files), "train").stills
    assert [still.boxes.xyxy[0, 0] for still in stills] == list(range(12))


def test_real_voc_labels_are_all_read(data):
    found = open_data_set(data / "dut" / "val", "train").stills
    stated = sum(path.read_text().count("<bndbox>") for path in data.glob("dut/val/xml/*.xml"))
    labels = np.concatenate([image.boxes.label for image in found])
    assert (len(found), labels.tolist()) == (81, ["drone"] * stated)
