import numpy as np
import pytest
import supervision
from pycocotools.coco import COCO

from skyspeck import Detections

FOUND = Detections.of(
    [(10, 20, 30, 60), (0, 0, 8, 8)], [0.9, 0.4], ["drone", "bird"], [3, -1], ["possible", ""]
)


def test_boxes_can_be_iterated_and_indexed():
    assert [row.label for row in FOUND] == ["drone", "bird"]
    assert (FOUND[0].track, FOUND[0].certainty, FOUND[np.int64(-1)].score) == (3, "possible", 0.4)
    assert len(FOUND[FOUND.score > 0.5]) == 1
    with pytest.raises(IndexError):
        FOUND[2]


@pytest.mark.parametrize("found", [FOUND, Detections.of()])
def test_a_round_trip_through_supervision_loses_nothing(found):
    back = Detections.from_supervision(found.to_supervision())
    assert back.to_pandas().equals(found.to_pandas())


def test_supervisions_class_numbers_become_labels():
    theirs = supervision.Detections(np.array([[0.0, 0, 4, 4]]), class_id=np.array([1]))
    assert Detections.from_supervision(theirs, ["kite", "drone"])[0][1:4] == (1, "drone", -1)


def test_pandas_has_the_tables_columns():
    assert FOUND.to_pandas().loc[0, ["x", "y", "w", "h", "label"]].tolist() == [
        10,
        20,
        20,
        40,
        "drone",
    ]


def test_pycocotools_loads_the_results():
    truth = COCO()
    truth.dataset = {"info": {}, "images": [{"id": 7}], "categories": [{"id": 1}, {"id": 2}]}
    truth.createIndex()
    loaded = truth.loadRes(FOUND.to_coco(image_id=7)).anns.values()
    assert [(x["category_id"], x["area"]) for x in loaded] == [(1, 800), (2, 64)]


def test_yolo_labels_are_centres_and_sizes_in_shares():
    assert FOUND[:1].to_yolo((100, 200)) == "0 0.200000 0.200000 0.200000 0.200000\n"
    with pytest.raises(ValueError, match="'bird' is not in classes"):
        FOUND.to_yolo((100, 200), classes=["drone"])
