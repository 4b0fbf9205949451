"""Renders the yardstick's simulated scenes, as folders that `skyspeck eval` can read.

    SKYSPECK_DATA=DATA python benchmarks/simulated_suite.py OUT [GROUP-SENSOR ...]

OUT gets a folder GROUP-SENSOR for each line of `GROUPS`, with NAME.mp4 and NAME.csv for each
clip. A clip's name seeds it, and one that is there already is kept. No shipped model was trained
on the views.
"""

import argparse
import csv
import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from views import MOVING, THERMAL, VISIBLE, Region, View, pictures_of

from skyspeck.core.detections import Result
from skyspeck.core.frames import Array
from skyspeck.core.geometry import Pose
from skyspeck.core.sampling import log_uniform
from skyspeck.outputs.files.new_files import appearing_whole
from skyspeck.outputs.files.video import save_scene
from skyspeck.simulation import scenery
from skyspeck.simulation.camera import Camera, Imager
from skyspeck.simulation.drawing import Daylight, Heat, Optics, any_light, behind
from skyspeck.simulation.filming import Scene, find_sky, held
from skyspeck.simulation.fliers import LAMPS_AT_M, Flier, flier, flock
from skyspeck.simulation.flights import Flight, beside, circling, cruising, visiting
from skyspeck.simulation.things import KINDS

FPS = 25
ROTORS = "phantom", "mavic", "hexacopter", "racer", "phantom", "frame_quad"
DRONES = (*ROTORS[:4], "plank", *ROTORS[4:], "tail_boom")
BIRDS = "goose", "gull", "crow", "raptor", "pigeon", "swallow", "heron"
AIRCRAFT = "airliner", "helicopter", "light_plane", "float_plane"
OVER_THE_SKY = 180, 600
"""How many levels warmer than the sky a thing is, before blur. See `real_and_simulated.py`."""
OVER_THE_GROUND = (-10, 50), (80, 220)
"""The same for a drone's shell, which is about as warm as the ground, and for its motors."""


