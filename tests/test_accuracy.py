"""The shipped models on real footage, with default settings, by the independent scorer."""

import shutil

import pytest
from scoring import score

import skyspeck
from skyspeck.detections import NO_TRACK, Result
from skyspeck.tracking import Tracker

# Shares are the recorded figures less about a point, since processors round differently.
AT_LEAST = {
    "daub/val": {"ap_centre": 98, "f1": 96, "drone_clips_alerted": 3},
    "anti-uav410/val": {"ap_centre": 98, "f1": 92, "drone_clips_alerted": 2},
    "halmstad-thermal/val": {"ap_centre": 98, "drone_clips_alerted": 27},
}
AT_MOST = {
    "daub/val": {"alerts_on_drones": 3, "alerts_on_nothing": 0},
    "anti-uav410/val": {"alerts_on_drones": 2, "alerts_on_nothing": 3},
    "halmstad-thermal/val": {
        "other_clips_alerted": 7,
        "alerts_on_nothing": 2,
        "alerts_on_drones": 35,
        "median_frames_to_alert": 44,
    },
}


def without_pixels(results):
    return [Result(skyspeck.Frame(None, f.index, f.time, f.source), found) for f, found in results]


def figures_of(split, footage):
    """AP from the weak candidates too; all else from the rows that are written by default."""
    every = without_pixels(skyspeck.detect(footage, min_score=1e-4))
    shown = [Result(f, d[(d.track != NO_TRACK) | (d.score >= Tracker.min_score)]) for f, d in every]
    return score(split, shown) | {"ap_centre": score(split, every)["ap_centre"]}


@pytest.mark.parametrize("split", AT_LEAST)
def test_thermal_video(data, split):
    figures = figures_of(split, data / split)
    assert all(figures[name] >= least for name, least in AT_LEAST[split].items()), figures
    assert all(figures[name] <= most for name, most in AT_MOST[split].items()), figures


def test_colour_video(data, tmp_path):
    for clip in ("V_DRONE_081", "V_DRONE_101", "V_BIRD_044", "V_AIRPLANE_055"):
        for suffix in (".mp4", ".csv"):
            shutil.copy(data / "halmstad-visible/val" / f"{clip}{suffix}", tmp_path)
    figures = figures_of(tmp_path, tmp_path)
    assert figures["ap_centre"] >= 97, figures
    assert (figures["drone_clips_alerted"], figures["other_clips_alerted"]) == (2, 0), figures


def test_colour_stills(data):
    figures = score(
        "dut/val", without_pixels(skyspeck.detect(data / "dut/val/img", min_score=0.02))
    )
    assert figures["ap50"] >= 77, figures
    assert figures["ap50_95"] >= 52, figures
