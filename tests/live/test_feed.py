import gc
import socket
import threading
import time
import weakref
from contextlib import closing
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
from live_rig import LOOPBACK, RtspCamera, wait_for

from skyspeck.core.errors import InputError
from skyspeck.core.pixels import as_rgb
from skyspeck.live.config.camera import CameraConfig
from skyspeck.outputs.files.views import jpeg
from skyspeck.sources.streams import feed, receiver
from skyspeck.sources.streams.feed import choose_live_sensor, live_frames
from skyspeck.sources.streams.packets import Packet, detached, stamps_of
from skyspeck.sources.streams.receiver import (
    FootageEndedError,
    FrameCounts,
    Receiver,
    StreamSettings,
)


@pytest.fixture
def connect(cleanup):
    def frames_and_counts(location, **options):
        counts = FrameCounts()
        connection = cleanup(Receiver(StreamSettings(location, **options), counts))
        return live_frames(connection, counts, colour=False), counts

    return frames_and_counts


@pytest.fixture
def patient(monkeypatch):
    """No frame is left out, however busy the machine."""
    monkeypatch.setattr(feed, "MOST_LAG_S", 60)
    monkeypatch.setattr(receiver, "MOST_WAITING_S", 60)


@pytest.fixture
def mjpeg_camera(cleanup, noise):
    """Sends 20 pictures, ten a second, and then nothing."""
    finished = threading.Event()

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=next")
            self.end_headers()
            for pixels in noise(20, 48, 64):
                picture = jpeg(as_rgb(pixels), 90)
                head = f"--next\r\nContent-Type: image/jpeg\r\nContent-Length: {len(picture)}"
                self.wfile.write(head.encode() + b"\r\n\r\n" + picture + b"\r\n")
                time.sleep(0.1)
            finished.wait()

        def log_message(self, *_):
            pass

    server = cleanup(ThreadingHTTPServer((LOOPBACK, 0), Camera))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield f"http://{LOOPBACK}:{server.server_port}/video"
    finished.set()
    server.shutdown()


def test_a_file_plays_at_its_own_rate_and_depth_and_then_ends(
    connect, patient, write_video, noise, tmp_path
):
    pictures = noise(15, 48, 64).astype(np.uint16) + 7000
    path = write_video(tmp_path / "y16.nut", pictures, "rawvideo", "gray16le")
    started, (frames, _) = time.monotonic(), connect(path)
    played = list(islice(frames, 15))
    assert time.monotonic() - started >= 14 / 25
    assert np.array_equal([frame.pixels for frame in played], pictures)
    assert [frame.time for frame in played] == pytest.approx(np.arange(15) / 25)
    with pytest.raises(FootageEndedError):
        next(frames)


def test_a_loop_of_reordered_frames_keeps_time(connect, patient, write_video, tmp_path):
    pictures = [np.full((48, 64), 50 + 10 * n, np.uint8) for n in range(10)]
    frames, _ = connect(write_video(tmp_path / "b.mp4", pictures, "libx264"), loop=True)
    played = list(islice(frames, 25))
    assert np.diff([frame.time for frame in played]) == pytest.approx(0.04)
    assert np.array_equal(played[3].pixels, played[23].pixels)


def test_mjpeg_is_timed_by_arrival_and_silence_ends_it(connect, patient, mjpeg_camera):
    frames, counts = connect(mjpeg_camera)
    played = list(islice(frames, 20))
    assert played[-1].time > 1.2  # At the 25 a second that FFmpeg assumes, it would be 0.76.
    with pytest.raises(InputError, match="no picture for"):
        next(frames)
    assert counts.received == 20


def test_a_camera_that_accepts_and_sends_nothing_is_given_up(connect, cleanup, monkeypatch):
    monkeypatch.setattr(receiver, "CONNECT_TIMEOUT_S", 0.5)
    silent = cleanup(socket.create_server((LOOPBACK, 0)))
    with pytest.raises(InputError, match="no answer"):
        connect(f"rtsp://{LOOPBACK}:{silent.getsockname()[1]}/main")


def test_a_device_that_is_no_camera_is_named(connect):
    with pytest.raises(InputError, match="/dev/null: Inappropriate ioctl"):
        connect(Path("/dev/null"), options={"input_format": "gray16le"})


def test_a_slow_reader_gets_fresh_frames_and_drops_are_counted(
    connect, write_video, noise, tmp_path
):
    frames, counts = connect(write_video(tmp_path / "a.mkv", noise(25, 32, 32)), loop=True)
    for examined, frame in enumerate(islice(frames, 25), 1):
        assert frame.index + 1 == examined + counts.unexamined
        time.sleep(0.12)
    assert counts.dropped > 10
    assert frame.time > 25 * 0.12 / 2  # Without drops it would be at a third of the time taken.


def test_packets_do_not_pile_up_behind_a_reader_that_is_stuck(connect, flyby, monkeypatch):
    monkeypatch.setattr(receiver, "MOST_WAITING_S", 0.5)
    frames, counts = connect(flyby(), loop=True)
    wait_for(lambda: counts.received > 20)
    assert counts.undecoded > 10
    assert next(frames).time >= 2


