"""A site that cannot see says so, and one that runs can be changed."""

import gc
import json
import shutil
import sys
import threading
import time
import weakref
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from live_rig import Subscriber, wait_for

from skyspeck.core.errors import InputError
from skyspeck.live import backoff
from skyspeck.live import supervisor as supervising
from skyspeck.live.cameras import health
from skyspeck.live.cameras.steadiness import MoveDetector
from skyspeck.live.notifying.troubles import camera_troubles
from skyspeck.live.siting.reach import USUAL_PX
from skyspeck.live.storage.sight import camera_seconds
from skyspeck.prepare.health import PictureMonitor
from skyspeck.sources.streams import receiver
from skyspeck.sources.video_pixels import pixels_of


@pytest.fixture
def quiet(spot_clip):
    return {"source": spot_clip(shown=(), length=10), "loop": True}


@pytest.fixture
def blind(monkeypatch):
    """Its `verdict` is what the pipeline says of every picture."""
    picture = SimpleNamespace(verdict="")
    monkeypatch.setattr(PictureMonitor, "update", lambda *_: picture.verdict)
    return picture


def told(supervisor):
    return [(x["event"], x["reason"]) for x in supervisor.events() if "since" in x]


def is_well(supervisor):
    return supervisor.web.get("healthz").json()["status"] == "ok"


def test_a_blind_spell_is_told_once_at_each_end(supervisor_of, quiet, blind):
    supervisor = supervisor_of(quiet)
    wait_for(lambda: is_well(supervisor))
    blind.verdict = "covered"
    (event,) = wait_for(lambda: supervisor.events("camera_degraded"))
    assert supervisor.cameras["north"].degraded == {"covered": event["since"]}
    assert supervisor.problems() == ["North: the lens is covered"]
    assert not is_well(supervisor)
    blind.verdict = ""
    wait_for(lambda: supervisor.events("camera_recovered"))
    assert told(supervisor) == [("camera_degraded", "covered"), ("camera_recovered", "covered")]
    assert is_well(supervisor)


def test_fog_is_told_shown_and_counted_as_reduced(
    supervisor_of, write_video, monkeypatch, tmp_path
):
    monkeypatch.setattr("skyspeck.prepare.health.SAMPLE_EVERY_S", 0.04)
    scene = np.kron(np.random.default_rng(0).integers(-35, 35, (16, 20)), np.ones((4, 4)))
    pictures = [np.uint8(100 + contrast * scene) for contrast in [1] * 10 + [0.3] * 60]
    aim = {"heading": 0, "field_of_view": 40}
    supervisor = supervisor_of({"source": write_video(tmp_path / "fog.mkv", pictures), **aim})
    supervisor.store.heartbeat()
    wait_for(lambda: told(supervisor))
    (camera,) = supervisor.web.get("api/cameras").json()
    assert told(supervisor) == [("camera_degraded", "poor_visibility")] and not camera["blind"]
    assert camera["visibility"] == pytest.approx(0.3**0.75, abs=0.05)
    assert camera["range"] == round(0.35 * 110 / USUAL_PX["thermal", "sky"][1])
    assert 'visibility_ratio{camera="North"} 0.' in supervisor.web.get("metrics").text
    assert "half as far" in next(camera_troubles(supervisor.cameras.values())).sentence
    wait_for(lambda: supervisor.events("camera_offline"))
    monkeypatch.setattr("skyspeck.live.storage.store.HEARTBEAT_EVERY_S", 0)
    supervisor.store.heartbeat()
    assert camera_seconds(supervisor.store, (0, time.time()))["North"]["reduced"] >= 2


