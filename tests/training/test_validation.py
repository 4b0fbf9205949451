"""Which footage a run is scored on, and that none of it is learnt from."""

import logging

import pytest

from skyspeck.runtime.models import SHIPPED
from skyspeck.simulation import Target, straight, thermal_scene
from skyspeck.training.validation import open_for_training, report_scores


@pytest.fixture
def clips(tmp_path, write_labelled_video):
    def write(*names, frames=2):
        for name in names:
            drone = Target(straight((10, 14), (15, 2)), size=2, contrast=60)
            scene = thermal_scene([drone], frames=frames, size_wh=(56, 48))
            write_labelled_video(tmp_path / name, scene, "bird" if "bird" in name else "drone")
        return tmp_path

    return write


def names(data_set):
    return [sequence.name for sequence in data_set.sequences]


@pytest.mark.parametrize("given", ["", "train"])
def test_the_sets_own_val_split_comes_before_its_test_split(clips, given):
    train, validation, _ = open_for_training(clips("train/a", "val/b", "test/c") / given)
    assert (names(train), names(validation())) == (["a"], ["b"])


def test_without_a_split_whole_clips_of_each_kind_are_held_back(clips):
    root = clips(*(f"{kind}{number}" for kind in ("bird", "drone") for number in range(6)))
    train, validation, _ = open_for_training(root)
    assert names(validation()) == ["bird4", "drone4"]
    assert len(names(train)) == 10 and set(names(train)).isdisjoint(names(validation()))
    assert len(open_for_training(root, validate=False).train.sequences) == 12


def test_of_a_single_clip_the_end_is_held_back_and_scored(clips, caplog):
    data = open_for_training(clips("a", frames=70))
    assert [frame.index for frame, _ in data.train.sequences[0].frames()] == list(range(56))

    with caplog.at_level(logging.INFO, "skyspeck"):
        report_scores([data], SHIPPED / "thermal.onnx", "thermal", "default")
        assert "(14 frames, 14 drone labels): AP (centre) 100.0%" in caplog.messages[-1]
        report_scores([data], SHIPPED / "thermal-paper.onnx", "thermal", "paper")
        assert "(1 frames, 1 drone labels): AP (centre) 100.0%" in caplog.messages[-1]


def test_too_little_footage_is_all_learnt_from(clips):
    train, validation, why = open_for_training(clips("a", "b"))
    assert names(train) == ["a", "b"] and validation is None and "too few" in why


def test_a_faulty_val_split_costs_only_the_score(clips, caplog):
    root = clips("train/a", "val/b")
    (root / "val/b.csv").write_text("frame,x,y,w,h,class\n0,left,1,2,3,drone")
    report_scores([open_for_training(root)], SHIPPED / "thermal.onnx", "thermal", "default")
    assert "No validation score" in caplog.text and "b.csv, line 2" in caplog.text
