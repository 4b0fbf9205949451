"""Every Python program in 0.1.0's docs, taken from the history and run as it stands."""

import json
import re
from pathlib import Path

import pytest

from skyspeck.simulation import Target, straight, thermal_scene

PRINTS = {
    ("README.md", 0): r"\]\] \[.*'drone'.*\] \[[12]",
    ("docs/data-sets.md", 0): r"data6 1 \[\[ *16.5 +26.5 +24.5 +34.5\]\] \[1\]",
    ("docs/evaluating.md", 0): r"^100.0 \(100.0, 100.0\)",
    ("docs/evaluating.md", 1): r"'ap_centre': 100.0",
    ("docs/library.md", 0): r"\d\.\d\d s: track [12] at \d+, \d+",
    ("docs/library.md", 1): r"\[\[ *\d+\.\d* +\d",
    ("docs/library.md", 2): r"89 \['(drone|bird|aircraft|unknown)'",
    ("docs/thermal-paper.md", 0): r"\n4 \[\[ *(19|2[01])\.\d* +1[789]\.\d*\]",
}
"""By page and place on it."""


@pytest.fixture(scope="module")
def programs(from_release):
    pages = from_release("grep", "-l", "```python", "{}", "--", "README.md", "docs").decode()
    return {
        (page.partition(":")[2], place): program
        for page in pages.split()
        for place, program in enumerate(
            re.findall(r"```python\n(.*?)```", from_release("show", page).decode(), re.DOTALL)
        )
    }


def flight(frames):
    drone = Target(straight((16, 18), (30, 4)), size=2, contrast=25)
    return [frame.pixels for frame, _ in thermal_scene([drone], frames=frames, size_wh=(56, 48))]


def test_no_program_is_left_out(programs):
    assert programs.keys() == PRINTS.keys()


@pytest.mark.parametrize(("page", "place"), PRINTS)
def test_a_program_runs(
    programs, page, place, tmp_path, monkeypatch, capsys, write_video, write_images
):
    monkeypatch.chdir(tmp_path)
    program = programs[page, place]
    if "clip.mp4" in program:
        pictures = (
            flight(9) if "Paper" in program else [f.pixels for f, _ in thermal_scene(frames=60)]
        )
        write_video(Path("clip.mp4"), pictures)
    for root in "DAUB", "DATA":
        Path(root, "data_label").mkdir(parents=True)
        for name in "data6", "data11":
            write_images(Path(root, name), flight(2))
            Path(root, f"data_label/{name}.txt").write_text("frame:0 0\nframe:1 1 object:1 20 30")
    box = {"bbox": [16.5, 26.5, 8, 8], "score": 0.9}
    boxes = [box | {"image_id": f"{name}/1.png"} for name in ("data6", "data11")]
    Path("theirs.json").write_text(json.dumps(boxes))

    exec(program, {})

    assert re.search(PRINTS[page, place], capsys.readouterr().out)
