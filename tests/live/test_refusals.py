"""Odd files and requests get a refusal that names the cause."""

import json
import zipfile

import pytest
from PIL import Image

from skyspeck.live.storage.store import Store

CAMERA = {"source": "/dev/video99", "latitude": 51.5, "longitude": 0}
SETTINGS = '<p><entry key="connectString0">127.0.0.1:1:tcp</entry></p>'
AREA = "name = 'Survey'\nlatitude = 51\nlongitude = 0\nradius = 9\nstart = 2027-01-01T00:00:00"
CORNERS = "south_west = [51, 0]\nnorth_east = [52, 1]"


@pytest.mark.parametrize(
    ("more", "complaint"),
    [
        (f"name = {'[' * 5000}{']' * 5000}", "nested too deeply"),
        (f"name{'.a' * 400_000} = 1", "nested too deeply"),
        (f"name{'.a' * 400} = 1", "nested more deeply than the limit"),
        (f"[[authorised]]\n{AREA}\nend = 9999-12-31T23:59:59.999999", "end: expected a time"),
        (f"[console.map]\nplan = 'text.png'\n{CORNERS}", "console.map.plan"),
        (f"[console.map]\nplan = 'cut.png'\n{CORNERS}", "console.map.plan"),
        (f"[console.map]\nplan = 'whole.png'\n{CORNERS}", "No fault found"),
    ],
    ids=["arrays", "dots", "keys", "year", "text", "cut", "whole"],
)
def test_a_check_names_the_fault(site_file, skyspeck_command, tmp_path, more, complaint):
    Image.effect_noise((64, 64), 50).save(tmp_path / "whole.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "whole.png").read_bytes()[:999])
    (tmp_path / "text.png").write_text("no picture")
    assert complaint in skyspeck_command("watch", site_file(CAMERA, more=more), "--check").stderr


@pytest.mark.parametrize(
    ("encoding", "method"),
    [
        ("no-such", zipfile.ZIP_STORED),
        ("shift_jis", zipfile.ZIP_STORED),
        ("utf-8", zipfile.ZIP_LZMA),
        ("utf-8", zipfile.ZIP_BZIP2),
    ],
)
def test_a_reload_with_a_broken_tak_package_is_refused_and_shown(
    supervisor_of, site_file, tmp_path, encoding, method
):
    with zipfile.ZipFile(path := tmp_path / "tak.zip", "w", method) as package:
        package.writestr("a.pref", f'<?xml version="1.0" encoding="{encoding}"?>{SETTINGS}')
    if method != zipfile.ZIP_STORED:
        path.write_bytes(path.read_bytes()[:45] + b"\xff" * 20 + path.read_bytes()[65:])
    supervisor = supervisor_of(CAMERA)
    site_file(CAMERA, more="[tak]\npackage = 'tak.zip'")
    reply = supervisor.web.post("api/reload")
    assert (reply.status_code, "as a TAK data package" in reply.text) == (422, True)
    assert "The site file was refused" in supervisor.problems()[0]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("incidents/acknowledge", {"incidents": ["\ud800"]}),
        ("incidents/acknowledge", {"incidents": [], "\ud800": 1}),
        ("sign-in", {"name": "A", "password": "\ud800"}),
        ("flights", {"name": "A", "start": "9999-12-31T00:00Z", "end": "9999-12-31T23:00-12:00"}),
    ],
)
def test_a_request_that_cannot_be_stored_is_refused(supervisor_of, path, body):
    web, as_json = supervisor_of(CAMERA, running=False).web, {"Content-Type": "application/json"}
    assert web.post(f"api/{path}", content=json.dumps(body), headers=as_json).status_code == 422


def test_an_id_that_is_no_text_is_no_incident(skyspeck_command, tmp_path):
    Store(tmp_path)
    assert "has no incident" in skyspeck_command("evidence", tmp_path, "\udcff").stderr
