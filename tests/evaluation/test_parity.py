"""Our figures against pycocotools, motmetrics and the independent scorer."""

import csv
import json
import subprocess
import sys

import motmetrics
import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scoring import score_file

from skyspeck.datasets.data_set import open_data_set
from skyspeck.evaluation import Clip, score

COCO_STATS = {"ap50_95": 0, "ap50": 1, "ap75": 2, "ap_small": 3, "ap_medium": 4, "ap_large": 5}


def crowded_pictures(random):
    """Boxes on a coarse grid with few scores, so that fits and scores tie. One has over 100."""
    for picture in range(25):
        sides = random.choice([8, 16, 32, 40, 96, 120], (random.integers(5), 1)) * [1, 1]
        truth = np.hstack([random.integers(0, 8, (len(sides), 2)) * 4, sides])
        near = np.repeat(truth, 3, axis=0) + random.integers(-2, 3, (3 * len(truth), 4)) * 2
        strays = random.integers(1, 130, (130 if picture == 3 else random.integers(4), 4))
        rows = np.vstack([near, strays])
        rows = np.column_stack([rows, random.integers(1, 10, len(rows)) / 10])
        crowds = random.integers((0, 0, 8, 8), (30, 30, 120, 120), (picture % 3, 4))
        yield truth.tolist(), sorted(rows.tolist()), crowds.tolist()


@pytest.mark.parametrize("seed", range(6))
def test_overlap_figures_equal_pycocotools(boxes, seed):
    pictures = list(crowded_pictures(np.random.default_rng(seed)))
    labels = [(i, box, 0) for i, (truth, _, _) in enumerate(pictures) for box in truth]
    crowds = [(i, box, 1) for i, (_, _, regions) in enumerate(pictures) for box in regions]
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": i} for i in range(len(pictures))],
        "categories": [{"id": 1}],
        "annotations": [
            {"id": n, "image_id": i, "category_id": 1, "bbox": b, "area": b[2] * b[3], "iscrowd": c}
            for n, (i, b, c) in enumerate(labels + crowds, 1)
        ],
    }
    coco.createIndex()
    results = [
        {"image_id": i, "category_id": 1, "bbox": row[:4], "score": row[4]}
        for i, (_, rows, _) in enumerate(pictures)
        for row in rows
    ]
    reference = COCOeval(coco, coco.loadRes(results), "bbox")
    reference.evaluate(), reference.accumulate(), reference.summarize()

    clips = [
        Clip(f"{i:02}", {0: boxes(*truth)}, crowds={0: boxes(*regions)})
        for i, (truth, _, regions) in enumerate(pictures)
    ]
    found = {f"{i:02}": {0: boxes(*rows[::-1])} for i, (_, rows, _) in enumerate(pictures)}
    figures = score(clips, found, resamples=0).figures

    expected = {key: reference.stats[at] for key, at in (COCO_STATS | {"ar50_95": 8}).items()}
    judged = [one for one in reference.evalImgs[:25] if one]
    matched = np.hstack([one["dtMatches"][0][~one["dtIgnore"][0]] > 0 for one in judged])
    expected |= {"precision50": matched.mean(), "recall50": matched.sum() / len(labels)}
    assert 0.05 < expected["ap50_95"] < 0.9
    for key, share in expected.items():
        assert figures[key] == pytest.approx(100 * share, abs=0.00501), key


@pytest.mark.parametrize("seed", range(4))
def test_idf1_equals_motmetrics(boxes, seed):
    random = np.random.default_rng(seed)
    clips, found, accumulators = [], {}, []
    for name in "ab":
        places, tracks = random.uniform(0, 25, (4, 2)), np.arange(4)
        truth, found[name], accumulator = {}, {}, motmetrics.MOTAccumulator()
        for frame in range(40):
            places = (places + random.normal(0, 2, (4, 2))).round(2)
            tracks = np.where(random.random(4) < 0.05, tracks + 4, tracks)
            tracks = random.permutation(tracks) if random.random() < 0.05 else tracks
            seen = (places + random.normal(0, 2.5, (4, 2))).round(2)
            there, written = (np.flatnonzero(random.random(4) < 0.85) for _ in range(2))
            truth[frame] = boxes(*((*places[i], 6, 6, 1, "drone", i) for i in there))
            found[name][frame] = boxes(*((*seen[i], 6, 6, 1, "drone", tracks[i]) for i in written))
            distances = np.linalg.norm(places[there, None] - seen[written], axis=2)
            distances[distances > 5] = np.nan
            accumulator.update(there, tracks[written], distances, frame)
        clips.append(Clip.sequence(name, truth, range(40)))
        accumulators.append(accumulator)
    summary = motmetrics.metrics.create().compute_many(
        accumulators, metrics=["idf1"], names=["a", "b"], generate_overall=True
    )
    scores = score(clips, found, resamples=0)
    ours = [scores.by_clip["a"]["idf1"], scores.by_clip["b"]["idf1"], scores.figures["idf1"]]
    assert ours == pytest.approx((100 * summary["idf1"]).tolist(), abs=0.00501)
    assert 10 < ours[-1] < 90


def erring_rows(data_set, random):
    """Around the true boxes of every class: near misses, doubles, few scores and short tracks."""
    frames = [(still.path, 0, still.truth()) for still in data_set.stills] * 5
    for sequence in data_set.sequences:
        labels = list(sequence.labels().items())
        for number, truth in labels[:: 1 + len(data_set.sequences) // 5]:
            is_folder = sequence.path.is_dir()
            source = sequence.path / f"{number}.png" if is_folder else sequence.path
            frames.append((source, 0 if is_folder else number, truth))
    for source, frame, truth in frames:
        for corner, size in zip(truth.xyxy[:, :2], truth.size_wh, strict=True):
            for copy in range(random.integers(3)):
                xy = corner + random.normal(0, size.max() / 4, 2).round()
                wh = size * random.uniform(0.8, 1.2, 2)
                label = random.choice(["drone", "bird", "unknown"])
                track = random.choice(["", copy + 2 * (frame // 30)])
                box = (f"{number:.2f}" for number in (*xy, *wh))
                certainty = random.choice(["possible", "identified", ""], p=[0.8, 0.1, 0.1])
                yield source, frame, *box, random.integers(1, 6) / 5, label, track, certainty


@pytest.mark.parametrize("split", ["daub/val", "halmstad-thermal/val", "dut/val"])
def test_real_labels_and_tied_scores_give_the_independent_figures(
    data, split, tmp_path, skyspeck_command
):
    random, path = np.random.default_rng(0), tmp_path / "rows.csv"
    rows = list(erring_rows(open_data_set(data / split, "test"), random))
    with path.open("w", newline="") as file:
        header = "source", "frame", "x", "y", "w", "h", "score", "label", "track", "certainty"
        csv.writer(file).writerows([header, *(rows[i] for i in random.permutation(len(rows)))])
    outcome = skyspeck_command(
        "eval", data / split, "--detections", path, "--json", "--resamples", 0
    )
    ours, independent = json.loads(outcome.stdout), score_file(data / split, path)
    assert {key: ours.get(key) for key in independent} == independent
    assert 1 < ours["ap_centre"] < 99
    if "false_alerts" in ours:
        command = sys.executable, data.parent / "score.py", data / split, path, "--verdicts"
        verdicts = json.loads(subprocess.check_output(command))
        verdicts["drone_clips_truly_alerted"] = verdicts.pop("drone_clips_alerted")
        assert {key: ours[key] for key in verdicts} == verdicts
        assert 0 < verdicts["drone_time_alerted"] < 100
