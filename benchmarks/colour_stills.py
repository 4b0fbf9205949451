"""Colour stills from JPEG to boxes, beside one forward pass of each peer.

    SKYSPECK_DATA=DATA taskset -c 0 python benchmarks/colour_stills.py

The stills are every third of `dut/val`, as they are and shrunk.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
from peers import peers
from rich.console import Console
from scoring import DATA
from timing import Contenders, machine, race, seconds_a_frame

import skyspeck
from skyspeck.sources import read_image
from skyspeck.visible import VisibleDetector

ROUNDS = 3
SIZES_WH = (1920, 1080), (640, 360)


def contenders(folder: Path) -> Contenders:
    detector, stills = VisibleDetector(), sorted(folder.iterdir())
    return {
        "skyspeck.detect on the folder": lambda: seconds_a_frame(
            skyspeck.detect(folder, track=False), 1
        ),
        "VisibleDetector.update": lambda: seconds_a_frame(
            (detector.update(read_image(path)) for path in stills), 1
        ),
    }


if __name__ == "__main__":
    console = Console()
    console.print(machine())
    for size_wh in SIZES_WH:
        with TemporaryDirectory() as folder:
            for path in sorted((DATA / "dut/val/img").iterdir())[::3]:
                picture = cv2.resize(cv2.imread(path), size_wh, interpolation=cv2.INTER_AREA)
                cv2.imwrite(Path(folder, f"{path.stem}.jpg"), picture)
            title = "A {}×{} still".format(*size_wh)
            console.print(race(title, peers(size_wh) | contenders(Path(folder)), ROUNDS))
