"""A simulated site: recordings that loop, and the site file that plays them as cameras."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pymap3d

from skyspeck.core.detections import Result
from skyspeck.core.frames import Array
from skyspeck.core.geometry import Pose
from skyspeck.core.settings import Sensor
from skyspeck.outputs.files.new_files import appearing_whole
from skyspeck.outputs.files.video import save_scene
from skyspeck.simulation.camera import Camera, Imager
from skyspeck.simulation.drawing import Daylight, Heat
from skyspeck.simulation.filming import Scene, held
from skyspeck.simulation.fliers import Flier
from skyspeck.simulation.flights import Flight
from skyspeck.simulation.landscape import colour_landscape, thermal_landscape
from skyspeck.simulation.things import build

FPS, SIZE_WH = 10, (416, 256)
FRAMES, EMPTY_FRAMES = 511, 101
"""A loop is long enough for its incidents to end before the next one's begin."""
SPANS = {"thermal": 1.5, "visible": 7.0}
"""In metres. The pictures are small, to be light on any computer, so the drones are large."""
CENTRE = 47.4, 8.5, 450.0
SITE_FILE = """\
version = 1
name = "Simulated site"
events = "events.jsonl"

[protect]
span = 1.5

[clips]
quota_gb = 0.2
"""


class Post(NamedTuple):
    """A camera, at so many metres east and north of the site's centre."""

    name: str
    sensor: Sensor
    east: float
    north: float
    pose: Pose
    sees_flights: bool = True

    @property
    def file_name(self) -> str:
        return f"{self.name.lower().replace(' ', '-')}-view.mp4"

    @property
    def table(self) -> str:
        latitude, longitude, _ = pymap3d.enu2geodetic(self.east, self.north, 0, *CENTRE)
        return f"""
[[camera]]
name = "{self.name}"
source = "{self.file_name}"
loop = true
sensor = "{self.sensor}"
latitude = {latitude:.7f}
longitude = {longitude:.7f}
altitude = {CENTRE[2]}
heading = {self.pose.heading}
tilt = {self.pose.tilt}
field_of_view = {self.pose.field_of_view}
"""

    def scene(self, flights: Sequence[Flight], frames: int) -> Iterator[Result]:
        rng, is_thermal = np.random.default_rng(POSTS.index(self)), self.sensor == "thermal"
        view = (thermal_landscape if is_thermal else colour_landscape)(rng, SIZE_WH)
        light = Heat(175, 240) if is_thermal else Daylight()
        drone = build("hexacopter", np.random.default_rng(0), SPANS[self.sensor])
        camera = Camera(self.pose, SIZE_WH, (self.east, self.north, 0))
        scene = Scene(camera, [Flier(drone, flight, light) for flight in flights])
        return scene.film(held(view.clip(0, 255).astype(np.uint8), frames, FPS), Imager(noise=1.3))


def eastbound(time: float) -> Array:
    """Each flight starts and ends out of view, so that the loop has no seam."""
    return np.array([16 * time - 140, 12 * math.sin(time / 2), 26 + 3 * math.sin(1.3 * time)])


def westbound(time: float) -> Array:
    return np.array([280 - 24 * time, 10 * math.cos(time / 2) - 60, 50 + 4 * math.sin(time)])


FLIGHTS = eastbound, westbound
POSTS = (
    Post("North fence", "thermal", -120, 180, Pose(146, 5, 40)),
    Post("Hangar", "thermal", 120, 180, Pose(214, 5, 40)),
    Post("Main gate", "visible", 0, 110, Pose(180, 12, 60)),
    Post("Runway", "thermal", -120, 90, Pose(280, 5, 24), sees_flights=False),
)


def flight_log(flight: Flight) -> str:
    """The log that the drone would have written, for `skyspeck accept`."""
    rows = [(time, *pymap3d.enu2geodetic(*flight(time), *CENTRE)) for time in np.arange(0, 20, 0.2)]
    lines = ("{:.1f},{:.7f},{:.7f},{:.2f}\n".format(*row) for row in rows)
    return "time,latitude,longitude,altitude\n" + "".join(lines)


def write_demo_site(folder: Path) -> Path:
    """Files that are there already are kept. Returns the site file."""
    folder.mkdir(parents=True, exist_ok=True)
    for post in POSTS:
        if not (path := folder / post.file_name).exists():
            scene = (
                post.scene(FLIGHTS, FRAMES) if post.sees_flights else post.scene((), EMPTY_FRAMES)
            )
            with appearing_whole(path) as unfinished:
                save_scene(unfinished, scene, quality=14, key_frame_every=FPS)
    if not (log := folder / "flight.csv").exists():
        log.write_text(flight_log(eastbound), "utf-8")
    site_file = folder / "site.toml"
    if not site_file.exists():
        site_file.write_text(SITE_FILE + "".join(post.table for post in POSTS), "utf-8")
    return site_file
