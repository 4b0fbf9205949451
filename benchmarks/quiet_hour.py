"""False alerts in an hour of simulated drone-free video, made from real backgrounds.

    SKYSPECK_DATA=DATA python benchmarks/quiet_hour.py thermal|visible [--minutes N]

Each minute shows another background from the validation splits. Every alert is a false one.
"""

import argparse
import sys

import numpy as np
from drone_free import film, still_background, video_background
from scoring import DATA, SENSITIVITIES, print_table

from skyspeck import CameraPipeline
from skyspeck.core.frames import Array
from skyspeck.core.settings import Sensor
from skyspeck.datasets.data_set import open_data_set

FPS = {"thermal": 25, "visible": 15}
IN_TURN = {
    "thermal": ["daub", "anti-uav410", *["halmstad-thermal"] * 8],
    "visible": ["dut", *["halmstad-visible"] * 2],
}


def background(sensor: Sensor, minute: int, rng: np.random.Generator) -> tuple[str, Array]:
    name = IN_TURN[sensor][minute % len(IN_TURN[sensor])]
    if name == "dut":
        return name, still_background(DATA / name / "val", rng)
    sequences = open_data_set(DATA / name / "val", "test").sequences
    sequence = sequences[rng.integers(len(sequences))]
    return sequence.name, video_background(sequence, colour=sensor == "visible")


def alerts_in_a_minute(sensor: Sensor, minute: int) -> list[int]:
    rng = np.random.default_rng(minute)
    name, picture = background(sensor, minute, rng)
    pipelines = [CameraPipeline(sensor, sensitivity=x) for x in SENSITIVITIES]
    counts = [0] * len(pipelines)
    for frame in film(picture, 60, FPS[sensor], rng):
        for place, pipeline in enumerate(pipelines):
            counts[place] += len(pipeline.update(frame).alerts)
    print(f"minute {minute}, {name}: {counts}", file=sys.stderr, flush=True)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sensor", choices=FPS)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--first", type=int, default=0, help="to share the hour between runs")
    arguments = parser.parse_args()
    minutes = range(arguments.first, arguments.first + arguments.minutes)
    totals = np.sum([alerts_in_a_minute(arguments.sensor, minute) for minute in minutes], 0)
    header = "sensitivity", f"alerts in {arguments.minutes} minutes"
    print_table(header, zip(SENSITIVITIES, totals, strict=True))


if __name__ == "__main__":
    main()
