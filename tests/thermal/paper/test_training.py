import cv2
import numpy as np
import pytest
import torch

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Frame
from skyspeck.datasets.data_set import open_data_set
from skyspeck.thermal.paper import PaperDetector
from skyspeck.thermal.paper.blocks import to_volume
from skyspeck.thermal.paper.network import Network
from skyspeck.training.thermal.paper import recipe, train_paper
from skyspeck.training.thermal.paper.chips import (
    SYMMETRIES,
    Chips,
    LabelledBlock,
    mine_chips,
    sliding_blocks,
    transform,
)
from skyspeck.training.thermal.paper.tcrnet import TCRNet, eigenfilters, second_moment, tcr_loss


@pytest.fixture
def random():
    torch.manual_seed(0)
    return np.random.default_rng(0)


@pytest.fixture
def tcrnet(random):
    return TCRNet(random.normal(0, 0.03, (300, 11 * 11 * 9)).astype(np.float32))


def write_sequence(root, pictures, places, label="drone"):
    (root / "clip").mkdir()
    for index, pixels in enumerate(pictures):
        cv2.imwrite(str(root / "clip" / f"{index}.png"), pixels)
    rows = [f"{index},{x - 4},{y - 4},8,8,{label}" for index, (x, y) in enumerate(places)]
    (root / "clip.csv").write_text("\n".join(["frame,x,y,w,h,class", *rows]))
    return open_data_set(root, "train").sequences


def test_the_loss_has_the_gradients_of_equations_4_and_5(random):
    x = torch.tensor(random.normal(size=(5, 3)), requires_grad=True)
    y = torch.tensor(random.normal(size=(7, 4)), requires_grad=True)

    tcr_loss(x, y).backward()

    torch.testing.assert_close(y.grad, 2 * y / (y * y).sum())
    torch.testing.assert_close(x.grad, -1 / 5 * 2 * x / (x * x).sum(dim=1, keepdim=True))


def test_eigenfilters_favour_what_targets_have_and_clutter_lacks(random):
    axes, _ = np.linalg.qr(random.normal(size=(4, 4)))
    targets = random.normal(size=(5000, 4)) * [6, 3, 2, 1] @ axes
    clutter = random.normal(size=(5000, 4)) * [6, 1, 1, 2] @ axes

    filters = eigenfilters(second_moment(targets), second_moment(clutter), 2)

    np.testing.assert_allclose(np.abs(filters @ axes.T), [[0, 1, 0, 0], [0, 0, 1, 0]], atol=0.08)


def test_eigenfilters_survive_fewer_clutter_chips_than_dimensions(random):
    moments = (second_moment(random.normal(size=(count, 20))) for count in (100, 5))
    assert np.abs(eigenfilters(*moments, 3)).max() < 20


def test_the_network_has_the_listed_layers_and_its_chip_path_agrees(tcrnet):
    assert sum(parameter.numel() for parameter in tcrnet.parameters()) == 672_817
    chips = torch.randn(6, 9, 13, 13)
    torch.testing.assert_close(tcrnet.on_chips(chips), tcrnet(chips), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("epoch", "decays"), [(0, 0), (49.9, 0), (50, 1), (499, 9)])
def test_the_learning_rate_is_the_published_one(epoch, decays):
    assert recipe.LEARNING_RATE * recipe.step_decay(0, epoch / 500)["lr"] == pytest.approx(
        1e-5 * 0.65**decays
    )


def test_a_time_limit_compresses_the_schedule_and_the_filters_stay(tcrnet, random, monkeypatch):
    shares = []
    monkeypatch.setattr("time.monotonic", lambda: len(shares))
    chips = Chips(*random.normal(size=(2, 40, 9, 13, 13)).astype(np.float32))
    filters, hidden = tcrnet[0].weight.clone(), tcrnet[2].weight.clone()

    recipe.fit(tcrnet, chips, 4, random, lambda _, share: shares.append(share))

    assert shares[1:] == [0.25, 0.5, 0.75, 1]
    assert tcrnet[0].weight.equal(filters)
    assert not tcrnet[2].weight.equal(hidden)


def test_the_symmetries_are_all_different():
    chip = np.arange(27).reshape(1, 3, 3, 3)
    assert len({transform(chip, symmetry).tobytes() for symmetry in range(SYMMETRIES)}) == 16


def test_no_training_block_spans_a_gap():
    numbers = [*range(10), *range(11, 20)]
    labelled = [(Frame(np.zeros((1, 1)), n, n / 30), Detections.of()) for n in numbers]
    assert [block.frames[0].index for block in sliding_blocks(labelled)] == [0, 1, 11]


def test_the_drone_is_a_target_chip_and_never_clutter(flight, random):
    pictures, places = flight()
    truth = Detections.of([*places[4] - 4, *places[4] + 4], [1])

    chips = mine_chips(LabelledBlock([Frame(p) for p in pictures], truth), random)

    def change_in_the_middle(chips):
        return np.ptp(chips[:, :, 6, 6], axis=1)

    assert len(chips.targets) == 1
    assert len(chips.clutter) >= 10
    assert change_in_the_middle(chips.clutter).max() < change_in_the_middle(chips.targets)[0] / 2


def test_a_trained_model_finds_a_drone_in_a_new_scene(flight, tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "EPOCHS", 60)
    sequences = write_sequence(tmp_path, *flight(36))

    model = train_paper(sequences, tmp_path / "out", hours=None, seed=0)

    assert model == tmp_path / "out" / "model.onnx"
    pictures, places = flight(seed=1)
    frames = [Frame(pixels) for pixels in pictures]
    found = list(PaperDetector(model).scan(frames))[4].detections
    assert np.linalg.norm(found.centre_xy[0] - places[4]) <= 3
    # TRX would find this drone unaided, so ask the network on its own too.
    energy = Network(model).dense(to_volume(frames)) ** 2
    x, y = places[4]
    assert energy[y, x] > 10 * np.median(energy[6:-6, 6:-6])


@pytest.mark.parametrize(("count", "label"), [(8, "drone"), (12, "bird")])
def test_data_without_a_usable_drone_is_refused(flight, tmp_path, count, label):
    sequences = write_sequence(tmp_path, *flight(count), label)
    with pytest.raises(InputError, match="clip: no run of 9 frames"):
        train_paper(sequences, tmp_path / "out")
