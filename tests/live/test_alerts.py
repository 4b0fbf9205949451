import shutil
import threading
from datetime import datetime, timedelta
from types import SimpleNamespace

import av
import numpy as np
import pytest
from live_rig import wait_for

from skyspeck.datasets.data_set import open_data_set
from skyspeck.live.cameras import alerts
from skyspeck.live.cameras.camera import Camera
from skyspeck.live.cameras.recorder import AlertRecorder
from skyspeck.live.storage.alert_folder import AlertFolder
from skyspeck.sources import read_frames, read_image

FOOTAGE = {
    "h264": {"name": "spot.mp4"},
    "mjpeg": {"name": "spot.avi", "codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "yuyv": {"name": "spot.nut", "codec": "rawvideo", "pix_fmt": "yuyv422"},
    "h265": {"name": "spot.mp4", "codec": "libx265"},
    "y16": {"name": "spot.nut", "codec": "rawvideo", "pix_fmt": "gray16le", "level": 7000},
}


def played(supervisor):
    """The kinds of event, once every recording has ended."""
    wait_for(lambda: not any(camera.is_alive() for camera in supervisor.cameras.values()))
    return [event["event"] for event in supervisor.events()]


def recorded(supervisor):
    """The folder of the first alert, once its clip is whole."""
    played(supervisor)
    folder = supervisor.archive.folder(supervisor.events("alert")[0]["id"])
    wait_for(lambda: folder.clip.exists() and not folder.originals())
    return folder


def test_one_drone_makes_one_alert_and_one_end(supervisor_of, spot_clip):
    aim = {"heading": 90, "field_of_view": 40, "latitude": 51.5, "longitude": 0}
    supervisor = supervisor_of({"source": spot_clip(), "name": "../x"} | aim)
    assert played(supervisor) == ["camera_online", "alert", "track_end", "camera_offline"]
    _, alert, end, offline = supervisor.events()
    assert (alert["camera"], alert["box"]) == ("../x", {"x": 26, "y": 20, "w": 4, "h": 4})
    assert (alert["azimuth"], alert["elevation"]) == pytest.approx((83.77, 5.17), abs=0.01)
    assert (end["alert"], end["reason"], end["box"]["x"]) == (alert["id"], "lost from view", 50)
    assert end["id"] != alert["id"]
    assert offline["reason"] == "the recording has ended"


def test_zones_and_hours_keep_a_camera_quiet(supervisor_of, spot_clip):
    clip, later = spot_clip(), datetime.now() + timedelta(hours=2)
    supervisor = supervisor_of(
        {"source": clip, "name": "zone", "ignore": [[[0, 0], [1, 0], [1, 0.5], [0, 0.5]]]},
        {"source": clip, "name": "hours", "armed": f"{later:%H}:00-{later:%H}:30"},
        {
            "source": clip,
            "name": "armed",
            "armed": "mon-sun",
            "ignore": [[[0, 1], [1, 1], [1, 0.5]]],
        },
    )
    played(supervisor)
    assert [(x["camera"], x["azimuth"]) for x in supervisor.events("alert")] == [("armed", None)]


def test_zones_stay_in_place_at_another_resolution(supervisor_of, write_video, tmp_path):
    recording = b""
    for scale, top in ((1, 10), (2, 20), (2, 40)):  # Only the last spot lies below the zone.
        pictures = np.full((10, 64 * scale, 80 * scale), 50, np.uint8)
        pictures[2:8, top * scale : top * scale + 4, 20:24] = 200
        recording += write_video(tmp_path / "part.ts", pictures, "libx264").read_bytes()
    (tmp_path / "whole.ts").write_bytes(recording)
    zone = [[0, 0], [1, 0], [1, 0.5], [0, 0.5]]
    supervisor = supervisor_of({"source": tmp_path / "whole.ts", "ignore": [zone]})
    played(supervisor)
    assert [(x["picture_wh"], x["box"]["y"]) for x in supervisor.events("alert")] == [
        ([160, 128], 80)
    ]


def test_a_camera_outlasts_a_fault_in_its_detector(supervisor_of, spot_clip, monkeypatch):
    supervisor = supervisor_of({"source": spot_clip()}, running=False)
    coverage, faults = supervisor.cameras["north"].coverage, [ZeroDivisionError("a bug")]

    def fail_once(*_):
        if faults:
            raise faults.pop()

    monkeypatch.setattr(coverage, "follow", fail_once)
    supervisor.start()
    assert played(supervisor)[:4] == ["camera_online", "camera_offline", "camera_online", "alert"]
    assert supervisor.events("camera_offline")[0]["reason"] == "ZeroDivisionError: a bug"
    supervisor.stop()


def test_a_camera_that_hangs_is_reported_and_holds_up_no_other(
    supervisor_of, spot_clip, monkeypatch
):
    clip, release = spot_clip(), threading.Event()
    supervisor = supervisor_of({"source": clip, "name": "hung"}, {"source": clip}, running=False)
    hung = supervisor.cameras["hung"]
    monkeypatch.setattr(hung.coverage, "follow", lambda *_: release.wait())
    supervisor.start()
    assert wait_for(lambda: supervisor.events("alert"))[0]["camera"] == "North"
    supervisor.cameras["north"].join()
    assert supervisor.check() == []
    assert [supervisor.check() for _ in range(500)][-1] == [hung]
    release.set()
    supervisor.stop()


def test_a_track_ends_when_its_camera_goes(supervisor_of, spot_clip):
    supervisor = supervisor_of({"source": spot_clip(shown=range(5, 20), length=20)})
    assert played(supervisor) == ["camera_online", "alert", "track_end", "camera_offline"]
    assert supervisor.events("track_end")[0]["reason"] == "camera offline"


@pytest.mark.parametrize("kind", FOOTAGE)
def test_a_marked_clip_plays_and_becomes_a_training_example(
    kind, supervisor_of, spot_clip, skyspeck_command, tmp_path
):
    supervisor = supervisor_of({"source": spot_clip(**FOOTAGE[kind])})
    folder = recorded(supervisor)
    assert read_image(folder.snapshot).ndim == 3
    with av.open(folder.clip) as clip:
        assert (clip.streams.video[0].name, clip.streams.video[0].frames) == ("h264", 60)
    assert folder.read_tracks()["alert_time"] == pytest.approx(0.8)

    for verdict, frames, boxes in (("drone", 25, 25), ("not_drone", 60, 0)):
        supervisor.store.judge(folder.path.name, verdict)
        outcome = skyspeck_command("examples", tmp_path / "state", "--out", tmp_path / verdict)
        assert (outcome.status, "skyspeck train thermal" in outcome.stderr) == (0, True)
        (sequence,) = open_data_set(tmp_path / verdict / "thermal", "train").sequences
        labelled = list(sequence.frames(colour=False))
        assert (len(labelled), sum(len(truth) for _, truth in labelled)) == (frames, boxes)
        for frame, truth in labelled[:boxes]:
            spot = np.argwhere(frame.pixels > np.median(frame.pixels) + 80).mean(axis=0)[::-1] + 0.5
            assert truth.centre_xy[0] == pytest.approx(spot, abs=0.4)
            assert (frame.pixels.max() == 7200) == (kind == "y16")


def test_a_clip_spans_the_seconds_that_are_asked_for(supervisor_of, spot_clip):
    clip = spot_clip(**FOOTAGE["mjpeg"])
    folder = recorded(supervisor_of({"source": clip}, more="[clips]\nbefore = 0.41\nafter = 1.01"))
    assert folder.read_tracks()["alert_time"] == pytest.approx(0.44)
    assert len(list(read_frames(folder.clip))) == 11 + 1 + 25


def test_a_full_disk_stops_the_clips_and_not_the_alerts(supervisor_of, spot_clip, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    supervisor = supervisor_of({"source": spot_clip()})
    assert "alert" in played(supervisor)
    (alert,) = supervisor.web.get("api/alerts").json()
    assert (alert["files"], alert["recording"]) == (["snapshot.jpg", "close-up.jpg"], False)
    assert "the disk is full" in supervisor.web.get("api/status").json()["problems"][0]


def test_an_alert_goes_out_when_none_of_its_files_can_be_written(
    supervisor_of, spot_clip, tmp_path
):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/alerts").touch()
    supervisor = supervisor_of({"source": spot_clip()})
    assert played(supervisor) == ["camera_online", "alert", "track_end", "camera_offline"]


CHANGE_OF_MIND = {
    0: ("drone", "possible", "small and flying"),
    25: ("drone", "identified", "hovers"),
    35: ("bird", "", "wing beat"),
}


def test_an_alert_is_upgraded_and_withdrawn(supervisor_of, spot_clip, verdicts):
    verdicts(CHANGE_OF_MIND)
    supervisor = supervisor_of({"source": spot_clip()})
    played(supervisor)
    alert, upgrade, withdrawal, end = told = supervisor.events()[1:-1]
    assert [(x["event"], x["label"], x["certainty"], x["reason"], x["box"]["x"]) for x in told] == [
        ("alert", "drone", "possible", "small and flying", 26),
        ("alert_update", "drone", "identified", "hovers", 31),
        ("alert_update", "bird", None, "wing beat", 41),
        ("track_end", "bird", None, "lost from view", 50),
    ]
    assert {upgrade["alert"], withdrawal["alert"], end["alert"]} == {alert["id"]}
    assert {x["incident"] for x in told} == {alert["incident"]}
    assert [x["identified_at"] for x in told] == [None, *[upgrade["time"]] * 3]
    assert end["duration"] == 1


@pytest.mark.parametrize(("armed_at", "told"), [(30, [("identified", 36)]), (38, [])])
def test_a_camera_that_is_armed_in_mid_track_tells_what_holds_then(
    supervisor_of, spot_clip, verdicts, monkeypatch, armed_at, told
):
    verdicts(CHANGE_OF_MIND)
    monkeypatch.setattr(Camera, "is_armed", property(lambda x: x.statistics.examined >= armed_at))
    supervisor = supervisor_of({"source": spot_clip()})
    assert ("track_end" in played(supervisor)) == bool(told)
    assert [(x["certainty"], x["box"]["x"]) for x in supervisor.events("alert")] == told


def test_a_camera_that_a_person_has_disarmed_is_quiet(supervisor_of, spot_clip):
    clip = spot_clip()
    supervisor = supervisor_of({"source": clip}, {"source": clip, "name": "South"}, running=False)
    supervisor.controls.disarm("north")
    supervisor.start()
    played(supervisor)
    assert [alert["camera"] for alert in supervisor.events("alert")] == ["South"]
    supervisor.stop()


def test_a_storm_is_one_notice_and_a_track_that_lasts_still_alerts(
    supervisor_of, spot_clip, verdicts, monkeypatch
):
    verdicts({0: ("drone", "possible", "")})
    monkeypatch.setattr(alerts, "STORM_PROOF_S", 0.39)
    supervisor = supervisor_of({"source": spot_clip(shown=[*range(0, 44, 2), *range(44, 58)])})
    played(supervisor)
    assert [x["reason"] for x in supervisor.events("camera_degraded")] == ["storm"]
    places = [alert["box"]["x"] - 6 for alert in supervisor.events("alert")]
    assert places == [*range(0, 28, 2), 54]


def test_a_storm_ends_when_alerts_are_rare_again():
    gauge = alerts.StormGauge()
    states = []
    for new, now in ((14, 0), (14, 61), (1, 62), (5, 100), (0, 159), (0, 161)):
        gauge.update(new, now)
        states.append(gauge.is_storm)
    assert states == [False, False, True, True, True, False]


def test_the_rows_of_a_clip_with_b_frames_fit_its_pictures(supervisor_of, spot_clip):
    source = spot_clip()
    with av.open(source) as video:
        assert video.streams.video[0].codec_context.has_b_frames
    folder = recorded(supervisor_of({"source": source}))
    with av.open(folder.clip) as clip:  # By the times that a browser goes by.
        pictures = {round(x.time, 3): x.to_ndarray(format="gray") for x in clip.decode()}
    rows = folder.read_tracks()["rows"]
    assert len(rows) == 25
    for seconds, _, _, x, _, w, _ in rows:
        spot = np.argwhere(pictures[round(seconds, 3)] > 130)[:, 1].mean() + 0.5
        assert 80 * (x + w / 2) == pytest.approx(spot, abs=0.4)


@pytest.mark.parametrize(("kind", "least"), [("mjpeg", 44), ("h264", 24)])
def test_what_a_kill_leaves_of_a_clip_is_kept(
    kind, least, supervisor_of, spot_clip, monkeypatch, tmp_path
):
    """The folder is copied as the track ends, so it lacks all that closing the clip would add."""
    left = AlertFolder(tmp_path / "left")

    def copy(_recorder, alert_id, _time):
        shutil.copytree(AlertFolder.of(tmp_path / "state", alert_id).path, left.path)

    monkeypatch.setattr(AlertRecorder, "wind_down", copy)
    played(supervisor_of({"source": spot_clip(**FOOTAGE[kind])}))
    left.make_clip()
    with av.open(left.clip) as clip:
        assert len(list(clip.decode())) >= least


def test_a_clip_lasts_as_long_as_its_track_and_an_upgrade_has_its_own_picture(
    supervisor_of, spot_clip, verdicts
):
    verdicts({0: ("drone", "possible", ""), 5: ("drone", "identified", "")})
    clip = spot_clip("spot.mkv", "ffv1", range(23), 24, times=range(0, 12_000, 500))
    supervisor = supervisor_of({"source": clip})
    folder = recorded(supervisor)
    assert (len(list(read_frames(folder.clip))), len(folder.read_tracks()["rows"])) == (24, 23)
    assert supervisor.archive.snapshot_of(folder.path.name) == folder.update.read_bytes()


def test_half_width_pixels_give_the_true_elevation(supervisor_of, spot_clip):
    aim = {"heading": 0, "field_of_view": 40, "pixel_aspect": 2}
    supervisor = supervisor_of({"source": spot_clip(), **aim})
    (alert,) = wait_for(lambda: supervisor.events("alert"))
    # The spot is 10 px above the middle, and 20° are 80 px when the picture is made square.
    assert alert["elevation"] == pytest.approx(2.6, abs=0.1) and alert["picture_wh"] == [80, 64]
