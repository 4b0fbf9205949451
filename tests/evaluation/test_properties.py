"""Seeded property tests of the matcher and of the readers."""

import csv
import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skyspeck.core.errors import InputError
from skyspeck.evaluation import Clip, score
from skyspeck.evaluation.detection_files import read_detections
from skyspeck.evaluation.footage import LabelledFootage

seeded = settings(max_examples=40, derandomize=True, database=None, deadline=None)

box = st.tuples(*[st.integers(0, 14)] * 4)
label = st.builds(lambda b, name: (*b, 1, name), box, st.sampled_from(["drone", "drone", "bird"]))
row = st.builds(lambda b, s, t: (*b, s / 4, "drone", t), box, st.integers(0, 4), st.integers(-1, 1))
frame = st.tuples(st.lists(label, max_size=3), st.lists(row, max_size=4))
clip = st.lists(frame, min_size=2, max_size=3)


@pytest.fixture(scope="module")
def judge(boxes):
    def judged(clips, shift=0):
        def at(rows):
            return boxes(*((x + shift, y - shift, *rest) for x, y, *rest in rows))

        truth, found = (
            {
                str(n): {f: at(both[side]) for f, both in enumerate(one)}
                for n, one in enumerate(clips)
            }
            for side in (0, 1)
        )
        return score([Clip.sequence(n, t, t) for n, t in truth.items()], found, resamples=0)

    return judged


def hits_one_by_one(labels, rows):
    free, hits = [one for one in labels if one[5] == "drone"], 0
    for x, y, w, h, *_ in sorted(rows, key=lambda one: (-one[4], one[:4])):
        margins = [
            max(5, c / 2, d / 2) - math.dist((x + w / 2, y + h / 2), (a + c / 2, b + d / 2))
            for a, b, c, d, *_ in free
        ]
        if margins and max(margins) >= 0:
            del free[len(margins) - 1 - int(np.argmax(margins[::-1]))]
            hits += 1
    return hits


@seeded
@given(st.lists(clip, min_size=1, max_size=2))
def test_the_search_finds_what_trying_every_pair_finds(judge, clips):
    expected = sum(hits_one_by_one(*both) for one in clips for both in one)
    assert judge(clips).figures["hits"] == expected


@seeded
@given(clip, st.integers(-4000, 4000))
def test_neither_the_order_of_rows_nor_the_place_in_the_picture_matters(judge, frames, shift):
    frames = [(labels, list({one[:5]: one for one in rows}.values())) for labels, rows in frames]
    backwards = [(labels, rows[::-1]) for labels, rows in frames]
    assert judge([backwards], shift).figures == judge([frames]).figures


@seeded
@given(st.lists(st.tuples(clip, st.integers(0, 2)), min_size=2, max_size=3))
def test_a_weight_counts_a_clip_so_many_times(judge, weighted):
    # Tied rows of copies would interleave otherwise than a weight has them.
    scores = iter(np.random.default_rng(0).permutation(100) / 100)
    clips = [
        [(labels, [(*r[:4], next(scores), *r[5:]) for r in rows]) for labels, rows in frames]
        for frames, _ in weighted
    ]
    weights = np.array([1, *(weight for _, weight in weighted[1:])])
    drawn = judge(clips).tally.figures(weights)
    copied = judge([one for one, n in zip(clips, weights, strict=True) for _ in range(n)]).figures
    del drawn["pr_auc"]  # It takes the copies of a hit as one step.
    assert drawn == pytest.approx({key: copied[key] for key in drawn}, abs=0.011)


FOOTAGE = [LabelledFootage(Clip.sequence("clip", {}, range(5, 9)), Path("set/clip"), range(5, 9))]
pixels = st.integers(200, 400_000).map(lambda hundredths: hundredths / 100)
found = st.tuples(st.integers(5, 8), pixels, pixels, pixels, pixels, st.floats(-9, 9))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("rows") / "clip.txt"


def read(path):
    rows, _ = read_detections(path, FOOTAGE)
    return list(map(tuple, np.column_stack([rows.frame, rows.xywh, rows.score]).tolist()))


@seeded
@given(
    st.lists(found, min_size=1, max_size=4),
    st.sampled_from([",.", ";.", ";,", "\t."]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.permutations(range(7)),
)
def test_every_format_gives_back_its_rows(path, rows, marks, line_end, quoting, order):
    def write(lines):
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file, delimiter=marks[0], lineterminator=line_end, quoting=quoting)
            writer.writerows([str(cell).replace(".", marks[1]) for cell in one] for one in lines)

    table = [("Source", "frame", "X", "y", "w", "h", "score"), *(("clip", *one) for one in rows)]
    write([[line[column] for column in order] for line in table])
    assert read(path) == rows
    write([(f - 4, -1, f"{x + 1:.2f}", f"{y + 1:.2f}", *rest) for f, x, y, *rest in rows])
    assert read(path) == rows
    entries = [{"image_id": f"clip/{f}.png", "bbox": xywh, "score": s} for f, *xywh, s in rows]
    path.write_text(json.dumps(entries))
    assert read(path) == rows


SAMPLES = (
    "source,frame,x,y,w,h,score,label,track\nclip,5,1.5,2,8,8,0.5,drone,1\n",
    "1,1,2.5,3,8,8,0.5,-1,-1,-1\n2,1,2.5,3,8,8,0.5,-1,-1,-1\n",
    '{"images": [{"id": 1, "file_name": "clip/5.png"}], '
    '"annotations": [{"image_id": 1, "bbox": [1.5, 2, 8, 8], "score": 0.5}]}',
)
junk = st.text(max_size=3) | st.sampled_from([*'",;\n\0-[]{}', "nan", "1e999", "null", "9" * 30])


@settings(seeded, max_examples=150)
@given(st.sampled_from(SAMPLES), st.floats(0, 1), st.integers(0, 4), junk)
def test_a_damaged_file_is_read_or_named(path, sample, where, length, text):
    start = int(where * len(sample))
    path.write_text(sample[:start] + text + sample[start + length :], "utf-8")
    try:
        assert np.isfinite(read(path)).all()
    except InputError as error:
        assert str(error).startswith(str(path))
        assert "\n" not in str(error)