def test_rtsp_takes_a_password_as_typed_and_keeps_it_out_of_errors(
    connect, rtsp_server, flyby, cleanup, capfd
):
    server = rtsp_server("s3c@r%et/x")
    cleanup(RtspCamera(flyby(), server.url("main")))
    assert (
        choose_live_sensor(StreamSettings(server.url("main", "admin:s3c@r%et/x@"))).sensor
        == "thermal"
    )
    with pytest.raises(InputError, match="401") as refusal:
        connect(server.url("main", "admin:s3c-wrong@"))
    assert "s3c" not in str(refusal.value) + "".join(capfd.readouterr())


def test_an_ended_connection_is_freed_without_the_garbage_collector(write_video, noise, tmp_path):
    path, counts = write_video(tmp_path / "a.mkv", noise(2, 32, 32)), FrameCounts()

    def play():
        with closing(Receiver(StreamSettings(path), counts)) as connection:
            try:
                list(live_frames(connection, counts, colour=False))
            except FootageEndedError:
                return weakref.ref(connection)

    gc.disable()
    try:
        connection = play()
        wait_for(lambda: connection() is None, 30)
    finally:
        gc.enable()


def test_a_snapshot_url_is_polled_no_faster_than_the_set_rate(connect, patient, cleanup):
    shades = iter(range(0, 250, 10))

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            picture = jpeg(np.full((48, 64, 3), next(shades), np.uint8), 90)
            self.send_response(200)
            self.send_header("Content-Type", "image/jpeg")
            self.send_header("Content-Length", str(len(picture)))
            self.end_headers()
            self.wfile.write(picture)

        def log_message(self, *_):
            pass

    server = cleanup(ThreadingHTTPServer((LOOPBACK, 0), Camera))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    started = time.monotonic()
    frames, _ = connect(f"http://{LOOPBACK}:{server.server_port}/now.jpg", snapshot_fps=10)
    played = list(islice(frames, 5))
    server.shutdown()
    assert np.diff([frame.pixels.mean() for frame in played]) == pytest.approx(10, abs=1)
    assert time.monotonic() - started >= 0.4


def test_a_camera_with_rare_key_frames_is_waited_for(write_video, noise, tmp_path, caplog):
    with av.open(write_video(tmp_path / "a.ts", [noise(32, 32)] * 50, "libx264")) as container:
        stream = container.streams.video[0]
        sent = [packet for packet in container.demux(stream) if packet.size]

        def joined_after_the_key_frame(packets):
            now = time.monotonic()
            waiting = (Packet(data, n, 0, now + n) for n, data in enumerate(packets))
            camera = SimpleNamespace(
                take=waiting.__next__, stream=stream, settings=StreamSettings("rtsp://gate")
            )
            return live_frames(camera, FrameCounts(), colour=False)

        with pytest.raises(InputError, match=r"no key frame for 120 s; set .* interval"):
            next(joined_after_the_key_frame(sent[1:] * 3))
        assert next(joined_after_the_key_frame(sent[1:] + sent)).size_wh == (32, 32)
    assert "rtsp://gate: is still waiting for a key frame" in caplog.text


def test_reordered_pictures_that_lack_their_first_decoding_times_keep_step():
    """These are the stamps of a real RTSP stream with three B-frames, in frames."""
    stamps, last, told = [(None, None), (None, 1), (None, 5), (1, 3), (2, 2), (3, 4)], None, []
    for dts, pts in stamps:
        packet = SimpleNamespace(dts=dts, pts=pts, time_base=1)
        last, delay = stamps_of(packet, last, period=1, reordered=2)
        told.append((last, delay))
    assert told == [(None, 2), (-1, 2), (0, 5), (1, 2), (2, 0), (3, 1)]


def test_a_detached_packet_outlives_the_buffer_that_it_came_in():
    buffer = bytearray(b"picture")
    lent = av.Packet(buffer)
    lent.pts, lent.time_base, lent.is_keyframe = 7, Fraction(1, 25), True
    kept = detached(lent)
    buffer[:] = b"reused!"
    assert bytes(lent) == b"reused!"
    assert (bytes(kept), kept.pts, kept.is_keyframe) == (b"picture", 7, True)


def test_a_cameras_table_reaches_its_stream(tmp_path):
    table = {"name": "gate", "source": "rtsps://gate/main", "sensor": "thermal"}
    more = {"crop": [0, 0, 320, 256], "fingerprint": ":".join(["AB"] * 32), "snapshot_fps": 2}
    settings = CameraConfig.model_validate(table | more).stream_settings
    assert (settings.crop, settings.snapshot_fps) == ("0,0,320,256", 2)
    assert settings.trust.fingerprint == "ab" * 32
    (tmp_path / "ca.pem").write_text("no certificate")
    with pytest.raises(ValueError, match="holds no PEM certificate"):
        CameraConfig.model_validate(table | {"ca": str(tmp_path / "ca.pem")})
