"""The thermal detector under any gain, offset and polarity."""

from functools import cache

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from skyspeck import Frame
from skyspeck.simulation import Target, straight, thermal_scene
from skyspeck.thermal import ThermalDetector

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=25)
scenes = st.tuples(st.integers(0, 2), st.sampled_from([2.5, 9]))
detector = cache(ThermalDetector)


@cache
def film(seed, size):
    target = Target(straight((30, 90), (45, -6)), size, contrast=60)
    scene = thermal_scene([target], frames=18, size_wh=(160, 128), seed=seed, pan_xy=(9 * seed, 0))
    pictures = np.array([frame.pixels for frame, _ in scene])
    return pictures, rows(pictures)


def rows(pictures):
    frames = (Frame(pixels, index, index / 30) for index, pixels in enumerate(pictures))
    every = [found[found.score >= detector().min_score] for _, found in detector().scan(frames)]
    return every[4:]  # With less history, two pixels often tie.


def assert_same(changed, plain, within_px=0.05):
    assert sum(map(len, plain)) >= 12
    for after, before in zip(changed, plain, strict=True):
        np.testing.assert_allclose(after.xyxy, before.xyxy, atol=within_px)
        np.testing.assert_allclose(after.score, before.score, atol=0.005)


@seeded
@given(scenes, st.integers(1, 257), st.floats(0, 1), st.booleans())
def test_any_counts_of_16_bits(scene, gain, height, is_black_hot):
    pictures, plain = film(*scene)
    offset = round(height * (65_535 - 255 * gain))
    levels = np.uint16(255 - pictures if is_black_hot else pictures)
    assert_same(rows(levels * gain + offset), plain)


@seeded
@given(scenes, st.floats(-9, 6), st.floats(-30_000, 30_000), st.sampled_from([1, -1]))
def test_any_physical_unit(scene, log_gain, offset, polarity):
    pictures, plain = film(*scene)
    # Unlike counts these are rounded, which can tip the choice between two equal pixels.
    assert_same(rows((pictures + offset) * polarity * 10**log_gain), plain, within_px=1)
