import shutil

import numpy as np
import real_suite
import yardstick

from skyspeck.datasets.data_set import open_data_set
from skyspeck.evaluation import evaluate, tables


def test_a_joined_recording_has_its_clips_pixels_and_labels(data, tmp_path):
    clips = [data / f"halmstad-thermal/train/IR_DRONE_0{number}.mp4" for number in (59, 60)]
    real_suite.join(clips, tmp_path / "joined.mp4")
    (joined,) = open_data_set(tmp_path, "test").sequences
    parts = (open_data_set(clip, "test").sequences[0] for clip in clips)
    expected = (pair for part in parts for pair in part.frames(colour=False))
    for (frame, truth), (own_frame, own) in zip(joined.frames(colour=False), expected, strict=True):
        assert np.array_equal(frame.pixels, own_frame.pixels)
        assert np.array_equal(truth.xyxy, own.xyxy)
        assert round(frame.time * 30, 3) == frame.index


def test_the_yardstick_agrees_with_eval_and_scores_again_from_its_cache(
    data, tmp_path, monkeypatch
):
    group = tmp_path / "suite/daub-thermal"
    shutil.copytree(data / "daub/val/data11", group / "data11")
    shutil.copy(data / "daub/val/data11.csv", group)
    recordings = list(yardstick.recordings_in(group.parent, tmp_path / "cache", ["daub"]))
    yardstick.fill_cache(recordings, jobs=1)
    monkeypatch.delattr(yardstick, "results_of")
    yardstick.fill_cache(recordings, jobs=1)
    outcomes = list(map(yardstick.outcome_of, recordings))
    _, losses, _ = yardstick.tables_of("Real", outcomes, set(), clips=False)
    expected = evaluate(group, sensor="thermal", resamples=0).losses
    assert expected["ground"]["flights_alerted"] == 1
    assert losses.rows == tables.loss_table(expected).rows
