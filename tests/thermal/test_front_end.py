import numpy as np
import pytest
import torch
from scipy import ndimage
from torch.utils.flop_counter import FlopCounterMode

from skyspeck.motion import Pyramid, register
from skyspeck.motion.innovation import prediction_weights
from skyspeck.simulation import thermal_scene
from skyspeck.sources import read_frames
from skyspeck.thermal.chips import CHANNELS, SIDE
from skyspeck.thermal.proposer import NOTHING_KNOWN, Proposer
from skyspeck.training.thermal.network import CandidateNet


def scene(seed=0):
    return next(thermal_scene((), size_wh=(400, 330), seed=seed)).frame.pixels.astype(np.float32)


@pytest.mark.parametrize("shift_xy", [(0, 0), (0.3, -0.4), (-7.5, 3.25), (31, -22)])
def test_registration_measures_a_shift(shift_xy):
    moved = ndimage.shift(scene(), shift_xy[::-1], mode="nearest") * 1.05 + 4
    motion = register(*(Pyramid.of(picture[37:-37, 40:-40]) for picture in (scene(), moved)))
    assert not motion.cut
    assert motion[:2] == pytest.approx(shift_xy, abs=0.15)


def test_registration_calls_another_scene_a_cut():
    rng = np.random.default_rng(0)
    one, other = ndimage.gaussian_filter(rng.normal(0, 200, (2, 256, 256)), (0, 4, 4))
    assert register(Pyramid.of(one), Pyramid.of(other)).cut


def test_the_prediction_error_is_what_the_newest_frame_adds_to_trx():
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(5000, 9)) @ rng.normal(size=(9, 9))
    covariance, pixel = np.cov(samples.T), samples[0]
    whole = pixel @ np.linalg.solve(covariance, pixel)
    older = pixel[1:] @ np.linalg.solve(covariance[1:, 1:], pixel[1:])
    weights = prediction_weights.py_func(covariance, 0.0)
    error = pixel[0] - weights @ pixel[1:]
    assert error**2 / (covariance[0, 0] - weights @ covariance[1:, 0]) == pytest.approx(
        whole - older
    )


def test_the_network_stays_within_its_budget_on_real_footage(data):
    with FlopCounterMode(display=False) as counter:
        CandidateNet().eval()(torch.zeros(1, CHANNELS, SIDE, SIDE))
    counts = []
    for sequence in filter(lambda path: path.is_dir(), (data / "daub/val").iterdir()):
        proposer = Proposer()
        found = (proposer.update(frame.pixels) for frame in read_frames(sequence, colour=False))
        counts += [
            len(one.chips(NOTHING_KNOWN, True).chips) * (not one.motion.repeated) for one in found
        ]
    gflops = 9 * np.mean(counts) * counter.get_total_flops() / 1e9
    assert 0 < gflops <= 0.17
