"""What 0.1.0 stored opens today. `make_files.py` says how the files were made."""

import csv
import json
import os
import tarfile
from pathlib import Path

import numpy as np
import pytest

import skyspeck
from skyspeck.batch.progress import ROWS, ProgressFolder, SourceOutcome
from skyspeck.simulation import Target, colour_scene, straight, thermal_scene, weaving
from skyspeck.thermal import ThermalDetector
from skyspeck.thermal.paper import PaperDetector
from skyspeck.training.visible import crop_mosaic, storage, trainer
from skyspeck.visible import VisibleDetector

DRONE = Target(straight((20, 30), (30, 5)), size=3, contrast=70)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name("files.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


def test_a_thermal_model_detects(files):
    frames, truths = zip(*thermal_scene([DRONE], frames=16, size_wh=(128, 96), seed=3), strict=True)
    *_, (_, found) = ThermalDetector(files / "thermal/model.onnx").scan(frames)
    assert np.abs(found.centre_xy[0] - truths[-1].centre_xy[0]).max() < 3


def test_a_model_of_the_thermal_paper_runs(files):
    frames = [frame for frame, _ in thermal_scene([DRONE], frames=9, size_wh=(48, 48))]
    results = list(PaperDetector(files / "thermal-paper/model.onnx").scan(frames))
    assert len(results[4].detections)


def test_a_track_classifier_labels_tracks(files):
    bird = Target(weaving((15, 25), (30, 0), swing=3, period=0.4), size=3)
    pictures = np.stack([f.pixels for f, _ in thermal_scene([bird], frames=70, size_wh=(128, 96))])
    *_, (_, found) = skyspeck.detect(
        pictures, sensor="thermal", classifier=files / "tracks/model.onnx"
    )
    assert found.label[found.track >= 0].tolist() == ["bird"]


def test_a_colour_model_and_its_weights_open(files, noise):
    VisibleDetector(files / "visible/model.onnx").update(noise(64, 96, 3))
    assert storage.load(files / "visible/model.onnx").network().classes == ("drone",)


def test_the_colour_model_that_was_shipped_detects(from_release, tmp_path):
    model = tmp_path / "model.onnx"
    model.write_bytes(from_release("show", "{}:src/skyspeck/weights/visible.onnx"))
    frame, truth = next(colour_scene([Target(straight((70, 40)), 32)], size_wh=(192, 128)))
    ((_, found),) = skyspeck.detect(frame.pixels, weights=model)
    assert np.abs(found.xyxy - truth.xyxy).max() < 5 and found.label.tolist() == ["drone"]


def test_a_checkpoint_is_resumed(files, skyspeck_command, monkeypatch):
    monkeypatch.setattr(crop_mosaic, "SIDE_PX", 128)
    monkeypatch.setattr(trainer, "export_onnx", lambda *_: None)
    options = "--out", files / "visible", "--resume", "--steps", 3, "--batch", 2
    outcome = skyspeck_command("train", "visible", files / "colour", *options)
    assert outcome.status == 0 and "Going on from step 2" in outcome.stderr, outcome.stderr
    with (files / "visible/curves.csv").open() as curves:
        assert [row["step"] for row in csv.DictReader(curves)] == ["2", "3"]


def test_a_progress_folder_is_taken_as_ours_and_its_records_are_whole(files):
    (done,) = files.glob("results/.skyspeck-progress/done/*")
    ProgressFolder(done.parents[1]).close()
    # An archive does not keep a file's time to the nanosecond.
    stamps = json.loads((done / "outcome.json").read_bytes())["stamps"]
    for path in done / ROWS, *files.glob("results/drone.*"):
        (time,) = (time for size, time in stamps if size == path.stat().st_size)
        os.utime(path, ns=(time, time))

    outcome = SourceOutcome.load(done, files / "results")

    assert (outcome.sensor, outcome.tally.frames, outcome.tally.tracks) == ("thermal", 70, {1})
    assert outcome.reviewed.sightings[0].close_up_jpeg.startswith(b"\xff\xd8")


def test_an_evaluation_is_compared(files):
    stored = json.loads((files / "evaluation/evaluation.json").read_bytes())
    run, _ = skyspeck.compare(files / "evaluation", files / "evaluation").runs
    assert run.figures["hits"] == stored["hits"] > 0 and run.curves == stored["curves"]
