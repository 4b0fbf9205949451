import json
import os
from pathlib import Path

import pytest

from skyspeck.core.errors import InputError
from skyspeck.outputs.publishers.events import new_event
from skyspeck.outputs.publishers.json_lines import JsonLinesFile

EVENT = new_event("camera_online", "North", "north", 1.8e9)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mine.mp4", b"\0\0\0 ftypisom\xff"),
        ("site.toml", b"\n[[camera]]\n"),
        ("labels.json", b'{"images": []}\n'),
        ("indented", b'{\n  "event": 1\n}\n'),
    ],
)
def test_a_foreign_file_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: exists and is not JSON Lines"):
        JsonLinesFile(tmp_path / name)


@pytest.mark.parametrize("start", ["", "\n", "{", '{"eve', '{"event": "al', '{"mine": 1}\n'])
def test_a_log_is_continued_at_every_start(tmp_path, start):
    path = tmp_path / "events.jsonl"
    path.write_text(start)
    for _ in range(2):
        JsonLinesFile(path).send(EVENT)
    assert [json.loads(line) for line in path.read_text().splitlines()[-2:]] == [EVENT] * 2


def test_a_pipe_is_not_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        JsonLinesFile(pipe).send(EVENT)
        assert json.loads(reader.read()) == EVENT


def test_standard_output_may_lead_to_a_file_of_other_text(capfd):
    os.write(1, b"Starting\n")
    JsonLinesFile(Path("/dev/stdout")).send(EVENT)
    assert json.loads(capfd.readouterr().out.splitlines()[1]) == EVENT
