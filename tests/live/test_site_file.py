import re
from datetime import datetime

import pytest

from skyspeck.core.errors import InputError
from skyspeck.live.config.site_file import read_site, site_of_one_camera
from skyspeck.live.config.values import Hours
from skyspeck.sources.urls import Endpoint

URL = "rtsp://admin:s3cret@127.0.0.1/main"
CAMERA = {"source": URL}


def test_a_file_from_a_windows_editor_reads_the_same(site_file):
    path = site_file({"source": URL, "name": "Tör", "sensor": "Colour", "armed": "18:00 – 6:00"})
    plain = read_site(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n"))
    assert read_site(path) == plain
    assert (plain.camera[0].name, plain.camera[0].sensor) == ("Tör", "visible")


@pytest.mark.parametrize(
    ("keys", "more", "complaint"),
    [
        ({"sensitivty": 1}, "", "camera[1].sensitivty: unknown key (did you mean sensitivity?)"),
        ({}, "[mqtt]\nulr = 'x'", "mqtt.ulr: unknown key (did you mean url?)"),
        ({}, "[[webhook]]\nzzz = 1", "webhook[1].zzz: unknown key (the keys here are"),
        ({}, "[[cameras]]", "cameras: unknown key (did you mean camera?)"),
        ({"ignore": [[[0, 0], [320, 0], [1, 1]]]}, "", "ignore[1][2][1]: 320 lies outside"),
        ({"ignore": [[[0, 0], [1, 1]]]}, "", "camera[1].ignore[1]: list should have at least 3"),
        ({"heading": 10}, "", "field_of_view is missing"),
        ({"latitude": 91, "longitude": 0}, "", "camera[1].latitude"),
        ({"armed": "6pm-6am"}, "", "camera[1].armed[1]: expected hours"),
        ({"name": "a\nb"}, "", "camera[1].name: expected one line"),
        ({"sensor": "radar"}, "", "'thermal' or 'visible'"),
        ({"source": "admin:s3cret@127.0.0.1/main"}, "", "no video file, device or URL"),
        ({"source": "rtps://admin:s3cret@127.0.0.1"}, "", "camera[1].source: expected a URL"),
        ({"source": "rtsp://a:${NOT_SET}@127.0.0.1"}, "", "variable NOT_SET is not set"),
        ({"weights": "none.onnx"}, "", "none.onnx: no such file"),
        ({"classifier": "none.onnx"}, "", "none.onnx: no such file"),
        ({}, "version = 2", "needs a newer release"),
        ({}, "timezone = 'Europe/Nowhere'", "timezone: invalid timezone"),
        ({}, "name = s3cret", "line 1"),
        ({}, "name = \u201cs3cret\u201d", "line 1, column 8); use straight quotes"),
        ({}, "name =\u00a0's3cret'", "special space"),
        ({}, r'events = "C:\Users\s3cret"', "backslashes in single quotes"),
        ({}, r'events = "logs\new.jsonl"', "events: put a path with backslashes"),
        ({}, "[clips]\nbefore = 2,5", "line 2, column 11); write a decimal point"),
        ({}, "events = '~events.jsonl'", "events: starts with ~"),
        ({}, "device = 'abacus'", "device: input should be 'cpu'"),
        ({}, "[console]\nlisten = '0.0.0.0'", "console: a token is needed"),
        ({}, "[console]\nhosts = 'watch.example'", "console: a token is needed"),
        ({}, "[console]\ntoken = 's3cret'", "console.token"),
        ({}, "[mqtt]\nurl = 'mqtt://127.0.0.1'\ntopic = 'a/#'", "mqtt.topic"),
        ({}, "[mqtt]\nurl = 'mqtt://127.0.0.1'\nca = 'site.toml'", "not encrypted"),
        ({}, "[tak]\nurl = 'udp://127.0.0.1'", "needs a latitude and longitude"),
        ({}, '[webhook]\nurl = "http://127.0.0.1"\nheaders.A = "s3cret\\n2"', "headers.A"),
    ],
)
def test_a_fault_is_named_without_any_secret(site_file, keys, more, complaint):
    with pytest.raises(InputError, match=re.escape(complaint)) as refusal:
        read_site(site_file(CAMERA | keys, more=more))
    assert "s3cret" not in str(refusal.value).partition("site.toml")[2]


def test_utf_16_is_named(site_file):
    path = site_file(CAMERA)
    path.write_text(path.read_text(), "utf-16")
    with pytest.raises(InputError, match="UTF-8"):
        read_site(path)


def test_two_cameras_cannot_share_a_name(site_file):
    with pytest.raises(InputError, match="2 are named 'north-gate'"):
        read_site(site_file(CAMERA | {"name": "North gate"}, CAMERA | {"name": "north-gate"}))


def test_a_password_from_the_environment_is_taken_letter_for_letter(site_file, monkeypatch):
    monkeypatch.setenv("PASSWORD", "a%41@/:#?${X}")
    monkeypatch.setenv("PLACE", "127.0.0.1:554")
    site = read_site(site_file({"source": "rtsp://admin:${PASSWORD}@${PLACE}/main"}))
    endpoint = Endpoint.of(site.camera[0].source)
    assert (endpoint.password, endpoint.port) == ("a%41@/:#?${X}", 554)
    assert "a%" not in repr(site)


def test_any_name_gets_an_id_of_its_own_that_is_safe_in_paths_and_topics(site_file):
    names = "<script>", "=1+1", "a/#", "a/+", "../x", "..", "北门", "南门", "Gate\u00a02"
    ids = [x.id for x in read_site(site_file(*(CAMERA | {"name": x} for x in names))).camera]
    assert all(re.fullmatch("[a-z0-9][a-z0-9_-]*", name) for name in ids)
    assert len(set(ids)) == len(names)


def test_paths_are_relative_to_the_site_file(site_file, tmp_path):
    (tmp_path / "clip.mp4").touch()
    site = read_site(site_file({"source": "clip.mp4"}, more="events = 'log/events.jsonl'"))
    assert site.camera[0].source == tmp_path / "clip.mp4"
    assert site.events == tmp_path / "log/events.jsonl"


def test_a_device_is_asked_for_16_bits(site_file):
    path = site_file({"source": "/dev/video9", "device.format": "y16", "device.size": "640x512"})
    options = read_site(path).camera[0].stream_settings.options
    assert options == {"input_format": "gray16le", "video_size": "640x512"}


@pytest.mark.parametrize(
    "source",
    ["rtsp://admin:p@ss/w@127.0.0.1:554/t0ken", " rtsp://admin:pw@127.0.0.1:554", "${CAMERA_URL}"],
)
def test_a_lone_camera_is_named_after_its_host(source, monkeypatch):
    monkeypatch.setenv("CAMERA_URL", "rtsp://admin:pw@127.0.0.1:554/main")
    site = site_of_one_camera(source, None)
    assert site.camera[0].name == "127.0.0.1:554"
    assert site.console.listen.is_loopback


@pytest.mark.parametrize(
    ("hours", "moment", "is_armed"),
    [  # 1 January 2027 is a Friday.
        ("18:00-06:00", "01 18:00", True),
        ("18:00-06:00", "01 05:59", True),
        ("18:00-06:00", "01 06:00", False),
        ("mon-fri 22:00-6:00", "02 03:00", True),
        ("mon-fri 22:00-6:00", "03 03:00", False),
        ("mon-fri 22:00-6:00", "04 03:00", False),
        ("Saturday, Sunday", "03 23:59", True),
        ("Saturday, Sunday", "04 00:00", False),
        ("fri-mon 00:00-24:00", "04 12:00", True),
        ("fri-mon 00:00-24:00", "05 12:00", False),
    ],
)
def test_armed_hours(hours, moment, is_armed):
    assert Hours.parse(hours).include(datetime.fromisoformat(f"2027-01-{moment}")) == is_armed
