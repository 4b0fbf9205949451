"""Is a simulated drone tracked as often as a real one of the same size and contrast?

    SKYSPECK_DATA=DATA python benchmarks/real_and_simulated.py [SHEET.png]

In `val` clips, as filmed and shrunk, the real drone is painted out, and a simulated twin is drawn
in its place in every frame. Both pass through H.264 and the pipeline, as they are and faded until
many are lost, and so does the clip with neither. SHEET shows pairs side by side, with the real
drone on the left. It holds real footage, so it is not for the docs.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

import cv2
import numpy as np
from scoring import DATA, print_table
from views import painted_out

from skyspeck.core.frames import Array
from skyspeck.core.pixels import as_grey, as_rgb
from skyspeck.datasets.data_set import open_data_set
from skyspeck.datasets.sequences import LabelledSequence
from skyspeck.datasets.spots import measure_spot, vote_sign
from skyspeck.pipeline.camera import CameraPipeline
from skyspeck.simulation.camera import through_h264
from skyspeck.simulation.drawing import Attitude, Daylight, Heat, Optics, draw
from skyspeck.simulation.things import build

SETS = (
    # The data set, its sensor, one clip in so many, the scales, and the kinds of drone in it.
    ("halmstad-thermal", "thermal", 2, (1, 0.4), ("phantom", "frame_quad", "mavic")),
    ("daub", "thermal", 1, (1,), ("tail_boom",)),
    ("halmstad-visible", "visible", 1, (1, 0.35), ("phantom", "frame_quad", "mavic")),
)
FAINT = {"halmstad-thermal": 0.08, "daub": 0.35, "halmstad-visible": 0.2}
"""The share of its contrast that a faded drone keeps."""
BANDS_PX = 4, 8, 16
FRAMES, FPS, CRF = {"daub": 300}, 30, 18
USUAL_FRAMES, SETTLING_FRAMES = 120, 15


class Trace(NamedTuple):
    """What a drone adds to a picture."""

    xy: Array
    size: float
    """The length of an even bar that is as spread out."""
    contrast: float
    """The root of its summed squares, which is what a matched filter sees."""


def trace_of(pixels: Array, empty: Array, sign: float) -> Trace | None:
    change = sign * (as_grey(pixels).astype(np.float32) - as_grey(empty))
    if change.max() < 2:
        return None
    change[change < 0.2 * change.max()] = 0
    moments = cv2.moments(change)
    spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
    size = (12 * np.linalg.eigvalsh(spread / moments["m00"])[-1] + 1) ** 0.5
    xy = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    return Trace(xy, size, float(np.linalg.norm(change)))


def pairs(
    clip: LabelledSequence, frames: int, scale: float, sensor: str, kind: str
) -> Iterator[tuple[Array, Array, Array, Trace | None]]:
    """Each frame with the real drone, its twin and neither, and the real one's trace if any."""
    labelled = list(islice(clip.frames(colour=sensor == "visible"), frames))
    greys = [(as_grey(frame.pixels), truth.xyxy) for frame, truth in labelled]
    rng = np.random.default_rng(0)
    thing, attitude = build(kind, rng), Attitude(rng.uniform(0, 1), 0, 0.1, 0.25)
    bright = Heat(500, 700) if sensor == "thermal" else Daylight((900, 900, 900))
    dark = Heat(-200, -100) if sensor == "thermal" else Daylight((40, 40, 45), 40)
    optics, span, gain = Optics(0.5), 0.0, 0.7
    for index, (frame, truth) in enumerate(labelled):
        # A drone that is dark against the sky is bright before trees.
        sign = vote_sign(greys[max(index - 9, 0) : index + 10 : 3])
        light = bright if sign > 0 else dark
        size_wh = [round(side * scale / 2) * 2 for side in frame.size_wh]
        real = cv2.resize(frame.pixels, size_wh, interpolation=cv2.INTER_AREA)
        spots = [measure_spot(greys[index][0], box, sign) for box in truth.xyxy]
        if len(spots) != 1 or not spots[0].certain:
            yield real, real, real, None
            continue
        centre, half = np.add(spots[0][:2], 0.5), 0.65 * np.array(spots[0][2:4])
        hole = np.array([[*(centre - half), *(centre + half)]]) * scale
        twin = empty = painted_out(real, hole, margin=2)
        if wanted := trace_of(real, empty, sign):
            # The twin's size and gain are steered until its trace is the real one's.
            for _ in range(2 if span else 10):
                span, twin = span or wanted.size, empty.copy()
                sprite = draw(thing, wanted.xy, span, attitude, light, optics=optics, fit=True)
                sprite.paste(twin, gain)
                made = trace_of(twin, empty, sign) or wanted._replace(contrast=1)
                span = max(span * (wanted.size / made.size) ** 0.5, 1)
                gain = min(gain * (wanted.contrast / made.contrast) ** 0.7, 4)
        yield real, twin, empty, wanted


