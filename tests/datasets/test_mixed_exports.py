"""Published sets and exports that hold more than boxes."""

import json

import pytest

from skyspeck.datasets.data_set import open_data_set


def test_a_coco_root_is_read_past_its_captions_and_keypoints(tmp_path, write_images, noise):
    write_images(tmp_path / "val2017", noise(1, 32, 32, 3))
    (tmp_path / "annotations").mkdir()
    drone = {"image_id": 1, "category_id": 1}
    annotations = {
        "captions": [{"image_id": 1, "caption": "Two drones."}] * 2,
        "instances": [
            drone | {"bbox": [1, 2, 8, 8]},
            drone | {"segmentation": [[9, 9, 20, 12, 11, 15]]},
        ],
        "person_keypoints": [drone | {"bbox": [0, 0, 3, 3]}, drone | {"keypoints": [1, 1, 2]}],
    }
    common = {"images": [{"id": 1, "file_name": "0.png"}], "categories": [{"id": 1, "name": "uav"}]}
    for task, entries in annotations.items():
        path = tmp_path / f"annotations/{task}_val2017.json"
        path.write_text(json.dumps(common | {"annotations": entries}))
    (tmp_path / "annotations/image_info_test2017.json").write_text(json.dumps(common))

    data = open_data_set(tmp_path, "test")

    assert [still.truth().xyxy.tolist() for still in data.stills] == [
        [[1, 2, 9, 10], [9, 9, 20, 15]]
    ]
    assert "no boxes, passed over: 3" in data.cautions[0]


def test_cvat_shapes_become_boxes_or_are_counted(tmp_path, write_images, noise):
    write_images(tmp_path / "images", noise(1, 32, 32, 3))
    (tmp_path / "annotations.xml").write_text(
        """<annotations><image name="0.png" width="32" height="32">
        <polyline label="wire" points="0,0;31,4"/><points label="mast" points="3,3"/>
        <ellipse label="drone" cx="10" cy="10" rx="4" ry="2"/>
        <mask label="bird" rle="0, 12" left="20" top="21" width="4" height="3"/>
        </image></annotations>"""
    )
    data = open_data_set(tmp_path, "train")
    assert data.stills[0].truth().xyxy.tolist() == [[6, 8, 14, 12], [20, 21, 24, 24]]
    assert "no boxes, passed over: 2" in data.cautions[0]


@pytest.mark.parametrize(
    ("footage", "labels"),
    [("infrared.mkv", "infrared.json"), ("IR.mkv", "IR_label.json"), ("", "infrared.json")],
)
def test_anti_uavs_thermal_video_is_named_after_its_folder(
    tmp_path, write_video, write_images, noise, footage, labels
):
    for name in "flight1", "flight2":
        folder = tmp_path / "test" / name
        (write_video if footage else write_images)(folder / footage, noise(2, 32, 32))
        write_video(folder / "visible.mkv", noise(2, 32, 32, 3))
        for file, box in (labels, [4, 5, 8, 8]), ("visible.json", [1, 1, 20, 20]):
            (folder / file).write_text(json.dumps({"exist": [0, 1], "gt_rect": [[], box]}))

    sequences = open_data_set(tmp_path, "test").sequences

    assert [sequence.name for sequence in sequences] == ["flight1", "flight2"]
    assert [truth.xyxy.tolist() for _, truth in sequences[1].frames()] == [[], [[4, 5, 12, 13]]]
