"""Follows each tutorial, with the commands and programs that stand on its page."""

import csv
import json
import re
import shlex
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest
from live_rig import LOOPBACK, Served, wait_for

from skyspeck.live import demo
from skyspeck.training.thermal import recipe

ROOT = Path(__file__).parents[1]


class Reader:
    """Takes a page's steps in order: each line of a shell block, and each other block whole."""

    def __init__(self, page, skyspeck_command, capsys):
        self._command, self._capsys, self.steps = skyspeck_command, capsys, []
        text = (ROOT / "docs/tutorials" / page).read_text("utf-8")
        for language, block in re.findall(r"```(sh|python|toml|text)\n(.*?)```", text, re.DOTALL):
            self.steps += block.splitlines() if language == "sh" else [block]

    def _arguments(self, command):
        program, *arguments = shlex.split(self.steps.pop(0))
        assert (program, arguments[0]) == ("skyspeck", command)
        return arguments

    def runs(self, command):
        outcome = self._command(*self._arguments(command))
        assert outcome.status == 0, outcome.stderr
        return outcome

    @contextmanager
    def serves(self, command):
        with Served(Path.cwd(), *self._arguments(command)) as served:
            yield served
            served.process.terminate()
            assert served.process.wait() == 0

    def runs_program(self):
        exec(self.steps.pop(0), {})
        return self._capsys.readouterr().out

    def sees(self, printed, varying):
        """The page's next block was printed, but for `...` and what the pattern `varying` finds."""
        fixed_parts = re.split(rf"\.\.\.|{varying}", self.steps.pop(0).strip())
        assert re.search(".*".join(map(re.escape, fixed_parts)), printed, re.DOTALL), printed

    def appends_to(self, path):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write("\n" + self.steps.pop(0))


@pytest.fixture
def reader_of(skyspeck_command, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", LOOPBACK)
    return lambda page: Reader(page, skyspeck_command, capsys)


@pytest.fixture
def phone(monkeypatch):
    """The messages that have reached `PHONE_URL`."""
    messages = []

    class Phone(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(200)
            self.end_headers()

    with HTTPServer((LOOPBACK, 0), Phone) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("PHONE_URL", f"json://{LOOPBACK}:{server.server_port}")
        yield messages
        server.shutdown()


def test_from_a_recording_to_a_report(reader_of):
    reader = reader_of("recording.md")
    reader.runs("demo")
    # Processors round differently, and one of these drones is only just identified.
    close_calls = r"\d+(?= detections| identified| possible| × possible)|  1 × identified.*\n"
    reader.sees(reader.runs("detect").stderr, varying=close_calls)
    assert "2 drone sightings" in Path("results/report.html").read_text("utf-8")
    assert Path("results/simulated-thermal.skyspeck.mp4").exists()
    assert len(re.findall(r"Track \d+: alert at .*, as [a-z]+", reader.runs_program())) == 2

    rows = csv.DictReader(reader.runs("detect").stdout.splitlines())
    assert len({row["track"] for row in rows if row["label"] == "drone"}) == 1
    assert Path("results/report-2.html").exists()
    assert reader.steps == []


def test_from_cameras_to_a_phone_and_a_map(reader_of, phone, monkeypatch):
    """The demo keeps recordings that are there already, so it gets small, short ones."""
    monkeypatch.setattr(demo, "SIZE_WH", (208, 128))
    monkeypatch.setattr(demo, "FRAMES", 71)
    monkeypatch.setattr(demo, "EMPTY_FRAMES", 21)
    reader = reader_of("cameras.md")
    reader.appends_to("depot.toml")
    assert "It would have a position over" in reader.runs("plan").stdout

    demo.write_demo_site(Path("skyspeck-demo/live"))
    with reader.serves("demo") as site:
        cameras = site.get("api/cameras").json()
    assert len(cameras) == 4

    reader.appends_to("skyspeck-demo/live/site.toml")
    reader.sees(reader.runs("watch").stderr, varying="416×256")
    assert [message["title"] for message in phone] == ["TEST of Skyspeck at Simulated site"]

    with reader.serves("watch"):
        message = wait_for(lambda: phone[1:])[0]
    # Which cameras see the drone first, and whether it has a position by then, depends on timing.
    told = r"Possible|(?<=seen by ).*(?= at )|\d+|January|(?<=It )(?s:.*)"
    reader.sees(f"{message['title']}\n{message['message']}", varying=told)
    assert message["attachments"]

    reader.runs("report")
    assert re.search(r">[1-9]\d*</b>\w+ drones?<", Path("month.html").read_text("utf-8"))
    assert float(re.search(r"were ([\d.]+) m from the log", reader.runs("accept").stdout)[1]) < 2
    assert reader.steps == []


def test_from_footage_to_a_better_model(reader_of, monkeypatch):
    monkeypatch.setattr(recipe, "EPISODES_A_ROUND", 2)
    monkeypatch.setattr(recipe, "STEPS_A_ROUND", 4)
    monkeypatch.setitem(recipe.train_thermal.__kwdefaults__, "rounds", 1)
    reader = reader_of("better-model.md")

    reader.runs_program()
    with reader.serves("watch") as watch:
        wait_for(lambda: sum(not x["recording"] for x in watch.get("api/alerts").json()) >= 3)
        for incident in watch.get("api/incidents").json():
            url = f"{watch.url}api/incidents/{incident['id']}/mark"
            httpx.put(url, json={"mark": "nothing"}, timeout=None).raise_for_status()
    reader.sees(reader.runs("learn").stdout, varying=r"(?<=of 20) +\d+")

    reader.runs_program()
    assert "240 drone" in reader.runs("data").stdout
    assert reader.runs("train").stdout.strip() == str(Path("runs/site/model.onnx"))
    reader.runs("eval")
    reader.runs("eval")
    assert re.search(r"shipped.*site", reader.runs("compare").stdout)
    reader.runs("detect")
    assert Path("rows.csv").exists()
    assert reader.steps == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", _prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def _prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def test_every_link_in_the_manual_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", _prose(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
