"""An overload costs detail, and no camera."""

import threading
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
from live_rig import wait_for

from skyspeck.live.cameras.shedding import Demand, plan_for
from skyspeck.live.cameras.worker.examiner import MOST_REPORTS_AHEAD, Examiner
from skyspeck.outputs.files.video import save_scene
from skyspeck.simulation import thermal_scene
from skyspeck.sources.streams import feed
from skyspeck.sources.streams.feed import Pacer, live_frames
from skyspeck.sources.streams.receiver import FrameCounts, Receiver, StreamSettings

CALM = Demand(fps=25, decoding=0.1, examining=0.1)


@pytest.mark.parametrize(
    ("others", "slows_pictures", "shares"),
    [
        ([CALM], False, [1]),
        ([CALM._replace(examining=1.2)], True, [1]),
        ([CALM._replace(examining=3)], True, [1]),  # An estimate alone takes no frame.
        ([Demand(25, 0.1, 3, 0.3)], True, [1.4 / 3]),
        ([Demand(25, 0.1, 1, 0.3), Demand(25, 0.1, 2)], True, [0.65, 0.325]),
        ([Demand(25, 0.1, 30, 0.9), Demand()], True, [5 / 25, 1]),
    ],
)
def test_pictures_go_first_and_a_snowy_view_pays_for_itself(others, slows_pictures, shares):
    plan = plan_for([CALM, CALM, *others], cores=2)
    assert plan == (slows_pictures, pytest.approx([1, 1, *shares]))


@pytest.mark.parametrize("load", [0.9, 1.5, 2, 4])
def test_frames_are_left_out_evenly_and_only_as_many_as_must_be(load):
    """Examining a frame takes `load` periods, and every hundredth takes five more."""
    pacer, now, taken, lags = Pacer(lambda: 1), 0.0, [], []
    for n in range(1000):
        now = max(now, n / 25)
        if pacer.takes(n / 25, now):
            taken.append(n)
            lags.append(now - n / 25)
            now = pacer.resumed_at = now + load / 25 + 0.2 * (len(taken) % 100 == 0)
    assert len(taken) == pytest.approx(1000 / max(load + 0.05, 1), rel=0.04)
    usual_gap, longest_gap = np.percentile(np.diff(taken), (98, 100))
    assert usual_gap <= np.ceil(load) + 1 and longest_gap <= np.ceil(load) + 5 + 1
    assert max(lags) < feed.MOST_LAG_S


@pytest.mark.parametrize(("codec", "decoded"), [("libx264", 17), ("mjpeg", 5)])
def test_a_share_of_the_frames_is_taken_and_mjpeg_decodes_no_more(
    codec, decoded, write_video, noise, cleanup, tmp_path, monkeypatch
):
    monkeypatch.setattr(feed, "MOST_LAG_S", 60)
    monkeypatch.setattr(feed, "LONGEST_BLIND_S", 60)
    pictures, real = [], feed.FrameReader.decode
    monkeypatch.setattr(feed.FrameReader, "decode", lambda *x: pictures.extend(y := real(*x)) or y)
    layout = "yuvj420p" if codec == "mjpeg" else None
    path, counts = write_video(tmp_path / "a.mkv", noise(25, 32, 32), codec, layout), FrameCounts()
    receiver = cleanup(Receiver(StreamSettings(path), counts))
    frames = list(islice(live_frames(receiver, counts, colour=False, most_share=lambda: 0.25), 5))
    assert [frame.index for frame in frames] == [0, 4, 8, 12, 16]
    assert np.diff([frame.time for frame in frames]) == pytest.approx(0.16)
    assert (len(pictures), counts.dropped) == (decoded, 12)


def test_the_plan_reaches_the_worker_and_the_console(supervisor_of, spot_clip, monkeypatch):
    supervisor = supervisor_of({"source": spot_clip(shown=(), length=10), "loop": True})
    camera = supervisor.cameras["north"]

    def status():
        supervisor.check()
        return supervisor.web.get("api/cameras").json()[0]

    assert wait_for(lambda: (x := status())["cores_needed"] and x)["shed"] == []
    plan = SimpleNamespace(slows_pictures=True, shares=[0.2])
    monkeypatch.setattr("skyspeck.live.supervisor.plan_for", lambda *_: plan)
    monkeypatch.setattr("skyspeck.live.console.pictures.FRESH_WHEN_BUSY_S", 60)
    assert wait_for(lambda: (x := status())["dropped_share"] and x)["shed"] == [
        "pictures",
        "frames",
    ]
    first, examined = (
        supervisor.web.get("api/cameras/north/view").json(),
        camera.statistics.examined,
    )
    wait_for(lambda: camera.statistics.examined > examined + 2)
    assert supervisor.web.get("api/cameras/north/view").json()["time"] == first["time"]


@pytest.mark.parametrize(("key_frames", "resumed"), [(25, 25), (250, 0)])
def test_late_packets_are_skipped_only_up_to_a_key_frame_that_waits_and_still_reach_the_clips(
    key_frames, resumed, cleanup, tmp_path, monkeypatch
):
    monkeypatch.setattr(feed, "MOST_LAG_S", 1e-6)
    monkeypatch.setattr("skyspeck.sources.streams.receiver.MOST_WAITING_S", 60)
    scene = thermal_scene([], frames=30, size_wh=(64, 64), fps=25)
    save_scene(path := tmp_path / "a.mp4", scene, key_frame_every=key_frames)
    counts, packets = FrameCounts(), []
    receiver = cleanup(Receiver(StreamSettings(path), counts))
    wait_for(lambda: counts.received == 30)
    frame = next(live_frames(receiver, counts, colour=False, on_packet=packets.append))
    assert (frame.index, counts.dropped, len(packets)) == (resumed, resumed, resumed + 1)


def test_reports_do_not_pile_up_behind_a_site_that_stalls(supervisor_of, spot_clip, monkeypatch):
    supervisor = supervisor_of({"source": spot_clip(shown=range(60)), "loop": True})
    camera, over, told, tell = supervisor.cameras["north"], threading.Event(), [], Examiner._tell
    monkeypatch.setattr(Examiner, "_tell", lambda *x: told.append(x[0]) or tell(*x))
    wait_for(lambda: len(told) > 2)
    monkeypatch.setattr(camera.coverage, "follow", lambda *_: over.wait())
    before = len(told)
    counts = told[0]._reporter.counts
    received = counts.received
    wait_for(lambda: counts.received > received + 2 * MOST_REPORTS_AHEAD)
    assert len(told) - before <= MOST_REPORTS_AHEAD + 2
    over.set()
    wait_for(lambda: len(told) - before > 2 * MOST_REPORTS_AHEAD)
