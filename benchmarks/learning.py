"""Whether a dozen marks on real clips halve the false alerts of that kind on other clips.

    SKYSPECK_DATA=DATA python benchmarks/learning.py MORE

For each kind, every recording is run as it is. Its false alerts are marked, in the order of the
recordings' names, until there are a dozen or half of all. The later recordings are then run again
with what was learnt, and so are recordings of drones from the same sensor.
"""

import sys
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import real_suite
from scoring import print_table

import skyspeck
from skyspeck import Detections
from skyspeck.classification.appearance import SHAPE_RAMP
from skyspeck.sources import read_frames
from skyspeck.training.appearance import learning

KINDS = {
    "halmstad-aircraft-visible": ("aircraft", "halmstad-drones-reeds-visible"),
    "grey-traffic-thermal": ("ground", "anti-uav410-far-thermal"),
}
DOZEN = 12


def alerts_in(path: Path, sensor: str, classifier: Path | None = None) -> list[dict]:
    """For each track that raised one, its boxes by frame."""
    boxes, alerted = defaultdict(dict), set()
    for frame, found in skyspeck.detect(path, sensor=sensor, classifier=classifier, threads=1):
        for row in found[found.track >= 0]:
            boxes[row.track][frame.index] = row.xyxy
            alerted |= {row.track} if row.label == "drone" else set()
    return [boxes[track] for track in sorted(alerted)]


def has_shape(boxes: dict) -> bool:
    return np.median([(xyxy[2:] - xyxy[:2]).max() for xyxy in boxes.values()]) > SHAPE_RAMP[0]


def footage(path: Path, boxes: dict):
    for frame in read_frames(path):
        yield (
            frame,
            Detections.of(boxes[frame.index], [1]) if frame.index in boxes else Detections.of(),
        )


def main() -> None:
    suite, rows = Path(mkdtemp()), []
    real_suite.lay_out(Path(sys.argv[1]), suite)
    for group, (mark, drones) in KINDS.items():
        sensor, marked, later = group.rpartition("-")[2], [], []
        before = {
            path: alerts_in(path, sensor) for path in sorted(suite.glob(f"val/{group}/*.mp4"))
        }
        enough = min(DOZEN, sum(has_shape(x) for alerts in before.values() for x in alerts) // 2)
        for path, alerts in before.items():
            if len(marked) >= enough:
                later += [path] * bool(alerts)
                continue
            for boxes in filter(has_shape, alerts):
                marked.append(learning.MarkedClip(mark, sensor, partial(footage, path, boxes)))
        if len(marked) < learning.FEWEST_MARKS:
            rows.append([group, len(marked), *"-" * 5])
            continue
        started, model = time.process_time(), suite / f"{group}.onnx"
        learning.install(learning.learn(marked, None).layer, model)
        seconds = round(time.process_time() - started, 1)
        flights = sorted(suite.glob(f"val/{drones}/*.mp4"))[:6]
        rows.append(
            [
                group,
                len(marked),
                seconds,
                sum(len(before[path]) for path in later),
                sum(len(alerts_in(path, sensor, model)) for path in later),
                *(sum(bool(alerts_in(x, sensor, own)) for x in flights) for own in (None, model)),
            ]
        )
    print_table(
        ["", "marks", "seconds", "later false alerts", "after", "drone clips alerted", "after"],
        rows,
    )


if __name__ == "__main__":
    main()
