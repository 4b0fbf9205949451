"""From labels and detections to figures: in all, by clip and by target size."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array
from skyspeck.evaluation.boxes import BoxTable, Clip, indices_by_value
from skyspeck.evaluation.matching import Matcher, has_area
from skyspeck.evaluation.ranking import curve_of
from skyspeck.evaluation.record import SizeRow
from skyspeck.evaluation.resampling import RESAMPLES, draws, interval
from skyspeck.evaluation.tally import MatchTally, counted_figures, percent, significant

SIZE_EDGES_PX = (0, 10, 20, 40, 80, math.inf)
COCO_AREAS = {"ap_small": (0, 32**2), "ap_medium": (32**2, 96**2), "ap_large": (96**2, 1e10)}
NEED_DRONES = (
    "drone_time_alerted",
    "precision",
    "recall",
    "f1",
    "precision50",
    "recall50",
    "f1_50",
    "idf1",
)
MOST_CURVE_POINTS = 300
COUNT_PREFIXES = ("frames", "drones", "hits", "seconds", "drone_clips", "other_clips", "alerts_on")
COUNTS = "false_alarms", "true_alerts", "false_alerts", "false_identified"


def by_clip(tally: MatchTally) -> dict[str, dict[str, float]]:
    """The figures of each clip. The stills of one scene are one entry."""
    groups, table = len(tally.groups), {}
    clips_of = indices_by_value(tally.group_of_clip, groups)
    for group, rows in enumerate(indices_by_value(tally.group_of_row, groups)):
        total = {name: float(count[group]) for name, count in tally.counts.items()}
        figures = counted_figures(total, tally.has_sequences)
        if total["drones"]:
            for name, outcome in ("ap_centre", tally.ranked), ("ap50", tally.ranked50):
                curve = curve_of(outcome[rows], total["drones"], total["frames"])
                figures[name] = percent(curve.average_precision())
        else:
            figures = {name: value for name, value in figures.items() if name not in NEED_DRONES}
        clips = clips_of[group]
        alerted = clips[~np.isnan(tally.tracks.frames_to_alert[clips])]
        table[tally.groups[group]] = figures | tally.delays(alerted)
    return table


def by_size(tally: MatchTally, draws: Iterable[Array]) -> dict[str, SizeRow]:
    """Recall by the label's longer side. A false alarm has no true size, so there is no AP."""
    truth, groups = tally.matcher.truth, len(tally.groups)
    size = np.searchsorted(SIZE_EDGES_PX[1:], truth.longer_side)

    def counted(chosen: Array) -> Array:
        counts = np.zeros((groups, len(SIZE_EDGES_PX) - 1))
        np.add.at(counts, (tally.group_of_truth[chosen], size[chosen]), 1)
        return counts

    outcomes = {"recall": tally.shown, "best_recall": tally.ranked, "recall50": tally.shown50}
    drones = counted(truth.is_drone)
    hits = {name: counted(outcome[outcome >= 0]) for name, outcome in outcomes.items()}
    drawn = [(weights @ hits["recall"], weights @ drones) for weights in draws]
    table: dict[str, Any] = {}
    for index, (low, high) in enumerate(pairwise(SIZE_EDGES_PX)):
        if total := int(drones[:, index].sum()):
            row = table[f"{low}-{high} px" if high < math.inf else f"over {low} px"] = {}
            row["drones"] = total
            row |= {name: percent(count[:, index].sum() / total) for name, count in hits.items()}
            recalls = [percent(found[index] / of[index]) for found, of in drawn if of[index]]
            if recalls and np.count_nonzero(drones[:, index]) > 1:
                row["recall_interval"] = interval(recalls)
    return table


