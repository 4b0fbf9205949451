"""Whether poor visibility is reported before a drone is lost, and never in clear weather.

SKYSPECK_DATA=DATA python benchmarks/visibility.py fog      # real drones in simulated fog
SKYSPECK_DATA=DATA python benchmarks/visibility.py clear [FOLDER ...]
"""

import sys
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from scoring import DATA

from skyspeck import CameraPipeline
from skyspeck.core.frames import Frame
from skyspeck.datasets.data_set import open_data_set
from skyspeck.prepare.health import PictureMonitor
from skyspeck.prepare.visibility import Visibility
from skyspeck.simulation import weather
from skyspeck.sources import read_frames

CLEAR_S, THICKENING_S, LAST_CONTRAST = 8, 60, 0.03
FPS, EVERY = 10, 3
LOST_S = 3
"""A drone is lost once it has had no row for so long."""


def fog_run(clip, sensor):
    """The contrast that was left at the report, and when the drone was lost, if it had been."""
    frames = list(islice(clip.frames(colour=sensor == "visible"), 0, None, EVERY))
    pipeline, visibility, random = CameraPipeline(sensor), Visibility(), np.random.default_rng(0)
    reported, seen_at, seen_in = 0.0, None, 1.0
    played = islice(cycle([*frames, *frames[-2:0:-1]]), (CLEAR_S + THICKENING_S) * FPS)
    for index, (frame, truth) in enumerate(played):
        now = index / FPS
        contrast = LAST_CONTRAST ** max((now - CLEAR_S) / THICKENING_S, 0)
        severity = np.log(contrast) / np.log(weather.FOG_CONTRAST)
        result = pipeline.update(weather.fog(frame.pixels, severity, random), now)
        if clarity := pipeline.monitor.clarity:
            visibility.update(clarity, sensor == "visible")
        reported = reported or contrast * visibility.is_poor
        misses = np.linalg.norm(result.detections.centre_xy - truth.centre_xy[:, None], axis=2)
        if (misses < 10).any() or (seen_at and not len(truth)):
            seen_at, seen_in = now, contrast
        if seen_at and now > CLEAR_S and now - seen_at > LOST_S:
            return reported, seen_in
        if reported and seen_at == now:
            break
    return reported, 0.0 if seen_at else 1.0


def fog():
    early = []
    for sensor, every in ("thermal", 2), ("visible", 1):
        clips = open_data_set(DATA / f"halmstad-{sensor}", "val").sequences
        for clip in [x for x in clips if "DRONE" in x.path.name][::every]:
            reported, lost = fog_run(clip, sensor)
            early.append(reported > lost)
            fate = f"lost at {lost:.0%}" if lost else "still seen"
            print(f"{clip.path.stem}: reported at {reported:.0%}, {fate}", flush=True)
    print(f"Reported first in {sum(early)} of {len(early)}.")


def clear(*folders):
    shares, poor = [], 0
    for folder in map(Path, folders or DATA.glob("quiet-*")):
        for path in sorted(x for x in folder.rglob("*") if x.suffix in (".mp4", ".mkv", ".avi")):
            is_colour = "visible" in folder.name
            monitor, visibility, least, spent = PictureMonitor(), Visibility(), 1.0, []
            pictures = {int(x.time): x.pixels for x in read_frames(path, colour=is_colour)}
            seconds = list(pictures.values())
            for second, pixels in enumerate(3 * [*seconds, *seconds[-2:0:-1]]):
                start = time.process_time()
                monitor.update(Frame(pixels, second, second), None)
                if monitor.clarity:
                    visibility.update(monitor.clarity, is_colour)
                spent.append(time.process_time() - start)
                least = min(least, visibility.share or 1)
                if visibility.is_poor:
                    break
            shares.append(least)
            poor += visibility.is_poor
            cost = f"{1000 * np.median(spent):.1f} ms a second at {pixels.shape[1::-1]}"
            print(f"{path.stem}: least {least:.0%}, now {visibility.share}, {cost}", flush=True)
    print(f"Poor in {poor} of {len(shares)}. The least share was {min(shares):.0%}.")


if __name__ == "__main__":
    {"fog": fog, "clear": clear}[sys.argv[1]](*sys.argv[2:])
