"""Accuracy and alerts on the real validation videos, at each sensitivity.

    SKYSPECK_DATA=DATA python benchmarks/accuracy.py [SPLIT...]

The figures are those of `skyspeck eval`. The independent scorer must agree on the shown rows.
"""

import sys
from collections import defaultdict

from scoring import DATA, SENSITIVITIES, print_table, score, without_pixels

from skyspeck import CameraPipeline, evaluation
from skyspeck.core.detections import Result
from skyspeck.datasets.data_set import open_data_set
from skyspeck.evaluation.boxes import BoxTable
from skyspeck.evaluation.footage import LabelledFootage, labelled_footage
from skyspeck.sources import read_frames
from skyspeck.tracking import Tracker

SPLITS = "daub/val", "anti-uav410/val", "halmstad-thermal/val", "halmstad-visible/val"
UNTRACKED = "no tracking"
HEADER = (
    "sensitivity",
    "AP",
    "F1",
    "IDF1",
    "drone clips alerted",
    "alerts on drones",
    "other clips alerted",
    "alerts on nothing",
    "median frames to alert",
)

Run = list[dict[int, Result]]
"""Each clip's results, by frame number."""


def measure(split: str) -> None:
    sensor = "visible" if "visible" in split else "thermal"
    footage = labelled_footage(open_data_set(DATA / split, "test"))
    runs: dict[str | float, Run] = defaultdict(lambda: [{} for _ in footage])
    pipelines = {UNTRACKED: CameraPipeline(sensor, track=False)}
    pipelines |= {x: CameraPipeline(sensor, sensitivity=x) for x in SENSITIVITIES}
    for clip, one in enumerate(footage):
        for frame in read_frames(one.path, colour=sensor == "visible"):
            for name, pipeline in pipelines.items():
                found = pipeline.update(frame).candidates
                runs[name][clip][one.played[frame.index]] = Result(without_pixels(frame), found)
        for pipeline in pipelines.values():
            pipeline.reset()
    rows = []
    for name, run in runs.items():
        min_score = pipelines[name].detector.min_score if name == UNTRACKED else Tracker.min_score
        rows.append(row(name, checked_figures(split, footage, run, min_score)))
    print(split)
    print_table(HEADER, rows)


def checked_figures(
    split: str, footage: list[LabelledFootage], run: Run, min_score: float
) -> dict[str, float]:
    results = [result for clip in run for result in clip.values()]
    masks = [found.worth_attention(min_score) for _, found in results]
    candidates = ({number: found for number, (_, found) in clip.items()} for clip in run)
    rows, clips = BoxTable.of(candidates, is_shown=masks), [one.clip for one in footage]
    shown = [Result(f, found[mask]) for (f, found), mask in zip(results, masks, strict=True)]
    ours = evaluation.score(clips, rows[rows.is_shown], resamples=0).figures
    if differing := score(split, shown).items() - ours.items():
        sys.exit(f"{split}: the independent scorer disagrees, with {dict(differing)}")
    return evaluation.score(clips, rows, resamples=0).figures


def row(name: str | float, figures: dict[str, float]) -> list[object]:
    tracks = [
        figures.get("idf1", ""),
        f"{figures['drone_clips_alerted']} of {figures['drone_clips']}",
        figures["alerts_on_drones"],
        f"{figures['other_clips_alerted']} of {figures['other_clips']}",
        figures["alerts_on_nothing"],
        figures.get("median_frames_to_alert", ""),
    ]
    shown = [""] * len(tracks) if name == UNTRACKED else tracks
    return [name, figures["ap_centre"], figures["f1"], *shown]


if __name__ == "__main__":
    for named in sys.argv[1:] or SPLITS:
        measure(named)