def by_coco_area(tally: MatchTally) -> dict[str, float]:
    """COCO's AP for small, medium and large targets, where there are any."""
    truth, figures = tally.matcher.truth, {}
    for name, areas in COCO_AREAS.items():
        if drones := int((truth.is_drone & has_area(truth, areas)).sum()):
            curves = [curve_of(one, drones, 1) for one in tally.matcher.by_overlap(areas=areas)]
            figures[name] = percent(float(np.mean([one.average_precision() for one in curves])))
    return figures


@dataclass(frozen=True, slots=True)
class Scores:
    figures: dict[str, float]
    """The figures by the keys of `protocols.PROTOCOLS`. Shares are in percent."""
    intervals: dict[str, tuple[float, float]]
    by_clip: dict[str, dict[str, float]]
    by_size: dict[str, SizeRow]
    curves: dict[str, dict[str, list[float]]]
    """For `centre` and `overlap`: `score`, `recall`, `precision` and `false_alarms_per_frame`."""
    resampled: dict[str, list[float]]
    """The values behind the intervals."""
    tally: MatchTally


def score(
    clips: Sequence[Clip],
    found: Mapping[str, Mapping[int, Detections]] | BoxTable,
    *,
    min_score: float | None = None,
    square_degrees: float | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Scores:
    """Judges the boxes found, given by clip name and then by frame number.

    Ranking figures count every box. Precision, recall, F1 and alerts count those from
    `min_score` up. `square_degrees` is the field of view, its width times its height.
    """
    if not clips:
        raise ValueError("there are no clips to judge")
    if not isinstance(found, BoxTable):
        if unknown := found.keys() - {clip.name for clip in clips}:
            raise ValueError(f"there are detections for {min(unknown)!r}, but no such clip")
        found = BoxTable.of(found.get(clip.name, {}) for clip in clips)
    matcher = Matcher(clips, found)
    if min_score is not None:
        matcher.rows.is_shown[matcher.rows.score < min_score] = False
    tally = MatchTally(matcher, square_degrees)
    figures = tally.figures(np.ones(len(tally.groups), np.int64)) | by_coco_area(tally)
    resampled: dict[str, list[float]] = defaultdict(list)
    for weights in draws(tally.counts["drones"], resamples, seed):
        for name, value in tally.figures(weights).items():
            if name not in COUNTS and not name.startswith(COUNT_PREFIXES):
                resampled[name].append(value)
    # With no false alert, resampling would give a misleading interval of 0 to 0.
    if not figures.get("false_alerts_per_hour"):
        resampled.pop("false_alerts_per_hour", None)
    curve = curve_of(tally.ranked, figures["drones"], figures["frames"])
    if len(curve.hits):
        figures["best_f1_from_score"] = float(
            matcher.rows.score[tally.ranked >= 0][curve.f1.argmax()]
        )
    outcomes = {"centre": tally.ranked, "overlap": tally.ranked50}
    return Scores(
        figures,
        {name: interval(values) for name, values in resampled.items()},
        by_clip(tally),
        by_size(tally, draws(tally.counts["drones"], resamples, seed)),
        {name: _points(one, matcher.rows.score, figures) for name, one in outcomes.items()},
        dict(resampled),
        tally,
    )


def _points(outcome: Array, scores: Array, figures: dict[str, float]) -> dict[str, list[float]]:
    """A curve's points, thinned evenly along its length so that its knee keeps its detail."""
    curve = curve_of(outcome, figures["drones"], figures["frames"])
    alarms = np.log1p(curve.false_alarms)
    length = curve.recall + alarms / alarms.max(initial=1)
    marks = np.linspace(0, length.max(initial=0), MOST_CURVE_POINTS if len(length) else 0)
    kept = np.unique(np.searchsorted(length, marks))
    return {
        "score": scores[outcome >= 0][kept].tolist(),
        "recall": [percent(share) for share in curve.recall[kept]],
        "precision": [percent(share) for share in curve.precision[kept]],
        "false_alarms_per_frame": [significant(r) for r in curve.false_alarms_per_frame[kept]],
    }
