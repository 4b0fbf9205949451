import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from skyspeck.core.detections import NO_TRACK, Detections, Result
from skyspeck.core.frames import Frame
from skyspeck.outputs.reports.review_folder import ReviewFolder
from skyspeck.outputs.reports.summaries import MOST_PATH_POINTS, TrackSummaries
from skyspeck.pipeline.recordings import Plan
from skyspeck.prepare.health import Blindness
from skyspeck.sources import Source

PIXELS = np.zeros((60, 500), np.uint8)


def results(source, *labels_by_frame, tracked=True):
    for index, labels in enumerate(labels_by_frame):
        tracks = np.arange(len(labels)) + 1 if tracked else NO_TRACK
        boxes = [(index, 10, index + 4, 14)] * len(labels)
        found = Detections.of(boxes, [0.8] * len(labels), labels, tracks)
        yield Result(Frame(PIXELS, index, float(index), source), found)


def record(folder, name, *labels_by_frame, sequence=True, tracked=True):
    plan = Plan(Source(Path(name)), "thermal", "", sequence, tracked)
    return list(folder.record(plan, map(whole, results(name, *labels_by_frame, tracked=tracked))))


def whole(result, blind=""):
    return SimpleNamespace(frame=result.frame, detections=result.detections, blind=blind)


def text_of(report):
    return " ".join(re.sub("<[^>]*>", " ", report.read_text().rpartition("</style>")[2]).split())


def test_the_report_lists_each_track_with_drones_first(tmp_path):
    folder = ReviewFolder(tmp_path)
    record(folder, "a.mp4", [], ["bird", "unknown"], ["bird", "drone"], ["bird", "aircraft"])
    text = text_of(folder.write_report(["b.mp4: the file is empty"]))
    drone = "drone #2 a.mp4 Withdrawn as aircraft Seen at 0:01.0 Alert 0:02.0 Duration 2.0 s"
    assert text.index(drone) < text.index("bird #1 a.mp4")
    assert "1 drone sighting " in text and "b.mp4: the file is empty" in text


def test_the_report_needs_no_other_file_and_names_stay_text(tmp_path):
    folder = ReviewFolder(tmp_path)
    record(folder, '<script>"#.mp4', ['"><b onclick=x>'])
    page = folder.write_report(["<script>"]).read_text()
    assert "<script" not in page and "<b onclick" not in page
    assert [link[:15] for link in re.findall('src="(.*?)"', page)] == ["data:image/jpeg"] * 2
    assert 'href="./%3Cscript%3E%22%23.skyspeck.mp4#t=0.0"' in page


def test_untracked_detections_are_not_reported_as_no_drones(tmp_path):
    folder = ReviewFolder(tmp_path)
    record(folder, "a.mp4", ["drone"], ["drone"], tracked=False)
    assert "2 detections, not tracked" in text_of(folder.write_report())


@pytest.mark.parametrize(("tracks", "start"), [(0, ""), (1, "1 drone sighting, and ")])
def test_stills_are_counted_as_stills(tmp_path, tracks, start):
    folder = ReviewFolder(tmp_path)
    record(folder, "a.mp4", ["drone"] * tracks)
    record(folder, "a.png", ["drone"] * 3, ["bird"], ["drone"], sequence=False, tracked=False)
    assert f"report {start}2 stills with a drone" in text_of(folder.write_report())


@pytest.mark.parametrize(
    ("labels_by_frame", "headline"),
    [
        ([[], [], [], ["bird"]], "No drones found"),
        ([[], [], [], ["unknown"]], "1 unidentified sighting"),
        ([[], []], "No alerts, but some footage is too short"),
    ],
)
def test_the_report_clears_the_sky_only_when_it_can(tmp_path, labels_by_frame, headline):
    folder = ReviewFolder(tmp_path)
    record(folder, "a.mp4", *labels_by_frame)
    assert text_of(folder.write_report()).startswith(f"Skyspeck report {headline}")


def test_nothing_is_overwritten(tmp_path):
    for name in ("report.html", "clip.mot.txt", "photo.skyspeck.jpg"):
        (tmp_path / name).write_text("mine")
    folder = ReviewFolder(tmp_path)
    record(folder, "north/clip.mp4", ["drone"])
    record(folder, "south/clip.mp4", ["drone"], ["drone"])
    record(folder, "photo.png", ["drone"], sequence=False, tracked=False)
    folder.write_report()
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert {name for name, content in files.items() if content not in (b"mine", b"")} == {
        *("clip-2.skyspeck.mp4", "clip-2.mot.txt", "clip-3.skyspeck.mp4", "clip-3.mot.txt"),
        *("photo-2.skyspeck.jpg", "report-2.html"),
    }
    assert [files[f"clip-{number}.mot.txt"].count(b"\n") for number in (2, 3)] == [1, 2]


@pytest.mark.parametrize("frames", [5, 129, 1000])
def test_a_long_track_keeps_a_short_even_path_from_end_to_end(frames):
    log = TrackSummaries(is_sequence=True)
    for result in results("a.mp4", *[["drone"]] * frames):
        log.add(result)
    (sighting,) = log.sightings
    x = np.round(np.array(sighting.path)[:, 0] * 500)
    assert min(frames, MOST_PATH_POINTS / 2) <= len(x) <= MOST_PATH_POINTS
    assert (x[0], x[-1]) == (2, frames + 1)
    assert len(set(np.diff(x[:-1]))) == 1


def test_the_report_tells_possible_from_identified_and_gives_reasons_and_blind_times(tmp_path):
    certainty = np.array(["possible", "identified", ""], object)
    reason = np.array(["too small to tell", "hovers", "runs along a road"], object)
    told = [
        whole(
            Result(frame, replace(found, certainty=certainty, reason=reason)),
            Blindness("covered", 2.0) if 4 <= frame.index < 7 else "",
        )
        for frame, found in results("a.mp4", *[["drone", "drone", "ground"]] * 9)
    ]
    folder = ReviewFolder(tmp_path)
    list(folder.record(Plan(Source(Path("a.mp4")), "thermal", "", True, True), told))
    text = text_of(folder.write_report())
    parts = (
        "2 drone sightings: 1 identified, 1 only possible",
        "covered from 0:02.0 to 0:06.0",
        "identified drone #2 a.mp4 hovers",
        "possible drone #1 a.mp4 too small to tell",
        "ground #3 a.mp4 runs along a road",
    )
    assert sorted(parts, key=text.index) == list(parts)
