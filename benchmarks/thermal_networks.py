"""The default thermal detector against TRX with TCRNet at 25 candidates, neither with tracking.

    SKYSPECK_DATA=DATA python benchmarks/thermal_networks.py

Both are scored on each block's centre frame, the only one for which TCRNet answers.
"""

import numpy as np
from scoring import DATA, print_table

from skyspeck import Detector
from skyspeck.datasets.data_set import open_data_set
from skyspeck.experiments.thermal.blocks import measure_on_blocks
from skyspeck.thermal import ThermalDetector
from skyspeck.thermal.paper import PaperDetector
from skyspeck.thermal.paper.blocks import BLOCK_LENGTH, CENTRE

SPLITS = "daub/val", "anti-uav410/val", "halmstad-thermal/val"


def ap_on_centre_frames(detector: Detector, split: str) -> float:
    data_set = open_data_set(DATA / split, "test")
    found = {
        (place, sequence.number_of(frame)): boxes
        for place, sequence in enumerate(data_set.sequences)
        for frame, boxes in detector.scan(frame for frame, _ in sequence.frames(colour=False))
    }
    measured = measure_on_blocks(data_set, lambda block: found[block.sequence, block.number])
    return measured.figures["ap_centre"]


def rows_on_quiet_scenes(detector: Detector) -> float:
    """For 100 centre frames, at the detector's default score."""
    counts = []
    for sequence in open_data_set(DATA / "quiet-thermal/val", "test").sequences:
        results = list(detector.scan(frame for frame, _ in sequence.frames(colour=False)))
        centres = results[CENTRE::BLOCK_LENGTH]
        counts += [np.count_nonzero(found.score >= detector.min_score) for _, found in centres]
    return round(100 * float(np.mean(counts)), 1)


if __name__ == "__main__":
    detectors = {"TCRNet": PaperDetector(candidates=25), "default": ThermalDetector()}
    rows = (
        [
            name,
            *(ap_on_centre_frames(detector, split) for split in SPLITS),
            rows_on_quiet_scenes(detector),
        ]
        for name, detector in detectors.items()
    )
    print_table(("network", *SPLITS, "rows in 100 drone-free frames"), rows)
