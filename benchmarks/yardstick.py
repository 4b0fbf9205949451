"""Which drones alert, how soon, and what else does, on the real suite and the simulated one.

    SKYSPECK_DATA=DATA python benchmarks/yardstick.py CACHE --more MORE

CACHE keeps each recording's rows. A run that is stopped resumes from it, and a finished one is
scored again in seconds, so name a new folder after a change to the pipeline. After a change
to the alert rule alone, `--replay` makes its decisions again from the evidence in CACHE.
`docs/figures.md` describes the footage, and `docs/evaluating.md` the figures.
"""

import argparse
import csv
import pickle
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import fields, replace
from fnmatch import fnmatch
from functools import cache
from itertools import islice
from math import inf
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
import real_suite

from skyspeck import CameraPipeline, FrameResult
from skyspeck.classification.alert_rule import AlertRule, Verdict
from skyspeck.classification.evidence import Evidence
from skyspeck.core.frames import Array
from skyspeck.datasets.data_set import open_data_set
from skyspeck.evaluation import tables
from skyspeck.evaluation.boxes import BoxTable
from skyspeck.evaluation.footage import LabelledFootage, sequence_footage
from skyspeck.evaluation.losses import ALL, LossFunnel
from skyspeck.evaluation.matching import Matcher
from skyspeck.evaluation.slices import slices_of
from skyspeck.evaluation.tracks import count_tracks
from skyspeck.sources import read_frames

COLUMNS = [field.name for field in fields(BoxTable)]
HALVED = "halmstad-aircraft-visible", "halmstad-drones-reeds-visible", "wild-traffic-visible"
"""These groups are costly and their recordings alike, so only every second one is played."""


class Recording(NamedTuple):
    group: str
    footage: LabelledFootage
    kept_at: Path

    @property
    def sensor(self) -> str:
        return self.group.rpartition("-")[2]

    @property
    def evidence_at(self) -> Path:
        return self.kept_at.with_suffix(".evidence")

    @property
    def is_cached(self) -> bool:
        path = self.footage.path
        made = max(file.stat().st_mtime for file in (path, path.with_suffix(".csv")))
        return self.kept_at.exists() and self.kept_at.stat().st_mtime > made


class Outcome(NamedTuple):
    recording: Recording
    rows: BoxTable
    slices: Array
    processor_seconds: float


class NotingRule(AlertRule):
    """Notes what it is asked, once for each track in a frame and in their order."""

    asked: ClassVar[list[tuple[Evidence, float]]] = []

    def decide(self, seen: Evidence, before: Verdict, age: float) -> Verdict:
        self.asked.append((seen, age))
        return super().decide(seen, before, age)


@cache
def pipeline_for(sensor: str) -> CameraPipeline:
    return CameraPipeline(sensor, threads=1, alert_rule=NotingRule())


def results_of(recording: Recording) -> Iterator[tuple[FrameResult, list[tuple]]]:
    """Each with its tracks' numbers, evidence and ages, unless the frame was a repeat."""
    pipeline = pipeline_for(recording.sensor)
    pipeline.reset()
    for frame in read_frames(recording.footage.path, colour=recording.sensor == "visible"):
        NotingRule.asked.clear()
        result = pipeline.update(frame)
        yield result, list(zip(result.tracks.id.tolist(), NotingRule.asked, strict=False))


def replayed(outcome: Outcome) -> Outcome:
    """With today's alert rule on the cached evidence. Which boxes have rows stays as it was."""
    rule, rows, verdicts = AlertRule(), outcome.rows, {}
    rows_of_frame = defaultdict(list)
    for at in np.flatnonzero(rows.track >= 0).tolist():
        rows_of_frame[rows.frame[at]].append(at)
    for number, tracks in pickle.loads(outcome.recording.evidence_at.read_bytes()):
        for track, (seen, age) in tracks:
            verdicts[track] = rule.decide(seen, verdicts.get(track, Verdict()), age)
        for at in rows_of_frame[number]:
            rows.label[at], certainty, rows.reason[at] = verdicts[rows.track[at]]
            rows.is_drone[at], rows.is_possible[at] = bool(certainty), certainty == "possible"
    return outcome