class Clip:
    """One clip in the making. Each group's function adds what flies or falls in it."""

    def __init__(self, name: str, number: int, view: View, seconds: float) -> None:
        self.rng = rng = np.random.default_rng(zlib.crc32(name.encode()))
        self.number, self.view, self.seconds = number, view, seconds
        self.picture = pictures_of(view)[0]
        self.size_wh = self.picture.shape[1], self.picture.shape[0]
        self.sky = find_sky(self.picture, 5 if view.is_thermal else 3)
        pose = Pose(0, 8, 24) if view.is_thermal else Pose(0, 12, 40)
        blur = rng.uniform(0.45, 0.7) if view.is_thermal else rng.uniform(0.65, 1)
        self.camera = Camera(pose, self.size_wh, optics=Optics(blur))
        self.noise = rng.uniform(0.7, 2) * (not view.is_moving)
        self.fliers: list[Flier] = []
        self.backdrop: list[scenery.Scenery] = []
        self.foreground: list[scenery.Scenery] = []
        self.skyline_range, self.is_night = math.inf, False

    def turn(self, *choices: Any) -> Any:
        """The clips of a group take them in turn."""
        return choices[self.number % len(choices)]

    def point(self, region: Region | None = None) -> Array:
        return self.rng.uniform(*np.reshape(region or self.view.sky, (2, 2))) * self.size_wh

    def place(self, kind: str, xy: Array, size: float) -> Array:
        return self.camera.place_at(xy, self.camera.range_at(KINDS[kind].span, size))

    def across(
        self, kind: str, size: float, speed_px: float, region: Region | None = None
    ) -> Flight:
        """From side to side, through the middle of the region at half time."""
        left, top, right, bottom = region or self.view.sky
        middle = self.point(((left + right) / 2, top, (left + right) / 2, bottom))
        half = self.rng.choice([-1, 1]) * np.array([1, self.rng.normal(0, 0.05)])
        half *= speed_px * self.seconds / 2
        start, end = (self.place(kind, middle + sign * half, size) for sign in (-1, 1))
        return cruising(start, (end - start) / self.seconds)

    def passing(self, kind: str, size: float) -> Flight:
        """At its own speed, and so obliquely that it is in view for at least half of the clip."""
        metres, speed = self.camera.range_at(KINDS[kind].span, size), KINDS[kind].speed
        middle = self.place(kind, self.point((0.4, self.view.sky[1], 0.6, self.view.sky[3])), size)
        widest = 1.5 * metres * self.size_wh[0] / self.camera.focal_px
        east = min(speed * self.rng.uniform(0.5, 1), widest / self.seconds)
        along = min(math.sqrt(speed**2 - east**2), 0.8 * metres / self.seconds)
        signs = self.rng.choice([-1, 1], 2)
        velocity = signs[0] * east * np.array([1, 0, 0]) + signs[1] * along * middle / metres
        return cruising(middle - velocity * self.seconds / 2, velocity)

    def light(self, *, is_before_ground: bool = False) -> Daylight | Heat:
        patch = behind(self.picture, self.point(self.view.ground if is_before_ground else None), 40)
        if not self.view.is_thermal:
            # The ground is dark by day too, and no lamp is lit for that.
            return any_light(self.rng, np.maximum(patch, 60), is_thermal=False)
        level = float(np.median(patch))
        if is_before_ground:
            return Heat(*(level + self.rng.uniform(*excess) for excess in OVER_THE_GROUND))
        air = log_uniform(self.rng, *OVER_THE_SKY)
        return Heat(level + air, level + 1.5 * air, 0.3 * air)

    def fly(self, kind: str, flight: Flight, light: Daylight | Heat | None = None) -> None:
        self.fliers.append(flier(kind, flight, light or self.light(), self.rng))

    def darken(self, *, is_grey: bool = False) -> None:
        """Night, in colour or in the grey of a camera that has its own infrared lamp."""
        if self.view.is_thermal:
            return
        levels = self.picture.mean(2, keepdims=True).repeat(3, 2) if is_grey else self.picture
        self.picture, self.is_night = (0.2 * levels).astype(np.uint8), True
        self.camera, self.noise = replace(self.camera, exposure=0.02), 2.5

    def film(self) -> Iterator[Result]:
        parts = self.fliers, self.backdrop, self.foreground, self.sky, self.skyline_range
        frames = round(self.seconds * FPS)
        footage = (
            held(self.picture, frames, FPS) if self.is_night else self.view.footage(frames, FPS)
        )
        imager = Imager(noise=self.noise, flicker=0.003)
        return Scene(self.camera, *parts).film(footage, imager, int(self.rng.integers(1 << 31)))

    def sized(self, least: float, most: float) -> float:
        """In pixels. Colour pictures are wider, and their targets half as large again."""
        return log_uniform(self.rng, least, most) * (1 if self.view.is_thermal else 1.5)


def inbound(clip: Clip) -> None:
    kind, xy = clip.turn(*DRONES), clip.point()
    start = clip.place(kind, xy, clip.rng.uniform(1.1, 1.8))
    end = clip.place(kind, 0.6 * xy + 0.4 * clip.point(), clip.sized(8, 16))
    clip.fly(kind, cruising(start, (end - start) / clip.seconds))


def hovering(clip: Clip) -> None:
    """There from the first frame, but for every third, which flies in and stops."""
    kind, size = clip.turn(*ROTORS), clip.sized(3, 14)
    post = clip.place(kind, xy := clip.point(), size)
    start = clip.place(kind, np.array([-10, xy[1]]), size) if clip.number % 3 == 2 else post
    clip.fly(kind, visiting([0, 4, 5], [start, post, post]))


def slow(clip: Clip) -> None:
    kind = clip.turn(*ROTORS)
    clip.fly(kind, clip.across(kind, clip.sized(3, 10), clip.turn(12, 3, 8, 5, 10)))


def crossing(clip: Clip) -> None:
    kind = clip.turn(*DRONES[::-1])
    clip.fly(kind, clip.across(kind, clip.sized(3, 16), clip.sized(25, 90)))


def rising(clip: Clip) -> None:
    """From behind the skyline, or down behind it."""
    kind, size, xy = clip.turn(*ROTORS), clip.sized(3, 10), clip.point()
    hidden = np.array([xy[0], clip.sky[:, int(xy[0])].sum() + 8])
    ends = [clip.place(kind, one, size) for one in (hidden, xy)]
    clip.fly(kind, visiting([0, clip.seconds], ends[:: clip.turn(1, -1)]))
    clip.skyline_range = 1


