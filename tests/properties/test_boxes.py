"""Box geometry and merging, on any boxes."""

from itertools import combinations

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.mask import iou as reference_iou

from skyspeck.core.boxes import containment, iou
from skyspeck.visible.merging import SAME_TARGET, merge, suppress
from skyspeck.visible.network import Boxes

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)
corner, side = st.integers(0, 60), st.integers(1, 40)
box = st.builds(lambda x, y, w, h: (x, y, x + w, y + h), corner, corner, side, side)
scored = st.tuples(box, st.floats(0.01, 1))


def as_boxes(pairs):
    xyxy = np.array([xyxy for xyxy, _ in pairs], float).reshape(-1, 4)
    return Boxes(xyxy, np.array([score for _, score in pairs]).reshape(-1, 1))


def xywh(xyxy):
    return np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]])


boxes = st.lists(scored, min_size=1, max_size=12, unique_by=lambda pair: pair[1]).map(as_boxes)


@seeded
@given(boxes)
def test_overlap_agrees_with_pycocotools(found):
    every = xywh(found.xyxy)
    overlap, contained = (share(found.xyxy[0], found.xyxy) for share in (iou, containment))
    np.testing.assert_allclose(
        overlap, reference_iou(every[:1], every, [0] * len(every))[0], atol=1e-6
    )
    # For a crowd, the reference divides by the first box's area alone.
    shares = reference_iou(every, every, [1] * len(every))
    np.testing.assert_allclose(contained, np.maximum(shares[0], shares[:, 0]), atol=1e-6)


@seeded
@given(boxes, st.tuples(corner, corner), st.tuples(st.floats(0.1, 9), st.floats(0.1, 9)))
def test_moving_boxes_keeps_their_overlap_and_can_be_undone(found, shift_xy, scale_xy):
    shift_xy, scale_xy = np.array(shift_xy), np.array(scale_xy)
    moved = found.moved(shift_xy, scale_xy)
    before, after = (iou(each.xyxy[0], each.xyxy) for each in (found, moved))
    np.testing.assert_allclose(after, before, atol=1e-6)
    back = moved.moved(-shift_xy / scale_xy, 1 / scale_xy)
    np.testing.assert_allclose(back.xyxy, found.xyxy, atol=1e-6)


@seeded
@given(boxes)
def test_suppression_drops_just_what_a_better_box_covers(found):
    kept = suppress(found)
    for first, second in combinations(kept.xyxy, 2):
        assert iou(first, second) <= SAME_TARGET
    for xyxy, score in zip(*found, strict=True):
        no_worse = kept.xyxy[kept.scores[:, 0] >= score]
        assert iou(xyxy, no_worse).max() > SAME_TARGET


@seeded
@given(boxes, st.randoms())
def test_merging_keeps_the_best_score_and_ignores_the_order(found, random):
    merged = merge(found)
    shuffled = merge(found.picked(random.sample(range(len(found.xyxy)), len(found.xyxy))))
    assert merged.scores.max() == found.scores.max()
    assert set(merged.scores[:, 0]) <= set(found.scores[:, 0])
    np.testing.assert_allclose(shuffled.xyxy, merged.xyxy)


@seeded
@given(st.lists(st.tuples(scored, st.integers(1, 4)), max_size=6))
def test_targets_apart_get_one_box_each_however_many_tiles_saw_them(targets):
    apart = [(np.add(xyxy, 200 * place), score) for place, ((xyxy, score), _) in enumerate(targets)]
    seen = [pair for pair, (_, tiles) in zip(apart, targets, strict=True) for _ in range(tiles)]
    merged = merge(as_boxes(seen)).xyxy
    np.testing.assert_allclose(merged[np.argsort(merged[:, 0])], as_boxes(apart).xyxy, atol=1e-6)
