import shutil
import ssl
import subprocess
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from skyspeck.core.errors import InputError
from skyspeck.core.settings import Settings
from skyspeck.sources import Source
from skyspeck.sources.certificates import Trust

PLAYLIST = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"


@pytest.fixture
def camera(tmp_path, write_video, noise, monkeypatch, request):
    """Serves a clip over TLS, with a certificate from an authority that was made the plain way."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    clip = write_video(tmp_path / "served.ts", noise(5, 32, 32), "libx264").read_bytes()
    pem, key = tmp_path / "camera.pem", tmp_path / "camera.key"
    openssl = shutil.which("openssl") or pytest.skip("needs openssl")
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj"
    name = f"subjectAltName=IP:{getattr(request, 'param', '127.0.0.1')}"
    ca, ca_key = tmp_path / "ca.pem", tmp_path / "ca.key"
    subprocess.run([openssl, *make.split(), "/CN=ca", "-out", ca, "-keyout", ca_key], check=True)
    signed = "/CN=camera", "-CA", ca, "-CAkey", ca_key, "-addext", name
    subprocess.run([openssl, *make.split(), *signed, "-out", pem, "-keyout", key], check=True)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.headers["Host"])
            status, body, headers = 200, clip, {}
            if self.path.endswith((".m3u8", "/live")):
                body = PLAYLIST.format(server.segment).encode()
                headers = {"Content-Type": "application/vnd.apple.mpegurl"}
            if self.path in ("/old/a.m3u8", "/old/live"):
                status, headers = 302, {"Location": self.path.removeprefix("/old")}
            elif self.path.startswith("/old/"):
                status, body = 404, b""
            elif self.headers["Authorization"] != "Basic YWRtaW46czNj":
                status, body, headers = 401, b"", {"WWW-Authenticate": 'Basic realm="camera"'}
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.requests, server.pem, server.segment = [], ca, "clip.ts"
        server.url = f"https://admin:s3c@127.0.0.1:{server.server_port}/clip.ts"
        server.fingerprint = sha256(ssl.PEM_cert_to_DER_cert(pem.read_text())).hexdigest()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def frames_with(camera, **trust):
    return len(list(Source(camera.url, trust=Trust(**trust)).frames()))


@pytest.mark.parametrize("trust", [{}, {"fingerprint": "ab" * 32}])
def test_an_unknown_certificate_gets_no_request_and_the_error_shows_what_to_write(camera, trust):
    with pytest.raises(InputError, match=f'fingerprint = "{camera.fingerprint}"') as refusal:
        frames_with(camera, **trust)
    assert camera.requests == [] and "s3c" not in str(refusal.value)


def test_an_authority_vouches_for_a_camera(camera):
    assert frames_with(camera, ca=camera.pem) == 5


@pytest.mark.parametrize("camera", ["127.0.0.2"], indirect=True)
def test_a_certificate_for_another_address_is_taken_only_by_its_fingerprint(camera):
    with pytest.raises(InputError, match="mismatch"):
        frames_with(camera, ca=camera.pem)
    assert frames_with(camera, fingerprint=camera.fingerprint) == 5
    assert set(camera.requests) == {f"127.0.0.1:{camera.server_port}"}


@pytest.mark.parametrize("typed", ["AB" * 32, "sha256 Fingerprint=" + ":".join(["AB"] * 32)])
def test_a_fingerprint_is_taken_as_tools_show_it(typed):
    assert Settings(fingerprint=typed).fingerprint == "ab" * 32


@pytest.mark.parametrize("playlist", ["a.m3u8", "old/a.m3u8", "live", "old/live"])
def test_a_playlist_is_read_with_its_login_wherever_it_has_moved(camera, playlist):
    camera.url = camera.url.replace("clip.ts", playlist)
    assert frames_with(camera, ca=camera.pem) == 5
    assert frames_with(camera, fingerprint=camera.fingerprint) == 5


@pytest.mark.parametrize("playlist", ["a.m3u8", "live"])
def test_the_certificate_of_a_segment_is_checked_too(camera, playlist):
    camera.url = camera.url.replace("clip.ts", playlist)
    camera.segment = f"https://localhost:{camera.server_port}/clip.ts"
    with pytest.raises(InputError, match="mismatch"):
        frames_with(camera, ca=camera.pem)
    assert set(camera.requests) == {f"127.0.0.1:{camera.server_port}"}


@pytest.mark.parametrize("port", ["abc", "99999"])
def test_a_mistyped_port_is_named_without_the_password(monkeypatch, port):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(InputError, match="port is not valid") as refusal:
        list(Source(f"https://admin:s3c@127.0.0.1:{port}/a.m3u8").frames())
    assert "s3c" not in str(refusal.value)
