"""The command itself, with the shipped models, against real servers."""

import json
import signal
import socket
from contextlib import ExitStack
from datetime import datetime, timedelta

import numpy as np
import pytest
from live_rig import LOOPBACK, RtspCamera, Served, Subscriber, Watch, free_port, wait_for
from live_soak import Soak, judge_memory

from skyspeck.core.errors import InputError
from skyspeck.live.cameras.camera import learnt_classifier
from skyspeck.live.config.site_file import read_site
from skyspeck.live.storage.alert_folder import AlertFolder
from skyspeck.live.storage.store import Store
from skyspeck.live.supervisor import Supervisor
from skyspeck.pipeline import camera as pipeline
from skyspeck.runtime.models import SHIPPED
from skyspeck.sources import read_frames

PASSWORD = "s3c@r%et/x"


def stop(watch, how):
    watch.process.send_signal(how)
    return watch.process.wait(30)


def test_a_url_alone_gives_alerts_and_outlasts_a_camera_that_changes(
    rtsp_server, flyby, cleanup, tmp_path
):
    server = rtsp_server(PASSWORD)
    watch = cleanup(Watch(tmp_path, server.url("main", f"admin:{PASSWORD}@")))
    wait_for(lambda: watch.events("camera_offline"))
    camera = cleanup(RtspCamera(flyby(), server.url("main")))
    alert = wait_for(lambda: watch.events("alert"))[0]
    assert alert["box"]["y"] == pytest.approx(34, abs=8)
    assert datetime.fromisoformat(alert["time"]).utcoffset() == timedelta(0)
    assert "Sensor: thermal" in watch.log.read_text()

    watch.get(f"api/alerts/{alert['id']}/snapshot.jpg").raise_for_status()
    camera.close()
    wait_for(lambda: len(watch.events("camera_offline")) > 1)
    cleanup(RtspCamera(flyby(1.5), server.url("main")))
    wait_for(lambda: watch.events("alert")[-1]["picture_wh"] == [240, 192])
    assert watch.get(f"api/alerts/{alert['id']}/clip.mp4").content[4:8] == b"ftyp"

    shown = [watch.get(path).content for path in ("api/status", "api/events", "metrics")]
    assert stop(watch, signal.SIGINT) == 0
    written = [path.read_bytes() for path in (watch.log, watch.state / "events.sqlite")]
    assert not any(b"s3c" in text for text in shown + written)
    ended = {event["alert"] for event in watch.events("track_end")}
    assert ended == {event["id"] for event in watch.events("alert")}


def test_a_site_loses_nothing_to_a_silent_camera_a_dead_broker_and_kill_9(
    site_file, flyby, broker, cleanup, tmp_path
):
    subscriber = cleanup(Subscriber(broker))
    silent = cleanup(socket.create_server((LOOPBACK, 0)))
    site = site_file(
        {"name": "Silent", "source": f"rtsp://{LOOPBACK}:{silent.getsockname()[1]}/main"},
        {"name": "North", "source": flyby(), "loop": True},
        more=f"[mqtt]\nurl = '{broker.url}'",
    )
    broker.kill()
    watch = cleanup(Watch(tmp_path, site))
    alert = wait_for(lambda: watch.events("alert"))[0]
    folder = watch.state / "alerts" / alert["id"]
    wait_for((folder / "tracks.json").exists)
    watch.kill()

    broker.start()
    watch.start()
    wait_for(lambda: alert["id"] in [event["id"] for event in subscriber.events("alert")])
    wait_for(lambda: alert["id"] in [event["alert"] for event in subscriber.events("track_end")])
    wait_for((folder / "clip.mp4").exists)
    assert next(read_frames(folder / "clip.mp4")).size_wh == (160, 128)
    assert wait_for(lambda: subscriber.events("camera_offline"))[0]["camera"] == "Silent"

    assert subscriber.latest["skyspeck/status"] == b"online"
    watch.kill()
    wait_for(lambda: subscriber.latest["skyspeck/status"] == b"offline")


def test_the_live_demo_locates_a_drone_and_stops_on_sigterm(cleanup, tmp_path):
    demo = cleanup(Served(tmp_path, "demo", "--live"))
    wait_for(lambda: demo.get("healthz").json()["online"] == 4)
    assert {x["sensor"] for x in demo.get("api/cameras").json()} == {"thermal", "visible"}
    wait_for(lambda: "North fence" in [x["camera"] for x in demo.get("api/alerts").json()])
    wait_for(lambda: any(x["position"] for x in demo.get("api/status").json()["incidents"]))
    assert stop(demo, signal.SIGTERM) == 0


