"""The sizes at which `skyspeck plan` expects drones to be found, and how long the commands take.

SKYSPECK_DATA=DATA python benchmarks/ranges.py usual thermal|visible [FLIGHTS]
python benchmarks/ranges.py time plan|range CAMERAS [OPTION ...]
"""

import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from views import THERMAL, VISIBLE, pictures_of

from skyspeck import CameraPipeline
from skyspeck.core.geometry import Pose
from skyspeck.live import demo
from skyspeck.live.siting.trials import FootageSample, RangeTest
from skyspeck.simulation.camera import Camera, Imager
from skyspeck.simulation.filming import Scene, held

FPS = 25


def usual(sensor, flights=3):
    """In every other view of the yardstick, with the noise that their medians have lost."""
    widths = {"sky": [], "ground": []}
    for view in (THERMAL if sensor == "thermal" else VISIBLE)[::2]:
        picture, pipeline = pictures_of(view)[0], CameraPipeline(sensor)
        camera = Camera(Pose(0, 8, 24 if view.is_thermal else 40), picture.shape[1::-1])
        filmed = Scene(camera).film(held(picture, 2 * FPS, FPS), Imager(noise=1.3))
        footage = FootageSample.of((frame for frame, _ in filmed), pipeline)
        test = RangeTest(footage, pipeline, camera.focal_px)
        test.run(int(flights), lambda _: None)
        print(view.name, test.backdrops, flush=True)
        for trial in test.trials:
            with np.errstate(divide="ignore"):
                widths[trial.backdrop].append(trial.span * camera.focal_px / np.array(trial.reach))
    for backdrop, found in widths.items():
        median, most = np.percentile(found, (50, 90), axis=0, method="inverted_cdf").round(1)
        ever = np.isfinite(found).mean(axis=0).round(2)
        print(
            f"{sensor}, {backdrop}: {len(found)} flights; px {median}, for 90% {most}; ever {ever}"
        )


def time(command, cameras, *options):
    """The demo's first thermal camera, so many times over, in a ring that looks inwards."""
    with TemporaryDirectory() as folder:
        post, tables = demo.POSTS[0], []
        demo.save_scene(Path(folder, post.file_name), post.scene((), 40))
        for number, angle in enumerate(np.linspace(0, 360, int(cameras), endpoint=False)):
            east, north = -100 * np.sin(np.radians(angle)), -100 * np.cos(np.radians(angle))
            placed = post._replace(east=east, north=north, pose=Pose(angle, 12, 40))
            tables.append(placed.table.replace(post.name, str(number)))
        (site := Path(folder, "site.toml")).write_text("".join(tables))
        run = [sys.executable, "-m", "skyspeck", command, site, *options]
        subprocess.run(run, check=True, capture_output=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, megabytes = used.ru_utime + used.ru_stime, used.ru_maxrss / 1000
    print(f"{command}, {cameras} cameras: {seconds:.1f} s of one core, {megabytes:.0f} MB")


if __name__ == "__main__":
    {"usual": usual, "time": time}[sys.argv[1]](*sys.argv[2:])
