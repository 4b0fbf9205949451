"""Colour video from file to tracks: its speed, and the recall that this costs.

    SKYSPECK_DATA=DATA taskset -c 0 python benchmarks/colour_video.py speed|others|recall

`speed` is of simulated 1080p clips. `others` times the commands, 4K, a pan and real streets.
Searching every pixel of every frame, for `recall`, takes a quarter of a core-second a frame.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from colour_clips import FPS, drone_clips, four_k, inset, panned
from live_rig import record
from peers import peers
from rich.console import Console
from scoring import DATA, print_table
from timing import machine, race
from ways_in import as_commands, in_python

import skyspeck
from skyspeck import Result, evaluation
from skyspeck.sources import read_frames

FRAMES, ROUNDS = 125, 3


def recorded(path: Path, scene: Iterator[Result]) -> Path:
    return path if path.exists() else record(path, scene, FPS)


def clips_in(folder: Path) -> list[Path]:
    return [recorded(folder / f"{n}.mp4", inset(n, FRAMES)) for n in range(len(drone_clips()))]


def speed(folder: Path) -> None:
    each = [in_python(clip, "visible") for clip in clips_in(folder)]
    means = {
        name: lambda name=name: np.mean([own[name]() for own in each])
        for name in ("Decoding alone", "skyspeck.detect")
    }
    Console().print(race("A 1920×1080 frame", peers((1920, 1080)) | means, ROUNDS))


def others(folder: Path) -> None:
    streets, clip = DATA / "quiet-visible/val", clips_in(folder)[0]
    ways = in_python(clip, "visible") | as_commands(clip, "visible")
    Console().print(race("A 1920×1080 frame", ways, 1))
    videos = {
        "4K with four drones": recorded(folder / "4k.mp4", four_k(FRAMES // 2)),
        "1080p from a camera that pans": recorded(folder / "pan.mp4", panned(FRAMES)),
        "A real motorway at 720p": streets / "motorway-horizon.mp4",
        "A real street at 352×288": streets / "london-shaftesbury.mp4",
    }
    for name, video in videos.items():
        Console().print(race(name, in_python(video, "visible"), 1))


def everywhere(clip: Path) -> Iterator[Result]:
    pipeline = skyspeck.CameraPipeline("visible", stills=True, track=True)
    for result in map(pipeline.update, read_frames(clip)):
        yield Result(result.frame, result.detections)


def recall(folder: Path) -> None:
    clips, labelled = clips_in(folder), []
    for number, clip in enumerate(clips):
        truth = {frame.index: boxes for frame, boxes in inset(number, FRAMES)}
        labelled.append(evaluation.Clip.sequence(clip.name, truth, list(truth), FPS))
    keys, rows = ("recall", "precision", "drone_clips_alerted", "alerts_on_nothing"), []
    for name, run in ("default", skyspeck.detect), ("every frame as a still", everywhere):
        found = {path.name: {frame.index: boxes for frame, boxes in run(path)} for path in clips}
        figures = evaluation.score(labelled, found, resamples=0).figures
        rows.append([name, *(figures[key] for key in keys)])
    print_table(["", *keys], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    jobs = {job.__name__: job for job in (speed, others, recall)}
    parser.add_argument("what", choices=jobs)
    parser.add_argument("--clips", type=Path, help="keeps the simulated clips for the next run")
    arguments = parser.parse_args()
    print(machine())
    jobs[arguments.what](arguments.clips or Path(mkdtemp()))
