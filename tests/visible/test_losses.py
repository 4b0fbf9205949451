"""Expected values are worked out here from the losses' definitions, in plain arithmetic."""

from math import atan, exp, log, pi
from typing import get_args

import pytest
import torch

from skyspeck.training.visible.head import BINS, Head, Targets
from skyspeck.training.visible.loss import BoxLoss, DetectionLoss, assign, distribution_loss
from skyspeck.training.visible.options import BoxLossName

# 4×2 and 3×4, which share 2×1. The box round both is 5×5; the centres are (1.5, 2) apart.
FOUND, TRUE = torch.tensor([[0.0, 0, 4, 2]]), torch.tensor([[2.0, 1, 5, 5]])
UNION = 8 + 12 - 2
IOU_LOSS = 1 - 2 / UNION
DISTANCE = (1.5**2 + 2**2) / (5**2 + 5**2)
ASPECT = 4 / pi**2 * (atan(3 / 4) - atan(4 / 2)) ** 2


def wiou_gain(beta):
    return beta / (2.7 * 1.9 ** (beta - 2.7))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("giou", IOU_LOSS + (25 - UNION) / 25),
        ("diou", IOU_LOSS + DISTANCE),
        ("ciou", IOU_LOSS + DISTANCE + ASPECT**2 / (IOU_LOSS + ASPECT)),
        ("eiou", IOU_LOSS + DISTANCE + (4 - 3) ** 2 / 5**2 + (2 - 4) ** 2 / 5**2),
        ("wiou", wiou_gain(IOU_LOSS / 0.5) * exp(DISTANCE) * IOU_LOSS),
    ],
)
def test_each_box_loss_has_its_published_value(name, expected):
    loss = BoxLoss(name).eval()
    loss.mean_iou_loss.fill_(0.5)
    assert loss(FOUND, TRUE).item() == pytest.approx(expected)
    assert loss(TRUE, TRUE).item() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("name", get_args(BoxLossName))
@pytest.mark.parametrize("found", [[20.0, 20, 22, 22], [3.0, 3, 3, 3]], ids=["apart", "a point"])
def test_a_box_that_overlaps_nothing_is_still_pulled(name, found):
    found = torch.tensor([found], requires_grad=True)
    BoxLoss(name)(found, TRUE + 5).backward()
    assert found.grad.isfinite().all() and found.grad.any()


def test_wiou_passes_no_gradient_through_its_gain_or_the_enclosing_box():
    found = FOUND.clone().requires_grad_()
    BoxLoss("wiou").eval()(found, TRUE).backward()
    # Moving the left edge right shrinks the union by 2 a pixel, and closes the centres by a half.
    iou_loss_slope, distance_slope = -2 * 2 / UNION**2, -1.5 / 50
    slope = wiou_gain(IOU_LOSS) * exp(DISTANCE) * (iou_loss_slope + IOU_LOSS * distance_slope)
    assert found.grad[0, 0].item() == pytest.approx(slope)


def test_wious_mean_follows_the_losses_while_training():
    loss = BoxLoss("wiou")
    for _ in range(1000):
        loss(FOUND, TRUE)
    assert loss.mean_iou_loss.item() == pytest.approx(IOU_LOSS, abs=1e-4)


def test_a_distance_is_shared_by_its_two_bins():
    chances = torch.full((1, 4, BINS), 0.2 / (BINS - 2))
    chances[..., 2], chances[..., 3] = 0.5, 0.3
    loss = distribution_loss(chances.log(), torch.full((1, 4), 2.25))
    assert loss.item() == pytest.approx(-0.75 * log(0.5) - 0.25 * log(0.3))


def predict(boxes, *, images, near=False):
    """By an untrained head of two classes, on two pictures of 64 px."""
    torch.manual_seed(0)
    head = Head((8, 8, 8), (4, 8, 16), classes=2)
    image = torch.tensor(images, dtype=torch.long)
    targets = Targets(image, torch.tensor(boxes).reshape(-1, 4), torch.ones_like(image))
    features = [torch.randn(2, 8, side, side) for side in (16, 8, 4)]
    return head, head(features, targets if near else None), targets


@pytest.mark.parametrize("near", [False, True])
def test_a_box_that_holds_no_cells_centre_gets_its_nearest_cell(near):
    _, predictions, targets = predict([[14.2, 22.2, 15.2, 23.2]], images=[1], near=near)
    (row,), _, (quality,) = assign(predictions, targets)
    assert predictions.boxes.image[row] == 1
    assert predictions.boxes.centre_xy[row].tolist() == [14, 22]
    assert quality > 0


@pytest.mark.parametrize("near", [False, True])
def test_a_target_gets_ten_cells_inside_it_and_no_cell_serves_twice(near):
    boxes = [[8.0, 8, 40, 40], [8, 8, 40, 40], [20, 16, 44, 48]]
    _, predictions, targets = predict(boxes, images=[0, 1, 1], near=near)

    row, target, _ = assign(predictions, targets)

    cells, true = predictions.boxes, targets.xyxy[target]
    assert (target == 0).sum() == 10 and set(target.tolist()) == {0, 1, 2}
    assert cells.image[row].equal(targets.image[target])
    assert ((cells.centre_xy[row] > true[:, :2]) & (cells.centre_xy[row] < true[:, 2:])).all()
    assert len(torch.stack([cells.image[row], cells.cell[row]], 1).unique(dim=0)) == len(row)


def test_a_target_raises_its_own_class_only():
    _, predictions, targets = predict([[8.0, 8, 40, 40]], images=[0])
    parts, _ = DetectionLoss("wiou", 0.5)(predictions, targets)
    (slope,) = torch.autograd.grad(parts["class"], predictions.class_logits)
    assert (slope < 0).any(1).tolist() == [[False, True], [False, False]]


@pytest.mark.parametrize("name", get_args(BoxLossName))
def test_a_batch_with_no_boxes_has_a_finite_loss(name):
    head, predictions, targets = predict([], images=[])
    loss = DetectionLoss(name, 0.5)

    parts, _ = loss(predictions, targets)
    sum(parts.values()).backward()

    assert parts["class"] > 0 and parts["box"] == parts["distribution"] == 0
    assert all(parameter.grad.isfinite().all() for parameter in head.parameters())
    assert loss.box_loss.mean_iou_loss == 1
