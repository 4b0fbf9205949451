"""Tiles of pictures of any size."""

from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from skyspeck.core.pixels import within_bars
from skyspeck.core.tiling import spans
from skyspeck.visible import roi
from skyspeck.visible.network import Boxes
from skyspeck.visible.search import LONGEST_TARGET, TILE_SIDE

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
lengths = st.integers(1, 4000) | st.integers(1, 100_000)


@seeded
@given(lengths, st.data())
def test_some_colour_tile_keeps_a_target_wherever_it_lies(length, data):
    size = data.draw(st.integers(1, min(LONGEST_TARGET - 2, length)))
    tiles = [(x.start, x.stop) for x, _ in spans(length, TILE_SIDE, LONGEST_TARGET // 2)]
    # Seams are where it can go wrong, and chance alone seldom finds them.
    seam = data.draw(st.sampled_from([edge for span in tiles for edge in span]))
    left = np.clip(seam - data.draw(st.integers(0, size)), 0, length - size)
    target = Boxes(np.array([[left, 0, left + size, 9]]), np.ones((1, 1)))
    kept = [target.uncut(np.array([a, 0, b, 9]), (length, 9)).xyxy for a, b in tiles]
    assert sum(map(len, kept)) >= 1


@seeded
@given(lengths, st.integers(200, 1280), st.integers(0, 48), st.integers(0, 500))
def test_tiles_own_each_pixel_once_and_see_round_it(length, longest, margin, first):
    tiles = spans(length, longest, margin, first)
    assert tiles[0].own[0] == first and tiles[-1].own[1] == first + length
    assert all(earlier.own[1] == later.own[0] for earlier, later in pairwise(tiles))
    for seen, (start, end) in tiles:
        assert 0 < end - start <= seen.stop - seen.start <= longest
        assert first <= seen.start <= max(start - margin, first)
        assert min(end + margin, first + length) <= seen.stop <= first + length


@seeded
@given(st.tuples(*[st.integers(roi.SIDE, 2000)] * 2), st.data())
def test_every_place_of_interest_lies_in_a_window(size_wh, data):
    ends = [st.lists(st.integers(0, side), min_size=2, max_size=2).map(sorted) for side in size_wh]
    drawn = data.draw(st.lists(st.tuples(*ends), min_size=1, max_size=8))
    places = np.array(drawn, float).transpose(0, 2, 1).reshape(-1, 4)
    windows = roi.windows_round(places, size_wh)
    assert len(windows) <= len(places) and (windows >= 0).all()
    for place in places:
        assert ((windows[:, :2] <= place[:2]) & (windows[:, 2:] >= place[2:])).all(1).any()


@seeded
@given(st.integers(0, 9), *[st.just(0) | st.integers(4, 40)] * 2, st.sampled_from([0, 16, 255]))
def test_the_picture_is_found_between_bars(seed, above, beside, level):
    picture = np.random.default_rng(seed).integers(80, 160, (96, 128), np.uint8)
    framed = np.pad(picture, [(above, above), (beside, beside)], constant_values=level)
    assert np.array_equal(framed[within_bars(framed)], picture)


@seeded
@given(st.integers(0, 96), st.integers(0, 93), st.integers(0, 125))
def test_a_sky_clipped_to_black_is_no_bar(horizon, y, x):
    picture = np.random.default_rng(0).integers(80, 160, (96, 128), np.uint8)
    picture[:horizon] = 0
    picture[y : y + 3, x : x + 3] = 255
    assert picture[within_bars(picture)].shape == picture.shape
