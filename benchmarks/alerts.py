"""How far the alerts can be trusted, by the independent scorer on the validation footage.

    SKYSPECK_DATA=DATA python benchmarks/alerts.py [--copies FOLDER] [WORD...]

Words choose the cases whose names hold them. Degraded copies are made with the ffmpeg program.
"""

import argparse
import csv
import subprocess
from collections import Counter
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from typing import NamedTuple

import numpy as np
from scoring import DATA, print_table, score, without_pixels

import skyspeck
from skyspeck.datasets.data_set import open_data_set
from skyspeck.training.tracks.takes import Take


class Case(NamedTuple):
    split: str
    sensor: str = "thermal"
    filters: str = ""
    crf: int = 18
    scale: float = 1
    fps: int = 30


HALMSTAD = "halmstad-thermal/val"
CASES = {
    "thermal as filmed": Case(HALMSTAD),
    "thermal at half size": Case(HALMSTAD, filters="scale=iw/2:ih/2", scale=0.5),
    "thermal with noise at CRF 33": Case(HALMSTAD, filters="noise=c0s=10:c0f=t", crf=33),
    "thermal at 9 Hz": Case(HALMSTAD, filters="fps=9:round=up", fps=9),
    "thermal enlarged to 640×512": Case(HALMSTAD, filters="scale=iw*2:ih*2", scale=2),
    "daub": Case("daub/val"),
    "anti-uav410 far": Case("anti-uav410/val"),
    "anti-uav410 near": Case("anti-uav410-near/val"),
    "halmstad colour": Case("halmstad-visible/val", "visible"),
    "quiet infrared": Case("quiet-thermal/val"),
    "quiet colour": Case("quiet-visible/val", "visible"),
    "quiet grey": Case("quiet-visible/val"),
}
FIGURES = (
    "drone_clips",
    "drone_clips_alerted",
    "drone_clips_identified",
    "drone_time_alerted",
    "true_alerts",
    "false_alerts",
    "false_identified",
    "median_frames_to_alert",
    "ap_centre",
)
SKY_SPREAD = 0.04
"""Of the picture's range: a target's surroundings vary less than this before the sky."""


def degraded(case: Case, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for video in sorted((DATA / case.split).glob("*.mp4")):
        if (labels := folder / f"{video.stem}.csv").exists():
            continue
        options = "-vf", case.filters, "-crf", str(case.crf), "-threads", "1"
        subprocess.run(
            ["ffmpeg", "-y", "-v", "error", "-i", video, *options, folder / video.name], check=True
        )
        header, *rows = csv.reader(video.with_suffix(".csv").read_text().splitlines())
        number_of = {n * 30 // case.fps: n for n in range(1000)}
        rows = [
            [number_of[int(frame)], *(float(x) * case.scale for x in box), label]
            for frame, *box, label in rows
            if int(frame) in number_of
        ]
        with labels.open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows])
    return folder


def figures(case: Case, folder: Path) -> list[object]:
    split = degraded(case, folder) if case.filters else DATA / case.split
    results = [
        (without_pixels(frame), found)
        for frame, found in skyspeck.detect(split, sensor=case.sensor, min_score=1e-4, threads=1)
    ]
    results = [skyspeck.Result(*result) for result in results]
    every = score(split, results) | score(split, results, "--verdicts")
    return [every.get(name, "") for name in FIGURES]


def synthetic_alerted(case: Case) -> list[str]:
    """Of simulated drones that stay in view for two seconds, before sky and before ground."""
    counts = Counter()
    for seed, sequence in enumerate(open_data_set(DATA / case.split, "test").sequences):
        pipeline = skyspeck.CameraPipeline(case.sensor, threads=1)
        take, seen, alerted = Take(sensor=case.sensor, seed=seed, synthetic=3), {}, set()
        for frame, truth in take.film(sequence.frames(colour=case.sensor == "visible")):
            found = pipeline.update(frame).detections
            for target, (x, y) in zip(truth, truth.centre_xy, strict=True):
                reach = max(5, (target.xyxy[2] - target.xyxy[0]) / 2)
                seen.setdefault(target.track, []).append(
                    (frame.time, _spread(frame.pixels, x, y, reach))
                )
                if "drone" in found.label[np.hypot(*(found.centre_xy - (x, y)).T) <= reach]:
                    alerted.add(target.track)
        for number, moments in seen.items():
            if moments[-1][0] - moments[0][0] >= 2:
                counts[median(x for _, x in moments) < SKY_SPREAD, number in alerted] += 1
    return [
        f"{counts[sky, True]} of {counts[sky, True] + counts[sky, False]}" for sky in (True, False)
    ]


def _spread(pixels, x, y, reach):
    left, top = int(max(x - 4 * reach, 0)), int(max(y - 4 * reach, 0))
    around = pixels[top : int(y + 4 * reach), left : int(x + 4 * reach)]
    around = around if around.ndim == 2 else around[..., 1]
    return np.ptp(np.percentile(around, (15, 85))) / np.ptp(pixels[::8, ::8])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--copies", type=Path, help="keeps the degraded copies for the next run")
    arguments = parser.parse_args()
    copies = arguments.copies or Path(mkdtemp())

    def chosen(names):
        return [name for name in names if any(word in name for word in arguments.words)]

    rows = ([name, *figures(CASES[name], copies / name)] for name in chosen(CASES))
    print_table(["footage", *FIGURES], rows)
    flown = {f"simulated in {name[6:]}": case for name, case in CASES.items() if "quiet" in name}
    rows = ([name, *synthetic_alerted(flown[name])] for name in chosen(flown))
    print_table(["drones", "alerted before sky", "alerted before ground"], rows)


if __name__ == "__main__":
    main()