def test_mistakes_end_the_command_with_a_message(
    site_file, skyspeck_command, cleanup, tmp_path, monkeypatch
):
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # Leave Ctrl-C to pytest.
    site = site_file({"source": f"rtsp://{LOOPBACK}:1"})
    assert skyspeck_command("watch", site, "--sensor", "thermal").status == 2
    assert skyspeck_command("watch", site, "--check").status == 0
    (tmp_path / "text.mp4").write_text("no video")
    taken = cleanup(socket.create_server((LOOPBACK, 0))).getsockname()[1]
    for arguments, complaint in (
        ([site, "--port", taken], "name another --port"),
        (["rtsps://127.0.0.1:1", "--fingerprint", "abc"], "error: fingerprint: a fingerprint is"),
        ([tmp_path / "none.toml"], "none.toml: No such file"),
        ([tmp_path / "none.mp4"], "none.mp4: no such file"),
        ([tmp_path / "text.mp4", "--state", tmp_path / "state"], "text.mp4: not a video"),
    ):
        outcome = skyspeck_command("watch", *arguments)
        assert (outcome.status, complaint in outcome.stderr) == (1, True)


def test_a_camera_whose_file_is_missing_waits_for_it_while_the_others_watch(
    site_file, flyby, skyspeck_command, cleanup, tmp_path
):
    video, model = tmp_path / "late.mp4", tmp_path / "late.onnx"
    site = site_file({"source": flyby()}, {"name": "Late", "source": video, "weights": model})
    outcome = skyspeck_command("watch", site, "--check")
    assert (outcome.status, f"camera[2].source: {video}: no such" in outcome.stderr) == (1, True)
    watch = cleanup(Watch(tmp_path, site))
    assert wait_for(lambda: watch.events("camera_online"))[0]["camera"] == "North"
    assert "late.mp4: no such file" in watch.events("camera_offline")[0]["reason"]
    video.symlink_to(flyby())
    model.symlink_to(SHIPPED / "thermal.onnx")
    wait_for(lambda: "Late" in [event["camera"] for event in watch.events("camera_online")])


def test_a_camera_loads_its_own_classifier(site_file, tmp_path):
    camera = {"source": f"rtsp://{LOOPBACK}:1", "classifier": SHIPPED / "thermal.onnx"}
    with pytest.raises(InputError, match="holds a thermal model, but a tracks one is needed"):
        Supervisor(read_site(site_file(camera)), tmp_path / "state")


def test_a_learnt_classifier_serves_the_cameras_that_name_none(supervisor_of, spot_clip, tmp_path):
    def classifiers():
        return [x.settings.classifier for x in supervisor.cameras.values()]

    (own := tmp_path / "own.onnx").touch()
    clip = {"source": spot_clip(shown=(), length=10), "loop": True}
    supervisor = supervisor_of(clip, clip | {"name": "Own", "classifier": own})
    assert classifiers() == [None, own]
    (learnt := learnt_classifier(tmp_path / "state")).touch()
    supervisor.reload()
    assert classifiers() == [learnt, own]
    before = supervisor.cameras
    learnt.write_text("learnt again")
    supervisor.reload()
    assert [x is before[name] for name, x in supervisor.cameras.items()] == [False, True]


@pytest.mark.parametrize(("options", "device"), [([], "cuda"), (["--device", "cpu"], "cpu")])
@pytest.mark.usefixtures("workers_in_threads")
def test_the_device_reaches_the_detector(site_file, skyspeck_command, monkeypatch, options, device):
    def load_detector(_sensor, settings, **_):
        raise InputError(f"asked for {settings.device}")

    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(pipeline, "load_detector", load_detector)
    site = site_file({"source": f"rtsp://{LOOPBACK}:1"}, more="device = 'cuda'")
    assert f"asked for {device}" in skyspeck_command("watch", site, *options).stderr


def test_a_short_soak_loses_nothing_and_tells_of_a_freeze(program, tmp_path):
    program("mediamtx")
    program("mosquitto")
    with ExitStack() as running:
        soak = Soak(running, tmp_path, lasting_s=1.5)
        soak.round()
        soak.kill_watch()
        assert [verdict.finding for verdict in soak.finish() if not verdict.holds] == []


