import io
import re
import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from types import SimpleNamespace

import pytest
from live_rig import LOOPBACK, RtspCamera, free_port

from skyspeck.live.config.site_file import read_site
from skyspeck.live.equipment import discovery, inspection, new_site
from skyspeck.sources.certificates import Trust

PASSWORD = "p@ss/w#rd"
SETUP = "setup", "--user", "admin", "--no-bench"
SCHEMA = 'xmlns:tt="http://www.onvif.org/ver10/schema"'


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("CAMERA_PASSWORD", PASSWORD)


@pytest.fixture
def streams(monkeypatch):
    """Stands in for the trial of each stream."""
    monkeypatch.setattr(new_site, "try_stream", lambda channel, *_: ("thermal", channel.size_wh))


def test_a_site_file_with_the_best_stream_and_no_password(
    onvif_camera, rtsp_server, flyby, cleanup, skyspeck_command, tmp_path
):
    server = rtsp_server(PASSWORD)
    cleanup(RtspCamera(flyby(), server.url("video_main")))
    camera = onvif_camera(rtsp_port=server.port, main_bitrate="512K", main_fps=5)
    outcome = skyspeck_command(*SETUP, camera.address)
    assert outcome.status == 0, outcome.stderr
    assert "gave a thermal picture of 160×128" in outcome.stderr
    assert "it sends 5 frames a second" in outcome.stderr
    text = (tmp_path / "site.toml").read_text()
    assert "w#rd" not in text + outcome.stderr and "w%23rd" not in text
    (written,) = read_site(tmp_path / "site.toml").camera
    assert written.source == server.url("video_main", "admin:p%40ss%2Fw%23rd@")

    assert "exists already" in skyspeck_command(*SETUP, camera.address).stderr
    assert (tmp_path / "site.toml").read_text() == text
    (tmp_path / "site.toml").write_text(re.sub(r"# (?!tilt =)(?=\w+ = |\[)", "", text))
    assert read_site(tmp_path / "site.toml").camera[0].ptz.profile == "Profile_Main"


def test_each_failure_is_named_and_the_other_cameras_are_written(
    onvif_camera, streams, skyspeck_command, tmp_path
):
    addresses = onvif_camera("other").address, f"{LOOPBACK}:{free_port()}", onvif_camera().address
    status, _, said = skyspeck_command(*SETUP, *addresses)
    assert status == 1
    assert f"{addresses[0]}: it refuses the user name or password" in said
    assert f"{addresses[1]}: it cannot be reached (Connection refused)" in said
    assert [x.name for x in read_site(tmp_path / "site.toml").camera] == ["Camera 3"]


def test_a_stream_that_does_not_play_is_not_written(onvif_camera, skyspeck_command, tmp_path):
    status, _, said = skyspeck_command(*SETUP, onvif_camera(rtsp_port=free_port()).address)
    assert status == 1 and "its stream gives no picture" in said and "w%23rd" not in said
    assert not (tmp_path / "site.toml").exists()


def test_a_second_password_is_asked_for_and_gets_its_own_variable(
    onvif_camera, streams, skyspeck_command, monkeypatch, tmp_path
):
    answers = iter(["admin", "other"])
    monkeypatch.setattr("sys.stdin", SimpleNamespace(isatty=lambda: True))
    monkeypatch.setattr("typer.prompt", lambda *_, **__: next(answers))
    assert skyspeck_command(*SETUP, onvif_camera().address, onvif_camera("other").address)[0] == 0
    sources = re.findall(r"source = .*\$\{(\w+)", (tmp_path / "site.toml").read_text())
    assert sources == ["CAMERA_PASSWORD", "CAMERA_PASSWORD_2"]


def test_a_camera_that_signs_its_own_certificate(
    onvif_camera, streams, program, skyspeck_command, tmp_path
):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=camera"
    command = program("openssl"), *request.split(), "-keyout", "key.pem", "-out", "cert.pem"
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    camera = onvif_camera(tls=tls)
    said = skyspeck_command(*SETUP, url := f"https://{camera.address}").stderr
    assert "its certificate is not trusted" in said and not camera.asked
    fingerprint = re.search(r'fingerprint = "(\w+)"', said)[1]
    assert skyspeck_command(*SETUP, url, "--fingerprint", fingerprint).status == 0
    assert read_site(tmp_path / "site.toml").camera[0].fingerprint == fingerprint


