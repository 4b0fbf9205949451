"""The shipped models on real footage, with default settings, by `eval` and `score.py`."""

import shutil

import pytest
from scoring import score, without_pixels

import skyspeck
from skyspeck.core.detections import Result
from skyspeck.evaluation import evaluate
from skyspeck.pipeline.recordings import Runner

RANKING_FIGURES = {"ap_centre", "best_f1", "ap50", "ap50_95"}
WEAKEST = 1e-4
"""The independent scorer is slow on the many candidates below this, which hardly count."""
# Shares are the recorded figures less about a point, since processors round differently.
AT_LEAST = {
    "daub/val": {"ap_centre": 98, "f1": 96, "drone_clips_alerted": 3, "drone_time_alerted": 84},
    "anti-uav410/val": {"ap_centre": 98, "f1": 90, "drone_clips_identified": 1},
    "halmstad-thermal/val": {
        "ap_centre": 98,
        "drone_clips_alerted": 27,
        "drone_clips_identified": 22,
        "drone_time_alerted": 86,
    },
}
AT_MOST = {
    "daub/val": {"alerts_on_drones": 3, "false_alerts": 0},
    "anti-uav410/val": {"alerts_on_drones": 2, "false_alerts": 1, "false_identified": 0},
    "halmstad-thermal/val": {
        "false_identified": 1,
        "false_alerts": 14,
        "alerts_on_drones": 32,
        "median_frames_to_alert": 30,
    },
}


@pytest.fixture
def figures_of(monkeypatch):
    """Those of `eval`, once the independent scorer agrees on the rows that `detect` would write."""
    run, every, shown = Runner.run, [], []

    def recorded(runner, plan, **options):
        for result in run(runner, plan, **options):
            kept = result.shown | (result.candidates.score >= WEAKEST)
            every.append(Result(without_pixels(result.frame), result.candidates[kept]))
            shown.append(Result(without_pixels(result.frame), result.detections))
            yield result._replace(candidates=result.candidates[kept], shown=result.shown[kept])

    def figures(split):
        ours = evaluate(split, resamples=0).figures
        ranked = {
            key: value for key, value in score(split, every).items() if key in RANKING_FIGURES
        }
        independent = score(split, shown) | ranked
        assert {key: ours.get(key) for key in independent} == independent
        return ours

    monkeypatch.setattr(Runner, "run", recorded)
    return figures


@pytest.mark.parametrize("split", AT_LEAST)
def test_thermal_video(data, figures_of, split):
    figures = figures_of(data / split)
    assert all(figures[name] >= least for name, least in AT_LEAST[split].items()), figures
    assert all(figures[name] <= most for name, most in AT_MOST[split].items()), figures


def test_colour_video(data, figures_of, tmp_path):
    for clip in ("V_DRONE_081", "V_DRONE_101", "V_BIRD_044", "V_AIRPLANE_055"):
        for suffix in (".mp4", ".csv"):
            shutil.copy(data / "halmstad-visible/val" / f"{clip}{suffix}", tmp_path)
    figures = figures_of(tmp_path)
    assert figures["ap_centre"] >= 97, figures
    assert (figures["drone_clips_identified"], figures["false_identified"]) == (2, 0), figures
    assert figures["other_clips_alerted"] <= 1, figures


@pytest.mark.parametrize(
    ("sensor", "never"), [("visible", {"possible", "identified"}), ("thermal", {"identified"})]
)
def test_real_traffic_at_night(data, sensor, never):
    results = skyspeck.detect(data / "quiet-visible/val/london-night.mp4", sensor=sensor)
    assert never.isdisjoint(certainty for _, found in results for certainty in found.certainty)


def test_colour_stills(data, figures_of):
    figures = figures_of(data / "dut/val")
    assert figures["ap50"] >= 79, figures
    assert figures["ap50_95"] >= 53, figures