def tracked(pictures: Sequence[Array], traces: Sequence[Trace | None], sensor: str) -> Array:
    """For each frame, whether a confirmed track is on the drone."""
    pipeline, hits = CameraPipeline(sensor, threads=1), []
    for index, pixels in enumerate(through_h264(iter(pictures), CRF)):
        found, trace = pipeline.update(pixels, index / FPS).detections, traces[index]
        misses = found.centre_xy[found.track >= 0] - (trace.xy if trace else np.inf)
        hits.append(bool(trace) and (np.hypot(*misses.T) < max(trace.size, 4)).any())
    return np.array(hits)


def side_by_side(real: Array, twin: Array, trace: Trace) -> Array:
    side, centre = int(2 * trace.size + 10), tuple(np.floor(trace.xy) + 0.5)
    crops = [
        cv2.getRectSubPix(as_rgb(pixels), (side // 2 * 2,) * 2, centre) for pixels in (real, twin)
    ]
    pair = cv2.resize(np.hstack(crops), (192, 96), interpolation=cv2.INTER_NEAREST)
    return np.pad(pair, ((2, 2), (4, 4), (0, 0)))


def faded(pictures: Sequence[Array], empties: Sequence[Array], share: float) -> list[Array]:
    both = zip(pictures, empties, strict=True)
    return [cv2.addWeighted(pixels, share, empty, 1 - share, 0) for pixels, empty in both]


def main() -> None:
    tallies, sheet = defaultdict(list), []
    for name, sensor, every, scales, kinds in SETS:
        clips = open_data_set(DATA / name, "val").sequences
        clips = [clip for clip in clips if name == "daub" or "DRONE" in clip.path.name][::every]
        for (number, clip), scale in product(enumerate(clips), scales):
            made = pairs(
                clip, FRAMES.get(name, USUAL_FRAMES), scale, sensor, kinds[number % len(kinds)]
            )
            real, twin, empty, traces = zip(*made, strict=True)
            faint = (faded(pictures, empty, FAINT[name]) for pictures in (real, twin))
            hits = np.transpose(
                [tracked(one, traces, sensor) for one in (real, twin, *faint, empty)]
            )
            judged = [n for n, trace in enumerate(traces) if trace and n >= SETTLING_FRAMES]
            for n in judged:
                band = int(np.searchsorted(BANDS_PX, traces[n].size))
                tallies[name, band].append([number, *hits[n]])
            sheet += [side_by_side(real[n], twin[n], traces[n]) for n in judged[:1]]
    bands, rows = ("under 4", "4 to 8", "8 to 16", "16 or more"), []
    for (name, band), tally in sorted(tallies.items()):
        numbers, *columns = np.transpose(tally)
        shares = (f"{hits.mean():.0%}" for hits in columns)
        rows.append([f"`{name}/val`", bands[band], len(set(numbers)), len(tally), *shares])
    versions = "real", "simulated", "real, faded", "simulated, faded", "neither"
    print_table(["footage", "size, px", "clips", "frames", *versions], rows)
    if sys.argv[1:]:
        sheet += [0 * sheet[0]] * (-len(sheet) % 7)
        lines = [np.hstack(sheet[at : at + 7]) for at in range(0, len(sheet), 7)]
        cv2.imwrite(sys.argv[1], np.vstack(lines)[..., ::-1])


if __name__ == "__main__":
    main()