def test_a_restart_is_no_recovery_until_the_picture_has_been_watched(
    supervisor_of, quiet, blind, monkeypatch, broker, cleanup
):
    blind.verdict = "frozen"
    before = supervisor_of(quiet)
    wait_for(lambda: told(before))
    before.check()
    before.stop()
    blind.verdict = ""  # As it is while a new connection has not yet shown the freeze.
    monkeypatch.setattr(health, "SETTLING_S", 1e9)
    subscriber = cleanup(Subscriber(broker))
    after = supervisor_of(quiet, more=f"[mqtt]\nurl = '{broker.url}'")
    assert b"frozen" in wait_for(lambda: subscriber.latest.get("skyspeck/cameras/north/degraded"))
    wait_for(lambda: after.cameras["north"].statistics.examined > 2)
    assert after.problems() == ["North: the picture is frozen"]
    monkeypatch.setattr(health, "SETTLING_S", 0)
    wait_for(lambda: after.events("camera_recovered"))
    assert told(after) == [("camera_degraded", "frozen"), ("camera_recovered", "frozen")]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_lens_stays_covered_when_its_camera_connects_again(
    supervisor_of, write_video, monkeypatch, tmp_path, restarts
):
    """The second connection shows only the cover, which a new pipeline would take for the scene."""
    monkeypatch.setattr(health, "SETTLING_S", 0)
    monkeypatch.setattr("skyspeck.prepare.health.SAMPLE_EVERY_S", 0.1)
    monkeypatch.setattr("skyspeck.prepare.health.BLIND_AFTER_S", 0.2)
    scene = np.kron(np.random.default_rng(0).integers(60, 120, (16, 20)), np.ones((4, 4), int))
    cover = [np.random.default_rng(n).integers(89, 91, (64, 80), np.uint8) for n in range(25)]
    seen = [np.uint8(scene + grain - 89) for grain in cover[:15]]
    source = write_video(tmp_path / "camera.mkv", seen + cover)
    supervisor = supervisor_of({"source": source}, running=False)
    spell = [("camera_degraded", "covered"), ("camera_recovered", "covered")]
    for later, expected in ((cover, spell[:1]), (seen, spell[:1]), (seen, spell)):
        if restarts:
            supervisor.start()
            wait_for(lambda x=supervisor: x.cameras["north"].is_finished)
        else:
            with pytest.raises(InputError, match="has ended"):
                supervisor.cameras["north"].step()
        assert told(supervisor) == expected
        write_video(source, later)
        if restarts:
            supervisor.stop()
            supervisor = supervisor_of({"source": source}, running=False)


@pytest.mark.parametrize(
    ("keys", "is_told"), [({}, True), ({"tilt": 40}, False), ({"source": "other.mkv"}, False)]
)
def test_a_lens_that_is_covered_between_two_runs_is_noticed(
    supervisor_of, write_video, monkeypatch, tmp_path, keys, is_told
):
    """Unless the site file says that the camera now looks elsewhere, as at a bare sky."""
    monkeypatch.setattr("skyspeck.prepare.health.SAMPLE_EVERY_S", 0.1)
    monkeypatch.setattr("skyspeck.prepare.health.BLIND_AFTER_S", 0.2)
    monkeypatch.setattr("skyspeck.live.cameras.worker.reporter.FIRST_SCENE_S", 0.3)
    scene = np.kron(np.random.default_rng(0).integers(60, 120, (16, 20)), np.ones((4, 4), int))
    cover = [np.random.default_rng(n).integers(89, 91, (64, 80), np.uint8) for n in range(25)]
    camera = {"source": tmp_path / "camera.mkv", "privacy": [[[0, 0], [0.3, 0], [0.3, 1], [0, 1]]]}
    for pictures, more in (([np.uint8(scene + x - 89) for x in cover], {}), (cover, keys)):
        source = write_video(tmp_path / (camera | more)["source"], pictures)
        supervisor = supervisor_of(camera | more | {"source": source})
        wait_for(lambda x=supervisor: x.cameras["north"].is_finished)
        supervisor.stop()
        stored = np.array(supervisor.store.recall("scene/north")["usual"][0])
        assert np.ptp(stored[:, :10]) == 0 < np.ptp(stored)
    assert told(supervisor) == [("camera_degraded", "covered")] * is_told


@pytest.mark.parametrize("reason", ["overload", "disk_full", "moved", "no_picture"])
def test_each_kind_of_trouble_is_an_event_and_so_is_its_end(
    reason, supervisor_of, quiet, monkeypatch
):
    monkeypatch.setattr(health, "WAITS_S", {})
    monkeypatch.setattr(supervising, "UPKEEP_EVERY_S", 0)
    monkeypatch.setattr("skyspeck.live.cameras.statistics.WINDOW_S", 1)
    supervisor = supervisor_of(quiet | {"heading": 0, "field_of_view": 40}, running=False)
    camera, over = supervisor.cameras["north"], threading.Event()

    def shows(kind):
        supervisor.check()
        return (kind, reason) in told(supervisor)

    with monkeypatch.context() as trouble:
        if reason == "overload":
            trouble.setattr("skyspeck.sources.streams.feed.MOST_LAG_S", 0.1)
            trouble.setattr(PictureMonitor, "update", lambda *_: time.sleep(0.3) or "")
        elif reason == "disk_full":
            trouble.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
        elif reason == "moved":
            trouble.setattr(MoveDetector, "update", lambda x, *_: setattr(x, "has_moved", True))
        else:
            trouble.setattr("skyspeck.sources.streams.feed.pixels_of", held_by(over))
        supervisor.start()
        wait_for(lambda: shows("camera_degraded"))
        assert supervisor.problems()
    over.set()

    def recovers():
        camera.coverage.confirm_aim()
        return shows("camera_recovered")

    wait_for(recovers)
    supervisor.stop()


