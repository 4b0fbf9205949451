"""`skyspeck range`."""

import json
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from skyspeck.core.detections import Detections
from skyspeck.live.siting.reach import SPANS
from skyspeck.live.siting.trials import FootageSample, RangeTest, Trial
from skyspeck.simulation.landscape import thermal_landscape


class BySize:
    """Stands in for a pipeline: a spot alerts from 8 px."""

    sensor = "thermal"

    def update(self, frame):
        *_, spots, _ = cv2.connectedComponentsWithStats((frame.pixels > 60).astype(np.uint8))
        corner, size = spots[1:, :2], spots[1:, 2:4]
        is_drone = size.max(axis=1) >= 8
        labels = np.where(is_drone, "drone", "unknown")
        found = Detections.of(np.hstack([corner, corner + size]), [1] * len(size), labels, 1)
        return SimpleNamespace(detections=found)


def test_the_range_is_where_nine_in_ten_reach_a_known_size():
    pipeline, sky = BySize(), np.full((96, 256), 30, np.uint8)
    shares = []
    footage = FootageSample([sky] * 5, (256, 96), 4, 1, np.ones(sky.shape, bool))
    test = RangeTest(footage, pipeline, focal_px=500)
    found = test.run(3, shares.append)
    assert list(found.reach) == ["sky"] and shares == sorted(shares) and shares[-1] == 1
    tracked, alert, identified = found.reach["sky"][2]
    assert tracked > alert == pytest.approx(SPANS[2] * 500 / 8, rel=0.25) and not identified

    for misses, expected in (1, 10), (2, 0):
        ranges = [0] * misses + list(range(10, 20 - misses))
        test.trials = [Trial(0.35, "sky", ranges={1: x}) for x in ranges]
        assert test.nine_in_ten(0.35, "sky").alert == expected


def test_a_track_that_only_crosses_the_drone_does_not_count():
    trial = Trial(0.35, "ground")
    for metres, track in (90, 1), (80, 2), (70, 3), (60, 3):
        trial.note(Detections.of([[0, 0, 4, 4]], [1], "drone", track, "possible"), metres, 2)
    assert trial.reach == (70, 70, 0)


def test_a_site_is_measured_with_its_settings_and_only_the_report_is_written(
    skyspeck_command, write_video, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("skyspeck.cli.ranges.NICENESS", 0)
    random = np.random.default_rng(0)
    view = thermal_landscape(random, (193, 160)) + random.normal(0, 1, (12, 160, 193))
    write_video(Path("a.mkv"), view.clip(0, 255).astype(np.uint8), times=range(0, 1200, 100))
    table = "[[camera]]\nsensor = 'thermal'\nlatitude = 47\nlongitude = 8\nheading = 0\n"
    table += "field_of_view = 24\nignore = [[[0, 0.45], [1, 0.45], [1, 1], [0, 1]]]\n"
    Path("site.toml").write_text(
        f"{table}name = 'Gone'\nsource = 'gone.mp4'\nresolution = '64x64'\n"
        f"{table}name = 'Gate'\nsource = 'a.mkv'\nresolution = '64x64'\n"
    )
    outcome = skyspeck_command("range", "site.toml", "--flights", 1)
    assert outcome.status == 1 and "Gone: source" in outcome.stderr
    assert "Gate (simulated)" in outcome.stdout
    assert sorted(x.name for x in Path().glob("*-*")) == ["site-range.html", "site-range.json"]
    (reaches,) = json.loads(Path("site-range.json").read_text())["cameras"]["Gate"][
        "reach"
    ].values()
    assert 40 < reaches[2][0] < 0.9 * 454  # The largest drone is 1 px wide at the second.

    assert skyspeck_command("plan", "site.toml", "--span", 0.9).status == 0
    gate = json.loads(Path("site-plan.geojson").read_text())["features"][-1]["properties"]
    assert gate["tracked"] == pytest.approx(reaches[2][0], rel=0.02)

    Path("site-range.json").write_text("the user's own")
    assert "move it away" in skyspeck_command("range", "site.toml").stderr
    assert "--field-of-view" in skyspeck_command("range", "a.mkv").stderr
    assert "field_of_view" in skyspeck_command("range", "a.mkv", "--field-of-view", 400).stderr
