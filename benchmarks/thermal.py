"""Thermal speed and memory, side by side with the peers in one run.

SKYSPECK_DATA=DATA taskset -c 0 python benchmarks/thermal.py
"""

import argparse
import os
from itertools import islice
from pathlib import Path

import numpy as np
import spectral
from peers import peers
from rich.console import Console
from timing import Contenders, cost_of_command, machine, race, seconds_a_call
from ways_in import as_commands, in_python

from skyspeck.sources import read_frames
from skyspeck.thermal.paper import PaperDetector
from skyspeck.thermal.paper.blocks import BLOCK_LENGTH
from skyspeck.thermal.trx import global_trx


def frame_contenders(video: Path, size_wh: tuple[int, int]) -> Contenders:
    paper = PaperDetector()

    def scan_one_block() -> object:
        return list(paper.scan(islice(read_frames(video, colour=False), BLOCK_LENGTH)))

    return {
        **peers(size_wh),
        **in_python(video, "thermal"),
        **as_commands(video, "thermal"),
        "Dense paper pipeline": lambda: seconds_a_call(scan_one_block, 1) / BLOCK_LENGTH,
    }


def trx_contenders() -> Contenders:
    """Each gets the same float32 block in the layout that it prefers."""
    block = np.random.default_rng(0).normal(120, 10, (BLOCK_LENGTH, 256, 256)).astype(np.float32)
    cube = np.ascontiguousarray(np.moveaxis(block, 0, -1))
    return {
        "spectral.rx": lambda: seconds_a_call(lambda: spectral.rx(cube)),
        "Skyspeck's TRX": lambda: seconds_a_call(lambda: global_trx(block)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--video", type=Path, help="default: the first of DATA/anti-uav410/val")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    footage = Path(os.environ.get("SKYSPECK_DATA", "."), "anti-uav410", "val")
    video = arguments.video or min(footage.glob("*.mp4"), default=None)
    if video is None:
        parser.error("set SKYSPECK_DATA to the folder of real footage, or give --video")

    width, height = size_wh = next(read_frames(video, colour=False)).size_wh
    console = Console()
    console.print(f"{video.name}, {machine()}")
    console.print(race("TRX on 256×256×9", trx_contenders(), arguments.rounds))
    contenders = frame_contenders(video, size_wh)
    console.print(race(f"A {width}×{height} frame", contenders, arguments.rounds))
    console.print(f"Peak memory of `skyspeck detect`: {cost_of_command('detect', video)[1]:.0f} MB")


if __name__ == "__main__":
    main()
