import pytest
import torch

from skyspeck import InputError
from skyspeck.training.loop import TrainingLoop


@pytest.fixture
def weight():
    return torch.nn.Parameter(torch.tensor(5.0))


def test_the_loop_follows_the_schedule_and_reports_each_step(weight):
    optimiser, rates, shares = torch.optim.SGD([weight], lr=0.4), [], []
    loop = TrainingLoop(
        [optimiser],
        lambda step, done: {"lr": 1 - done},
        steps=4,
        steps_a_row=2,
        on_progress=lambda stage, share: shares.append(share),
    )
    for _ in loop:
        rates.append(optimiser.param_groups[0]["lr"])
        loop.descend(square=weight**2)
    assert rates == pytest.approx([0.4, 0.3, 0.2, 0.1])
    assert shares == [0.25, 0.5, 0.75, 1]
    assert weight.item() == pytest.approx(5 * 0.2 * 0.4 * 0.6 * 0.8)
    assert [(row["step"], row["square"]) for row in loop.history] == [(2, 13), (4, 0.1088)]


def test_a_time_limit_squeezes_the_schedule(weight, monkeypatch):
    loop = TrainingLoop([torch.optim.SGD([weight])], steps=1000, seconds=40, started=0)
    monkeypatch.setattr("time.monotonic", lambda: 10 * loop.step)
    shares = []
    for done in loop:
        shares.append(done)
        loop.descend(square=weight**2)
    assert shares == [0, 0.25, 0.5, 0.75]


def test_a_loss_that_is_not_finite_stops_the_run_before_it_does_harm(weight):
    loop = TrainingLoop([torch.optim.SGD([weight])], steps=1)
    with pytest.raises(InputError, match="not finite"):
        loop.descend(square=weight * torch.inf)
    assert weight.item() == 5