def held_by(event):
    return lambda *arguments: event.wait() and pixels_of(*arguments)


def test_a_moment_of_overload_is_no_event(supervisor_of, quiet, monkeypatch):
    supervisor, clock = supervisor_of(quiet, running=False), SimpleNamespace(time=time.time)
    monkeypatch.setattr(health, "time", clock)
    counts = []
    for now, is_so in ((0, 1), (5, 0), (10, 1), (17, 1), (20, 0), (30, 1), (40, 0), (56, 0)):
        clock.monotonic = lambda now=now: now
        supervisor.cameras["north"].health.note("overload", bool(is_so))
        counts.append(len(told(supervisor)))
    assert counts == [0, 0, 0, 1, 1, 1, 1, 2]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_threads_that_fail_hang_or_die_are_noticed(supervisor_of, quiet, monkeypatch):
    supervisor, over = supervisor_of(quiet, running=False), threading.Event()
    (dispatcher,), archive = supervisor.dispatchers, supervisor.archive
    monkeypatch.setattr(dispatcher, "step", lambda: over.wait() and sys.exit())
    monkeypatch.setattr(archive, "step", lambda: 1 / 0)
    supervisor.start()
    wait_for(lambda: "Clips are not being finished: division by zero" in supervisor.problems())
    for _ in range(250):
        assert supervisor.check() == []
    assert "standard output: its thread does not answer" in supervisor.problems()
    over.set()
    assert wait_for(supervisor.check) == [dispatcher]
    supervisor.stop()


def test_a_reload_leaves_unchanged_cameras_running_and_tells_the_broker(
    supervisor_of, site_file, quiet, broker, cleanup, tmp_path
):
    cameras = [quiet | {"name": name} for name in ("Same", "Changed", "Gone", "New")]
    mqtt = f"[mqtt]\nurl = '{broker.url}'\nhome_assistant = true"
    subscriber, supervisor = cleanup(Subscriber(broker)), supervisor_of(*cameras[:3], more=mqtt)
    wait_for(lambda: len(subscriber.events("camera_online")) == 3)
    before = supervisor.cameras

    cameras[1]["sensitivity"] = 0.9
    site_file(*cameras[:2], cameras[3], more=f"events = 'log'\n[clips]\nquota_gb = 1\n{mqtt}")
    supervisor.reload()
    wait_for(lambda: len(subscriber.events("camera_online")) == 5)
    assert [x is before.get(name) for name, x in supervisor.cameras.items()] == [True, False, False]
    wait_for(lambda: not (before["changed"].is_alive() or before["gone"].is_alive()))
    assert [x["camera"] for x in supervisor.events("camera_online")].count("Same") == 1
    assert supervisor.archive.quota_bytes == 1e9

    first_line = wait_for((tmp_path / "log").read_text).splitlines()[0]
    assert (json.loads(first_line)["event"], json.loads(first_line)["camera"]) == (
        "camera_removed",
        "Gone",
    )
    retained = {topic: payload for topic, payload in subscriber.latest.items() if payload}
    assert not [topic for topic in retained if "gone" in topic]
    assert retained["skyspeck/cameras/same/status"] == retained["skyspeck/status"] == b"online"
    assert "homeassistant/image/skyspeck_new/snapshot/config" in retained


def test_a_camera_that_was_removed_while_the_site_was_down_is_told_of_once(supervisor_of, quiet):
    for name in ("Old", "New", "New"):
        supervisor = supervisor_of(quiet | {"name": name})
        wait_for(lambda supervisor=supervisor: is_well(supervisor))
        supervisor.stop()
    assert [x["camera"] for x in supervisor.events("camera_removed")] == ["Old"]


