"""Alerts on `halmstad-thermal/val` when a recorder has enlarged or stretched its 320×256 px.

SKYSPECK_DATA=DATA python benchmarks/enlarged.py
"""

from dataclasses import replace

import cv2
from scoring import DATA, print_table, score, without_pixels

from skyspeck.core.detections import Result
from skyspeck.core.settings import Settings
from skyspeck.pipeline.recordings import Runner
from skyspeck.sources import find_sources

SPLIT, SENSOR_WH = "halmstad-thermal/val", (320, 256)
SIZES_WH = (640, 512), (1280, 720), (1920, 1080)
FIGURES = "drone_clips_alerted", "other_clips_alerted", "alerts_on_nothing"


def figures_at(size_wh: tuple[int, int]) -> list[float]:
    def enlarged(frames):
        return (replace(frame, pixels=cv2.resize(frame.pixels, size_wh)) for frame in frames)

    pipeline, results = Runner(Settings(sensor="thermal")), []
    for plan in pipeline.plans(find_sources([DATA / SPLIT])):
        for frame, found in pipeline.candidates(plan, alter=enlarged):
            shown = found[pipeline.shown(plan, found)]
            as_filmed = replace(shown, xyxy=shown.xyxy / (size_wh * 2) * (SENSOR_WH * 2))
            results.append(Result(without_pixels(frame), as_filmed))
    figures = score(SPLIT, results)
    return [figures[name] for name in FIGURES]


if __name__ == "__main__":
    print_table(["size", *FIGURES], (["{}×{}".format(*wh), *figures_at(wh)] for wh in SIZES_WH))
