"""Any boxes survive every layout, and any damage to a file is read or refused in one line."""

import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.datasets.data_set import open_data_set
from skyspeck.datasets.labels import Repairs
from skyspeck.live.config.site_file import read_site
from skyspeck.pipeline.masks import IgnoredArea

# Each example writes the same files anew, so they can share a folder.
seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
quarters = st.integers(-80, 320).map(lambda quarter: quarter / 4)
sides = st.integers(1, 60).map(lambda quarter: quarter / 4)
boxes_xywh = st.lists(
    st.tuples(quarters.map(lambda x: x / 2), quarters.map(lambda y: y / 2), sides, sides),
    min_size=1,
    max_size=3,
)
FRAMES = {f"clip/img1/{number}.png": None for number in (1, 2, 3)}


def as_csv(boxes):
    rows = [f"1,{x},{y},{w},{h},drone" for x, y, w, h in boxes]
    return FRAMES | {"clip/img1.csv": "\n".join(["frame,x,y,w,h,class", *rows])}


def as_mot(boxes):
    rows = [f"1,1,{x + 1},{y + 1},{w},{h},1,1,1" for x, y, w, h in boxes]
    return FRAMES | {"clip/gt/gt.txt": "\n".join(rows)}


def as_annos(boxes):
    return FRAMES | {"annos/all/img1.txt": "\n".join(",".join(map(str, box)) for box in boxes)}


def as_ir_label(boxes):
    text = json.dumps({"exist": [1] * len(boxes), "gt_rect": boxes}, indent=1)
    return FRAMES | {"clip/img1/IR_label.json": text}


def as_daub(boxes):
    targets = "".join(f"\tobject:1\t{x + 3.5}\t{y + 3.5}" for x, y, _, _ in boxes)
    return FRAMES | {"data_label/img1.txt": f"0\tdata1\t1\t1\nframe:1\t{len(boxes)}{targets}"}


def as_voc(boxes):
    form = "<xmin>{}</xmin><ymin>{}</ymin>\n<xmax>{}</xmax><ymax>{}</ymax>"
    corners = [form.format(x, y, x + w, y + h) for x, y, w, h in boxes]
    objects = [f"<object><name>drone</name><bndbox>{text}</bndbox></object>" for text in corners]
    return {"a.png": None, "a.xml": "\n".join(["<annotation>", *objects, "</annotation>"])}


def as_yolo(boxes):
    rows = [f"0 {(x + w / 2) / 64} {(y + h / 2) / 32} {w / 64} {h / 32}" for x, y, w, h in boxes]
    return {"a.png": None, "a.txt": "\n".join(rows)}


def as_coco(boxes):
    document = {
        "images": [{"id": 1, "file_name": "a.png", "width": 64, "height": 32}],
        "categories": [{"id": 1, "name": "drone"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": box} for box in boxes],
    }
    return {"a.png": None, "a.json": json.dumps(document, indent=1)}


WRITERS = [as_csv, as_mot, as_annos, as_ir_label, as_daub, as_voc, as_yolo, as_coco]


def boxes_in(root):
    found = open_data_set(root, "test")
    truths = [truth for sequence in found.sequences for truth in sequence.labels().values()]
    truths += [still.truth() for still in found.stills]
    return np.array([box for truth in truths for box in truth.xyxy]).reshape(-1, 4)


@pytest.mark.parametrize("write", WRITERS)
@seeded
@given(
    boxes=boxes_xywh,
    mark=st.sampled_from(["", "\ufeff"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r", " \n", "\t\r\n\r\n"]),
)
def test_boxes_come_back_however_the_file_is_saved(data_set, write, boxes, mark, line_end):
    files = write(boxes)
    name = list(files)[-1]
    files[name] = mark + (files[name] + "\n").replace("\n", line_end)
    boxes = [(x, y, 8, 8) for x, y, _, _ in boxes] if write is as_daub else boxes
    expected = [(x, y, x + w, y + h) for x, y, w, h in boxes]
    np.testing.assert_allclose(boxes_in(data_set(files)), expected, atol=1e-4)


SLIPS = [*'",;:[]{}<>-.0\n\t\\\0é²', "", "nan", "1e99", "9" * 30, "null", "true", "[[]]", "&a", "~"]
damage = st.lists(
    st.tuples(st.integers(0, 400), st.integers(0, 3), st.sampled_from(SLIPS)),
    min_size=1,
    max_size=3,
)


def damaged(text, edits):
    for place, length, slip in edits:
        place %= len(text) + 1
        text = text[:place] + slip + text[place + length :]
    return text


def refusal(read, path):
    try:
        read(path)
    except InputError as error:
        return str(error)
    return None


BOX = [(4, 5, 8, 6.5)]
DESCRIBED = [
    as_yolo(BOX) | {"data.yaml": "path: .\ntrain: [.]\nval: gone\nnames:\n  0: drone\n"},
    as_mot(BOX) | {"clip/seqinfo.ini": "[Sequence]\nimDir=img1\nframeRate=30\n"},
    as_voc(BOX) | {"images.csv": "image,scene\na,1\n"},
    as_voc(BOX) | {"train.txt": "data/a.png\nb\n"},
]


@pytest.mark.parametrize(
    "files", [*(write(BOX) for write in WRITERS), *DESCRIBED], ids=lambda files: list(files)[-1]
)
@seeded
@given(edits=damage)
def test_a_damaged_label_file_is_read_or_refused_in_a_line(data_set, files, edits):
    name = list(files)[-1]
    root = data_set(files | {name: damaged(files[name], edits)})
    if message := refusal(boxes_in, root):
        assert message.startswith(str(root))
        assert "\n" not in message


SITE = """timezone = "UTC"
events = "events.jsonl"
[[camera]]
name = "Gate"
source = "rtsp://admin:s3cret@127.0.0.1:554/main"
sensor = "thermal"
armed = ["mon-fri 18:00-06:00"]
ignore = [[[0, 0.8], [1, 0.8], [1, 1]]]
"""
SETTINGS = {
    "site.toml": (SITE, read_site),
    "zones.txt": ("# road\n0,30 80,30 80,60.5\n", lambda path: IgnoredArea([path])),
}


@pytest.mark.parametrize("name", SETTINGS)
@settings(seeded, max_examples=100)
@given(edits=damage)
def test_damaged_settings_are_read_or_refused_without_a_password(data_set, name, edits):
    text, read = SETTINGS[name]
    path = data_set({name: damaged(text, edits)}) / name
    if message := refusal(read, path):
        assert message.startswith(str(path))
        assert "s3cret" not in message


@seeded
@given(corners=st.lists(st.tuples(quarters, quarters, quarters, quarters), max_size=5))
def test_repaired_boxes_lie_inside_and_need_no_second_repair(corners):
    boxes = Detections.of(corners, [1] * len(corners), track=range(len(corners)))
    repaired, again = Repairs().inside(boxes, (64, 32)), Repairs()
    shows = [max(x0, 0) < min(x1, 64) and max(y0, 0) < min(y1, 32) for x0, y0, x1, y1 in corners]
    assert repaired.track.tolist() == np.flatnonzero(shows).tolist()
    assert np.array_equal(again.inside(repaired, (64, 32)).xyxy, repaired.xyxy)
    assert not again
