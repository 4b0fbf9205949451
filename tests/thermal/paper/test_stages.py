import cv2
import numpy as np
import pytest
import scipy.ndimage
import scipy.stats

from skyspeck.thermal.paper import network
from skyspeck.thermal.paper.dead_pixels import repair_dead_pixels
from skyspeck.thermal.paper.registration import register, shifts_from_centre
from skyspeck.thermal.paper.stages import find_peaks, fuse, gumbel_probability


def test_registration_follows_the_scene_and_not_the_sensors_pattern():
    random = np.random.default_rng(0)
    ground = cv2.GaussianBlur(random.normal(0, 90, (200, 220)), None, 1.5)
    shifts_xy = random.uniform(-12, 12, (9, 2))
    shifts_xy[4] = 0
    views = [scipy.ndimage.shift(ground, (y, x))[30:-30, 30:-30] for x, y in shifts_xy]
    frames = np.array(views + random.normal(0, 2, views[0].shape), np.float32)

    np.testing.assert_allclose(shifts_from_centre(frames), shifts_xy, atol=0.25)
    assert register(frames).std(axis=0).mean() < 0.2 * frames.std(axis=0).mean()


def test_stuck_pixels_are_repaired_but_drones_are_spared():
    frames = np.random.default_rng(0).normal(100, 1, (9, 40, 40)).astype(np.float32)
    frames[:, 5, 5], frames[:, 30, 8] = 255, 0
    frames[:, 19:22, 19:22] += 60 * np.outer([0.3, 1, 0.3], [0.3, 1, 0.3])  # It hovers.
    frames[range(9), 10, range(20, 29)] += 60  # It is one pixel, but moves.

    repaired = repair_dead_pixels(frames)

    assert np.argwhere((repaired != frames).any(axis=0)).tolist() == [[5, 5], [30, 8]]
    np.testing.assert_allclose(repaired[:, [5, 30], [5, 8]], 100, atol=3)


@pytest.mark.parametrize("strip_pixels", [1, 300, 10_000])
def test_the_network_at_points_matches_the_dense_one(monkeypatch, strip_pixels):
    monkeypatch.setattr(network, "STRIP_PIXELS", strip_pixels)
    volume = np.random.default_rng(0).normal(0, 3, (9, 25, 34)).astype(np.float32)
    ys, xs = np.mgrid[6:19, 6:28].reshape(2, -1)
    tcrnet = network.Network(threads=1)

    dense = tcrnet.dense(volume)

    assert dense.shape == (25, 34)
    assert dense[ys, xs].std() > 0.01
    np.testing.assert_allclose(tcrnet.at_points(volume, np.c_[xs, ys]), dense[ys, xs], atol=1e-4)


def test_fusion_squares_the_response_scales_both_maps_and_masks_the_border():
    anomaly, response = np.full((40, 40), 5.0), np.zeros((40, 40))
    anomaly[9, 20], anomaly[10, 20], anomaly[29, 29] = 1e6, 105, 55
    response[20, 30], response[10, 20], response[29, 29] = 1e6, -4, 2

    fused = fuse(anomaly, response)

    assert {(y, x): fused[y, x] for y, x in np.argwhere(fused)} == {(10, 20): 2, (29, 29): 0.75}


def test_peaks_come_highest_first_and_clear_their_surroundings():
    heat = np.zeros((30, 40), np.float32)
    heat[2, 3], heat[2, 8], heat[2, 14] = 9, 8, 3
    heat[20, 10:30] = np.linspace(1, 5, 20)  # A slope has one peak, however long it is.

    points_xy, heights = find_peaks(heat, 20)

    assert points_xy.tolist() == [[3, 2], [29, 20], [14, 2]]
    assert heights.tolist() == [9, 5, 3]
    assert find_peaks(heat, 2)[1].tolist() == [9, 5]


def test_the_gumbel_fit_recovers_a_known_distribution():
    known = scipy.stats.gumbel_r(loc=3, scale=0.4)
    heights = known.rvs(50_000, random_state=0)
    np.testing.assert_allclose(gumbel_probability(heights), known.cdf(heights), atol=0.01)


@pytest.mark.parametrize("heights", [[1.5], [0.3, 0.3, 0.3]])
def test_equal_peaks_get_the_probability_of_the_mean(heights):
    expected = scipy.stats.gumbel_r.cdf(np.euler_gamma)
    np.testing.assert_allclose(gumbel_probability(np.float32(heights)), expected)
