"""The network's shape, against the figures that its papers give."""

from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from skyspeck.core.errors import InputError
from skyspeck.training.visible.dysample import DySample
from skyspeck.training.visible.head import BINS, Targets
from skyspeck.training.visible.network import Network
from skyspeck.training.visible.options import Architecture
from skyspeck.training.visible.scsa import SCSA

FULL = Architecture()
BASELINE = Architecture(scsa_blocks=False, scsa_head=False, dysample=False, p2_head=False)


def folded_parameters(network):
    """As published: a batch norm's two vectors become one bias, and the fixed bins count."""
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d)]
    total = sum(parameter.numel() for parameter in network.parameters())
    return total - sum(norm.num_features for norm in norms) + BINS


def convolution_gflops(architecture):
    """At 640 px. Published counts leave out attention's matrix products."""
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        Network(architecture, ("drone",)).eval()(torch.zeros(1, 3, 640, 640))
    return counter.get_flop_counts()["Global"][torch.ops.aten.convolution] / 1e9


def count(network, kind):
    return sum(isinstance(module, kind) for module in network.modules())


def test_the_baseline_is_yolo11n():
    assert folded_parameters(Network(BASELINE, ("drone",))) == 2_582_347
    assert round(convolution_gflops(BASELINE), 1) == 6.3


@pytest.mark.parametrize(
    ("architecture", "millions", "gflops", "tolerance"),
    [(replace(BASELINE, p2_head=True), 1.94, 9.7, 0.01), (FULL, 2.11, 11.0, 0.05)],
    ids=["P2", "full"],
)
def test_the_variants_have_the_published_size(architecture, millions, gflops, tolerance):
    parameters = folded_parameters(Network(architecture, ("drone",)))
    assert parameters / 1e6 == pytest.approx(millions, rel=tolerance)
    assert convolution_gflops(architecture) == pytest.approx(gflops, rel=tolerance)


@pytest.mark.parametrize(
    ("switched_off", "scsas", "dysamples", "strides"),
    [
        ([], 7, 3, [4, 8, 16]),
        (["scsa_blocks"], 1, 3, [4, 8, 16]),
        (["scsa_head"], 6, 3, [4, 8, 16]),
        (["dysample"], 7, 0, [4, 8, 16]),
        (["p2_head"], 6, 2, [8, 16, 32]),
        (["scsa_blocks", "scsa_head", "dysample", "p2_head"], 0, 0, [8, 16, 32]),
    ],
)
def test_each_change_can_be_switched_off(switched_off, scsas, dysamples, strides):
    network = Network(replace(FULL, **dict.fromkeys(switched_off, False)), ("drone", "bird"))

    class_logits, boxes = network(torch.rand(2, 3, 64, 96) * 255)
    (class_logits.sum() + boxes.xyxy().sum()).backward()

    assert (count(network, SCSA), count(network, DySample)) == (scsas, dysamples)
    assert boxes.stride.unique().tolist() == strides
    assert class_logits.shape == (2, sum(64 * 96 // stride**2 for stride in strides), 2)
    assert all(parameter.grad is not None for parameter in network.parameters())


@pytest.mark.parametrize("groups", [1, 4])
def test_dysample_with_zero_offsets_is_bilinear(groups):
    layer, x = DySample(8, groups), torch.randn(2, 8, 5, 7)
    nn.init.zeros_(layer.offsets.weight)
    expected = functional.interpolate(x, scale_factor=2, mode="bilinear")
    torch.testing.assert_close(layer(x), expected)


def test_a_dysample_offset_moves_its_own_group_by_the_range():
    layer = DySample(2, groups=2, offset_range=0.5)
    nn.init.zeros_(layer.offsets.weight)
    columns = torch.arange(8.0).expand(1, 2, 4, 8)
    before = layer(columns)
    nn.init.ones_(layer.offsets.bias[:4])  # The first group's x, for each of four new pixels.
    moved = (layer(columns) - before)[0, :, :, 2:-2]
    torch.testing.assert_close(moved, torch.tensor([0.5, 0])[:, None, None].expand_as(moved))


@pytest.mark.parametrize("groups", [0, 3, 5])
def test_a_group_count_that_does_not_divide_the_channels_is_refused(groups):
    with pytest.raises(InputError, match=f"{groups} DySample groups do not divide 256"):
        Network(replace(FULL, dysample_groups=groups), ("drone",))


def test_boxes_near_targets_are_those_of_the_whole_map():
    level, x = Network(FULL, ("drone",)).head.levels[0].eval(), torch.randn(2, 32, 12, 16)
    corner_middle_edge = torch.tensor([[0.0, 0, 3, 3], [20, 20, 30, 28], [58, 40, 64, 48]])
    targets = Targets(torch.tensor([0, 1, 1]), corner_middle_edge, torch.zeros(3))

    near, everywhere = level.boxes_near(x, targets), level.boxes_everywhere(x)

    rows = near.image * 12 * 16 + near.cell
    torch.testing.assert_close(near.side_logits, everywhere.side_logits[rows])
    torch.testing.assert_close(near.xyxy(), everywhere.xyxy()[rows])


def test_a_new_class_leaves_the_known_ones_as_they_were():
    known, images = Network(FULL, ("drone",)).eval(), torch.rand(1, 3, 64, 64) * 255
    wider = known.with_classes(("kite", "drone")).eval()
    assert wider.classes == ("drone", "kite")
    torch.testing.assert_close(wider(images).class_logits[..., :1], known(images).class_logits)
