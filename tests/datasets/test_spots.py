import numpy as np
import pytest

from skyspeck.datasets.spots import measure_spot, vote_sign

LOOSE_BOX = np.array([10.0, 8, 26, 22])


def sky(contrast=0, seed=0):
    """With an object of 5×3 px, off the loose box's centre."""
    grey = np.random.default_rng(seed).normal(100, 1, (32, 40))
    grey[15:18, 14:19] += contrast
    return grey


@pytest.mark.parametrize("sign", [1, -1], ids=["hot", "cold"])
def test_a_loose_box_is_narrowed_to_its_object(sign):
    assert measure_spot(sky(30 * sign), LOOSE_BOX, sign) == (16, 16, 5, 3, sign, True)


def test_a_box_with_nothing_in_it_is_kept_but_uncertain():
    assert measure_spot(np.full((32, 40), 100), LOOSE_BOX, 1) == (17.5, 14.5, 16, 14, 1, False)


def test_one_misleading_frame_does_not_turn_the_sign():
    frames = [sky(contrast, seed) for seed, contrast in enumerate([90, -20, -20])]
    assert vote_sign((grey, LOOSE_BOX[None]) for grey in frames) == -1
