"""Colour video at 1080p, from file to tracks: its speed, and the recall that this costs.

    SKYSPECK_DATA=DATA python benchmarks/colour_video.py speed|recall [--frames N]

Each drone clip of `halmstad-visible/val` is set, unscaled, into a scene of `dut/val`, over that
scene's own drone. Searching every pixel of every frame, for `recall`, takes a core-second a frame.
"""

import argparse
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from peers import yolo11n_pass
from rich.console import Console
from scoring import DATA, print_table
from timing import machine, race, seconds_a_call, seconds_a_frame

import skyspeck
from skyspeck import Detections, Result, evaluation
from skyspeck.datasets.data_set import open_data_set
from skyspeck.outputs.files.video import VideoFile
from skyspeck.sources import read_frames

Truth = dict[int, Detections]


def make_clips(folder: Path, frames: int) -> dict[Path, Truth]:
    clips = open_data_set(DATA / "halmstad-visible/val", "test").sequences
    clips = [clip for clip in clips if any("drone" in b.label for b in clip.labels().values())]
    scenes, made = open_data_set(DATA / "dut/val", "test").stills, {}
    for number, clip in enumerate(clips):
        scene, its_drone = scenes[number * len(scenes) // len(clips)].read()
        truth = made[folder / f"{clip.name}.mp4"] = {}
        with closing(VideoFile(folder / f"{clip.name}.mp4")) as video:
            for frame, boxes in islice(clip.frames(), frames):
                size_wh = np.array(frame.size_wh)
                corner_xy = np.clip(its_drone.centre_xy[0] - size_wh / 2, 0, (1920, 1080) - size_wh)
                left, top = corner_xy.astype(int)
                scene[top : top + size_wh[1], left : left + size_wh[0]] = frame.pixels
                video.write(scene, frame.time)
                moved = boxes.xyxy + np.tile((left, top), 2)
                truth[frame.index] = Detections.of(moved, boxes.score, boxes.label)
    return made


def speed(clips: Iterable[Path]) -> None:
    yolo = yolo11n_pass((1920, 1088))

    def over_clips(read) -> float:
        return float(np.mean([seconds_a_frame(read(clip), 1) for clip in clips]))

    contenders = {
        "YOLO11n, forward pass alone": lambda: seconds_a_call(yolo, 8),
        "Skyspeck, file to rows": lambda: over_clips(skyspeck.detect),
        "Decoding alone": lambda: over_clips(read_frames),
    }
    Console().print(machine(), race("A 1920×1080 frame", contenders, 3))


def everywhere(clip: Path) -> Iterator[Result]:
    pipeline = skyspeck.CameraPipeline("visible", stills=True, track=True)
    for result in map(pipeline.update, read_frames(clip)):
        yield Result(result.frame, result.detections)


def recall(clips: dict[Path, Truth]) -> None:
    labelled = [
        evaluation.Clip.sequence(path.name, truth, list(truth), 30) for path, truth in clips.items()
    ]
    keys, rows = ("recall", "precision", "drone_clips_alerted", "alerts_on_nothing"), []
    for name, run in ("default", skyspeck.detect), ("every pixel of every frame", everywhere):
        found = {path.name: {frame.index: boxes for frame, boxes in run(path)} for path in clips}
        figures = evaluation.score(labelled, found, resamples=0).figures
        rows.append([name, *(figures[key] for key in keys)])
    print_table(["", *keys], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["speed", "recall"])
    parser.add_argument("--frames", type=int, default=120, help="of each clip")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        (speed if arguments.what == "speed" else recall)(make_clips(Path(folder), arguments.frames))