def before_ground(clip: Clip) -> None:
    kind, size = clip.turn(*ROTORS), log_uniform(clip.rng, 7, 14 if clip.view.is_thermal else 20)
    flight = clip.across(kind, size, clip.sized(8, 40), clip.view.ground)
    clip.fly(kind, flight, clip.light(is_before_ground=True))


def several(clip: Clip) -> None:
    """Four that descend together, or a swarm of twelve."""
    size, light = clip.sized(4, 8), clip.light()
    if clip.number % 2:
        clip.fliers += flock("mavic", 12, clip.across("mavic", size / 1.3, 15), light, clip.rng)
        return
    _, top, _, bottom = clip.view.sky
    ends = [
        clip.place("phantom", np.multiply((0.45, y), clip.size_wh), size) for y in (top, bottom)
    ]
    for rank in range(4):
        offset = 1.8 * (rank - 1.5), 0, clip.rng.normal(0, 0.3)
        clip.fly("phantom", beside(visiting([0, clip.seconds], ends), offset), light)


def flocks(clip: Clip) -> None:
    kind, count, least, most = clip.turn(
        ("goose", 11, 14, 34), ("pigeon", 24, 4, 7), ("gull", 10, 7, 16), ("crow", 16, 5, 10)
    )
    flight = clip.passing(kind, clip.sized(least, most))
    clip.fliers += flock(kind, count, flight, clip.light(), clip.rng)


def drone_in_flock(clip: Clip) -> None:
    flocks(clip)
    clip.fly("mavic", clip.across("mavic", clip.sized(6, 12), clip.sized(15, 30)))


def snow(clip: Clip) -> None:
    """By night and by day in turn."""
    if clip.number % 2 == 0:
        clip.darken(is_grey=True)
    count = clip.turn(25, 60, 40) // (2 if clip.view.is_thermal else 1)
    wind, level = clip.turn(2.5, 0, 1, -1.7), 900 if clip.is_night else 235
    clip.foreground.append(scenery.snow(clip.camera, clip.rng, count, wind, level))


def drone_in_snow(clip: Clip) -> None:
    clip.foreground.append(scenery.snow(clip.camera, clip.rng, 30, clip.turn(2, 0)))
    clip.fly("phantom", clip.across("phantom", clip.sized(7, 12), clip.sized(15, 30)))


def rain(clip: Clip) -> None:
    if clip.number % 2:
        clip.darken(is_grey=True)
    clip.foreground.append(
        scenery.rain(clip.camera, clip.rng, level=2500 if clip.is_night else 235)
    )


def _lit(clip: Clip, lamps: float, strobes: float) -> None:
    clip.darken()
    kind, size = clip.turn(*ROTORS), clip.sized(2, 6)
    gain = (clip.camera.range_at(KINDS[kind].span, size) / LAMPS_AT_M) ** 2
    light = Daylight((12, 12, 14), 0, lamps=gain * lamps, strobes=gain * strobes)
    clip.fly(kind, clip.across(kind, size, clip.turn(40, 15, 25)), light)
    clip.backdrop.append(scenery.stars(clip.camera, clip.rng, clip.sky, 12))


def strobe(clip: Clip) -> None:
    _lit(clip, 0, log_uniform(clip.rng, 2000, 8000))


def steady_lights(clip: Clip) -> None:
    _lit(clip, log_uniform(clip.rng, 400, 2000), 0)


def near_birds(clip: Clip) -> None:
    kind = clip.turn(*BIRDS)
    clip.fly(kind, clip.passing(kind, clip.sized(14, 40)))


def far_birds(clip: Clip) -> None:
    """A raptor circles."""
    kind = clip.turn(*BIRDS[::-1], "raptor")
    flight = clip.passing(kind, clip.sized(3, 9))
    if kind == "raptor":
        flight = circling(flight(clip.seconds / 2), (KINDS[kind].speed, 0, 0.3), 0.5)
    clip.fly(kind, flight)


def near_aircraft(clip: Clip) -> None:
    kind = clip.turn(*AIRCRAFT)
    clip.fly(kind, clip.passing(kind, clip.sized(16, 50)))


def far_aircraft(clip: Clip) -> None:
    kind = clip.turn(*AIRCRAFT)
    clip.fly(kind, clip.passing(kind, clip.sized(3, 8)))


