"""One forward pass of the colour network at 640 px, beside YOLO11n's in ONNX Runtime.

    python benchmarks/visible_forward.py

Each graph is timed as it is deployed. Ours takes bytes and gives boxes for its best cells;
YOLO11n's takes floats and gives a box for every cell.
"""

import argparse
from pathlib import Path

import numpy as np
from peers import yolo11n_pass
from rich.console import Console
from timing import machine, race, seconds_a_call

from skyspeck.models import load_model

SIDE_PX = 640


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--weights", type=Path, help="default: the shipped model")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    session = load_model("visible", arguments.weights).session
    feed = {"picture": np.random.default_rng(0).integers(0, 256, (SIDE_PX, SIDE_PX, 3), np.uint8)}
    yolo = yolo11n_pass((SIDE_PX, SIDE_PX))
    contenders = {
        "YOLO11n": lambda: seconds_a_call(yolo),
        "Skyspeck": lambda: seconds_a_call(lambda: session.run(None, feed)),
    }
    console = Console()
    console.print(machine())
    console.print(race(f"A forward pass at {SIDE_PX}×{SIDE_PX}", contenders, arguments.rounds))


if __name__ == "__main__":
    main()
