"""What each special rule of the tracker pays, by taking it out, on the training footage.

    SKYSPECK_DATA=DATA python benchmarks/tracker_rules.py

The detector runs once on each take, and a tracker for each variant follows its candidates. Half
of the clips are degraded, and have simulated drones in them.
"""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
from scoring import DATA, print_table

from skyspeck.classification import Classifier
from skyspeck.datasets.data_set import open_data_set
from skyspeck.prepare.preparer import Preparer
from skyspeck.thermal import ThermalDetector
from skyspeck.tracking import BoxTracker, Tracker, TrackerSettings
from skyspeck.training.tracks.augmentation import Augmentation

EVERY = {"halmstad-thermal": 11, "daub": 1, "quiet-thermal": 2, "quiet-visible": 4}
WITHOUT = {
    "nothing": {},
    "fading": {"fading": 0},
    "still_handicap": {"still_handicap": 0},
    "jerk_share": {"jerk_share": 0},
    "bridge_seconds": {"bridge_seconds": 0},
    "rescue_seconds": {"rescue_seconds": 0},
    "reidentify": {"reidentify": False},
    "join_parts": {"join_parts": False},
    "hold_hovering": {"hold_hovering": False},
}


class NoClassifier(Classifier):
    def update(self, *_):
        return {}


def count(footage, counts) -> None:
    detector, preparer = ThermalDetector(threads=1), Preparer("thermal")
    trackers = {
        name: Tracker(
            "thermal",
            box_tracker=BoxTracker(TrackerSettings(**changes)),
            classifier=NoClassifier(),
        )
        for name, changes in WITHOUT.items()
    }
    hits = defaultdict(list)
    for frame, truth in footage:
        frame = preparer.view(frame).frame
        found = detector.detect(frame, detector.propose(frame, None), np.empty((0, 4)))
        reach = np.maximum(truth.size_wh.max(1, initial=0) / 2, 5)
        for name, tracker in trackers.items():
            rows = tracker.update(frame, found)
            rows = rows[rows.track >= 0]
            on = np.linalg.norm(rows.centre_xy[:, None] - truth.centre_xy, axis=2) <= reach
            counts[name].update(boxes=len(truth), tracked=int(on.any(0).sum()))
            for number, is_on in zip(rows.track, on.any(1), strict=True):
                hits[name, number].append(is_on)
    for (name, _), track in hits.items():
        counts[name]["true" if np.mean(track) > 0.5 else "false"] += 1


def main() -> None:
    counts, rng = defaultdict(Counter), np.random.default_rng(0)
    for name, every in EVERY.items():
        for sequence in open_data_set(DATA / name / "train", "train").sequences[::every]:
            degraded = replace(Augmentation.drawn(rng, "thermal", 300, 150), synthetic=2)
            for augmentation in Augmentation(sensor="thermal"), degraded:
                count(augmentation.film(sequence.frames(colour=False)), counts)
    rows = (
        [name, f"{x['tracked'] / x['boxes']:.1%}", x["true"], x["false"]]
        for name, x in counts.items()
    )
    print_table(["without", "targets' time tracked", "tracks on them", "false tracks"], rows)


if __name__ == "__main__":
    main()