def insects(clip: Clip) -> None:
    """Each crosses the view in a second or two. At night they shine in the camera's own lamp."""
    if clip.number % 3 < 2:
        clip.darken(is_grey=True)
    light = Daylight((900,) * 3, 1500, (0, 0, -1)) if clip.is_night else clip.light()
    for _ in range(8):
        start, seconds = clip.rng.uniform(0, clip.seconds - 2), clip.rng.uniform(1, 2.5)
        sides = [clip.point((x, 0.1, x, 0.6)) for x in clip.rng.permutation([-0.2, 1.2])]
        ends = [clip.place("insect", xy, clip.sized(5, 14)) for xy in sides]
        velocity = (ends[1] - ends[0]) / seconds
        clip.fly("insect", cruising(ends[0] - start * velocity, velocity), light)


def web(clip: Clip) -> None:
    clip.darken(is_grey=True)
    clip.foreground.append(scenery.web(clip.camera, clip.rng, clip.turn(10, 4)))


def stars(clip: Clip) -> None:
    clip.darken()
    clip.backdrop.append(scenery.stars(clip.camera, clip.rng, clip.sky, 80))


def lamps(clip: Clip) -> None:
    """Street lamps, a steady light on a mast, and a beacon."""
    clip.darken()
    clip.backdrop += [scenery.lamp(clip.point(clip.view.ground), (255, 215, 150)) for _ in range(8)]
    clip.backdrop += [scenery.lamp(clip.point(), (255, 60, 50), 1.2, period) for period in (0, 1.5)]


def cloud(clip: Clip) -> None:
    level = float(np.median(clip.picture[clip.sky > 0.5])) + clip.rng.uniform(50, 90)
    clip.backdrop.append(scenery.cloud(clip.camera, clip.rng, clip.sky, level, clip.turn(3, 1, 6)))


GROUPS: dict[Callable[[Clip], None], tuple[float, int, int]] = {
    # The seconds in a clip, and how many clips are thermal and how many in colour.
    inbound: (32, 10, 4),
    hovering: (12, 10, 4),
    slow: (10, 12, 4),
    crossing: (6, 6, 3),
    rising: (10, 4, 2),
    before_ground: (8, 10, 7),
    several: (10, 4, 2),
    drone_in_flock: (8, 3, 2),
    drone_in_snow: (8, 2, 2),
    strobe: (10, 0, 3),
    steady_lights: (8, 0, 2),
    near_birds: (5, 10, 5),
    far_birds: (7, 8, 3),
    flocks: (8, 6, 3),
    near_aircraft: (6, 4, 3),
    far_aircraft: (12, 6, 2),
    insects: (8, 2, 3),
    web: (8, 0, 2),
    rain: (5, 1, 2),
    snow: (8, 3, 4),
    stars: (12, 0, 1),
    lamps: (12, 0, 1),
    cloud: (20, 3, 1),
}


def render(group: Callable[[Clip], None], number: int, views: tuple[View, ...], path: Path) -> None:
    if group is before_ground:
        views = tuple(view for view in views + MOVING * (views is VISIBLE) if view.ground)
    view = views[(number + list(GROUPS).index(group)) % len(views)]
    clip, rows = Clip(path.stem, number, view, GROUPS[group][0]), []
    group(clip)

    def noted(result: Result) -> Result:
        for xyxy, _, label, track, *_ in result.detections:
            box = (f"{value:.2f}" for value in (*xyxy[:2], *(xyxy[2:] - xyxy[:2])))
            rows.append([result.frame.index, *box, label, track])
        return result

    with appearing_whole(path) as unfinished:
        save_scene(unfinished, map(noted, clip.film()), quality=int(clip.rng.integers(18, 24)))
        with path.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([["frame", "x", "y", "w", "h", "class", "track"], *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("only", nargs="*", help="such as inbound-thermal; by default, all")
    arguments = parser.parse_args()
    for group, (_, *counts) in GROUPS.items():
        for sensor, views, count in zip(
            ("thermal", "visible"), (THERMAL, VISIBLE), counts, strict=True
        ):
            name = f"{group.__name__.replace('_', '-')}-{sensor}"
            for number in range(count if name in (arguments.only or [name]) else 0):
                path = arguments.out / name / f"{name}-{number:02}.mp4"
                if not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    render(group, number, views, path)
                    print(path, flush=True)


if __name__ == "__main__":
    main()
