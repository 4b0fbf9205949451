import numpy as np
import pytest
from PIL import Image

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Frame
from skyspeck.pipeline.masks import IgnoredArea

FRAME = Frame(np.zeros((60, 80), np.uint8), source="clip.mp4")
CENTRES = np.array([(10, 10), (70, 10), (10, 50), (80, 60)])
BOXES = Detections.of(np.hstack([CENTRES - 2, CENTRES + 2]), [1] * 4, track=range(4))


def kept(*parts):
    return IgnoredArea(parts).drop(FRAME, BOXES).track.tolist()


@pytest.mark.parametrize(
    "polygon", ["0,30 80,30 80,60 0,60", " -5, 30.5; 99, 30.5; 99, 99; -5, 99.5"]
)
def test_boxes_centred_in_a_polygon_are_dropped(polygon):
    assert kept(polygon) == [0, 1]


def test_polygons_that_overlap_do_not_cancel(tmp_path):
    text = "\ufeff# The road\r\n0,0 20,0 20,60 0,60\r\n\r\n0,0 80,0 80,20 0,20  # the clock\r\n"
    (tmp_path / "zones.txt").write_bytes(text.encode())
    assert kept(tmp_path / "zones.txt") == [3]


@pytest.mark.parametrize("row", ['"0,30","80,30","80,60","0,60",,', "0,30;80,30;80,60;0,60;"])
def test_corners_saved_from_a_spreadsheet(tmp_path, row):
    (tmp_path / "zones.csv").write_text(f"{row}\n,,,\n")
    assert kept(tmp_path / "zones.csv") == [0, 1]


@pytest.mark.parametrize(("scale", "white"), [(1, 255), (2, 255), (1, 1)])
def test_the_white_of_a_mask_is_ignored(tmp_path, scale, white):
    mask = np.zeros((60 * scale, 80 * scale), np.uint8)
    mask[:, 40 * scale :] = white
    Image.fromarray(mask).save(tmp_path / "mask.PNG")
    assert kept(tmp_path / "mask.PNG") == [0, 2]


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ("0,0 10,10", "three or more corners"),
        ("0,5,0,5 10,5,0,5 10,5,10,5", "three or more corners"),
        ("0,0 0.5,0 0.5,1", "in pixels"),
        ("100,0 200,0 200,50", "outside the 80×60 px picture of clip.mp4"),
        ("gone.png", "gone.png: No such file"),
        ("gone.txt", "gone.txt: No such file"),
    ],
)
def test_an_area_that_cannot_be_meant_is_refused(part, message):
    with pytest.raises(InputError, match=message):
        kept(part)


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (np.eye(60), "does not scale"),
        (np.zeros((60, 80)), "one shade"),
        (np.tile(np.linspace(0, 255, 80), (60, 1)), "more than two shades"),
    ],
)
def test_a_mask_that_cannot_be_meant_is_refused(tmp_path, mask, message):
    Image.fromarray(mask.astype(np.uint8)).save(tmp_path / "mask.png")
    with pytest.raises(InputError, match=message):
        kept(tmp_path / "mask.png")
