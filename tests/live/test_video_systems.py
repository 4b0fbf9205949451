"""Webhooks with a body of the user's own, and the manual's recipes, against a server here."""

import json
import re
import threading
from base64 import b64decode
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote
from xml.etree import ElementTree

import pytest
from live_rig import LOOPBACK

from skyspeck.core.errors import InputError
from skyspeck.live.config.site_file import read_site
from skyspeck.live.outlets import outlets_of
from skyspeck.outputs.publishers.events import DeliveryError

MANUAL = (Path(__file__).parents[2] / "docs/video-systems.md").read_text("utf-8")
ODD_NAME = "../<a b='&'>\" {id}\\ é?#"
SECRET = "p@ss/w+rd"


@pytest.fixture
def system(cleanup, site_file, monkeypatch):
    """It keeps what is `posted`. A path with `login` gives the one session that `/rest` takes."""
    system = SimpleNamespace(posted=[], session=0, password=SECRET)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if "login" in self.path:
                system.session += 1
                is_taken = json.loads(body)["password"] == system.password
            elif is_taken := (
                "/rest" not in self.path
                or self.headers["Authorization"] == f"Bearer t{system.session}"
            ):
                system.posted.append(
                    SimpleNamespace(path=self.path, headers=self.headers, body=body)
                )
            self.send_response_only(200 if is_taken else 401)
            self.end_headers()
            self.wfile.write(json.dumps({"token": f"t{system.session}"}).encode())

    def publisher_for(table):
        here = re.sub(r"https?://(.*@)?\w+\.example(:\d+)?", rf"http://\g<1>{place}", table)
        cameras = ({"name": name, "source": f"rtsp://{LOOPBACK}"} for name in ("North", "South"))
        *_, outlet = outlets_of(read_site(site_file(*cameras, more=here)), lambda _: None)
        return outlet.publisher

    server = cleanup(HTTPServer((LOOPBACK, 0), Handler))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    cleanup(ExitStack()).callback(server.shutdown)
    place = f"{LOOPBACK}:{server.server_port}"
    for name in re.findall(r"\$\{(\w+)", MANUAL):
        monkeypatch.setenv(name, SECRET)
    system.publisher_for = publisher_for
    system.recipe = lambda name: publisher_for(
        re.search(rf"## {name}.*?```toml\n(.*?)```", MANUAL, re.DOTALL)[1]
    )
    return system


def test_the_manuals_recipes_keep_a_cameras_name_as_text(system, event):
    alert = event(camera=ODD_NAME, certainty="possible")
    for name in "Frigate", "Nx", "Milestone", "Genetec":
        system.recipe(name).send(alert)
    frigate, nx, milestone, genetec = system.posted
    summary = f"{ODD_NAME}: possible drone at azimuth 123°, elevation 6° (track 1)"
    path = ["", "api", "events", ODD_NAME, "drone", "create"]
    assert list(map(unquote, frigate.path.split("/"))) == path
    assert json.loads(frigate.body) == {"sub_label": "possible", "duration": 30}
    assert json.loads(nx.body)["description"] == summary
    assert ElementTree.fromstring(milestone.body).findtext("{*}Description") == summary
    assert milestone.headers["Content-Type"] == "text/xml"
    login = b64decode(genetec.headers["Authorization"].removeprefix("Basic ")).decode()
    assert (login, genetec.body) == (f"skyspeck;{SECRET}:{SECRET}", b"")


def test_a_session_is_kept_until_it_runs_out_and_a_refusal_brings_a_long_pause(system, event):
    nx = system.recipe("Nx")
    for lost_sessions in 0, 0, 10:
        system.session += lost_sessions
        nx.send(event())
    assert [x.headers["Authorization"] for x in system.posted] == ["Bearer t1"] * 2 + ["Bearer t12"]
    system.session, system.password = 0, "another"
    with pytest.raises(DeliveryError, match="signing in failed: it answered 401") as refusal:
        nx.send(event())
    assert refusal.value.retry_after_s == 120


def test_a_webhook_may_be_for_some_cameras(system, event):
    nx = system.recipe("Nx")
    assert [nx.wants(event(camera=name)) for name in ("North", "South")] == [True, False]


@pytest.mark.parametrize(
    ("keys", "read", "expected"),
    [
        (
            "body.a = ['{score}', '{position.error}', '{box.x} px']",
            json.loads,
            {"a": [0.9, None, "10 px"]},
        ),
        (
            "headers.content-type = 'application/json'\nbody = '{\"a\": \"{camera}\"}'",
            json.loads,
            {"a": ODD_NAME},
        ),
        (
            "headers.Content-Type = 'application/x-www-form-urlencoded'\nbody = 'a={camera}'",
            parse_qs,
            {"a": [ODD_NAME]},
        ),
    ],
)
def test_each_form_of_body(system, event, keys, read, expected):
    webhook = system.publisher_for(f"[[webhook]]\nurl = 'http://a.example'\n{keys}")
    webhook.send(event(camera=ODD_NAME))
    assert read(system.posted[0].body.decode()) == expected


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("body.text = '{camra}'", "{camra} is neither"),
        ("body = '<a>{camera}</a>'", "needs a Content-Type"),
        ("body.day = 2027-01-01", "body"),
        ("cameras = 'Nort'", "'Nort' is none of North, South"),
    ],
)
def test_a_faulty_body_is_refused_at_the_start(system, keys, complaint):
    with pytest.raises(InputError, match=complaint):
        system.publisher_for(f"[[webhook]]\nurl = 'http://a.example'\n{keys}")
