"""The whole product, with its shipped weights, on simulated footage."""

import csv
from pathlib import Path

import numpy as np

from skyspeck.simulation import colour_scene, thermal_scene
from skyspeck.sources import read_frames


def test_the_demo_alerts_once_on_each_simulated_drone(skyspeck_command, tmp_path):
    status, _, messages = skyspeck_command("demo", "--out", tmp_path)

    assert status == 0 and "simulated" in messages.splitlines()[0]
    assert "3 drone sightings" in (tmp_path / "report.html").read_text()
    rows = list(csv.DictReader((tmp_path / "detections.csv").read_text().splitlines()))
    for name, scene in ("simulated-thermal", thermal_scene), ("simulated-colour", colour_scene):
        truths = [truth for _, truth in scene()]
        followed = {
            (row["track"], true_track(row, truths[int(row["frame"])]))
            for row in rows
            if Path(row["source"]).stem == name and row["track"] and row["label"] == "drone"
        }
        assert sorted(true for _, true in followed) == truths[0].track.tolist()
        assert sum(1 for _ in read_frames(tmp_path / f"{name}.skyspeck.mp4")) == len(truths)


def true_track(row, truth):
    """0 for a row that is on no target."""
    x, y, w, h = (float(row[column]) for column in "xywh")
    distances = np.linalg.norm(truth.centre_xy - (x + w / 2, y + h / 2), axis=1)
    return int(truth.track[distances <= np.maximum(truth.size_wh.max(axis=1) / 2, 5)].sum())


def test_a_clip_too_short_to_track_still_gives_its_boxes(skyspeck_command, write_images, tmp_path):
    folder = write_images(tmp_path / "five", [frame.pixels for frame, _ in thermal_scene(frames=5)])
    rows = list(csv.DictReader(skyspeck_command("detect", folder).stdout.splitlines()))
    assert {row["frame"] for row in rows} == set("1234")
