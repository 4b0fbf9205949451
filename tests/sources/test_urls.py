import base64
import threading
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from skyspeck.core.errors import InputError
from skyspeck.sources import find_sources, read_frames
from skyspeck.sources.urls import origin_of, without_secrets

PASSWORD = "s3c@r%et/x"


@pytest.fixture
def camera(tmp_path, write_video, noise):
    """Serves a clip to whoever has the password, and counts connections."""
    clip = write_video(tmp_path / "served.ts", noise(5, 32, 32), "libx264").read_bytes()
    login = "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode()

    class Handler(BaseHTTPRequestHandler):
        def setup(self):
            server.connections += 1
            super().setup()

        def do_GET(self):
            allowed = self.headers["Authorization"] == login
            self.send_response(200 if allowed else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Content-Length", str(len(clip) * allowed))
            self.end_headers()
            self.wfile.write(clip * allowed)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.connections, server.place = 0, f"127.0.0.1:{server.server_port}/clip.ts"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.mark.parametrize("typed", [PASSWORD, "s3c%40r%25et%2Fx"])
def test_a_url_connects_and_its_password_is_not_shown(camera, typed):
    (source,) = find_sources([f"http://admin:{typed}@{camera.place}?token=s3c"])
    assert [frame.source for frame in source.frames()] == [f"http://{camera.place}"] * 5
    assert "s3c" not in repr(source)


def test_a_refusal_does_not_show_the_password(camera, capfd):
    url = f"http://admin:wr0ng@{camera.place}"
    with pytest.raises(InputError, match=r"401.*digest algorithm to MD5") as refusal:
        list(read_frames(url))
    assert "wr0ng" not in "".join([*traceback.format_exception(refusal.value), *capfd.readouterr()])


@pytest.mark.parametrize("name", ["list.m3u8", "list.mp4"])
@pytest.mark.parametrize(
    "playlist",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile {}\n",
    ],
    ids=["hls", "concat"],
)
def test_a_local_playlist_opens_no_connection(tmp_path, camera, name, playlist):
    (tmp_path / name).write_text(playlist.format(f"http://{camera.place}"))
    with pytest.raises(InputError, match=name):
        list(read_frames(tmp_path / name))
    assert camera.connections == 0


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://camera:554/main", "rtsp://camera:554/main"),
        ("rtsp://admin:a@b/c?d#e@camera:554/main", "rtsp://camera:554/main"),
        ("rtsp://me@site.org:secret@camera/main", "rtsp://camera/main"),
        ("https://token@camera/a.mp4?signature=1", "https://camera/a.mp4"),
        (
            "rtsp://camera/user=admin&password=secret&c=1",
            "rtsp://camera/user=admin&password=***&c=1",
        ),
        ("http://camera:80/a?user=me@site.org&pwd=secret", "http://camera:80/a"),
        ("http://camera:80/a?pwd=secret&user=me@site.org", "http://camera:80/a"),
        ("rtsp://admin:123/abc@camera/main?channel=1", "rtsp://camera/main"),
    ],
)
def test_secrets_are_left_out_of_a_name(url, shown):
    assert without_secrets(url) == shown


@pytest.mark.parametrize(
    "typed",
    ["admin:s3c@camera/main", "rtsp:/admin:s3c@camera", " rtsp://a:s3c@camera", "camera/?pwd=s3c"],
)
def test_a_mistyped_url_does_not_show_its_password(typed):
    with pytest.raises(InputError, match=r"camera.*: no such file") as refusal:
        find_sources([typed])
    assert "s3c" not in str(refusal.value)


@pytest.mark.parametrize(
    "token",
    [
        "kPzQ3xVb7RmT2aLw",
        "3f2b8c1e-9a4d-4e6f-b7c2-5d8e1f0a9b3c",
        "bot1234:AAHd-qTcvCH1vGWJxfSeo",
        "eyJhbGciOiJIUzI1NiJ9.eyJjYW0iOiJub3J0aCJ9.q7Xk2LmP9vRt4ZsW1bNc8H",
    ],
)
def test_a_token_in_a_path_is_left_out_of_a_name(token):
    shown = without_secrets(f"rtsps://recorder:7441/{token}/live")
    assert shown.startswith("rtsps://recorder:7441/***") and token[-6:] not in shown
    assert shown != without_secrets(f"rtsps://recorder:7441/{token}x/live")
    assert origin_of(f"https://me:pw@chat:8443/hooks/{token}?a=1") == "https://chat:8443"


@pytest.mark.parametrize(
    "path",
    ["Streaming/Channels/101", "north_gate_20240501T120000.mp4", "h264Preview_01_main"],
)
def test_an_ordinary_path_is_shown(path):
    assert without_secrets(f"rtsp://camera/{path}") == f"rtsp://camera/{path}"
