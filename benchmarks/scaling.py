"""How the thermal detector's cost grows: with the pixels, with the length, and on a panorama.

    SKYSPECK_DATA=DATA python benchmarks/scaling.py pixels|length|panorama

The large frames are mosaics of real ones, each part from another moment of `anti-uav410/val`.
"""

import csv
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np
from rich.console import Console
from scoring import DATA, print_table
from timing import cost_of_command, machine, race, seconds_a_frame

import skyspeck
from skyspeck.core.frames import Array
from skyspeck.core.pixels import as_rgb
from skyspeck.datasets.data_set import open_data_set
from skyspeck.outputs.files.video import VideoFile
from skyspeck.runtime.devices import usable_cores

CLIP = open_data_set(DATA / "anti-uav410/val", "test").sequences[0]
WIDTH, HEIGHT, FPS = 640, 512, 25
PANORAMA_PARTS, PANORAMA_FRAMES, PANORAMA_FPS = (8, 46), 12, 2


def write_video(path: Path, pictures: Iterable[Array]) -> Path:
    with closing(VideoFile(path)) as video:
        for index, picture in enumerate(pictures):
            video.write(as_rgb(picture), index / FPS)
    return path


def pixels(folder: Path) -> None:
    real = [frame.pixels for frame, _ in islice(CLIP.frames(colour=False), 1200)]
    starts = 100 * np.arange(10).reshape(2, 5)
    mosaics = (np.block([[real[n + at] for at in row] for row in starts]) for n in range(300))
    small = write_video(folder / "small.mp4", real)
    large = write_video(folder / "large.mp4", mosaics)
    contenders = {
        name: lambda path=path: seconds_a_frame(skyspeck.detect(path, sensor="thermal"))
        for name, path in (("640×512", small), ("3200×1024", large))
    }
    Console().print(race("Ten times the pixels", contenders, 3))


def length(folder: Path) -> None:
    with av.open(folder / "long.mp4", "w") as long:
        for number in range(10):
            with av.open(CLIP.path) as short:
                stream = short.streams.video[0]
                if not number:
                    copy = long.add_stream_from_template(stream)
                for packet in filter(lambda packet: packet.size, short.demux(stream)):
                    packet.pts += number * stream.duration
                    packet.dts += number * stream.duration
                    packet.stream = copy
                    long.mux(packet)
    once, often = (cost_of_command("detect", path) for path in (CLIP.path, folder / "long.mp4"))
    rows = [
        (name, f"{a:.1f}", f"{b:.1f}", f"{b / a:.2f}×")
        for name, a, b in zip(("seconds", "peak MB"), once, often, strict=True)
    ]
    print_table(["", "the video", "ten times as long", "ratio"], rows)


def panorama(folder: Path) -> None:
    """16-bit TIFFs at 2 Hz. Every part holds a drone, and the tiles' seams fall where they may."""
    step = round(FPS / PANORAMA_FPS)
    real = list(islice(CLIP.frames(colour=False), 0, None, step))
    starts = np.random.default_rng(0).integers(len(real) - PANORAMA_FRAMES, size=PANORAMA_PARTS)
    (frames := folder / "frames").mkdir()
    for n in range(PANORAMA_FRAMES):
        mosaic = np.block([[real[n + at][0].pixels for at in row] for row in starts])
        plain = [cv2.IMWRITE_TIFF_COMPRESSION, cv2.IMWRITE_TIFF_COMPRESSION_NONE]
        cv2.imwrite(frames / f"{n}.tif", mosaic * np.uint16(16) + np.uint16(7000), plain)
    options = "--fps", PANORAMA_FPS, "--csv", folder / "rows.csv"
    seconds, megabytes = cost_of_command("detect", frames, *options)

    hits: Counter[tuple[int, int, int]] = Counter()
    with (folder / "rows.csv").open() as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        n, x, y, w, h = (float(row[key]) for key in ("frame", "x", "y", "w", "h"))
        (down, y), (across, x) = divmod(y + h / 2, HEIGHT), divmod(x + w / 2, WIDTH)
        truth = real[int(n) + starts[int(down), int(across)]][1]
        reach = np.maximum(truth.size_wh.max(1) / 2, 5)
        if (np.hypot(*(truth.centre_xy - (x, y)).T) <= reach).any():
            hits[int(n), int(down), int(across)] += 1
    drones = sum(len(real[n + at][1]) for n in range(PANORAMA_FRAMES) for at in starts.flat)
    rate = PANORAMA_FRAMES * mosaic.size / 1e6 / seconds
    figures = {
        "megapixels a frame": f"{mosaic.size / 1e6:.1f}",
        "peak GB": f"{megabytes / 1000:.2f}",
        "megapixels a second, start included": f"{rate:.0f}",
        "cores for 2 Hz": f"{usable_cores() * PANORAMA_FPS * mosaic.size / 1e6 / rate:.1f}",
        "drones with a row": f"{len(hits)} of {drones}",
        "second rows on a drone": hits.total() - len(hits),
        "other rows": len(rows) - hits.total(),
    }
    print_table(["", "measured"], figures.items())


if __name__ == "__main__":
    print(machine())
    for name in sys.argv[1:] or ["pixels", "length", "panorama"]:
        with TemporaryDirectory() as folder:
            {"pixels": pixels, "length": length, "panorama": panorama}[name](Path(folder))