@pytest.mark.parametrize("noise", [0.005, 0.03, 0.2])
@pytest.mark.parametrize(("leak", "right"), [(0, True), (0.06, False)])
def test_noise_neither_fails_nor_passes_the_soak_s_memory(leak, right, noise):
    random, life = np.random.default_rng(0), np.linspace(0, 1, 300)
    level = 1 + leak * life - 0.05 * np.exp(-30 * life)  # Caches fill at the start.
    runs = (400 * (level + noise * random.normal(size=60).repeat(5)) for _ in range(30))
    verdicts = {judge_memory(run).holds for run in runs}
    assert verdicts == {right} if noise < 0.01 else verdicts <= {right, None}


def test_a_service_stores_alerts_from_rtsp_feeds_its_watchdog_and_reloads(
    rtsp_server, flyby, site_file, cleanup, monkeypatch, tmp_path, tmp_path_factory
):
    server = rtsp_server()
    cleanup(RtspCamera(flyby(), server.url("t0ken")))
    systemd = cleanup(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(address := str(tmp_path_factory.mktemp("s") / "notify"))
    systemd.settimeout(180)
    monkeypatch.setenv("NOTIFY_SOCKET", address)
    camera = {"source": server.url("t0ken"), "heading": 90, "field_of_view": 40}
    watch = cleanup(Watch(tmp_path, site_file(camera)))
    assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]

    end = wait_for(lambda: watch.events("track_end"))[0]
    folder = AlertFolder.of(watch.state, end["alert"])
    wait_for(folder.clip.exists)
    alert = Store(watch.state, read_only=True).alert(end["alert"]).event
    assert alert["certainty"] in ("possible", "identified") and 70 < alert["azimuth"] < 110
    tracks = folder.read_tracks()
    pictures = {
        round(frame.time, 2): frame.pixels for frame in read_frames(folder.clip, colour=False)
    }
    seconds, _, _, x, y, w, h = next(
        row for row in tracks["rows"] if row[0] == tracks["alert_time"]
    )
    sky = pictures[round(seconds, 2)][20:52].astype(int)
    assert sky[round(128 * (y + h / 2)) - 20, round(160 * (x + w / 2))] > np.median(sky) + 25

    site_file(camera, {"name": "Added", "source": server.url("s3cret-t0ken-0123456789abcdef")})
    watch.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "Added" in [event["camera"] for event in watch.events("camera_offline")])
    assert stop(watch, signal.SIGTERM) == 0
    assert "t0ken" not in watch.log.read_text() + str(watch.events())


def test_a_trial_names_what_works_and_leaves_a_running_site_alone(
    site_file, flyby, broker, hook, skyspeck_command, cleanup, tmp_path
):
    subscriber, answers = cleanup(Subscriber(broker)), [204, 401]
    requests = hook(port := free_port(), lambda _: answers.pop(0))
    tak = cleanup(socket.socket(type=socket.SOCK_DGRAM))
    tak.bind((LOOPBACK, 0))
    outlets = f"""certainty = 'identified'
        mqtt.url = '{broker.url}'
        tak.url = 'udp://{LOOPBACK}:{tak.getsockname()[1]}'
        webhook = {{url = 'http://{LOOPBACK}:{port}/s3cret', events = 'alert'}}"""
    camera = {"source": flyby(), "latitude": 51.5, "longitude": 0}
    outcome = skyspeck_command("watch", site_file(camera, more=outlets), "--test")
    assert (outcome.status, "5 of 5 worked" in outcome.stderr) == (0, True)
    assert "camera North: gave a 160×128 picture in h264" in outcome.stderr
    sent = json.loads(outcome.stdout), requests[0][0], wait_for(subscriber.events)[0]
    assert [event["event"] for event in sent] == ["test"] * 3
    assert b"TEST of Skyspeck" in tak.recv(9000)
    assert list(subscriber.latest) == ["skyspeck/events"]
    assert not (tmp_path / "site-state").exists()

    absent = camera | {"name": "Absent", "source": f"rtsp://{LOOPBACK}:{free_port()}/s3cret"}
    outcome = skyspeck_command("watch", site_file(camera, absent, more=outlets), "--test")
    assert (outcome.status, "s3cret" in outcome.stderr) == (1, False)
    assert [line for line in outcome.stderr.splitlines() if "FAILED" in line] == [
        "FAILED  camera Absent: Connection refused",
        "FAILED  webhook: it answered 401 Unauthorized",
    ]
