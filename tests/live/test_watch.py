"""The command itself, with the shipped models, against real servers."""

import signal
import socket
from datetime import datetime, timedelta

import pytest
from live_rig import LOOPBACK, RtspCamera, Served, Subscriber, Watch, wait_for

from skyspeck.core.errors import InputError
from skyspeck.live.config.site_file import read_site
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
    wait_for(lambda: watch.events()[-1]["event"] == "camera_offline")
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


def test_the_live_demo_finds_a_drone_and_stops_on_sigterm(cleanup, tmp_path):
    demo = cleanup(Served(tmp_path, "demo", "--live"))
    wait_for(lambda: demo.get("healthz").json()["online"] == 4)
    assert {x["sensor"] for x in demo.get("api/cameras").json()} == {"thermal", "visible"}
    wait_for(lambda: "North fence" in [x["camera"] for x in demo.get("api/alerts").json()])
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
        ([tmp_path / "none.toml"], "none.toml: No such file"),
        ([tmp_path / "none.mp4"], "none.mp4 is no video file"),
        ([tmp_path / "text.mp4", "--state", tmp_path / "state"], "text.mp4: not a video"),
    ):
        outcome = skyspeck_command("watch", *arguments)
        assert (outcome.status, complaint in outcome.stderr) == (1, True)


def test_a_camera_loads_its_own_classifier(site_file, tmp_path):
    camera = {"source": f"rtsp://{LOOPBACK}:1", "classifier": SHIPPED / "thermal.onnx"}
    with pytest.raises(InputError, match="holds a thermal model, but a tracks one is needed"):
        Supervisor(read_site(site_file(camera)), tmp_path / "state")


@pytest.mark.parametrize(("options", "device"), [([], "cuda"), (["--device", "cpu"], "cpu")])
def test_the_device_reaches_the_detector(site_file, skyspeck_command, monkeypatch, options, device):
    def load_detector(_sensor, settings, **_):
        raise InputError(f"asked for {settings.device}")

    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(pipeline, "load_detector", load_detector)
    site = site_file({"source": f"rtsp://{LOOPBACK}:1"}, more="device = 'cuda'")
    assert f"asked for {device}" in skyspeck_command("watch", site, *options).stderr
