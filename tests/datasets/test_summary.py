import json

import cv2
import numpy as np

from skyspeck.datasets.data_set import open_data_set
from skyspeck.datasets.scenes import LENGTH, near_copies, scene_names
from skyspeck.datasets.summary import summarise

HEADER = "frame,x,y,w,h,class\n"


def landscape(seed):
    coarse = np.random.default_rng(seed).integers(40, 200, (20, 30), np.uint8)
    return cv2.resize(coarse, (240, 160), interpolation=cv2.INTER_CUBIC)


def sky(seed):
    """What unrelated pictures share: shading, a level horizon, a clock and a centred drone."""
    pixels = np.linspace(120, 220, 160)[:, None] + np.random.default_rng(seed).normal(
        0, 2, (160, 240)
    )
    pixels[130:], pixels[76:84, 112:128] = 50, 20
    return cv2.putText(pixels.astype(np.uint8), "12:00", (4, 14), 0, 0.4, 255)


def stills(pictures):
    return pictures | {name.rpartition(".")[0] + ".xml": "" for name in pictures}


def test_counts_sizes_and_every_kind_of_fault(data_set, skyspeck_command):
    rows = "0,1,1,4,3,UAV\n0,1,1,4,3,drone\n0,60,1,20,8,drone\n1,1,1,5,0,bird\n9,1,1,4,4,drone"
    clip = {"train/a/0.png": None, "train/a/1.png": None, "train/a.csv": HEADER + rows}
    broken = {"val/gone.xml": "", "val/bare.png": None, "val/bad.png": b"", "val/bad.xml": ""}
    root = data_set(clip | stills({"val/b.png": None}) | broken)
    outcome = skyspeck_command("data", root, "--json")
    summary = json.loads(outcome.stdout)
    assert (outcome.status, summary["held_out"]) == (1, "val")
    assert summary["layout"] == "CSV and Pascal VOC"
    train = summary["splits"]["train"]
    assert (train["sequences"], train["frames"], train["boxes"]) == (1, 2, {"drone": 3, "bird": 1})
    assert list(train["drone_sizes"]["counts"].values()) == [2, 1, 0, 0]
    expected = {
        "unreadable files": "bad.png",
        "missing pictures": "gone.xml",
        "labelled frames that are not in the footage": "a.csv, frame 9",
        "left out for want of labels": "bare.png",
        "boxes with no area": "a.csv, frame 1, box 1",
        "boxes over the border": "a.csv, frame 0, box 3",
        "doubled boxes": "a.csv, frame 0, box 2",
    }
    assert summary["faults"].keys() == expected.keys()
    for kind, (message,) in summary["faults"].items():
        assert expected[kind] in message


def test_copies_across_splits_are_warned_of(data_set, write_video, skyspeck_command):
    resaved = cv2.resize(landscape(0), (180, 120)) // 2 + 60
    train = {"train/a.png": landscape(0), "train/b.png": landscape(1), "train/c.png": sky(0)}
    root = data_set(
        stills(train | {"val/x.jpg": resaved, "val/y.png": landscape(2), "val/z.png": sky(0)})
    )
    write_video(root / "val/clip.mkv", [np.roll(landscape(1), 1, axis=1)] * 2)
    (root / "val/clip.csv").touch()
    outcome = skyspeck_command("data", root)
    assert outcome.status == 0
    assert "Warning: val has near copies in train: 3" in outcome.stdout
    for one, other in (("x.jpg", "a.png"), ("clip.mkv", "b.png"), ("z.png", "c.png")):
        assert f"{root / 'val' / one} is like {root / 'train' / other}" in outcome.stdout


def test_plain_skies_are_no_copies(data_set):
    names = [f"{split}/{number}.png" for split in ("train", "val") for number in range(4)]
    blanks = {"train/black.png": None, "val/black.png": None}
    root = data_set(stills({name: sky(seed) for seed, name in enumerate(names)} | blanks))
    assert summarise(root)["near_copies"] == []


def test_a_crowd_of_copies_yields_few_pairs_and_hides_no_other():
    random = np.random.default_rng(0)
    prints = random.normal(size=(600, LENGTH))
    prints[:500] = prints[0]
    ones, others = (prints + random.normal(0, 0.2, prints.shape) for _ in range(2))
    pairs = near_copies(*(x / np.linalg.norm(x, axis=1, keepdims=True) for x in (ones, others)))
    assert set(pairs[:, 0]) == set(range(600))
    assert all(one == other or max(one, other) < 500 for one, other in pairs)
    assert len(pairs) < 500**2 / 3


def test_scenes_are_stated_or_found(data_set):
    twins = {f"val/f_jpg.rf.{digit * 32}.jpg": landscape(int(digit)) for digit in "56"}
    views = {
        f"val/{name}.png": landscape(seed)
        for name, seed in zip("abcde", (0, 1, 2, 2, 3), strict=True)
    }
    root = data_set(stills(views | twins) | {"images.csv": "Image;Scene\na;lake\nb.png;lake\nc;\n"})
    names = scene_names(open_data_set(root / "val", "test").stills)
    assert names[0] == "lake"
    assert [names.index(name) for name in names] == [0, 0, 2, 2, 4, 5, 5]


def test_real_stills_name_their_scenes_and_sequences_share_no_view(data):
    assert len(set(scene_names(open_data_set(data / "dut/val", "test").stills))) == 9
    assert summarise(data / "daub")["near_copies"] == []