@pytest.mark.parametrize("fault", [{"sensitivty": 1}, {"source": "site.toml"}])
def test_a_faulty_file_is_refused_and_the_old_one_stays(supervisor_of, site_file, quiet, fault):
    supervisor = supervisor_of(quiet)
    site, camera = supervisor.site, supervisor.cameras["north"]
    site_file(quiet | fault)
    with pytest.raises(InputError, match=r"site\.toml"):
        supervisor.reload()
    assert supervisor.site is site and supervisor.cameras == {"north": camera} and camera.is_alive()
    assert "The site file was refused" in supervisor.problems()[0]
    site_file(quiet)
    supervisor.reload()
    assert not supervisor.problems()


def test_a_refused_login_is_not_tried_again_until_a_reload(supervisor_of, rtsp_server, monkeypatch):
    tries, real = [], receiver.open_video
    monkeypatch.setattr(receiver, "open_video", lambda *a, **k: tries.append(a) or real(*a, **k))
    monkeypatch.setattr(backoff, "FIRST_PAUSE_S", 0.0)
    supervisor = supervisor_of({"source": rtsp_server("right").url("main", "admin:wrong@")})
    (offline,) = wait_for(lambda: supervisor.events("camera_offline"))
    assert "401" in offline["reason"] and "next try is after 3 minutes" in offline["reason"]
    camera = supervisor.cameras["north"]
    camera.unanswered_s = 50
    wait_for(lambda: not camera.unanswered_s)
    assert len(tries) == 1
    supervisor.reload()
    wait_for(lambda: len(tries) == 2)


def test_a_reload_notices_a_new_part_of_a_model(supervisor_of, quiet, tmp_path):
    (tmp_path / "mine.onnx").write_text("a model")
    supervisor = supervisor_of(quiet | {"weights": "mine.onnx"})
    cameras = [supervisor.cameras["north"]]
    for part in "one", "one", "two":
        (tmp_path / "mine.part.onnx").write_text(part)
        supervisor.reload()
        cameras.append(supervisor.cameras["north"])
    assert [a is b for a, b in pairwise(cameras)] == [False, True, False]


def test_a_replaced_camera_is_freed_soon_after_the_reload(
    supervisor_of, site_file, quiet, monkeypatch, request
):
    monkeypatch.setattr(supervising, "UPKEEP_EVERY_S", 0)
    supervisor = supervisor_of(quiet)
    wait_for(lambda: is_well(supervisor))
    supervisor.cameras["north"].cycle = supervisor.cameras["north"]
    old = weakref.ref(supervisor.cameras["north"])
    gc.disable()
    request.addfinalizer(gc.enable)
    site_file(quiet | {"sensitivity": 0.9})
    supervisor.reload()
    wait_for(lambda: not old().is_alive())
    supervisor.check()
    assert old() is None


def test_a_renamed_camera_keeps_its_silence_and_zones_and_no_other_gets_them(
    supervisor_of, tmp_path
):
    supervisor, path = supervisor_of({"source": "/dev/video98"}), tmp_path / "site.toml"
    zones = [[[0, 0], [0.5, 0], [0, 0.5]]]
    supervisor.web.put("api/cameras/north/zones", json={"zones": zones}).raise_for_status()
    supervisor.controls.disarm("north", "Ann")
    path.write_text(path.read_text().replace("North", "Gate"))
    supervisor.reload()
    (gate,) = supervisor.web.get("api/cameras").json()
    assert (gate["armed"], gate["switch"]["user"], gate["drawn_zones"]) == (False, "Ann", zones)
    path.write_text(path.read_text().replace("Gate", "Roof").replace("video98", "video99"))
    supervisor.reload()
    (roof,) = supervisor.web.get("api/cameras").json()
    assert (roof["armed"], roof["drawn_zones"]) == (True, [])
    assert "removed a disarmed camera" in [x.action for x in supervisor.store.audit(2)]


def test_zones_that_hide_the_whole_picture_are_a_problem(supervisor_of):
    def cover(top, bottom):
        return [[0.01, top], [1, top], [1, bottom], [0.01, bottom]]

    camera = {"source": "/dev/video99", "ignore": [cover(0.06, 1)]}
    supervisor = supervisor_of(camera, running=False)
    assert not supervisor.problems()
    for zone in cover(0, 0.1), [[0, 0], [0.1, 0.1], [0.2, 0.2]]:
        reply = supervisor.web.put("api/cameras/north/zones", json={"zones": [zone]})
        assert reply.status_code == 422
    supervisor.cameras["north"].coverage.draw_zones([cover(0, 0.1)])  # As 0.2.0 let one.
    assert "North: the zones hide the whole picture" in supervisor.problems()[0]
