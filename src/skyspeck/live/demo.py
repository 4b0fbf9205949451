"""A simulated site: recordings that loop, and the site file that plays them as cameras."""

from pathlib import Path

from skyspeck.outputs.files.new_files import appearing_whole
from skyspeck.outputs.files.video import save_scene
from skyspeck.simulation import Target, colour_scene, thermal_scene, weaving

SECONDS, FPS = 16, 12
SITE_FILE = """\
version = 1
name = "Simulated site"
events = "events.jsonl"

[clips]
quota_gb = 0.2

[[camera]]
name = "North fence"
source = "north-fence.mp4"
loop = true
sensor = "thermal"
heading = 10
tilt = 6
field_of_view = 32

[[camera]]
name = "Main gate"
source = "main-gate.mp4"
loop = true
sensor = "visible"
heading = 125
tilt = 8
field_of_view = 50

[[camera]]
name = "Runway"
source = "runway.mp4"
loop = true
sensor = "thermal"
heading = 270
tilt = 4
field_of_view = 24
ignore = [[[0, 0.8], [1, 0.8], [1, 1], [0, 1]]]

[[camera]]
name = "South fence"
source = "south-fence.mp4"
loop = true
sensor = "thermal"
"""


def write_demo_site(folder: Path) -> Path:
    """Files that are there already are kept. Returns the site file."""
    folder.mkdir(parents=True, exist_ok=True)
    frames, size = SECONDS * FPS, (416, 256)
    # Each drone starts and ends out of view, so that the loop has no seam.
    far = Target(weaving((-10, 70), (38, 2), swing=8), size=3, contrast=60)
    near = Target(weaving((470, 96), (-36, 1), swing=12, period=4), size=32)
    scenes = {
        "north-fence": thermal_scene([far], frames=frames, size_wh=size, fps=FPS, seed=3),
        "main-gate": colour_scene([near], frames=frames, size_wh=size, fps=FPS),
        "runway": thermal_scene([], frames=4 * FPS, size_wh=size, fps=FPS, seed=8),
        "south-fence": thermal_scene([], frames=4 * FPS, size_wh=size, fps=FPS, seed=5),
    }
    for name, scene in scenes.items():
        if not (path := folder / f"{name}.mp4").exists():
            with appearing_whole(path) as unfinished:
                save_scene(unfinished, scene, quality=14, key_frame_every=FPS)
    site_file = folder / "site.toml"
    if not site_file.exists():
        site_file.write_text(SITE_FILE, "utf-8")
    return site_file