def run(recording: Recording) -> None:
    """Keeps every candidate of the frames that are judged, and plays none after the last."""
    started, footage = time.process_time(), recording.footage
    judged, found, shown = set(footage.clip.frames), {}, []
    evidence = []
    played = footage.played[: footage.played.index(max(judged)) + 1]
    results = islice(results_of(recording), len(played))
    for number, (result, tracks) in zip(played, results, strict=True):
        evidence.append((number, tracks))
        if number in judged:
            found[number] = result.candidates
            shown.append(result.shown)
    rows = BoxTable.of([found], is_shown=shown)
    if not any("drone" in boxes.label for boxes in footage.clip.truth.values()):
        rows = rows[rows.is_shown]  # Without a drone to find, weak candidates count nowhere.
    arrays = {name: getattr(rows, name) for name in COLUMNS}
    arrays["slices"] = slices_of(footage, recording.sensor)
    arrays = {name: x.astype(str) if x.dtype == object else x for name, x in arrays.items()}
    recording.kept_at.parent.mkdir(parents=True, exist_ok=True)
    recording.evidence_at.write_bytes(pickle.dumps(evidence))
    unfinished = recording.kept_at.with_suffix(".part.npz")
    np.savez_compressed(unfinished, processor_seconds=time.process_time() - started, **arrays)
    unfinished.replace(recording.kept_at)


def outcome_of(recording: Recording) -> Outcome:
    with np.load(recording.kept_at) as kept:
        rows = BoxTable(*(kept[name] for name in COLUMNS))
        rows = replace(rows, label=rows.label.astype(object), reason=rows.reason.astype(object))
        return Outcome(recording, rows, kept["slices"], float(kept["processor_seconds"]))


def recordings_in(suite: Path, kept_in: Path, patterns: list[str]) -> Iterator[Recording]:
    for folder in sorted(suite.glob("*-*/")):
        if any(fnmatch(f"{kept_in.name}/{folder.name}", f"*{pattern}*") for pattern in patterns):
            cut = (0, inf) if folder.name == real_suite.PARTLY_LABELLED else None
            sequences = open_data_set(folder, "test", target_sizes=cut).sequences
            for one in map(sequence_footage, sequences[:: 2 if folder.name in HALVED else 1]):
                yield Recording(folder.name, one, kept_in / folder.name / f"{one.clip.name}.npz")


def matched(outcomes: list[Outcome]) -> Matcher:
    columns = {name: np.concatenate([getattr(x.rows, name) for x in outcomes]) for name in COLUMNS}
    columns["clip"] = np.repeat(np.arange(len(outcomes)), [len(x.rows) for x in outcomes])
    return Matcher([x.recording.footage.clip for x in outcomes], BoxTable(**columns))


def table_of(title: str, caption: str, lines: dict[str, list[Outcome]]) -> tables.TextTable:
    header = [*tables.loss_table({}).header, "false alerts", "identified"]
    rows = []
    for name, outcomes in lines.items():
        matcher = matched(outcomes)
        counts, drones = count_tracks(matcher).counts, LossFunnel(matcher).by_slice().get(ALL, {})
        length = round(sum(clip.seconds for clip in matcher.clips))
        false = [
            tables.Cell(str(counts[key].sum())) for key in ("false_alerts", "false_identified")
        ]
        rows.append((name, tables.loss_cells({**drones, "seconds": length}) + false))
    return tables.TextTable(title, caption, header, rows)


