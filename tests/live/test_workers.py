"""Cameras in real worker processes, with the shipped models."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from live_rig import Watch, wait_for

from skyspeck.core.detections import Detections
from skyspeck.core.frames import CameraMotion
from skyspeck.live.cameras import messages, pool
from skyspeck.live.config.site_file import read_site
from skyspeck.live.storage.alert_folder import AlertFolder
from skyspeck.live.supervisor import Supervisor
from skyspeck.sources import read_frames
from skyspeck.sources.certificates import Trust
from skyspeck.sources.streams.receiver import StreamSettings


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_worker_that_crashes_hangs_or_grows_is_replaced_alone(
    site_file, flyby, tmp_path, monkeypatch, request
):
    cameras = ({"name": name, "source": flyby(), "loop": True} for name in "abc")
    site = read_site(site_file(*cameras, more="workers = 2\nevents = 'events.jsonl'"))
    supervisor = Supervisor(site, tmp_path / "state")
    request.addfinalizer(supervisor.stop)
    supervisor.start()
    a, b, c = supervisor.cameras.values()

    def told(kind, camera):
        events = (event for _, event in supervisor.store.events_after(0, 10_000))
        return [x for x in events if (x["event"], x["camera"]) == (kind, camera.name)]

    def outage(camera, number):
        """The reason for it, once it is over."""
        wait_for(lambda: len(told("camera_online", camera)) > number)
        return told("camera_offline", camera)[number - 1]["reason"]

    assert a.link.worker is c.link.worker is not b.link.worker
    spared, alert = b.link.worker, wait_for(lambda: told("alert", a))[0]
    folder = supervisor.archive.folder(alert["id"])
    wait_for(lambda: sum(x.stat().st_size for x in folder.originals()) > 2000)
    a.link.worker.process.send_signal(signal.SIGSEGV)
    assert all("worker process crashed (Segmentation fault)" in outage(x, 1) for x in (a, c))
    assert told("track_end", a)[0]["alert"] == alert["id"]
    wait_for(folder.clip.exists)
    assert next(read_frames(folder.clip)).size_wh == (160, 128)

    hung = a.link.worker.process
    with monkeypatch.context() as impatient:
        impatient.setattr(pool, "HUNG_AFTER_S", 6)
        examined = a.statistics.examined
        wait_for(lambda: a.statistics.examined > examined + 5)
        hung.send_signal(signal.SIGSTOP)
        wait_for(hung.poll)
    assert all("worker process hung for 6 s" in outage(x, 2) for x in (a, c))
    assert a.link.worker is not c.link.worker  # One of them seems to be the cause.

    for _ in range(2 * pool.SETTLED_AFTER_CHECKS):
        supervisor.pool.check()
    assert supervisor.pool.replaced == 2
    grown = a.link.worker
    monkeypatch.setattr(grown, "_settled_bytes", (grown.memory_bytes - 20e6) / pool.MOST_GROWTH)
    monkeypatch.setattr(pool, "SPARE_BYTES_A_CAMERA", 10e6)
    supervisor.pool.check()
    wait_for(lambda: len(told("camera_offline", a)) == 3)
    assert "worker process grew from" in a.problem
    assert (b.link.worker, told("camera_offline", b), c.state) == (spared, [], "online")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlasts_its_site(how, site_file, flyby, cleanup, tmp_path):
    watch = cleanup(Watch(tmp_path, site_file({"source": flyby(), "loop": True})))
    (alert, *_) = wait_for(lambda: watch.events("alert"))
    folder = AlertFolder.of(watch.state, alert["id"])
    wait_for(folder.tracks.exists)
    _, worker = watch.processes()
    # Ctrl-C may reach both. A worker that has stopped cannot notice a kill by itself.
    worker.send_signal(how if how == signal.SIGINT else signal.SIGSTOP)
    watch.process.send_signal(how)
    status = watch.process.wait(30)
    wait_for(lambda: is_gone(worker), 30)
    if how == signal.SIGINT:
        assert (status, watch.events("camera_offline")) == (0, [])
        assert watch.events("track_end")[0]["alert"] == alert["id"]
        assert "Traceback" not in watch.log.read_text()


@pytest.mark.parametrize("source", [Path(os.fsdecode(b"caf\xe9\n.mp4")), "rtsp://a:b@127.0.0.1/c"])
def test_an_order_arrives_as_it_was_sent(source):
    stream = StreamSettings(source, True, {"framerate": "9"}, Trust(None, "ab" * 32), "left", 2.0)
    privacy = [[(0.0, 0.7), (0.4, 0.7), (0.4, 1.0)]]
    order = messages.Load(stream, "thermal", Path("my.onnx"), None, 0.7, "cpu", privacy)
    line = messages.encode(3, order)
    assert (line.count(b"\n"), messages.decode(line)) == (1, (3, order))


def test_a_report_arrives_as_it_was_sent():
    found = Detections.of([1.25, 2, 3, 4.1], [0.9], "drone", 7, "possible", "hovers")
    motion_sample = messages.MotionSample(
        np.arange(6, dtype=">u2").reshape(2, 3), CameraMotion(1.5, cut=True)
    )
    verdict = messages.TrackVerdict(7, "drone", "possible", "hovers")
    sent = messages.FrameReport(
        1.0, 2.0, (80, 64), 1.0, found, {7: 0.5}, [verdict], [], motion_sample=motion_sample
    )
    _, got = messages.decode(messages.encode(0, sent))
    assert got._replace(found=None, motion_sample=None) == sent._replace(
        found=None, motion_sample=None
    )
    np.testing.assert_equal([tuple(x) for x in got.found], [tuple(x) for x in found])
    np.testing.assert_equal(tuple(got.motion_sample), tuple(motion_sample))