def test_a_wrong_clock_is_allowed_for_and_told(onvif_camera, streams, skyspeck_command):
    status, _, said = skyspeck_command(*SETUP, onvif_camera(clock_ahead_s=-86_400).address)
    assert status == 0 and re.search(r"its clock is 86,4\d\d s behind", said)


def test_settings_that_erase_small_targets_and_secrets_in_a_streams_path(onvif_camera):
    camera = onvif_camera(main_bitrate="512K")
    camera.answers = {
        "GetServices": "<GetServicesResponse>"
        + "".join(
            f"<Service><Namespace>http://www.onvif.org/{name}/wsdl</Namespace>"
            f"<XAddr>http://{camera.address}/onvif/service</XAddr></Service>"
            for name in ("ver10/media", "ver20/imaging")
        )
        + "</GetServicesResponse>",
        "GetVideoSources": '<VideoSources token="VS_1"><Resolution><Width>3840</Width>'
        "<Height>2160</Height></Resolution></VideoSources>",
        "GetImagingSettings": f"<ImagingSettings {SCHEMA}><tt:Exposure><tt:Mode>AUTO</tt:Mode>"
        "<tt:MaxExposureTime>333333</tt:MaxExposureTime></tt:Exposure><tt:WideDynamicRange>"
        "<tt:Mode>ON</tt:Mode></tt:WideDynamicRange><tt:Extension><tt:NoiseReduction>"
        "<tt:Level>0.8</tt:Level></tt:NoiseReduction></tt:Extension></ImagingSettings>",
        "GetStreamUri": "<Uri>rtsp://admin:secret@0.0.0.0:554/user=admin_password=tlJwpbo6_"
        "channel=${HOME}</Uri>",
    }
    (channel,) = inspection.inspect(f"http://{camera.address}", "admin", PASSWORD, Trust()).channels
    causes = "sensor has 3840×2160", "512 kbit/s", "333 ms", "(WDR)", "noise reduction"
    assert all(x in warning for x, warning in zip(causes, channel.warnings, strict=True))
    assert new_site.Login("admin", PASSWORD, "PW").address(channel.url, is_shown=True) == (
        "rtsp://admin:${PW}@127.0.0.1:554/user=admin_password=${PW}_channel=%24{HOME}"
    )


@pytest.mark.parametrize("kind", [b">tds:Device<", b">dn:NetworkVideoTransmitter<"])
def test_discovery_runs_only_when_asked(
    kind, onvif_camera, streams, skyspeck_command, cleanup, monkeypatch
):
    """The search goes to a responder on loopback in place of the multicast group."""
    camera, probes = onvif_camera(name="Gate"), []
    responder = cleanup(socket.socket(type=socket.SOCK_DGRAM))
    responder.bind((LOOPBACK, 0))
    monkeypatch.setattr(discovery, "GROUP", responder.getsockname())
    monkeypatch.setattr(discovery, "network_cards", lambda: [LOOPBACK])

    def respond():
        with suppress(OSError):
            while not any(kind in probe for probe in probes):
                probe, sender = responder.recvfrom(9000)
                probes.append(probe)
            responder.sendto(b"no XML", sender)
            responder.sendto(camera.onvif.create_probe_match("probe").encode(), sender)

    threading.Thread(target=respond, daemon=True).start()
    assert skyspeck_command(*SETUP).status == 2
    assert skyspeck_command(*SETUP, camera.address, "--out", "other.toml").status == 0
    assert not probes
    monkeypatch.setattr("sys.stdin", io.StringIO("7\n1\n"))
    status, _, said = skyspeck_command(*SETUP, "--discover")
    assert status == 0 and f"1  http://{camera.address}/onvif/device_service  Gate" in said


@pytest.mark.parametrize(("total_fps", "verdict"), [(80, "takes 50%"), (20, "needs 2.0 times")])
def test_it_says_whether_the_machine_carries_the_site(
    total_fps, verdict, onvif_camera, streams, skyspeck_command, monkeypatch
):
    monkeypatch.setattr(new_site, "measure", lambda *_: SimpleNamespace(total_fps=total_fps))
    camera = onvif_camera(main_width=96, main_height=64, sub_width=32, sub_height=32)
    assert verdict in skyspeck_command("setup", "--user", "admin", camera.address).stderr
