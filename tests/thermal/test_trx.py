import numpy as np
import pytest
import spectral

from skyspeck.thermal.trx import global_trx, local_trx


def scene(shape=(9, 37, 45), level=120, contrast=30):
    """A still, textured scene with sensor noise and one brief flash."""
    random = np.random.default_rng(0)
    block = level + random.normal(0, contrast, shape[1:]) + random.normal(0, 2, shape)
    block[shape[0] // 2, 12, 17] += 40
    return block.round()


def spectral_rx(block, samples, **options):
    """Spectral Python divides the covariance by M - 1, the paper by M."""
    return spectral.rx(np.moveaxis(block, 0, -1).astype(float), **options) * samples / (samples - 1)


@pytest.mark.parametrize(
    "block",
    [
        scene().astype(np.uint8),
        scene((9, 32, 64)),
        scene((5, 20, 21)),
        scene(level=40_000, contrast=4_000).astype(np.uint16),
        scene()[:, :, ::2],
    ],
    ids=["8-bit", "whole tiles", "five frames", "bright 16-bit", "strided"],
)
def test_global_matches_spectral(block):
    expected = spectral_rx(block, block[0].size)
    np.testing.assert_allclose(global_trx(block, noise_variance=0), expected, rtol=1e-3)


@pytest.mark.parametrize(("inner", "outer"), [(1, 7), (7, 11), (7, 21)])
def test_local_matches_spectral_up_to_the_border(inner, outer):
    block = scene((9, 24, 29))
    expected = spectral_rx(block, outer**2 - inner**2, window=(inner, outer))
    np.testing.assert_allclose(local_trx(block, inner, outer, 0), expected, rtol=1e-3)


def test_noise_variance_is_added_to_the_diagonal():
    block = scene()
    vectors = block.reshape(9, -1).T
    stats = spectral.GaussianStats(vectors.mean(0), np.cov(vectors.T, bias=True) + 5 * np.eye(9))
    expected = spectral.rx(np.moveaxis(block, 0, -1), background=stats)
    np.testing.assert_allclose(global_trx(block, noise_variance=5), expected, rtol=1e-3)


@pytest.mark.parametrize("trx", [global_trx, lambda block: local_trx(block, 7, 21)])
def test_frozen_video_is_no_anomaly_but_one_change_in_it_is(trx):
    block = np.repeat(scene()[:1], 9, axis=0)
    assert trx(block).max() < 25
    block[4, 20, 30] += 10
    distances = trx(block)
    assert np.unravel_index(distances.argmax(), distances.shape) == (20, 30)
    assert distances.max() > 100
    assert not trx(np.full((9, 30, 30), 7)).any()


@pytest.mark.parametrize(("inner", "outer"), [(7, 7), (4, 11), (7, 12), (7, 39)])
def test_impossible_windows_are_refused(inner, outer):
    with pytest.raises(ValueError, match=f"{inner} and {outer}"):
        local_trx(scene(), inner, outer)
