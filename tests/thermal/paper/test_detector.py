from itertools import count, islice

import numpy as np
import pytest

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Frame
from skyspeck.datasets.data_set import open_data_set
from skyspeck.experiments.thermal.blocks import measure_on_blocks
from skyspeck.thermal.paper import PaperDetector
from skyspeck.thermal.paper.blocks import to_volume
from skyspeck.thermal.paper.network import Network
from skyspeck.thermal.paper.stages import find_peaks, scale_inside_border
from skyspeck.training.thermal.paper.chips import HIT_RADIUS


def scan(pictures, **options):
    frames = (Frame(pixels, index, source="clip.mp4") for index, pixels in enumerate(pictures))
    return list(PaperDetector(threads=1, **options).scan(frames))


@pytest.mark.parametrize(
    "options", [{}, {"window": 21}, {"gumbel": False}, {"candidates": 25}, {"peaks": 5}], ids=str
)
def test_every_frame_is_yielded_and_centre_frames_hold_the_drone(flight, options):
    pictures, places = flight(22)

    results = scan(pictures, **options)

    assert [frame.index for frame, _ in results] == list(range(22))
    assert [frame.index for frame, found in results if len(found)] == [4, 13]
    for index in 4, 13:
        found = results[index].detections
        assert np.linalg.norm(found.centre_xy[0] - places[index] - 0.5) <= 3
        assert len(found) <= options.get("peaks", 20)
        assert (found.size_wh == 8).all()
        assert (np.diff([1.01, *found.score, 0]) < 0).all()


@pytest.mark.parametrize(
    "deepen", [lambda p: p.astype(np.uint16) * 16 + 30_000, lambda p: p / 255], ids=["16", "float"]
)
def test_bit_depth_does_not_matter(flight, deepen):
    pictures, _ = flight()
    shallow, deep = (scan(p)[4].detections for p in (pictures, deepen(pictures)))
    np.testing.assert_array_equal(deep.xyxy[:3], shallow.xyxy[:3])
    np.testing.assert_allclose(deep.score[:3], shallow.score[:3], atol=0.01)


def test_blank_frames_give_no_boxes():
    assert not any(len(found) for _, found in scan(np.full((9, 40, 40), 80, np.uint8)))


def test_it_reads_only_one_block_ahead():
    indices = count()
    endless = (Frame(np.zeros((30, 30), np.uint8), index) for index in indices)
    next(PaperDetector(threads=1).scan(endless))
    assert next(indices) == 9


@pytest.mark.parametrize(
    ("pictures", "options", "cause"),
    [
        (np.zeros((8, 40, 40)), {}, "only 8"),
        (np.zeros((9, 40, 40, 3)), {}, "not colour"),
        (np.zeros((9, 20, 40)), {}, "40×20"),
        (np.zeros((9, 30, 40)), {"window": 35}, "window of 35"),
        ([*np.zeros((5, 40, 40)), *np.zeros((4, 50, 50))], {}, "changes at frame 5"),
    ],
)
def test_unusable_footage_is_named(pictures, options, cause):
    with pytest.raises(InputError, match=rf"clip\.mp4: .*{cause}"):
        scan(pictures, **options)


@pytest.mark.parametrize(
    ("name", "value"), [("window", 7), ("window", 20), ("peaks", 0), ("candidates", -1)]
)
def test_impossible_settings_are_quoted(name, value):
    with pytest.raises(InputError, match=f"{name} .* not {value}"):
        PaperDetector(**{name: value})


def test_accuracy_on_real_footage_holds(data):
    """Recorded: 95.5. The network runs at candidates only, as everywhere it would take minutes."""
    detector, daub = PaperDetector(candidates=25), open_data_set(data / "daub", "test")
    figures, *_ = measure_on_blocks(daub, lambda b: list(detector.scan(b.frames))[4].detections)
    assert figures["drones"] == 118
    assert figures["ap_centre"] >= 95


def test_the_shipped_network_alone_finds_real_drones(data):
    """TRX could hide a network that has learnt nothing. One block of each sequence."""
    errors = []
    for sequence in open_data_set(data / "daub" / "val", "test").sequences:
        frames, truths = zip(*islice(sequence.frames(colour=False), 9), strict=True)
        energy = Network().dense(to_volume(frames)) ** 2
        points_xy, _ = find_peaks(scale_inside_border(energy), 1)
        errors.append(np.linalg.norm(points_xy[0] + 0.5 - truths[4].centre_xy[0]))
    assert len(errors) == 3 and max(errors) <= HIT_RADIUS
