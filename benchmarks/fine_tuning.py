"""What a few hundred pictures of a new camera gain, with the commands that a site would run.

    SKYSPECK_DATA=DATA python benchmarks/fine_tuning.py [HOURS]

The colour model has seen every colour set's training split, so the new camera is Halmstad's
thermal one, taken as grey stills. Training and validation drones were filmed at different spots.
"""

import json
import subprocess
import sys
import xml.etree.ElementTree as ET
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from scoring import DATA, print_table

from skyspeck.datasets.sequences import find_labelled_sequences


def write_stills(split: str, folder: Path, a_clip: int) -> int:
    """A picture a second from the start of each drone clip, as Pascal VOC."""
    for part in ("img", "xml"):
        (folder / part).mkdir(parents=True)
    sequences = find_labelled_sequences(DATA / "halmstad-thermal" / split)
    for sequence in (sequence for sequence in sequences if "DRONE" in sequence.name):
        for frame, truth in islice(sequence.frames(), 0, 30 * a_clip, 30):
            name, labels = f"{sequence.name}_{frame.index}", ET.Element("annotation")
            Image.fromarray(frame.pixels).save(folder / "img" / f"{name}.png")
            for xyxy in truth.xyxy:
                target = ET.SubElement(labels, "object")
                ET.SubElement(target, "name").text = "drone"
                box = ET.SubElement(target, "bndbox")
                for side, value in zip(("xmin", "ymin", "xmax", "ymax"), xyxy, strict=True):
                    ET.SubElement(box, side).text = str(value)
            ET.ElementTree(labels).write(folder / "xml" / f"{name}.xml")
    return len(list((folder / "img").iterdir()))


def python(*arguments: object) -> str:
    return subprocess.check_output([sys.executable, *map(str, arguments)], text=True)


def accuracy(stills: Path, rows: Path, *options: object) -> list[float]:
    detect = "-m", "skyspeck", "detect", stills / "img", "--sensor", "visible", "--no-track"
    python(*detect, "--min-score", 0, "--csv", rows, *options)
    figures = json.loads(python(DATA.parent / "score.py", stills, rows))
    return [figures["ap_centre"], figures["best_f1"]]


def main(hours: str = "0.05") -> None:
    with TemporaryDirectory() as temporary:
        site, later, run = (Path(temporary, name) for name in ("site", "later", "run"))
        counts = write_stills("train", site, 4), write_stills("val", later, 8)
        train = "-m", "skyspeck", "train", "visible", site, "--weights", "shipped"
        python(*train, "--hours", hours, "--out", run)
        rows = [
            ["shipped", *accuracy(later, run / "before.csv")],
            ["fine-tuned", *accuracy(later, run / "after.csv", "--weights", run / "model.onnx")],
        ]
    print("{} pictures to train on, {} to measure on".format(*counts))
    print_table(("model", "ap_centre", "best_f1"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
