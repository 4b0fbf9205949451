import numpy as np
import pytest

from skyspeck.core.settings import Settings
from skyspeck.pipeline.recordings import Runner
from skyspeck.sources import Source, read_frames
from skyspeck.sources.clock import Clock

FRAMES = np.arange(300)
TRUE = FRAMES / 20
BURSTS = FRAMES // 10 / 2 + FRAMES % 10 * 0.0005


def times(stamps, arrivals=None, period=1 / 30):
    clock = Clock(period, longest_gap_s=3)
    arrivals = [None] * len(stamps) if arrivals is None else arrivals
    return np.array([clock.time_of(*pair) for pair in zip(stamps, arrivals, strict=True)])


def test_missing_jumping_and_restarting_stamps_are_stepped_over():
    stamps = None, 50.0, 50.1, 50.2, 9000.0, 9000.1, 0.0, 0.0, 0.2
    assert times(stamps, np.arange(9) / 10, 0.1) == pytest.approx(np.arange(9) / 10)


@pytest.mark.parametrize("arrivals", [None, TRUE, BURSTS, np.maximum(TRUE, 2)])
def test_sound_stamps_are_kept_however_the_frames_arrive(arrivals):
    uneven = TRUE + 0.3 * (FRAMES > 100) + 0.01 * (FRAMES % 2)
    assert times(uneven, arrivals) == pytest.approx(uneven)


@pytest.mark.parametrize(
    ("stamps", "arrivals"),
    [
        pytest.param(BURSTS, None, id="a file in bursts"),
        pytest.param(BURSTS, BURSTS, id="a camera in bursts"),
        pytest.param(TRUE * 0, TRUE, id="standing still"),
        pytest.param(np.minimum(TRUE, 1), BURSTS, id="stopping"),
        pytest.param(TRUE / 90, TRUE, id="milliseconds"),
        pytest.param(TRUE * 8 / 90, TRUE, id="the clock of its sound"),
        pytest.param(TRUE * 11.1, TRUE, id="microseconds"),
        pytest.param(TRUE * 90, TRUE, id="far too fast"),
    ],
)
def test_a_faulty_clock_comes_to_the_true_pace(stamps, arrivals):
    steps = np.diff(times(stamps, arrivals))
    assert steps.min() > 0.003
    assert steps[150:] == pytest.approx(0.05, abs=0.002)


def test_a_file_stamped_in_bursts_plays_evenly_and_says_so(tmp_path, write_video, noise, caplog):
    stamps = [n // 10 * 400 + n % 10 for n in range(60)]
    path = write_video(tmp_path / "a.mp4", noise(60, 32, 32), "libx264", times=stamps)
    steps = np.diff([frame.time for frame in read_frames(path)])
    assert steps[10:] == pytest.approx(0.04) and steps.min() > 0.03
    assert "evened out" in caplog.text


def test_a_file_whose_stamps_make_it_seem_short_is_still_tracked(tmp_path, write_video, noise):
    path = write_video(tmp_path / "a.mkv", noise(20, 32, 32), times=list(range(20)))
    (plan,) = Runner(Settings(sensor="thermal")).plans([Source(path)])
    assert plan.is_tracked