def tables_of(
    title: str, outcomes: list[Outcome], known: set[str], clips: bool
) -> Iterator[tables.TextTable]:
    """`known` are the groups whose places models were trained on."""
    for sensor in "thermal", "visible":
        if not (own := [x for x in outcomes if x.recording.sensor == sensor]):
            continue
        lines: dict[str, list[Outcome]] = {}
        for outcome in own:
            group = outcome.recording.group
            name = group.removesuffix(f"-{sensor}") + " *" * (group in known)
            lines.setdefault(name, []).append(outcome)
            if clips:
                lines[f"  {outcome.recording.footage.clip.name} ({name})"] = [outcome]
        caption = (
            f"{len(own)} recordings, {sum(x.processor_seconds for x in own):.0f} s of one core"
        )
        caption += "; * models were trained on its places" * any("*" in name for name in lines)
        yield table_of(f"{title}, {sensor}", caption, lines | {ALL: own})
        losses = LossFunnel(matched(own)).by_slice(np.concatenate([x.slices for x in own]))
        for table in tables.loss_table(losses), tables.reason_table(losses):
            yield table._replace(title=f"{title}, {sensor}. {table.title}", caption="")


def groups_at_trained_places(real: Path) -> set[str]:
    """Of `val/`, those with a place that `train/` has in the same group."""
    with (real / "recordings.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["place"] != real_suite.UNPLACED]
    trained, held_out = (
        {(row["group"], row["place"]) for row in rows if row["split"] == split}
        for split in ("train", "val")
    )
    return {group for group, _ in trained & held_out}


def rendered(folder: Path) -> Path:
    script = Path(__file__).with_name("simulated_suite.py")
    subprocess.run([sys.executable, script, folder], stdout=sys.stderr, check=True)
    return folder


def fill_cache(recordings: Iterable[Recording], jobs: int) -> None:
    missing = [recording for recording in recordings if not recording.is_cached]
    with ProcessPoolExecutor(jobs) as pool:
        done = (pool.map if jobs > 1 else map)(run, missing)
        for count, (recording, _) in enumerate(zip(missing, done, strict=True), 1):
            name = f"{recording.group}/{recording.footage.clip.name}"
            print(f"ran {count} of {len(missing)}: {name}", file=sys.stderr, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cache", type=Path)
    parser.add_argument("--more", type=Path, required=True, help="what more_data.py laid out")
    parser.add_argument("--simulated", type=Path, help="what simulated_suite.py rendered earlier")
    parser.add_argument("--train", action="store_true", help="the training recordings instead")
    parser.add_argument(
        "--only",
        action="append",
        metavar="PATTERN",
        help="part of SUITE/GROUP-SENSOR, such as real/ or 'drones*visible'; may be repeated",
    )
    parser.add_argument("--jobs", type=int, default=1, help="processes, of one core each")
    parser.add_argument("--clips", action="store_true", help="add a line for each recording")
    parser.add_argument("--replay", action="store_true", help="decide anew from cached evidence")
    arguments = parser.parse_args()
    if arguments.simulated and not arguments.simulated.is_dir():
        parser.error(f"{arguments.simulated} is no folder")
    real, patterns = arguments.cache / "footage", arguments.only or [""]
    real_suite.lay_out(arguments.more, real)
    if arguments.train:
        suites = {"train": ("Real, trained on", real / "train", set())}
    else:
        suites = {"real": ("Real", real / "val", groups_at_trained_places(real))}
        if not all(pattern.startswith("real") for pattern in patterns):
            simulated = arguments.simulated or rendered(arguments.cache / "rendered")
            suites["simulated"] = "Simulated", simulated, set()
    for name, (title, folder, known) in suites.items():
        recordings = list(recordings_in(folder, arguments.cache / name, patterns))
        fill_cache(recordings, arguments.jobs)
        outcomes = [replayed(x) if arguments.replay else x for x in map(outcome_of, recordings)]
        for table in tables_of(title, outcomes, known, arguments.clips):
            if table.rows:
                print(*tables.as_text(table), sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
