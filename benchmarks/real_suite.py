"""Lays out the yardstick's real footage, as folders that `skyspeck eval` and `train` can read.

    SKYSPECK_DATA=DATA python benchmarks/real_suite.py MORE OUT

MORE is the folder that `more_data.py` filled. OUT gets `val/` and `train/`, each with a folder
GROUP-SENSOR for each group, and `recordings.csv`, which lists them all with their places.
Halmstad's clips that follow on are joined without re-encoding. All else is linked, not copied.
"""

import argparse
import csv
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from scoring import DATA

SUITE = Path(__file__).with_name("suite")
HALMSTAD_KINDS = {"DRONE": "drones", "BIRD": "birds"}
WILD_GROUPS = {
    "wild-traffic-visible": ("autostrade-*", "street-*"),
    "wild-fliers-visible": ("birds-*", "aircraft-*"),
    "wild-weather-visible": ("rain-*", "snow-*"),
    "grey-traffic-thermal": ("autostrade-*",),
}
UNPLACED = "unplaced"
PARTLY_LABELLED = "wild-drones-visible"
"""Its drones could not be made out in every frame, so only its labelled frames may be judged."""


class Recording(NamedTuple):
    split: str
    group: str
    """It ends in the sensor."""
    place: str
    clips: list[Path]
    """Videos that follow on, or one frame folder."""

    @property
    def name(self) -> str:
        first, *later = self.clips
        return f"{first.stem}-{later[-1].stem[-3:]}" if later else first.stem


def recordings(more: Path) -> Iterator[Recording]:
    yield from _halmstad(more)
    folders = [
        ("val", "anti-uav410-far-thermal", DATA / "anti-uav410/val"),
        ("val", "anti-uav410-near-thermal", DATA / "anti-uav410-near/val"),
        ("val", PARTLY_LABELLED, more / PARTLY_LABELLED),
        ("val", "quiet-thermal", more / "wild-quiet-thermal"),
    ]
    for split in "val", "train":
        folders += [
            (split, "daub-thermal", DATA / "daub" / split),
            (split, "quiet-thermal", DATA / "quiet-thermal" / split),
            (split, "quiet-visible", DATA / "quiet-visible" / split),
            (split, "grey-traffic-thermal", DATA / "quiet-visible" / split),
        ]
    for split, group, folder in folders:
        yield from (Recording(split, group, clip.stem, [clip]) for clip in _footage(folder, "*"))
    for group, patterns in WILD_GROUPS.items():
        clips = _footage(more / "wild-quiet-visible", *patterns)
        yield from (Recording("val", group, clip.stem, [clip]) for clip in clips)


def _footage(folder: Path, *patterns: str) -> list[Path]:
    found = [path for pattern in patterns for path in folder.glob(pattern) if path.suffix != ".csv"]
    if not found:
        raise SystemExit(f"{folder}: holds no footage")
    return sorted(found)


def _halmstad(more: Path) -> Iterator[Recording]:
    table = tomllib.loads((SUITE / "halmstad.toml").read_text())
    run_of = {
        clip: run[0]
        for series, text in table["runs"].items()
        for run in _runs(series, text)
        for clip in run
    }
    place_of = {
        clip: place
        for place, by_series in table["places"].items()
        for series, text in by_series.items()
        for run in _runs(series, text)
        for clip in run
    }
    clips = _footage(DATA, "halmstad-*/*/*.mp4") + _footage(more, "halmstad-*/*/*.mp4")
    clips.sort(key=lambda clip: clip.stem)
    for (first, split), run in groupby(
        clips, lambda clip: (run_of.get(clip.stem, clip.stem), clip.parent.name)
    ):
        camera, subject, _ = first.split("_")
        kind, place = HALMSTAD_KINDS.get(subject, "aircraft"), place_of.get(first, UNPLACED)
        group = f"{kind}-{place}" if kind == "drones" else kind
        sensor = "thermal" if camera == "IR" else "visible"
        yield Recording(split, f"halmstad-{group}-{sensor}", place, list(run))


def _runs(series: str, text: str) -> Iterator[list[str]]:
    """The clips' names, from numbers such as `1-3 7`."""
    for ends in (word.split("-") for word in text.split()):
        yield [f"{series}_{number:03}" for number in range(int(ends[0]), int(ends[-1]) + 1)]


def lay_out(more: Path, out: Path) -> None:
    listed = sorted(recordings(more.absolute()))
    wild_labels = _wild_labels()
    for recording in listed:
        first, folder = recording.clips[0].absolute(), out / recording.split / recording.group
        folder.mkdir(parents=True, exist_ok=True)
        footage, labels = (folder / f"{recording.name}{end}" for end in (first.suffix, ".csv"))
        if labels.exists():
            continue
        if len(recording.clips) > 1:
            join(recording.clips, footage)
            continue
        footage.symlink_to(first)
        if recording.group == PARTLY_LABELLED:
            _write(labels, "frame,x,y,w,h,class,track", wild_labels[recording.name])
        else:
            labels.symlink_to(first.with_suffix(".csv"))
    rows = [[one.split, one.group, one.name, one.place, len(one.clips)] for one in listed]
    _write(out / "recordings.csv", "split,group,name,place,clips", rows)


def join(clips: list[Path], path: Path) -> None:
    """Copies the packets into one video, and writes the labels beside it."""
    labels, frames, joined = [], 0, None
    with av.open(path, "w") as out:
        for clip in clips:
            _, *rows = csv.reader(clip.with_suffix(".csv").read_text().splitlines())
            labels += [[frames + int(frame), *box] for frame, *box in rows]
            with av.open(clip) as source:
                stream = source.streams.video[0]
                joined = joined or out.add_stream_from_template(stream)
                start = round(frames / stream.guessed_rate / stream.time_base) - stream.start_time
                for packet in (packet for packet in source.demux(stream) if packet.size):
                    packet.pts += start
                    packet.dts += start
                    packet.stream = joined
                    out.mux(packet)
                    frames += 1
    _write(path.with_suffix(".csv"), "frame,x,y,w,h,class", labels)


def _wild_labels() -> dict[str, list[list]]:
    """By clip. Within a stretch, a box moves evenly from one key frame to the next."""
    labels = defaultdict(list)
    _, *keys = csv.reader((SUITE / "wild-drones-model-labelled.csv").read_text().splitlines())
    for (clip, _, track), stretch in groupby(keys, lambda key: key[:3]):
        known, *xywh = np.array([key[3:] for key in stretch], float).T
        for frame in range(int(known[0]), int(known[-1]) + 1):
            box = [f"{np.interp(frame, known, column):.1f}" for column in xywh]
            labels[clip].append([frame, *box, "drone", track])
    return labels


def _write(path: Path, header: str, rows: list[list]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("more", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    lay_out(arguments.more, arguments.out)
